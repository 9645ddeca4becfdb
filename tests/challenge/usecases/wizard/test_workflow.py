import io
import shutil
import tomllib
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine
import tomli_w
from django.test import Client

from challenge.models import Challenge, Job, StagedFile, User, WizardState
from challenge.usecases.sweep import run_sweep
from datasets import recipes
from datasets.loader import open_directory
from datasets.recipes.base import Recipe
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.clinic_table import FIRST_LINE, PATIENT_COUNT, is_ill, make_clinic_csv
from tests.support.html_forms import Form, get_page_text, make_upload
from tests.support.toy_challenge import write_toy_directory
from tests.support.wizard import (
    Wizard,
    follow_job_redirect,
    read_written_tables,
    start_wizard,
    upload_clinic_table,
)


def make_zip_upload(directory):
    return make_upload(
        "my challenge.zip", Path(shutil.make_archive(directory, "zip", directory)).read_bytes()
    )


def test_steps_create_checked_draft_with_aligned_labels(creator, tmp_path):
    wizard = upload_clinic_table(creator).advance(metric="auc", others=["ber"])
    assert "secret" in Path(StagedFile.objects.get().file.path).parts
    wizard.change(split_method="group").advance(group="Ward").change(dropped="Name", kept="Dose")
    preview, dates = wizard.text, {"zone": "Etc/GMT+12", "closes": "2090-05-01T23:59"}
    page = wizard.create(title="Who is ill?", rule="picked", **dates)

    challenge = Challenge.objects.get()
    spec, [dataset] = challenge.spec, challenge.spec.datasets
    assert (challenge.slug, spec.access.draft) == ("who-is-ill", True)
    assert spec.schedule.closes == datetime(2090, 5, 2, 11, 59, tzinfo=UTC)
    assert (spec.rules.counted, spec.rules.last_entries) == ("picked", 2)
    assert (dataset.name, dataset.metrics) == ("clinic-2030", ["auc", "ber"])
    assert "'Billed' is left out" in get_page_text(page)
    assert "Perfect entry" in get_page_text(page)
    assert Client().get(challenge.get_absolute_url()).status_code == 404

    train, test, solution = map(
        read_written_tables(tmp_path / "back").get, ["train", "test", "solution"]
    )
    assert (train.columns, len(train) + len(test)) == ([*test.columns, "Outcome"], PATIENT_COUNT)
    assert test.columns == ["id", "Ward", "Dose", "Weight"]
    assert "".join(test.row(0)) in preview
    doses = test["Dose"].cast(int)
    assert (solution["Outcome"] == "ill").equals(is_ill(doses))
    assert solution["source_row"].cast(int).equals(doses + FIRST_LINE)
    assert train["Ward"].n_unique() + solution.n_unique(["Ward", "Usage"]) == 30


def test_changing_target_shows_new_task_and_metrics_before_the_next_step(creator):
    wizard = upload_clinic_table(creator).change(metric="auc").advance(target="Weight")
    values = [wizard.get_value(name) for name in ("step", "task", "metric")]
    assert values == [["target"], ["regression"], ["rmse"]]
    wizard.create()
    spec = Challenge.objects.get().spec
    assert (spec.datasets[0].task, spec.rules.counted, spec.rules.last_entries) == (
        "regression",
        "last",
        5,
    )


def test_unreadable_table_is_named_and_others_are_datasets(creator):
    table = make_clinic_csv().replace(b"Ill ", b"ill")
    files = [("a.csv", table), ("b.xlsx", b"PK\x03\x04"), ("a.csv", table)]
    wizard = Wizard(creator, *(make_upload(*file) for file in files)).advance()
    assert "b.xlsx: " in wizard.text
    wizard.change("b.xlsx", role="unused").advance()
    second_name = f"table{StagedFile.objects.last().pk}-name"
    assert "Another dataset has this name" in wizard.advance(**{second_name: "a"}).text
    wizard.advance(**{second_name: "b"}).create()
    assert [dataset.name for dataset in Challenge.objects.get().spec.datasets] == ["a", "b"]


def test_job_error_preserves_answers_and_uploads(creator, toy):
    wizard = upload_clinic_table(creator).open_step("details")
    response = wizard.form.submit("next", title="Tiny", source="public")
    Challenge.objects.update(slug="tiny")
    wizard.page = follow_job_redirect(creator, response)
    assert "already a challenge with the slug 'tiny'" in wizard.text
    assert (wizard.get_value("title"), wizard.get_value("source")) == (["Tiny"], ["public"])
    assert "use private or synthetic data" in get_page_text(wizard.create(slug="other"))


@pytest.mark.parametrize(
    ("step", "typed", "message"),
    [
        ("splits", {"test": "10"}, "The shares add up to 75"),
        (
            "splits",
            {"train": "99.8", "valid": "0.1", "test": "0.1"},
            "validation split would have 0 rows",
        ),
        ("target", {"task": "regression"}, "Regression needs numbers"),
        ("details", {"slug": "My Slug"}, "lower-case letters"),
        ("details", {"title": "挑战"}, "Give a slug"),
        ("details", {"opens": "2090-01-02T00:00", "closes": "2090-01-01T00:00"}, "close after it"),
        ("details", {"closes": "2020-01-01T00:00"}, "This time has passed"),
        ("details", {"zone": "Europe/Berlin", "closes": "2030-03-31T02:30"}, "does not exist"),
    ],
)
def test_invalid_form_value_is_explained(creator, step, typed, message):
    wizard = upload_clinic_table(creator).open_step(step).advance(**{"title": "T"} | typed)
    assert (wizard.get_value("step"), message in wizard.text) == ([step], True)
    assert not Job.objects.exists()


def test_draft_is_rebuilt_with_its_site_edits_until_it_is_launched(creator, tmp_path):
    wizard = upload_clinic_table(creator)
    assert wizard.url in wizard.create().text
    stored = Path(StagedFile.objects.get().file.path)
    solution = read_written_tables(tmp_path / "first")["solution"].select("id", "Outcome")
    creator.post(
        "/c/t/submit/", {"file": make_upload("s.csv", solution.write_csv()), "name": "trial"}
    )
    run_queued_tasks()
    Form.fetch(creator, "/c/t/manage/settings/").submit(title="Edited")
    assert Challenge.objects.get().entries.get().state == "scored"
    with time_machine.travel(datetime.now(UTC) + timedelta(days=3)):
        run_sweep()

    wizard.open_step("target").change(target="Weight").open_step("splits").advance(valid=0, test=50)
    assert "Perfect entry" in get_page_text(wizard.create())
    challenge = Challenge.objects.get()
    [dataset] = challenge.spec.datasets
    assert (challenge.spec.title, dataset.task, dataset.scored_splits) == (
        "Edited",
        "regression",
        ("test",),
    )
    assert ("**Weight**" in challenge.pages["data"], challenge.entries.count()) == (True, 0)
    assert len(read_written_tables(tmp_path / "second")["solution"]) == 151
    assert creator.get("/c/t/ranking/").status_code == 200

    Form.fetch(creator, "/c/t/manage/launch/", "launch").submit("launch")
    assert not Challenge.objects.get().spec.access.draft
    assert (creator.get(wizard.url).status_code, stored.exists()) == (404, False)


def test_deleting_a_draft_deletes_its_uploads(creator):
    upload_clinic_table(creator).create()
    stored = Path(StagedFile.objects.get().file.path)
    Form.fetch(creator, "/c/t/manage/settings/delete/", "slug").submit(slug="t")
    assert (WizardState.objects.exists(), StagedFile.objects.exists(), stored.exists()) == (
        False,
    ) * 3


def test_directory_with_existing_slug_does_not_modify_that_challenge(creator, toy, tmp_path):
    before = toy.challenge
    upload = make_zip_upload(write_toy_directory(tmp_path / "other", seed=1, title="Taken over"))
    page = follow_job_redirect(
        creator, start_wizard(creator, "folder").submit("create", file=upload)
    )
    assert "already a challenge with the slug 'toy'" in get_page_text(page)
    follow_job_redirect(creator, Form(creator, page, "create").submit("create", slug="mine"))

    after, mine = toy.challenge, Challenge.objects.get(slug="mine")
    assert (after.settings, after.label_version, after.revision) == (
        before.settings,
        before.label_version,
        before.revision,
    )
    assert all(file_set.secret.storage.exists(file_set.secret.name) for file_set in after.file_sets)
    assert (mine.spec.title, mine.spec.access.draft) == ("Taken over", True)
    assert creator.get("/c/toy/manage/").status_code == 404


def test_zip_without_challenge_is_rejected_with_its_filename(creator):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("notes.txt", "hello")
    sent = start_wizard(creator, "folder").submit(
        "create", file=make_upload("notes.zip", archive.getvalue())
    )
    assert "notes.zip: Give one challenge" in get_page_text(follow_job_redirect(creator, sent))


@pytest.mark.parametrize(("kind", "source"), [("synthetic", "synthetic"), ("real", "public")])
def test_recipe_is_built_under_its_own_slug_and_title(
    creator, tmp_path, monkeypatch, settings, kind, source
):
    toy, given = write_toy_directory(tmp_path / "toy", source="public"), []

    def write(build):
        given.append(build.sources)
        for part in ("public", "secret"):
            shutil.copytree(toy / part, build.folder.root / part, dirs_exist_ok=True)

    with open_directory(toy) as directory:
        monkeypatch.setitem(recipes.RECIPES, "toy", Recipe(directory.spec, write, pages={}))
    settings.RECIPE_SOURCES = tmp_path
    follow_job_redirect(
        creator,
        start_wizard(creator, "recipe").submit("create", recipe="toy", kind=kind, title="Week 3"),
    )
    spec = Challenge.objects.get(slug="week-3").spec
    assert (spec.title, spec.source, spec.access.draft) == ("Week 3", source, True)
    assert given == [tmp_path if kind == "real" else None]


def test_wizard_state_is_private_and_expires(creator):
    url = upload_clinic_table(creator).url
    stored = Path(StagedFile.objects.get().file.path)
    operator = User.objects.create_superuser("operator", can_create_challenges=True)
    assert make_client(operator).get(url).status_code == 404
    assert make_client(operator).post(url, {"discard": ""}).status_code == 404
    assert make_client(User.objects.create(username="plain")).get("/new/").status_code == 403
    for days, remains in [(1, True), (3, False)]:
        with time_machine.travel(datetime.now(UTC) + timedelta(days=days)):
            run_sweep()
        assert (WizardState.objects.exists(), stored.exists()) == (remains, remains)


@pytest.mark.parametrize(
    ("kind", "sends_mail", "oidc_url", "toml_join", "expected"),
    [
        ("tables", False, "", None, "code"),
        ("recipe", False, "", None, "code"),
        ("folder", False, "", None, "code"),
        ("folder", False, "", "open", "open"),
        ("folder", True, "", None, "open"),
        ("folder", False, "https://login.example.org", None, "open"),
    ],
)
def test_join_code_is_default_without_mail_or_single_sign_on(
    creator, tmp_path, monkeypatch, settings, kind, sends_mail, oidc_url, toml_join, expected
):
    settings.SENDS_MAIL, settings.OIDC_URL = sends_mail, oidc_url
    toy = write_toy_directory(tmp_path / "toy")
    if kind == "tables":
        response = upload_clinic_table(creator).open_step("details").form.submit("next", title="T")
    elif kind == "recipe":
        monkeypatch.setattr(
            recipes, "build_recipe", lambda _, path, **options: shutil.copytree(toy, path)
        )
        response = start_wizard(creator, kind).submit("create", recipe="sticky", title="T")
    else:
        spec = tomllib.loads((toy / "challenge.toml").read_text())
        spec["access"] = {"join": toml_join} if toml_join else {}
        (toy / "challenge.toml").write_text(tomli_w.dumps(spec))
        response = start_wizard(creator, kind).submit("create", file=make_zip_upload(toy))
    launch_page = follow_job_redirect(creator, response)
    challenge = Challenge.objects.get()
    assert challenge.spec.access.join == expected
    for page in (launch_page, creator.get(f"/c/{challenge.slug}/manage/")):
        assert (challenge.join_code in get_page_text(page)) == (expected == "code")
