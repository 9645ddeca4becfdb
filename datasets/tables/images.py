"""A zip of images in class directories: read as a labelled table, and published anonymously."""

import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from client.errors import FileError
from client.formats.text import quote_text
from client.zips import Member, build_member, write_zip
from datasets.tables.archives import Members, find_common_directory, list_members, open_zip
from datasets.tables.file_names import Role, parse_split_name
from datasets.tables.given_splits import HELD_OUT
from datasets.tables.image_metadata import strip_metadata
from datasets.tables.table import Table

PATH_COLUMN, LABEL_COLUMN, CHECKSUM_COLUMN = "file", "label", "checksum"
IMAGE_DIRECTORY, MAX_IMAGE_BYTES = "images", 256 << 20
_EXTENSIONS = {
    name: name for name in ("png", "jpg", "gif", "bmp", "tif", "webp", "pgm", "ppm", "avif")
} | {"jpeg": "jpg", "jfif": "jpg", "tiff": "tif"}
_SPLITS = {Role.TRAIN: "train", Role.VALID: "valid", Role.TEST: HELD_OUT}


def get_extension(path: str) -> str | None:
    """Return an image's extension in one spelling, since spellings may differ by class."""
    return _EXTENSIONS.get(path.rpartition(".")[2].lower())


def read_image_table(members: Members, file: str) -> Table | None:
    """Return a row for each image in a class directory, or None with fewer than two classes."""
    paths = sorted(filter(get_extension, members))
    rows = [
        (
            path,
            path[start:].partition("/")[0],
            f"{members[path].CRC}-{members[path].file_size}",
            split,
        )
        for split, start, group in _group_by_split(paths)
        for path in group
        if "/" in path[start:] and members[path].file_size
    ]
    if len({row[1] for row in rows}) < 2:
        return None
    schema = [PATH_COLUMN, LABEL_COLUMN, CHECKSUM_COLUMN, "split"]
    frame = pl.DataFrame(rows, dict.fromkeys(schema, pl.String), orient="row")
    splits, notes = frame.drop_in_place("split"), []
    if skipped := sorted(members.keys() - set(frame[PATH_COLUMN])):
        notes.append(
            f"Files that are not images in a class directory are left out: {len(skipped):,}, "
            f"such as {quote_text(skipped[0])}."
        )
    numbers = list(range(1, len(frame) + 1))
    column_types = dict.fromkeys(frame.columns, "text")
    given_splits = splits if splits.n_unique() > 1 else None
    return Table(
        file, frame, frame, column_types, 0, numbers, numbers, notes, given_splits, has_images=True
    )


def write_images(
    target: Path, sources: Mapping[str, Path], images: Iterable[tuple[str, str, str]]
) -> None:
    """Write a zip of `images`: for each, its key in `sources`, its path there and its new path.

    The members are in the order of `images`, and have one timestamp and no embedded metadata.
    """
    with ExitStack() as stack:
        archives = {}
        for file, path in sources.items():
            archive = stack.enter_context(open_zip(stack.enter_context(path.open("rb")), file))
            archives[file] = archive, list_members(archive, file)

        def read_images() -> Iterator[Member]:
            for file, path, new_path in images:
                archive, members = archives[file]
                yield build_member(
                    new_path, strip_metadata(_read_image(archive, members[path], file))
                )

        write_zip(target, read_images(), level=0)


def _read_image(archive: zipfile.ZipFile, member: zipfile.ZipInfo, file: str) -> bytes:
    if member.file_size > MAX_IMAGE_BYTES:
        message = f"{quote_text(member.filename)} is over {MAX_IMAGE_BYTES >> 20} MB. Remove it."
        raise FileError(file, message)
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def _group_by_split(paths: list[str]) -> Iterator[tuple[str, int, list[str]]]:
    """Yield each split, the length of its paths' common directory, and the paths."""
    start = len(find_common_directory(paths))
    by_directory = defaultdict(list)
    for path in paths:
        by_directory[path[start:].partition("/")[0] if "/" in path[start:] else ""].append(path)
    roles = {name: parse_split_name(name) for name in by_directory}
    if Role.TRAIN not in roles.values() or len(set(roles.values()) - {None}) < 2:
        yield "train", start, paths
        return
    for name, group in by_directory.items():
        if role := roles[name]:
            yield _SPLITS[role], len(find_common_directory(group)), group
