"""A stored file that is missing or unreadable, as opposed to a storage outage."""

import errno
import os
import sqlite3
import zipfile
from pathlib import Path

import pytest
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command
from django.db import DatabaseError, OperationalError, connection
from django.urls import reverse

from challenge import tasks
from challenge.errors import is_outage
from challenge.models import Challenge, Entry, Job, Status
from challenge.models.entries import PREDICTIONS_SUFFIX
from challenge.queue import leases
from challenge.usecases.analyses import similarity, uncertainty
from challenge.usecases.corrections import label_uploads, rescoring
from challenge.usecases.publication import exports, publishing
from challenge.usecases.sweep import run_sweep
from client.errors import InputError
from tests.support.challenges import make_client, run_queued_tasks


def delete_file(stored_file):
    Path(stored_file.path).unlink()
    Path(stored_file.path + PREDICTIONS_SUFFIX).unlink(missing_ok=True)


def replace_with_directory(stored_file):
    """Unlike chmod, this makes the file unreadable for root too."""
    delete_file(stored_file)
    Path(stored_file.path).mkdir()


@pytest.fixture(params=[delete_file, replace_with_directory])
def damage(request):
    return request.param


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        *((code, True) for code in ("ENOSPC", "EDQUOT", "EMFILE", "ETIMEDOUT", "ECONNRESET")),
        *((code, False) for code in ("EACCES", "EIO", "EISDIR", "ENOENT", "ENAMETOOLONG")),
    ],
)
def test_only_transient_os_error_is_outage(code, expected):
    number = getattr(errno, code)
    assert is_outage(OSError(number, os.strerror(number))) is expected


def test_invalid_query_is_not_outage_and_locked_database_is(db, tmp_path):
    with pytest.raises(DatabaseError) as invalid:
        connection.cursor().execute("SELECT * FROM no_such_table")
    assert not is_outage(invalid.value)

    first, second = (sqlite3.connect(tmp_path / "db", timeout=0) for _ in range(2))
    first.execute("BEGIN EXCLUSIVE")
    with pytest.raises(sqlite3.OperationalError) as locked:
        second.execute("BEGIN EXCLUSIVE")
    first.close(), second.close()
    wrapped = OperationalError()
    wrapped.__cause__ = locked.value
    assert is_outage(wrapped)


def test_unreadable_entry_fails_and_does_not_block_publication(toy, damage):
    entry = toy.submit_entry(toy.add_participant("ann"), score=False)
    damage(entry.file)
    for _ in range(leases.MAX_ATTEMPTS):
        tasks.score_entry(entry.pk)
        run_sweep()
    entry.refresh_from_db()
    assert entry.status == Status.FAILED
    assert f"entry {entry.pk} is missing or unreadable" in entry.error
    assert publishing.publish_results(toy.challenge, None).published_at


def test_downloading_unreadable_entry_gives_message(toy, damage):
    ann = toy.add_participant("ann")
    entry = toy.submit_entry(ann)
    damage(entry.file)
    for url in (f"/api/v1/entries/{entry.pk}/file", reverse("entry_file", args=[entry.pk])):
        response = make_client(ann).get(url)
        assert response.status_code == 410
        assert f"entry {entry.pk} is missing or unreadable" in response.text


def test_message_for_missing_dataset_omits_its_content_hash(toy):
    file_set = toy.challenge.file_sets.get(track="prior", dataset="ant")
    delete_file(file_set.download)
    response = make_client(toy.organizer).get("/api/v1/challenges/toy/data/prior/ant")
    assert (response.status_code, "dataset prior/ant" in response.text) == (410, True)
    assert file_set.download.name[-32:] not in response.text


@pytest.mark.parametrize(
    "start_job",
    [exports.start_export, uncertainty.request_bootstrap, similarity.request_comparison],
)
def test_job_reports_missing_entry_file_and_succeeds_once_it_is_restored(toy, start_job):
    toy.submit_entry(toy.add_participant("ann"))
    entry = toy.submit_entry(toy.add_participant("bob"), test=3)
    path = Path(entry.file.path)
    content = path.read_bytes()
    delete_file(entry.file)
    job = start_job(toy.challenge, toy.organizer)
    run_queued_tasks()
    job.refresh_from_db()
    assert job.status == Status.FAILED
    assert f"entry {entry.pk} is missing or unreadable" in job.error

    path.write_bytes(content)
    job = start_job(toy.challenge, toy.organizer)
    run_queued_tasks()
    assert Job.objects.get(pk=job.pk).status == Status.DONE


def test_correction_reports_missing_entry_file_and_is_not_applied(toy):
    entry = toy.submit_entry(toy.add_participant("ann"))
    delete_file(entry.file)
    example_number = (toy.directory / "secret/agnostic/ant_test.order").read_text().split()[0]
    label_uploads.start_correction(toy.challenge, toy.organizer, [], "ant", example_number)
    run_queued_tasks()
    fields = {"apply": "", "label_version": rescoring.get_pending_version(toy.challenge).pk}
    client, url = make_client(toy.organizer), "/c/toy/manage/correction/"
    assert f"entry {entry.pk} is missing or unreadable" in client.get(url).text
    assert "Not every entry is scored" in client.post(f"{url}decide/", fields).text
    assert toy.challenge.label_version_id == entry.label_version_id


@pytest.mark.django_db(transaction=True)
def test_backup_skips_unreadable_file_and_restores(toy, damage, tmp_path, capsys):
    lost, kept = (toy.submit_entry(toy.add_participant(name)) for name in ("ann", "bob"))
    leaderboard, content = toy.get_leaderboard(), Path(kept.file.path).read_bytes()
    damage(lost.file)
    with pytest.raises(CommandError, match=rf"{lost.file.name} \(entry {lost.pk}\)"):
        call_command("backup", tmp_path / "backup.zip")

    call_command("flush", interactive=False)
    default_storage.delete(kept.file.name)
    call_command("restore", tmp_path / "backup.zip")
    assert lost.file.name in capsys.readouterr().err
    assert toy.get_leaderboard() == leaderboard
    assert Path(Entry.objects.get(pk=kept.pk).file.path).read_bytes() == content


@pytest.mark.django_db(transaction=True)
def test_restore_rejects_backup_that_lacks_file_it_does_not_list_as_missing(toy, tmp_path):
    entry = toy.submit_entry(toy.add_participant("ann"))
    call_command("backup", tmp_path / "complete.zip")
    with (
        zipfile.ZipFile(tmp_path / "complete.zip") as complete,
        zipfile.ZipFile(tmp_path / "damaged.zip", "w") as damaged,
    ):
        for name in complete.namelist():
            if not name.endswith(entry.file.name):
                damaged.writestr(name, complete.read(name))
    call_command("flush", interactive=False)
    with pytest.raises(InputError, match="damaged"):
        call_command("restore", tmp_path / "damaged.zip")
    assert not Challenge.objects.exists()
