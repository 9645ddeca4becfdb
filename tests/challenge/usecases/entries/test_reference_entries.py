import io
import shutil

import pytest
from django.core.management import call_command
from django.urls import reverse

from challenge.models import Entry
from challenge.storage import get_secret_storage
from challenge.usecases.entries import reference_entries
from challenge.usecases.entries.reference_entries import start_baseline, submit_baseline
from challenge.usecases.entries.submission import Upload, submit_entry
from challenge.usecases.publication.publishing import publish_results
from client.errors import InputError
from tests.support.challenges import make_client, run_queued_tasks


def test_reference_entry_is_unranked_and_replaces_previous_one(toy):
    toy.submit_entry(toy.add_participant("ann"), valid=20)
    [alone] = toy.get_leaderboard()
    for track in ("agnostic", "prior", "agnostic"):
        call_command("run_baseline", "toy", "logistic", track=track)
        run_queued_tasks()
    reference, ann = toy.get_leaderboard(entries="all")
    assert (reference["kind"], reference["place"]) == ("reference", None)
    assert (ann["place"], ann["score"]) == (1, alone["score"])
    assert reference["entry"] == Entry.objects.latest("pk").pk
    assert Entry.objects.filter(entrant__kind="reference").count() == 2
    assert "Running time" in Entry.objects.latest("pk").method


def test_output_needs_no_secret_storage_and_is_valid_entry(toy, tmp_path):
    secret = get_secret_storage().location
    shutil.move(secret, tmp_path / "away")
    try:
        call_command("run_baseline", "toy", "logistic", output=tmp_path / "entry.zip")
    finally:
        shutil.move(tmp_path / "away", secret)
    assert not Entry.objects.exists()
    with (tmp_path / "entry.zip").open("rb") as file:
        fields = {"file": file, "track": "agnostic"}
        make_client(toy.add_participant("ann")).post("/api/v1/challenges/toy/entries", fields)
    run_queued_tasks()
    assert toy.get_leaderboard(toy.organizer, split="test", dataset="ant")[0]["score"] < 0.3


@pytest.mark.parametrize(("learner", "message"), [("nope", "logistic"), ("prior", "cannot learn")])
def test_unsupported_learner_is_rejected(toy, learner, message):
    with pytest.raises(InputError, match=message):
        call_command("run_baseline", "toy", learner)


def test_empty_leaderboard_shows_training_notice(toy, client):
    assert b"is training" not in client.get("/c/toy/ranking/").content
    start_baseline(toy.challenge, "majority", "agnostic", None)
    assert b"is training" in client.get("/c/toy/ranking/").content


def test_uploaded_file_becomes_reference_entry_and_replaces_previous_one(toy):
    def post_file(user, content):
        fields = {"upload": "", "name": "Ours", "track": "agnostic", "file": content}
        return make_client(user).post(reverse("references", args=["toy"]), fields)

    assert post_file(toy.add_participant("ann"), toy.make_zip("agnostic")).status_code == 404
    assert post_file(toy.organizer, io.BytesIO(b"no predictions")).context["problems"]
    assert not toy.challenge.entrants.filter(kind="reference").exists()
    for _ in range(2):
        response = post_file(toy.organizer, toy.make_zip("agnostic"))
    entry = Entry.objects.get()
    assert (entry.entrant.kind, entry.entrant.name) == ("reference", "Ours")
    assert response.url == entry.get_absolute_url()


def submit_majority(toy, track="agnostic"):
    upload = Upload([("entry.zip", toy.make_zip(track))], track)
    entry = submit_baseline(toy.challenge, "majority", upload)
    run_queued_tasks()
    return entry


def test_training_that_ends_after_publication_adds_no_second_entry(toy):
    published = submit_majority(toy)
    job = start_baseline(toy.challenge, "majority", "agnostic", None)
    publish_results(toy.challenge, None)
    run_queued_tasks()
    job.refresh_from_db()
    assert "published results have an entry" in job.error
    assert list(Entry.objects.all()) == [published]
    with pytest.raises(InputError, match="published results"):
        start_baseline(toy.challenge, "majority", "agnostic", None)
    submit_majority(toy, "prior")
    latest = submit_majority(toy, "prior")
    assert list(Entry.objects.order_by("pk")) == [published, latest]


def test_publication_during_parsing_adds_no_second_entry(toy, monkeypatch):
    published = submit_majority(toy)

    def publish_and_submit(*arguments):
        publish_results(toy.challenge, None)
        return submit_entry(*arguments)

    monkeypatch.setattr(reference_entries, "submit_entry", publish_and_submit)
    with pytest.raises(InputError, match="published results"):
        submit_majority(toy)
    run_queued_tasks()
    assert [row["entry"] for row in toy.get_leaderboard(split="test")] == [published.pk]
