"""Storage backends for uploads, data and labels. Stored files have no permanent URL."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import IO, NoReturn, Protocol, cast

from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, Storage, storages
from django.template.defaultfilters import filesizeformat

from challenge.durability import sync_paths
from challenge.errors import TooLargeError, is_outage


class UnreadableFileError(OSError):
    """Opening the stored file `name` failed, and a retry would fail too."""

    def __init__(self, name: str, cause: OSError) -> None:
        super().__init__(f"The stored file {name} is missing or unreadable: {cause}")
        self.name = name


class MissingPartsError(Exception):
    """The storage no longer has a multipart upload's parts, as after a restore from a backup."""


@contextmanager
def detect_unreadable_file(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_outage(error):
            raise
        raise UnreadableFileError(name, error) from error


def reject_url() -> NoReturn:
    raise ValueError("Stored files are served only by views that check access.")


@dataclass(frozen=True)
class SeekableFile:
    file: IO[bytes]
    size: int
    etag: str  # strong, and quoted


class StorageBackend(Protocol):
    """What both backends add to Django's `Storage`."""

    def open_seekable(self, name: str) -> SeekableFile:
        """Unlike `open`, this transfers only the bytes that are read."""

    def get_signed_url(self, name: str, filename: str) -> str | None:
        """An expiring URL that downloads `name` as `filename`, or None if the site must send it."""

    def start_multipart(self, name: str, size: int) -> str:
        """Prepare to write `size` bytes in parts, and return the `multipart_id`."""

    def write_part(
        self, name: str, multipart_id: str, index: int, offset: int, part: IO[bytes]
    ) -> None:
        """Durable and idempotent. Parts are written in order."""

    def finish_multipart(self, name: str, multipart_id: str) -> None:
        """Make `name` readable. Idempotent."""

    def abort_multipart(self, name: str, multipart_id: str) -> None:
        """Delete the parts, or the file if it was finished."""


class PrivateStorage(FileSystemStorage):
    def open_seekable(self, name: str) -> SeekableFile:
        file = cast(IO[bytes], self._open(name).file)
        status = os.fstat(file.fileno())
        return SeekableFile(file, status.st_size, f'"{status.st_mtime_ns:x}-{status.st_size:x}"')

    def get_signed_url(self, name: str, filename: str) -> None:
        return None

    def start_multipart(self, name: str, size: int) -> str:
        self.save(name, ContentFile(b""))
        if size > (free_bytes := shutil.disk_usage(self.path(name)).free):
            self.delete(name)
            raise TooLargeError(
                f"This file is {filesizeformat(size)}, and the server has "
                f"{filesizeformat(free_bytes)} of free disk space."
            )
        return ""

    def write_part(
        self, name: str, multipart_id: str, index: int, offset: int, part: IO[bytes]
    ) -> None:
        path = Path(self.path(name))
        if not path.exists() or path.stat().st_size < offset:
            raise MissingPartsError
        with path.open("r+b") as file:
            file.seek(offset)
            shutil.copyfileobj(part, file)
        sync_paths(path)

    def finish_multipart(self, name: str, multipart_id: str) -> None:
        if not self.exists(name):
            raise MissingPartsError

    def abort_multipart(self, name: str, multipart_id: str) -> None:
        self.delete(name)

    def url(self, name: str | None) -> NoReturn:
        reject_url()

    def _open(self, name: str, mode: str = "rb") -> File:
        with detect_unreadable_file(name):
            return super()._open(name, mode)  # type: ignore[misc]

    def _save(self, name: str, content: File) -> str:
        path = Path(self.path(name))
        new_directories = [directory for directory in path.parents if not directory.exists()]
        name = super()._save(name, content)  # type: ignore[misc]
        # A row is about to reference the file, so it and its directory entries must be durable.
        changed_directories = path.parents[: len(new_directories) + 1]
        sync_paths(Path(self.path(name)), *changed_directories)
        return name


def compute_sha256(file: IO[bytes]) -> str:
    file.seek(0)
    return hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest()


def get_secret_storage() -> Storage:
    return storages["secret"]
