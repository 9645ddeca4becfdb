"""Entries for table datasets, from the upload to the verified archive."""

from html import unescape

import polars as pl
import pytest
from django.urls import reverse
from sklearn import metrics

from archive.verification import verify_archive
from challenge.models import Entry
from challenge.usecases.challenges.editing import correct_data
from challenge.usecases.entries import submission
from challenge.usecases.publication.exports import export_challenge
from challenge.usecases.publication.publishing import publish_results
from client.progress import ignore_progress
from datasets.loader import open_directory
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.html_forms import get_page_text, make_upload
from tests.support.populated_site import read_unpacked_body
from tests.support.table_datasets import LABEL_COLUMNS, NAME, make_csv_upload, write_table_challenge
from tests.support.table_site import API_URL, TableFixture


def compute_binary_auc(truth, predicted):
    return metrics.roc_auc_score(truth["target"] == "yes", predicted["target"])


def compute_thresholded_accuracy(truth, predicted):
    return metrics.accuracy_score(truth["target"] == "yes", predicted["target"] > 0.5)


def compute_log_loss(truth, predicted):
    return metrics.log_loss(truth["target"], predicted["cat", "dog", "owl"].to_numpy())


def compute_macro_f1(truth, predicted):
    return metrics.f1_score(truth["target"], predicted["target"], average="macro")


def compute_rmse(truth, predicted):
    return metrics.root_mean_squared_error(truth["target"], predicted["target"])


def compute_micro_f1(truth, predicted):
    matrices = (frame[LABEL_COLUMNS].to_numpy() for frame in (truth, predicted))
    return metrics.f1_score(*matrices, average="micro")


def assert_archive_verifies(site, path):
    with path.open("wb") as file:
        export_challenge(site.challenge, file, None, ignore_progress)
    report = verify_archive(path)
    assert (report.is_valid, report.entry_count) == (True, Entry.objects.count()), report.findings


@pytest.mark.parametrize(
    ("task", "metric", "has_probabilities", "compute_expected"),
    [
        ("binary", "auc", True, compute_binary_auc),
        ("binary", "accuracy", True, compute_thresholded_accuracy),
        ("multiclass", "log_loss", True, compute_log_loss),
        ("multiclass", "macro_f1", False, compute_macro_f1),
        ("regression", "rmse", False, compute_rmse),
        ("multilabel", "micro_f1", False, compute_micro_f1),
    ],
)
def test_shuffled_submission_gets_scikit_learns_value_on_public_and_private_rows(
    db, tmp_path, task, metric, has_probabilities, compute_expected
):
    site = TableFixture.create(tmp_path / "tables", task, dataset={"metrics": [metric]})
    tables = site.tables
    frame = (
        tables.make_probabilities()
        if has_probabilities
        else tables.make_submission(valid=9, test=31)
    )
    entry = site.submit_frame(site.add_participant("ann"), frame)
    results = entry.evaluations.get().results[NAME]
    for split in ("valid", "test"):
        truth = tables.get_solution(split)
        predicted = truth.select("id").join(frame, "id", maintain_order="left")
        assert results[split][metric] == pytest.approx(compute_expected(truth, predicted))
    [row] = site.get_leaderboard()
    assert row["results"] == {NAME: {"valid": pytest.approx(results["valid"], abs=1e-4)}}
    assert_archive_verifies(site, tmp_path / "archive.zip")


@pytest.mark.parametrize(
    ("layout", "live_splits", "final_splits", "rule"),
    [
        ("usage", ["valid"], ["valid", "test"], "secret which rows belong to which"),
        ("files", ["valid"], ["valid", "test"], "needs only validation predictions"),
        ("test", [], ["test"], "There is no live ranking"),
        ("valid", ["valid"], ["valid"], "the live ranking at the close is the final one"),
    ],
)
def test_each_layout_shows_its_splits_before_and_after_publication(
    db, tmp_path, layout, live_splits, final_splits, rule
):
    site = TableFixture.create(tmp_path / "tables", layout=layout, rules={"counted": "picked"})
    client = make_client(user := site.add_participant("ann"))
    assert rule in get_page_text(client.get("/c/tables/rules/"))
    sample = make_upload("sample.zip", client.get(f"{API_URL}/sample-entry").getvalue())
    assert client.post(f"{API_URL}/check", {"file": sample}).json()["complete"]
    entry = site.submit_frame(user, site.tables.make_submission(valid=15, test=25))

    def assert_shown(splits):
        detail = client.get(f"/api/v1/entries/{entry.pk}").json()
        assert (detail["status"], detail["counted"]) == ("scored", True)
        assert set(detail["results"].get(NAME, [])) == set(splits)
        for url in (entry.get_absolute_url(), "/c/tables/my-entries/", "/c/tables/entries/"):
            response = client.get(url)
            assert (response.status_code, "0.7500" in response.text) == (200, bool(splits))

    assert_shown(live_splits)
    assert ">Pick<" in client.get("/c/tables/my-entries/").text
    publish_results(site.challenge, None)
    run_queued_tasks()
    assert_shown(final_splits)
    assert_archive_verifies(site, tmp_path / "archive.zip")


def test_rejected_uploads_name_the_cause_and_cost_no_quota(db, tmp_path):
    site = TableFixture.create(tmp_path / "tables", rules={"entries_per_day": 1})
    client, frame = make_client(site.add_participant("ann")), site.tables.make_probabilities()
    invalid_frames = {
        frame["id"][0]: frame[1:],
        "stranger": frame.with_columns(frame["id"].clone().scatter(4, "stranger")),
        "1.5": frame.with_columns(frame["target"].clone().scatter(4, 1.5)),
        "'id'": frame.rename({"id": "key"}),
    }
    for expected, invalid in invalid_frames.items():
        response = client.post(f"{API_URL}/entries", {"file": make_csv_upload(invalid)})
        assert response.status_code == 422
        problem = response.json()["problems"][0]
        assert (problem["file"], expected in problem["message"]) == ("submission.csv", True)
    assert not Entry.objects.exists()
    assert client.post(f"{API_URL}/entries", {"file": make_csv_upload(frame)}).status_code == 201


def test_submit_page_shows_columns_threshold_and_sample_and_ids_only_to_members(db, tmp_path):
    site = TableFixture.create(tmp_path / "tables")
    client = make_client(site.add_participant("ann"))
    first_id = pl.read_csv(site.directory / "public/test.csv")["id"][0]
    page = client.get("/c/tables/submit/")
    lines = (site.directory / "public/sample_submission.csv").read_text().splitlines(True)
    assert f"<code>{''.join(lines[:4])}</code>" in unescape(page.text)
    assert "A probability above 0.5 becomes the label yes" in get_page_text(page)
    url = f"/c/tables/data/main/{NAME}/sample_submission.csv"
    assert f'href="{url}"' in page.text
    sample = make_upload("sample_submission.csv", client.get(url).getvalue())
    assert "the entry is complete" in client.post("/c/tables/check/", {"file": sample}).text
    site.challenge.memberships.filter(user__username="ann").delete()
    assert first_id not in client.get("/c/tables/submit/").text


@pytest.mark.parametrize("step", ["compute_sha256", "write_predictions"])
def test_upload_that_races_the_first_data_replacement_is_read_against_the_new_data(
    db, tmp_path, monkeypatch, step
):
    site = TableFixture.create(tmp_path / "tables")
    user, new = site.add_participant("ann"), write_table_challenge(tmp_path / "new", seed=1)
    # Before parsing, the upload fits only the new ids. After it, the labels alone have changed.
    if step == "write_predictions":
        new, path = site.tables, site.directory / "secret/solution.csv"
        pl.read_csv(path).with_columns(
            pl.col("target").replace(["no", "yes"], ["yes", "no"])
        ).write_csv(path)
    original = getattr(submission, step)

    def replace_data_once(*arguments):
        monkeypatch.setattr(submission, step, original)
        with open_directory(new.root) as directory:
            correct_data(site.challenge, directory, None)
        return original(*arguments)

    monkeypatch.setattr(submission, step, replace_data_once)
    entry = site.submit_frame(user, new.make_submission())
    assert entry.label_version == site.challenge.label_versions.get()
    accuracy = entry.evaluations.get().results[NAME]["test"]["accuracy"]
    assert accuracy == (step == "compute_sha256")


def test_disqualified_entrant_sees_no_quota_and_no_form(db, tmp_path):
    site = TableFixture.create(tmp_path / "tables")
    client = make_client(site.add_participant("ann"))
    assert "5 tries left" in client.get("/c/tables/submit/").text
    site.challenge.entrants.filter(name="ann").update(disqualified_for="Two accounts")
    page = client.get("/c/tables/submit/").text
    assert "disqualified ann: Two accounts" in page
    assert 'id="upload"' not in page
    assert "tries left" not in page + client.get(reverse("my_entries", args=["tables"])).text


def test_sample_entry_holds_the_stored_sample(db, tmp_path):
    site = TableFixture.create(tmp_path / "tables", layout="files")
    response = make_client(site.add_participant("ann")).get("/c/tables/sample-entry.zip")
    stored = (site.directory / "public/sample_submission.csv").read_bytes()
    assert read_unpacked_body(response) == b"churn.csv" + stored
