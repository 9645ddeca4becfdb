import io
import zipfile

import numpy as np
import polars as pl
import pytest
from django.utils import timezone

from challenge import tasks
from challenge.errors import ForbiddenError
from challenge.files.dataset_files import read_secret_labels, read_train_labels, unpack_download
from challenge.models import Challenge, Entry, Job, StagedFile, User
from challenge.results.hidden_test_results import VisibleResults
from challenge.usecases.challenges.editing import create_challenge
from challenge.usecases.corrections.rescoring import get_pending_version
from challenge.usecases.entries.quotas import get_quota
from client.data import load_dataset
from datasets.loader import open_directory
from datasets.spec import parse_spec
from datasets.writer import Features, create_directory
from scoring.tasks import TASKS
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.html_forms import Form, get_page_text, make_upload
from tests.support.wizard import follow_job_redirect

URL = "/c/toy/manage/correction/"


def get_example_numbers(toy, count, split="test"):
    """The examples in the first rows of the agnostic track, where the toy's entries err."""
    order = (toy.directory / f"secret/agnostic/ant_{split}.order").read_text()
    return "\n".join(order.split()[:count])


def download_zip(client, name):
    with zipfile.ZipFile(io.BytesIO(b"".join(client.get(URL + name)))) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def make_zip_upload(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return make_upload("corrected.zip", content.getvalue())


def flip_test_labels(files):
    """Negate every test label of ANT, in both tracks."""
    return files | {
        name: "\r\n".join(str(-int(label)) for label in text.split())
        for name, text in files.items()
        if name.endswith("ant_test.labels")
    }


def get_test_errors(toy):
    rows = toy.get_leaderboard(toy.organizer, split="test", dataset="ant", entries="all")
    return {row["entry"]: row["results"]["ant"]["test"]["ber"] for row in rows}


def compute_expected_error(toy, wrong_rows, corrected_rows):
    truth = toy.truth["agnostic", "ant", "test"].copy()
    predicted = truth.copy()
    predicted[:wrong_rows] *= -1
    truth[:corrected_rows] *= -1
    return pytest.approx(np.mean([np.mean(predicted[truth == c] != c) for c in (1, -1)]), abs=1e-4)


def test_correction_is_previewed_and_applied_and_only_results_change(make_challenge):
    toy = make_challenge(rules={"last_entries": 1, "entries_per_day": 4})
    ann, bob, client = (
        toy.add_participant("ann"),
        toy.add_participant("bob"),
        make_client(toy.organizer),
    )
    toy.submit_entry(ann, test=30)
    ann_entry, bob_entry = (
        toy.submit_entry(ann, test={"ant": 0, "bee": 0}),
        toy.submit_entry(bob, test={"ant": 6, "bee": 0}),
    )

    def get_state():
        challenge, viewer = toy.challenge, toy.get_viewer(ann)
        quota = get_quota(challenge, viewer.entrant, timezone.now())
        return (
            list(Entry.objects.order_by("pk").values()),
            quota,
            VisibleResults(viewer).get_standings().counted,
        )

    before, leaderboard = get_state(), get_test_errors(toy)
    sent = Form.fetch(client, URL, "rows").submit(dataset="ant", rows=get_example_numbers(toy, 6))
    preview = follow_job_redirect(client, sent)
    assert "ANT, test, agnostic track: 6 labels" in get_page_text(preview)
    assert "Validation, agnostic track" not in get_page_text(preview)
    assert "bob2 → 1" in get_page_text(preview)
    assert "ann1 → 2" in get_page_text(preview)
    assert get_test_errors(toy) == leaderboard
    with pytest.raises(ForbiddenError):
        VisibleResults(toy.get_viewer(ann)).get_correction_standings(
            get_pending_version(toy.challenge)
        )

    Form(client, preview, "apply").submit("apply")
    assert get_test_errors(toy) == {
        bob_entry.pk: 0,
        ann_entry.pk: compute_expected_error(toy, 0, 6),
    }
    assert get_state() == before
    assert "The labels were corrected" in get_page_text(make_client(None).get("/c/toy/rules/"))


def test_entries_submitted_during_correction_are_scored_with_new_labels(toy):
    ann, client = toy.add_participant("ann"), make_client(toy.organizer)
    entries = {1: toy.submit_entry(ann, test=1)}
    Form.fetch(client, URL, "rows").submit(dataset="ant", rows=get_example_numbers(toy, 10))
    tasks.run_job(Job.objects.get().pk)  # stages the labels, and queues the re-scoring
    assert "Scoring with the correction" in get_page_text(client.get(URL))
    entries[2] = toy.submit_entry(ann, test=2, score=False)
    tasks.score_entry(entries[2].pk)
    assert (
        get_test_errors(toy)[entries[2].pk] == 0.02
    )  # scored without delay, with the active labels
    run_queued_tasks()
    entries[3] = toy.submit_entry(ann, test=3)
    entries[4] = toy.submit_entry(ann, test=4, score=False)
    assert "leaves out 1 later entry" in get_page_text(client.get(URL))
    Form.fetch(client, URL, "apply").submit("apply")
    entries[5] = toy.submit_entry(ann, test=5)
    assert get_test_errors(toy) == {
        e.pk: compute_expected_error(toy, n, 10) for n, e in entries.items()
    }


@pytest.mark.parametrize("name", ["labels.zip", "folder.zip"])
def test_edited_download_is_accepted_and_preserves_later_settings(toy, name):
    entry, client = toy.submit_entry(toy.add_participant("ann")), make_client(toy.organizer)
    files = flip_test_labels(download_zip(client, name))
    toy.update_settings(rules={"entries_per_day": 7})
    preview = follow_job_redirect(client, client.post(URL, {"file": make_zip_upload(files)}))
    Form(client, preview, "apply").submit("apply")
    assert get_test_errors(toy) == {entry.pk: 1}
    assert toy.challenge.spec.rules.entries_per_day == 7
    assert not StagedFile.objects.exists()


def test_directory_with_foreign_slug_corrects_only_this_challenge(toy, make_challenge):
    other, client = make_challenge(slug="other", seed=1), make_client(toy.organizer)
    files, before = flip_test_labels(download_zip(client, "folder.zip")), other.challenge
    files["challenge.toml"] = files["challenge.toml"].replace(b'"toy"', b'"other"')
    assert "in use since" in get_page_text(
        follow_job_redirect(client, client.post(URL, {"file": make_zip_upload(files)}))
    )
    assert (other.challenge.label_version, other.challenge.revision) == (
        before.label_version,
        before.revision,
    )
    assert toy.challenge.spec.slug == "toy"


def test_discarded_correction_changes_nothing_and_stale_form_is_rejected(toy):
    toy.submit_entry(toy.add_participant("ann"))
    client, leaderboard = make_client(toy.organizer), get_test_errors(toy)
    rows = Form.fetch(client, URL, "rows")
    stale = Form(
        client,
        follow_job_redirect(client, rows.submit(dataset="ant", rows=get_example_numbers(toy, 2))),
        "apply",
    )
    assert "Another correction is under way" in get_page_text(rows.submit(dataset="ant", rows="1"))
    stale.submit("discard")
    follow_job_redirect(client, rows.submit(dataset="ant", rows=get_example_numbers(toy, 9)))
    assert "applied, discarded or replaced" in get_page_text(stale.submit("apply"))
    assert get_test_errors(toy) == leaderboard


def test_large_correction_is_discarded_by_a_job_and_cannot_be_applied_meanwhile(toy, monkeypatch):
    monkeypatch.setattr("challenge.usecases.corrections.rescoring.DELETION_BATCH_SIZE", 1)
    ann, client = toy.add_participant("ann"), make_client(toy.organizer)
    entries = [toy.submit_entry(ann) for _ in range(2)]
    sent = Form.fetch(client, URL, "rows").submit(dataset="ant", rows=get_example_numbers(toy, 2))
    form = Form(client, follow_job_redirect(client, sent), "apply")
    form.submit("discard")
    assert "Not every entry is scored" in get_page_text(form.submit("apply"))
    assert "Wait until this has finished" in get_page_text(form.submit("rescore"))
    run_queued_tasks()
    assert get_pending_version(toy.challenge) is None
    assert [entry.evaluations.count() for entry in entries] == [1, 1]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda f: {n: t.replace(b"\n", b"\r\n") for n, t in f.items()}, "same as those in use"),
        (lambda f: {"ant_test.labels": f["prior/ant_test.labels"]}, "under its track"),
        (lambda f: {"prior/ant_test.labels": "1\n-1"}, "Found 2 labels for 100 rows"),
        (lambda f: {"prior/ant_test.labels": "1\nyes"}, "ant_test.labels, line 2: Found 'yes'"),
        (
            lambda f: {n: t for n, t in flip_test_labels(f).items() if "prior" in n},
            "same change in both",
        ),
    ],
)
def test_invalid_files_are_rejected_with_cause_and_deleted(toy, edit, message):
    client, label_version = make_client(toy.organizer), toy.challenge.label_version
    upload = make_zip_upload(edit(download_zip(client, "labels.zip")))
    assert message in get_page_text(follow_job_redirect(client, client.post(URL, {"file": upload})))
    assert (list(toy.challenge.label_versions.all()), StagedFile.objects.count()) == (
        [label_version],
        0,
    )


def test_labels_cannot_be_corrected_after_publication(toy):
    client = make_client(toy.organizer)
    form = Form.fetch(client, URL, "rows")
    client.post("/c/toy/manage/review/publish/", {"confirm": "on"})
    jobs = Job.objects.count()
    assert "no correction is possible" in get_page_text(form.submit(dataset="ant", rows="1"))
    assert Job.objects.count() == jobs


@pytest.mark.parametrize(
    ("task", "values", "typed", "corrected", "wrong", "message"),
    [
        ("binary", [-1, 1], "{}", 1, "4, -1", "line 1: This row has the label -1 already"),
        ("multiclass", ["a", "b é"], "{}; B É", "b é", "5, z", "which is no class"),
        ("regression", [0.5, 2], "{}\t61.5", 61.5, "1, 2\n9999, 3", "line 2: Number 9999 is in no"),
    ],
)
def test_2006_rows_are_corrected_by_example_number_in_any_split(
    db, tmp_path, task, values, typed, corrected, wrong, message
):
    dataset = {"name": "clinic", "task": task, "metrics": TASKS[task].default_metrics}
    spec = parse_spec({"slug": "toy", "title": "Toy", "datasets": [dataset]})
    numbers, rng = np.arange(300), np.random.default_rng(0)
    features = Features("table", pl.DataFrame({"Dose": numbers}), "Doses.")
    splits = dict(zip(("train", "valid", "test"), numbers.reshape(3, -1), strict=True))
    labels = np.resize([values[0], values[1], values[1]], 300)
    with create_directory(tmp_path / "toy", spec) as writer:
        writer.add_view("main", "clinic", features, labels, splits, rng)
    with open_directory(tmp_path / "toy") as directory:
        create_challenge(directory, owner := User.objects.create(username="maker"))
    creator = make_client(owner)

    def read_labels_by_dose():
        challenge = Challenge.objects.get()
        file_set, task = challenge.file_sets.get(), challenge.spec.datasets[0].task
        public, by_dose = load_dataset(unpack_download(file_set, tmp_path)), {}
        for split in file_set.rows:
            labels = (
                read_train_labels(file_set, task)
                if split == "train"
                else read_secret_labels(file_set, task, split)
            )
            by_dose |= zip(public.features(split)["Dose"], labels.tolist(), strict=True)
        return by_dose

    before, doses = read_labels_by_dose(), range(0, 300, 6)
    error_page = follow_job_redirect(creator, Form.fetch(creator, URL, "rows").submit(rows=wrong))
    assert message in get_page_text(error_page)
    assert Form(creator, error_page, "rows").values["rows"] == [wrong.replace("\n", "\r\n")]
    rows = "\n".join(typed.format(dose + 1) for dose in doses)
    preview = follow_job_redirect(creator, Form.fetch(creator, URL, "rows").submit(rows=rows))
    assert read_labels_by_dose() == before
    Form(creator, preview, "apply").submit("apply")
    assert read_labels_by_dose() == before | dict.fromkeys(doses, corrected)
