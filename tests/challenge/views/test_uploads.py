"""Resumable uploads, from the first chunk to a staged file."""

from datetime import timedelta

import pytest
import time_machine
from django.core.files.base import ContentFile
from django.utils import timezone

from challenge.errors import InvalidRequestError
from challenge.models import ResumableUpload, User
from challenge.storage import get_secret_storage
from challenge.usecases import resumable_uploads, staging
from tests.support.challenges import make_client

CONTENT = b"0123456789"


@pytest.fixture
def owner(db, monkeypatch):
    monkeypatch.setattr(resumable_uploads, "CHUNK_BYTES", 4)
    return User.objects.create(username="org", can_create_challenges=True)


@pytest.fixture
def client(owner):
    return make_client(owner)


def start_upload(client, **fields):
    defaults = {"name": "data.zip", "size": len(CONTENT), "fingerprint": "a"}
    return client.post("/uploads/", defaults | fields)


def send_chunk(client, upload, offset, size=4):
    chunk = ContentFile(CONTENT[offset : offset + size], "blob")
    return client.post(upload["url"], {"offset": offset, "chunk": chunk})


def test_upload_resumes_and_ignores_repeated_or_skipped_chunks(owner, client, tmp_path):
    upload = start_upload(client).json()
    assert [send_chunk(client, upload, at).json()["offset"] for at in (0, 0, 8)] == [4, 4, 4]
    assert start_upload(client).json() == upload | {"offset": 4}
    assert start_upload(client, fingerprint="other content").json()["offset"] == 0
    with pytest.raises(InvalidRequestError, match="incomplete"):
        staging.stage_uploads(owner, [], [str(upload["id"])])

    assert [send_chunk(client, upload, at).json()["offset"] for at in (4, 8, 8)] == [8, 10, 10]
    staged = staging.stage_uploads(owner, [ContentFile(b"x", "form.csv")], [str(upload["id"])])
    paths = [staging.copy_staged_file(tmp_path, each) for each in staged]
    assert {p.name: p.read_bytes() for p in paths} == {"data.zip": CONTENT, "form.csv": b"x"}
    with pytest.raises(InvalidRequestError, match="already used"):
        staging.stage_uploads(owner, [], [str(upload["id"])])


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"size": 0}, 422),
        ({"size": resumable_uploads.MAX_FILE_BYTES + 1}, 413),
        ({"size": 10**30}, 413),
        ({"name": "../data.zip"}, 422),
        ({"name": ".."}, 422),
    ],
)
def test_invalid_file_is_rejected_before_any_chunk(client, fields, status):
    response = start_upload(client, **fields)
    assert (response.status_code, len(response.json()["problems"])) == (status, 1)
    assert not ResumableUpload.objects.exists()


def test_truncated_chunk_is_rejected(client):
    upload = start_upload(client).json()
    assert send_chunk(client, upload, 0, size=3).status_code == 422
    assert start_upload(client).json()["offset"] == 0


def test_only_owner_can_stage_upload(client):
    upload = start_upload(client, size=4).json()
    send_chunk(client, upload, 0)
    for upload_id in (str(upload["id"]), "text", "9" * 30):
        with pytest.raises(InvalidRequestError, match="expired"):
            staging.stage_uploads(User.objects.create(username=upload_id), [], [upload_id])


def test_upload_restarts_if_its_stored_chunks_are_lost(client):
    upload = start_upload(client).json()
    send_chunk(client, upload, 0)
    get_secret_storage().delete(ResumableUpload.objects.get().stored_name)
    assert send_chunk(client, upload, 4).status_code == 410
    assert start_upload(client).json()["offset"] == 0


def test_abandoned_upload_expires(client):
    send_chunk(client, start_upload(client).json(), 0)
    name = ResumableUpload.objects.get().stored_name
    for days, expected in [(1, True), (3, False)]:
        with time_machine.travel(timezone.now() + timedelta(days=days)):
            staging.delete_expired_uploads()
        assert (ResumableUpload.objects.exists(), get_secret_storage().exists(name)) == (
            expected,
            expected,
        )
