"""Publish an organizer's own files without changing them."""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from client.errors import FileError
from datasets.tables.archives import list_members, open_zip


@dataclass(frozen=True)
class SourceFile:
    name: str
    """A relative path: the file's name, or its path in the zip that it came in."""
    path: Path
    extracted: Collection[str] | None = None
    """For a zip that is to be unpacked, the members that have roles of their own."""


def publish_data_file(source: SourceFile, directory: Path) -> None:
    if source.extracted is None:
        link_file(source.path, _reserve_path(directory, source.name, source.name))
        return
    with source.path.open("rb") as stream, open_zip(stream, source.name) as archive:
        for name, member in list_members(archive, source.name).items():
            if name not in source.extracted:
                target = _reserve_path(directory, name, source.name)
                with archive.open(member) as content, target.open("xb") as copy:
                    shutil.copyfileobj(content, copy)


def link_file(source: Path, target: Path) -> None:
    """Copy `source` only where a hard link is impossible."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)


def read_plain_csv(path: Path) -> pl.DataFrame | None:
    """Return the cells as text, or None unless the file is comma-separated UTF-8."""
    content = path.read_bytes()
    if b"\0" in content[:4096]:  # polars would decompress it
        return None
    try:
        return pl.read_csv(content, infer_schema=False)
    except pl.exceptions.PolarsError, OSError:
        return None


def is_same_table(source: SourceFile, frame: pl.DataFrame, key_columns: Sequence[str]) -> bool:
    """Whether `source` has the columns of `frame`, and its cells in the `key_columns`."""
    original = read_plain_csv(source.path)
    if original is None or original.columns != frame.columns:
        return False
    names = [name for name in key_columns if name in frame.columns]
    return original.select(names).fill_null("").equals(frame.select(names).fill_null(""))


def _reserve_path(directory: Path, name: str, file: str) -> Path:
    path = directory / name
    if path.exists() or any(parent.is_file() for parent in path.parents[: name.count("/")]):
        raise FileError(file, f"Two files would be published as {name}. Rename or remove one.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
