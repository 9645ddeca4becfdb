"""Table datasets on the site: storage, downloads, reloading and deletion."""

import hashlib
import io
import shutil
import zipfile
from datetime import UTC, datetime

import polars as pl
import pytest
from django.core.files.storage import storages
from django.core.management import CommandError, call_command
from polars.testing import assert_frame_equal

from challenge.files import dataset_files, dataset_sources
from challenge.files.stored_files import STORAGE_ALIASES, list_referenced_files, walk_storage
from challenge.models import Challenge, DatasetFiles
from challenge.usecases.challenges import launch
from challenge.usecases.challenges.deletion import delete_challenge
from challenge.usecases.challenges.editing import configure_challenge
from client.errors import InputError
from datasets.loader import open_directory
from datasets.spec import parse_spec
from tests.support.challenges import ChallengeFixture, make_client, run_queued_tasks
from tests.support.table_datasets import make_csv_upload, write_table_challenge

API = "/api/v1/challenges/stored"
IMAGES = {f"images/{number}.png": b"\x89PNG%d" % number for number in range(60)}


@pytest.fixture
def make_site(make_challenge, tmp_path):
    """Return the written challenge, its fixture and a participant's client."""

    def make(*arguments, files=None, **options):
        written = write_table_challenge(tmp_path / "source", *arguments, slug="stored", **options)
        for name, content in (files or {}).items():
            (written.root / "public" / name).parent.mkdir(exist_ok=True)
            (written.root / "public" / name).write_bytes(content)
        fixture = ChallengeFixture(written.root)
        return written, fixture, make_client(fixture.add_participant("ann"))

    yield make
    for alias, name in list_stored_files():  # a rollback leaves them
        storages[alias].delete(name)


def list_stored_files():
    return {
        (a, name) for a in STORAGE_ALIASES for name in walk_storage(storages[a], "data/stored/")
    }


def read_zip(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def download_files(client):
    [item] = client.get(f"{API}/data").json()["items"]
    contents = {file["path"]: client.get(file["url"]).getvalue() for file in item["files"]}
    for file in item["files"]:
        content = contents[file["path"]]
        assert (len(content), hashlib.sha256(content).hexdigest()) == (file["size"], file["sha256"])
    return item, contents


@pytest.mark.parametrize(("task", "layout"), [("multilabel", "usage"), ("multiclass", "files")])
def test_stored_source_equals_the_loaded_one(make_site, task, layout):
    keys = {"group_column": "household", "slice_columns": ["region"]}
    written, fixture, _ = make_site(task, layout, dataset=keys)
    [stored] = dataset_sources.get_sources(
        fixture.challenge.spec, fixture.challenge.file_sets
    ).values()
    with open_directory(written.root) as directory:
        [loaded] = directory.track_datasets.values()
    for split in ("valid", "test"):
        assert_frame_equal(stored.get_targets(split), loaded.get_targets(split))
    assert_frame_equal(stored.get_train_targets(), loaded.get_train_targets())
    assert stored.get_schema().rows == loaded.get_schema().rows


def test_files_are_served_unchanged_and_a_large_tree_as_one_zip(make_site):
    written, _, client = make_site(files=IMAGES)
    item, contents = download_files(client)
    assert read_zip(contents.pop("data-files.zip")) == IMAGES
    assert contents == {path.name: path.read_bytes() for path in written.root.glob("public/*.csv")}
    assert [file["path"] for file in item["files"] if file["unpack"]] == ["data-files.zip"]
    assert item["parts"] == {
        "all": {"data_file": "test.csv", "sample_file": "sample_submission.csv"}
    }
    assert (item["train_file"], item["id_column"], item["target_columns"]) == (
        "train.csv",
        "id",
        ["target"],
    )
    assert read_zip(client.get(item["url"]).getvalue())["CHURN/test.csv"] == contents["test.csv"]
    assert "secret" not in client.get(API).text


def test_document_is_served_as_an_opaque_attachment(make_site):
    name = 'docs/<b> & "é" 100%.svg'
    _, _, client = make_site(files={name: b"<svg/>", "index.html": b"<p>"})
    item, contents = download_files(client)
    assert contents[name] == b"<svg/>"
    for file in item["files"]:
        response = client.get(file["url"], headers={"Range": "bytes=1-2"})
        assert (response.status_code, response["Content-Type"]) == (206, "application/octet-stream")
        assert response["Content-Disposition"].startswith("attachment")
    assert "&lt;b&gt; &amp;" in client.get("/c/stored/data/").text
    assert client.get(f"{item['url']}/../secret/solution.csv").status_code == 404


@pytest.mark.parametrize("layout", ["usage", "files"])
def test_generated_samples_are_accepted(make_site, layout):
    _, _, client = make_site("multiclass", layout, has_sample=False)
    item, contents = download_files(client)
    for part in item["parts"].values():
        upload = make_csv_upload(pl.read_csv(contents[part["sample_file"]]), part["sample_file"])
        assert client.post(f"{API}/entries", {"file": upload}).status_code == 201


def test_released_labels_hold_one_split_and_no_other_column(make_site):
    schedule = {"validation_labels": datetime(2020, 1, 1, tzinfo=UTC)}
    written, _, client = make_site(schedule=schedule, dataset={"slice_columns": ["region"]})
    [content] = read_zip(client.get(f"{API}/labels").getvalue()).values()
    expected = written.get_solution("valid").select("id", "target")
    assert_frame_equal(pl.read_csv(content), expected, check_row_order=False)


@pytest.mark.parametrize("tracks", [["main"], ["a", "b"]])
def test_exported_directory_reloads_with_no_change(make_site, tmp_path, tracks):
    _, fixture, _ = make_site(files=IMAGES, has_sample=False, tracks=tracks)
    challenge, stored = fixture.challenge, list_stored_files()
    assert stored == list_referenced_files([DatasetFiles])
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for name, _, file in dataset_files.iter_challenge_files(challenge, challenge.file_sets):
            archive.writestr(name, file.read())
    dataset_files.write_challenge_directory(challenge, tmp_path / "export")
    for path in ("export", "export.zip"):
        call_command("load_challenge", tmp_path / path)
    assert (fixture.challenge.revision, list_stored_files()) == (challenge.revision, stored)


def test_reload_and_deletion_remove_unused_files(make_site):
    written, fixture, client = make_site(files={"notes.txt": b"old"})
    (written.root / "public/notes.txt").write_text("new")
    assert download_files(client)[1]["notes.txt"] == b"old"
    call_command("load_challenge", written.root)
    assert download_files(client)[1]["notes.txt"] == b"new"
    assert list_stored_files() == list_referenced_files([DatasetFiles])
    delete_challenge(fixture.challenge, None, 0)
    assert list_stored_files() == set()


def test_changed_option_applies_without_entries_only(make_site):
    written, fixture, client = make_site()
    settings = written.root / "challenge.toml"
    settings.write_text(settings.read_text().replace('"yes"', '"no"'))
    call_command("load_challenge", written.root)
    [source] = dataset_sources.get_sources(
        fixture.challenge.spec, fixture.challenge.file_sets
    ).values()
    no_count = (written.get_solution("test")["target"] == "no").sum()
    assert (source.get_targets("test")["target"] == 1).sum() == no_count
    assert fixture.challenge.fingerprints.count() == 2

    client.post(f"{API}/entries", {"file": make_csv_upload(written.make_submission())})
    settings.write_text(settings.read_text().replace('"no"', '"yes"'))
    with pytest.raises(InputError, match=r"has entries, which would not fit .* options"):
        call_command("load_challenge", written.root, "--yes")


def test_other_ids_are_rejected_once_there_are_entries(make_site):
    written, _, client = make_site()
    client.post(f"{API}/entries", {"file": make_csv_upload(written.make_submission())})
    first_id = written.get_solution()["id"][0]
    for path in written.root.rglob("*.csv"):
        path.write_text(path.read_text().replace(first_id, "c999999"))
    with pytest.raises(InputError, match="would not fit other ids"):
        call_command("load_challenge", written.root, "--yes")


@pytest.mark.full_size
def test_launch_check_ends_in_not_ready_until_the_files_match(make_site, tmp_path, capsys):
    written = write_table_challenge(tmp_path / "source", slug="stored")
    path = written.root / "public/test.csv"
    test = pl.read_csv(path)
    test[1:].write_csv(path)
    with pytest.raises(CommandError, match=r"not ready.*\n.*test\.csv lacks 1 id"):
        call_command(
            "load_challenge", shutil.make_archive(tmp_path / "packed", "zip", written.root)
        )
    challenge = Challenge.objects.get()
    with pytest.raises(InputError, match="not ready"):
        launch.launch_challenge(challenge, None)
    launch.start_launch_check(challenge, None)
    run_queued_tasks()
    assert "test.csv lacks 1 id" in launch.get_reported_blockers(challenge)[0]

    test.write_csv(path)
    call_command("load_challenge", written.root)
    assert capsys.readouterr().out.endswith("Launch check: ready.\n")
    assert not Challenge.objects.get().spec.access.draft


def test_metrics_edited_on_the_site_apply_to_the_sample_and_the_solution(make_site):
    def set_metric(name):
        settings = fixture.challenge.settings
        settings["datasets"][0]["metrics"] = [name]
        configure_challenge(fixture.challenge, None, parse_spec(settings))

    _, fixture, client = make_site("multiclass", has_sample=False)
    with pytest.raises(InputError, match="undefined on the solution of churn"):
        set_metric("qwk")
    set_metric("log_loss")
    sample = pl.read_csv(download_files(client)[1]["sample_submission.csv"])
    assert sample.columns == ["id", "cat", "dog", "owl"]
    assert client.post(f"{API}/entries", {"file": make_csv_upload(sample)}).status_code == 201
