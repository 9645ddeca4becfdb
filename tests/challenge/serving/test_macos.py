"""macOS's system calls, simulated where the platform is Linux."""

import errno
import fcntl
import os
from types import SimpleNamespace

import pytest
from django.core.files.base import ContentFile
from django.db import connection

from challenge import environment
from challenge.serving import supervisor
from challenge.storage import PrivateStorage


@pytest.fixture
def flushed_inodes(monkeypatch):
    inodes = []

    def record_flush(descriptor, command):
        assert command == fcntl.F_FULLFSYNC
        inodes.append(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", record_flush)
    return inodes


def test_stored_file_and_its_new_directories_are_fully_flushed(tmp_path, flushed_inodes):
    PrivateStorage(tmp_path / "files").save("entries/a", ContentFile(b"x"))
    paths = [tmp_path / name for name in ("files/entries/a", "files/entries", "files", "")]
    assert flushed_inodes == [path.stat().st_ino for path in paths]


def test_secret_key_is_fully_flushed(tmp_path, flushed_inodes, monkeypatch):
    monkeypatch.delenv("HELDOUT_SECRET_KEY", raising=False)
    environment.load_secret_key(tmp_path / "key")
    assert flushed_inodes == [path.stat().st_ino for path in (tmp_path / "key", tmp_path)]


def test_fsync_is_used_on_file_system_without_full_flush(tmp_path, flushed_inodes, monkeypatch):
    def reject_command(descriptor, command):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(fcntl, "fcntl", reject_command)
    monkeypatch.setattr(os, "fsync", lambda fd: flushed_inodes.append(os.fstat(fd).st_ino))
    PrivateStorage(tmp_path).save("a", ContentFile(b"x"))
    assert flushed_inodes == [path.stat().st_ino for path in (tmp_path / "a", tmp_path)]


def test_sqlite_commits_with_full_flush(db):
    if connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        values = [
            cursor.execute(f"PRAGMA {name}").fetchone() for name in ("fullfsync", "synchronous")
        ]
    assert values == [(1,), (2,)]


def test_killing_process_group_of_zombies_raises_no_error(monkeypatch):
    signalled_groups = []

    def deny_signal(group_id, signal_number):
        signalled_groups.append(group_id)
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "killpg", deny_signal)
    supervisor._kill_group(SimpleNamespace(pid=12345))
    assert signalled_groups == [12345]
