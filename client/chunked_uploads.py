"""Uploading an organizer's file in chunks. A second call resumes an interrupted upload."""

import hashlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .api import ApiClient
from .errors import FileError
from .progress import show_progress_bar
from .zips import Member, build_member, is_ignored_path, iter_path_members, write_zip


def upload_file(api: ApiClient, path: Path) -> int:
    """Return the id of the upload."""
    size = (path := path.expanduser()).stat().st_size
    with path.open("rb") as file, show_progress_bar() as progress:
        fingerprint = hashlib.file_digest(file, "sha256").hexdigest()
        fields = {"name": path.name.encode(errors="replace"), "size": size}
        upload = api.request("POST", "/uploads", data=fields | {"fingerprint": fingerprint})
        while (offset := upload["offset"]) < size:
            progress("Uploading", offset / size)
            file.seek(offset)
            chunk = {"chunk": ("chunk", file.read(upload["chunk_bytes"]))}
            url = f"/uploads/{int(upload['id'])}"
            upload = api.request("POST", url, data={"offset": offset}, files=chunk)
    return upload["id"]


def upload_directory(api: ApiClient, path: Path) -> int:
    """Upload a challenge directory or Codabench bundle without hidden files, or a zip as it is."""
    if not (path := path.expanduser()).exists():
        raise FileError(str(path), "There is no such directory or zip file.")
    if not path.is_dir():
        return upload_file(api, path)
    if not any((path / name).is_file() for name in ("challenge.toml", "competition.yaml")):
        raise FileError(str(path), "Give a challenge directory, with challenge.toml in its root.")
    with tempfile.TemporaryDirectory(prefix="heldout-") as directory:
        write_zip(zipped := Path(directory, "challenge.zip"), _iter_members(path), level=1)
        return upload_file(api, zipped)


def _iter_members(root: Path) -> Iterator[Member]:
    for parent, directories, names in root.walk(follow_symlinks=True):
        directories[:] = sorted(name for name in directories if not is_ignored_path(name))
        files = [parent / name for name in names if not is_ignored_path(name)]
        if not (files or directories):  # a `data_directory` must exist, even if it is empty
            yield build_member(f"{parent.relative_to(root).as_posix()}/", b"")
        yield from iter_path_members({file.relative_to(root).as_posix(): file for file in files})
