"""Submitting entries through the API, which shares its one use case with the page."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.core.files.storage import default_storage
from django.db import connection

from challenge.models import Challenge, Entry, Status
from challenge.usecases import rate_limits
from challenge.usecases.people import accounts
from tests.support.challenges import make_client, run_queued_tasks

NOON = datetime(2027, 3, 1, 12, tzinfo=UTC)
TICK = timedelta(microseconds=1)


def post_entry(client, file, key=None, operation="entries", **fields):
    headers = {"Idempotency-Key": key} if key else {}
    fields = {"file": file, "track": "agnostic"} | fields
    return client.post(f"/api/v1/challenges/toy/{operation}", fields, headers=headers)


def make_file(name, content):
    file = io.BytesIO(content)
    file.name = name
    return file


def list_stored_entries():
    exists = default_storage.exists("entries")
    names = default_storage.listdir("entries")[1] if exists else []
    return {name.removesuffix(".predictions") for name in names}


@pytest.fixture
def ann(toy):
    return make_client(toy.add_participant("ann"))


def test_entry_is_queued_then_scored(toy, ann):
    response = post_entry(ann, toy.make_zip(valid=4, test=30, guess=0.2), name="First")
    assert (response.status_code, response.json()["status"]) == (201, "queued")
    run_queued_tasks()
    url = f"/api/v1/entries/{response.json()['id']}"
    entry = ann.get(url).json()
    assert (entry["status"], entry["name"], entry["counted"]) == ("scored", "First", True)
    assert entry["results"]["ant"] == {
        "train": {"ber": 0, "auc": 1},
        "valid": {"ber": 0.1, "auc": 0.9},
    }
    test = make_client(toy.organizer).get(url).json()["results"]["ant"]["test"]
    assert (test["ber"], test["dber"]) == pytest.approx((0.3, 0.1))


def test_track_can_be_overridden_per_dataset(toy, ann):
    post_entry(ann, toy.make_zip(valid=4, tracks={"bee": "prior"}), **{"track.BEE": "Prior"})
    run_queued_tasks()
    assert toy.get_leaderboard(track="agnostic") == []
    assert [row["score"] for row in toy.get_leaderboard(track="agnostic", dataset="ant")] == [0.1]
    assert [row["score"] for row in toy.get_leaderboard(track="prior", dataset="bee")] == [0.1]
    assert len(toy.get_leaderboard(track="prior")) == 1


def test_individual_files_are_scored_and_downloaded_as_zip(toy, ann):
    with zipfile.ZipFile(toy.make_zip(valid=8)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()} | {"notes.md": b"hello"}
    response = post_entry(ann, [make_file(*file) for file in files.items()]).json()
    run_queued_tasks()
    assert response["ignored"] == ["notes.md"]
    assert toy.get_leaderboard(dataset="ant")[0]["score"] == 0.2
    stored = ann.get(f"/api/v1/entries/{response['id']}/file").getvalue()
    with zipfile.ZipFile(io.BytesIO(stored)) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == files


@pytest.mark.parametrize(
    ("name", "content", "fields", "expected"),
    [
        ("entry.zip", b"PK\x03\x04 broken", {}, ("entry.zip", None, "damaged")),
        ("ant_valid.resu", b"1\n" * 39, {}, ("ant_valid.resu", None, "39")),
        ("ant_valid.resu", b"1\nnan\n" + b"1\n" * 38, {}, ("ant_valid.resu", 2, "nan")),
        ("cat_valid.resu", b"1\n" * 40, {}, ("cat_valid.resu", None, "ant")),
        ("ant_valid.resu", b"1\n" * 40, {"track": ""}, (None, None, "agnostic, prior")),
        ("ant_valid.resu", b"1\n" * 40, {"track.cat": "prior"}, (None, None, "ant, bee")),
    ],
)
def test_invalid_upload_returns_error_and_stores_nothing(toy, ann, name, content, fields, expected):
    before = list_stored_entries()
    response = post_entry(ann, make_file(name, content), **fields)
    problem = response.json()["problems"][0]
    assert (response.status_code, problem["file"], problem["line"]) == (422, *expected[:2])
    assert expected[2] in problem["message"].lower()
    assert (Entry.objects.count(), list_stored_entries()) == (0, before)
    assert ann.get("/api/v1/challenges/toy").json()["tries"]["left"] == 50


def test_oversized_body_is_rejected_before_reading(ann):
    response = ann.generic("POST", "/api/v1/challenges/toy/entries", CONTENT_LENGTH=str(10**11))
    assert response.status_code == 413


def test_upload_limit_does_not_reveal_private_challenge(toy, ann, monkeypatch):
    monkeypatch.setattr(Challenge, "upload_limit", 10**10)
    toy.update_settings(access={"private": True})

    def get_error(client, slug):
        url = f"/api/v1/challenges/{slug}/entries"
        return client.generic("POST", url, CONTENT_LENGTH=str(10**11)).json()

    outsider = make_client(accounts.get_or_create_user("outsider"))
    assert get_error(outsider, "toy") == get_error(outsider, "absent") != get_error(ann, "toy")


def test_submission_requires_member_token(toy, client):
    client.force_login(toy.add_participant("bob"))  # accepting a session cookie would allow CSRF
    assert post_entry(client, toy.make_zip()).status_code == 401
    assert (
        post_entry(make_client(accounts.get_or_create_user("eve")), toy.make_zip()).status_code
        == 403
    )


@pytest.mark.parametrize(
    ("offset", "status"),
    [(-TICK, 403), (timedelta(), 201), (timedelta(1) - TICK, 201), (timedelta(1), 403)],
)
def test_submission_period_is_half_open(toy, ann, offset, status):
    toy.update_settings(schedule={"opens": NOON, "closes": NOON + timedelta(1)})
    with time_machine.travel(NOON + offset, tick=False):
        assert post_entry(ann, toy.make_zip()).status_code == status


def test_daily_quota_resets_at_utc_midnight_within_total_quota(toy, ann):
    toy.update_settings(rules={"entries_per_day": 2, "total_entries": 3})
    midnight = NOON + timedelta(hours=12)
    with time_machine.travel(midnight - TICK, tick=False):
        first, second, third = (post_entry(ann, toy.make_zip()) for _ in range(3))
    assert first.json()["tries"] == {"left": 1, "resets_at": "2027-03-02T00:00:00Z"}
    assert (second.status_code, third.status_code) == (201, 429)
    assert "2027-03-02 00:00 UTC" in third.json()["problems"][0]["message"]
    with time_machine.travel(midnight, tick=False):
        assert post_entry(ann, toy.make_zip()).json()["tries"] == {"left": 0, "resets_at": None}
        assert post_entry(ann, toy.make_zip()).status_code == 429


def test_failed_entry_does_not_use_quota(toy, ann):
    toy.update_settings(rules={"entries_per_day": 1})
    post_entry(ann, toy.make_zip())
    Entry.objects.update(status=Status.FAILED)
    assert post_entry(ann, toy.make_zip()).status_code == 201


def test_idempotent_retry_succeeds_with_exhausted_quota(toy, ann):
    toy.update_settings(rules={"entries_per_day": 1})
    before = list_stored_entries()
    first, again = (post_entry(ann, toy.make_zip(), key="k") for _ in range(2))
    assert (again.status_code, again.json()["id"]) == (201, first.json()["id"])
    assert len(list_stored_entries() - before) == 1


def test_idempotency_key_reuse_with_other_files_is_rejected(toy, ann):
    post_entry(ann, toy.make_zip(), key="k")
    assert post_entry(ann, toy.make_zip(valid=1), key="k").status_code == 422
    assert (
        post_entry(make_client(toy.add_participant("bob")), toy.make_zip(), key="k").status_code
        == 201
    )


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("quota", "key", "statuses"), [(1, None, [201] + [429] * 19), (9, "k", [201] * 20)]
)
def test_concurrent_uploads_create_one_entry(toy, quota, key, statuses):
    toy.update_settings(rules={"entries_per_day": quota})
    user, before = toy.add_participant("ann"), list_stored_entries()

    def upload_entry(client):
        try:
            return post_entry(client, toy.make_zip(), key=key).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(20) as pool:
        assert sorted(pool.map(upload_entry, [make_client(user) for _ in range(20)])) == statuses
    assert (Entry.objects.count(), len(list_stored_entries() - before)) == (1, 1)


def test_rejected_uploads_are_rate_limited(toy, ann):
    with time_machine.travel(NOON, tick=False):
        for _ in range(rate_limits.REJECTED_UPLOADS.count):
            assert post_entry(ann, make_file("ant_valid.resu", b"1")).status_code == 422
        assert post_entry(ann, make_file("ant_valid.resu", b"1")).status_code == 429
    with time_machine.travel(NOON + timedelta(minutes=10)):
        assert post_entry(ann, toy.make_zip()).status_code == 201


def test_format_check_reports_missing_and_displaced_without_reading_labels(toy, monkeypatch):
    toy.update_settings(rules={"last_entries": 2})
    user = toy.add_participant("ann")
    _, oldest_counted, _ = (toy.submit_entry(user) for _ in range(3))
    toy.submit_entry(user, only=["valid"])
    monkeypatch.delattr("challenge.files.dataset_sources.StoredSource.get_targets")
    monkeypatch.delattr("challenge.files.dataset_files.read_secret_member")

    partial = post_entry(make_client(user), toy.make_zip(only=["valid"]), operation="check").json()
    assert (partial["missing"], partial["pushes_out"]) == (["ant_test", "bee_test"], None)
    complete = post_entry(make_client(user), toy.make_zip(), operation="check").json()
    assert (complete["complete"], complete["pushes_out"]["id"]) == (True, oldest_counted.pk)
    assert (Entry.objects.count(), complete["tries"]["left"]) == (4, 46)
