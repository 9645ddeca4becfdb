import io

import pytest
from django.core.management import CommandError, call_command

from archive.verification import verify_archive
from challenge.storage import get_secret_storage
from challenge.usecases.challenges.deletion import delete_challenge
from challenge.usecases.publication import exports
from tests.support.challenges import make_client, run_queued_tasks


def export_archive(path):
    call_command("export_challenge", "toy", path, stdout=io.StringIO())
    return path


def test_failed_export_keeps_previous_file_and_leaves_no_temporary_file(toy, tmp_path):
    entry, target = toy.submit_entry(toy.add_participant("al")), tmp_path / "out" / "toy.zip"
    with pytest.raises(CommandError, match="existing directory"):
        export_archive(target)
    target.parent.mkdir()
    earlier = export_archive(target).read_bytes()
    entry.file.storage.delete(entry.file.name)
    with pytest.raises(OSError, match="missing or unreadable"):
        export_archive(target)
    assert [path.read_bytes() for path in target.parent.iterdir()] == [earlier]


def test_archive_requires_organizer_and_is_deleted_with_challenge(toy, tmp_path):
    toy.submit_entry(user := toy.add_participant("al"))
    organizer, path = make_client(toy.organizer), "/c/toy/manage/archive.zip"
    organizer.post("/c/toy/manage/archive/")
    assert organizer.get(path).status_code == 404
    run_queued_tasks()
    assert make_client(user).get(path).status_code == 404
    (tmp_path / "toy.zip").write_bytes(organizer.get(path).getvalue())
    assert verify_archive(tmp_path / "toy.zip").is_valid
    [stored] = exports.list_archive_names(toy.challenge)
    delete_challenge(toy.challenge, toy.organizer, entry_count=1)
    assert not get_secret_storage().exists(stored)
