from challenge import tasks
from challenge.models import Entry, Status
from challenge.queue import leases
from challenge.usecases.entries import evaluations
from tests.support.challenges import make_client


def raise_disk_full(*arguments, **options):
    raise OSError(28, "No space left on device")


def test_storage_outage_returns_503_and_creates_no_entry(toy, monkeypatch):
    client = make_client(toy.add_participant("ann"))
    monkeypatch.setattr("challenge.storage.PrivateStorage._save", raise_disk_full)
    fields = {"file": toy.make_zip(), "track": "agnostic"}
    assert client.post("/api/v1/challenges/toy/entries", fields).status_code == 503
    assert not Entry.objects.exists()


def test_outage_uses_no_attempts(toy, monkeypatch):
    entry = toy.submit_entry(toy.add_participant("ann"), score=False)
    with monkeypatch.context() as outage:
        outage.setattr(evaluations, "compute_results", raise_disk_full)
        for _ in range(2 * leases.MAX_ATTEMPTS):
            tasks.score_entry(entry.pk)
    tasks.score_entry(entry.pk)
    assert Entry.objects.values_list("status", "attempts").get() == (Status.DONE, 1)
