"""Entries whose rows are not in the order of the declared track's data."""

import io

import numpy as np
import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile

from archive.verification import verify_archive
from challenge.models import Entry, Status
from challenge.models.entries import PREDICTIONS_SUFFIX
from challenge.serving.health import get_health
from challenge.storage import compute_sha256
from challenge.usecases.entries import retries
from challenge.usecases.entries.evaluations import EntryEvaluator
from challenge.usecases.publication import exports
from client import printing
from client.progress import ignore_progress
from tests.support.challenges import ChallengeFixture, make_client, run_queued_tasks
from tests.support.table_challenge import write_table_directory

HIDDEN_SPLITS = ("valid", "test")


def submit(toy, user, file, track="agnostic", **fields):
    client = make_client(user)
    url = f"/api/v1/challenges/{toy.slug}/entries"
    accepted = client.post(url, {"file": file, "track": track, **fields})
    assert accepted.status_code == 201, accepted.content
    run_queued_tasks()
    return accepted.json() | client.get(f"/api/v1/entries/{accepted.json()['id']}").json()


def get_remaining_entry_count(toy, user):
    return make_client(user).get(f"/api/v1/challenges/{toy.slug}").json()["tries"]["left"]


def verify_export(toy, path):
    with path.open("wb") as target:
        exports.export_challenge(toy.challenge, target, None, ignore_progress)
    return verify_archive(path)


def test_wrong_row_order_fails_with_reason_and_uses_quota(make_challenge, tmp_path):
    toy = make_challenge(rules={"last_entries": 1, "entries_per_day": 5})
    user = toy.add_participant("ann")
    good = toy.submit_entry(user)
    entry = submit(toy, user, toy.make_zip("prior", only=HIDDEN_SPLITS, valid=2))

    assert (entry["status"], entry["counted"], entry["results"]) == ("failed", False, {})
    assert [row["entry"] for row in toy.get_leaderboard(track="agnostic")] == [good.pk]
    assert get_remaining_entry_count(toy, user) == 3
    page = make_client(user).get(f"/entries/{entry['id']}/").text
    for text in (page, "\n".join(printing.format_submission(entry | {"url": ""}))):
        assert "follow the row order of another track" in text
        assert "It used a try." in text
    assert get_health().failed_today == 0
    assert verify_export(toy, tmp_path / "archive.zip").is_valid

    retries.retry_scoring(Entry.objects.get(pk=entry["id"]), toy.organizer)
    run_queued_tasks()
    assert Entry.objects.get(pk=entry["id"]).status == Status.FAILED
    assert get_remaining_entry_count(toy, user) == 3


def test_track_overrides_are_checked_and_error_hides_which_dataset_matched(toy):
    user = toy.add_participant("ann")
    errors = {
        submit(toy, user, toy.make_zip(only=HIDDEN_SPLITS, tracks=tracks))["error"]
        for tracks in ({"ant": "prior"}, {"bee": "prior"}, {"ant": "prior", "bee": "prior"})
    }
    [error] = errors
    assert "ant: agnostic, bee: agnostic" in error
    mixed = toy.make_zip(only=HIDDEN_SPLITS, tracks={"bee": "prior"})
    assert submit(toy, user, mixed, **{"track.bee": "prior"})["status"] == "scored"


def test_rescoring_keeps_entry_that_was_scored_in_wrong_order(toy):
    entry = toy.submit_entry(toy.add_participant("ann"), "prior", only=HIDDEN_SPLITS)
    entry.tracks = dict.fromkeys(entry.tracks, "agnostic")
    evaluation = EntryEvaluator(toy.challenge).evaluate(entry, entry.label_version)
    declared, followed = (toy.truth[track, "ant", "valid"] for track in ("agnostic", "prior"))
    assert evaluation.results["ant"]["valid"]["ber"] == (declared != followed).mean()


def test_status_does_not_depend_on_test_labels(toy):
    for dataset in ("ant", "bee"):
        toy.truth["agnostic", dataset, "test"] = toy.truth["prior", dataset, "test"]
    assert toy.submit_entry(toy.add_participant("ann")).status == Status.DONE


@pytest.fixture
def table_challenge(db, tmp_path):
    return ChallengeFixture(write_table_directory(tmp_path / "homes"))


def write_by_id():
    return b"id,prediction\n" + b"".join(b"%d,%d\n" % (n, n % 2) for n in range(1, 21))


def test_id_is_joined_on_the_data_column_but_stays_a_row_number_in_entries_of_0_1_0(
    table_challenge, tmp_path
):
    client = make_client(table_challenge.add_participant("ann"))
    for _ in range(2):
        file = SimpleUploadedFile("homes_valid.csv", write_by_id())
        client.post("/api/v1/challenges/homes/entries", {"file": file})
    new, old = table_challenge.challenge.entries.order_by("pk")
    default_storage.delete(old.file.name + PREDICTIONS_SUFFIX)
    old.parser_version = 1
    old.save()
    run_queued_tasks()
    truth = table_challenge.truth["main", "homes", "valid"]
    by_row_number = (truth != np.resize([1, -1], 20)).mean()
    errors = [entry.evaluations.get().results["homes"]["valid"]["ber"] for entry in (new, old)]
    assert errors == [0, pytest.approx(by_row_number)]
    assert by_row_number > 0
    assert verify_export(table_challenge, tmp_path / "archive.zip").is_valid


def test_stored_entry_is_scored_and_verified_without_receipt_checks(table_challenge, tmp_path):
    entry = table_challenge.submit_entry(
        table_challenge.add_participant("ann"), "main", only=["valid"], score=False
    )
    content = b"prediction,customer\n" + b"".join(b"1,c%d\n" % n for n in range(20))
    entry.file = default_storage.save("entries/earlier", ContentFile(content))
    entry.filename, entry.sha256 = "homes_valid.csv", compute_sha256(io.BytesIO(content))
    entry.save()
    run_queued_tasks()
    assert entry.evaluations.get().results["homes"]["valid"]["ber"] == 0.5
    assert verify_export(table_challenge, tmp_path / "archive.zip").is_valid
