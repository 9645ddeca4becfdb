"""Content-addressed files: equal content is stored once, and a hard link can replace a copy."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, cast

from django.core.files import File
from django.core.files.storage import FileSystemStorage, Storage

from challenge.storage import StorageBackend, compute_sha256
from client.zips import BLOCK_BYTES, Member, write_zip


class StoredContent(NamedTuple):
    name: str
    size: int
    sha256: str


class _MovableFile(File):
    """`FileSystemStorage` renames such a file, and copies any other."""

    def temporary_file_path(self) -> str:
        assert self.file
        return str(self.file.name)


def store_bytes(storage: Storage, prefix: str, content: bytes) -> StoredContent:
    return _store_file(storage, prefix, File(io.BytesIO(content)))


def store_path(storage: Storage, prefix: str, path: Path, may_link: bool = False) -> StoredContent:
    """Set `may_link` only if nothing will modify `path`."""
    with _reserve_path(storage, prefix) as link:
        if may_link and isinstance(storage, FileSystemStorage) and _try_link(path, link):
            return _move_file(storage, prefix, link)
    with path.open("rb") as file:
        return _store_file(storage, prefix, File(file))


def store_zip(
    storage: Storage, prefix: str, members: Iterable[Member], level: int = 3
) -> StoredContent:
    with _reserve_path(storage, prefix) as path:
        write_zip(path, members, level)
        return _move_file(storage, prefix, path)


def open_stored_file(storage: Storage, name: str) -> IO[bytes]:
    """Open without fetching the whole file first."""
    return cast(StorageBackend, storage).open_seekable(name).file


def copy_stored_file(storage: Storage, name: str, target: Path, may_link: bool = False) -> None:
    """Set `may_link` only if nothing will modify `target`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)  # may be a link to another stored file
    is_local = isinstance(storage, FileSystemStorage)
    if not (may_link and is_local and _try_link(Path(storage.path(name)), target)):
        with open_stored_file(storage, name) as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy, BLOCK_BYTES)


@contextmanager
def _reserve_path(storage: Storage, prefix: str) -> Iterator[Path]:
    """Yield a temporary path, on the storage's file system if it has one."""
    if isinstance(storage, FileSystemStorage):
        # The periodic cleanup deletes what a killed process leaves here.
        path = Path(storage.path(f"{prefix}-{os.urandom(8).hex()}.partial"))
        path.parent.mkdir(storage.directory_permissions_mode or 0o777, parents=True, exist_ok=True)
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)
    else:
        with tempfile.TemporaryDirectory(prefix="heldout-") as directory:
            yield Path(directory, "content")


def _try_link(source: Path, link: Path) -> bool:
    with suppress(OSError):  # on another file system, or on one without hard links
        link.hardlink_to(source)
        return True
    return False


def _move_file(storage: Storage, prefix: str, path: Path) -> StoredContent:
    with path.open("rb") as file:
        return _store_file(storage, prefix, _MovableFile(file))


def _store_file(storage: Storage, prefix: str, file: File) -> StoredContent:
    assert file.file
    digest = compute_sha256(file.file)
    name, size = f"{prefix}-{digest[:32]}", file.seek(0, io.SEEK_END)
    if not (storage.exists(name) and storage.size(name) == size):
        storage.delete(name)  # may be truncated by an interrupted load
        if isinstance(file, _MovableFile):
            os.utime(file.temporary_file_path())  # the cleanup deletes old, unreferenced files
        file.DEFAULT_CHUNK_SIZE = BLOCK_BYTES
        name = storage.save(name, file)
    return StoredContent(name, size, digest)
