"""List the members of an organizer's zip: its tables, and the other files."""

import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os.path import commonprefix
from pathlib import PurePosixPath
from typing import IO

from client.errors import FileError
from client.formats.text import quote_text
from client.zips import is_ignored_path
from datasets.tables.file_names import Role, is_media_name, is_table_name, parse_role
from scoring.decompression import CORRUPTION_ERRORS, check_zip_member
from scoring.tables import MAX_TABLE_BYTES

MAX_MEMBERS, MAX_UNPACKED_BYTES, MAX_COMPRESSION_RATIO = 1_000_000, 64 << 30, 1000
MAX_TABLES_PER_DIRECTORY, MAX_TEXT_CANDIDATES, MAX_PATH_LENGTH = 20, 60, 255

type Members = dict[str, zipfile.ZipInfo]
"""By path, relative to the deepest directory that holds all members."""


def is_zip_name(name: str) -> bool:
    """False for a compressed table, such as `train.csv.zip`."""
    return name.lower().endswith(".zip") and not is_table_name(name)


@contextmanager
def open_zip(stream: IO[bytes], file: str) -> Iterator[zipfile.ZipFile]:
    """Within the block, corruption of the zip raises FileError."""
    try:
        with zipfile.ZipFile(stream) as archive:
            yield archive
    except CORRUPTION_ERRORS as error:
        if isinstance(error, OSError) and error.errno not in (None, 22):  # EINVAL: a bad offset
            raise
        raise FileError(file, "This zip is corrupt or truncated. Create it again.") from None


def list_members(archive: zipfile.ZipFile, file: str) -> Members:
    """Omit directories and a file manager's metadata, and reject what is unsafe to unpack."""
    size = sum(member.file_size for member in archive.filelist)
    compressed_size = sum(member.compress_size for member in archive.filelist)
    if len(archive.filelist) > MAX_MEMBERS or size > MAX_UNPACKED_BYTES:
        limits = f"{MAX_MEMBERS:,} files and {MAX_UNPACKED_BYTES >> 30} GB"
        raise FileError(file, f"A zip holds at most {limits}. Take a sample.")
    if size > max(MAX_TABLE_BYTES, MAX_COMPRESSION_RATIO * compressed_size // 2):
        raise FileError(file, f"This zip unpacks to {size >> 20:,} MB, which is implausible.")
    members: Members = {}
    for member in archive.filelist:
        path = _decode_name(member).replace("\\", "/")
        if path.endswith("/") or is_ignored_path(path) or "/~$" in f"/{path}":
            continue
        check_zip_member(member, file)
        parts = [part for part in path.split("/") if part != "."]
        if ".." in parts or "" in parts or len(path.encode()) > MAX_PATH_LENGTH:
            message = f"The path {quote_text(path)} is too long, or reaches outside the zip."
            raise FileError(file, f"{message} Zip the directory itself.")
        if members.setdefault("/".join(parts), member) is not member:
            raise FileError(file, f"This zip holds {quote_text(path)} twice. Create it again.")
    if not members:
        raise FileError(file, "This zip is empty. Add the files.")
    start = len(find_common_directory(list(members)))
    return {path[start:]: member for path, member in members.items()}


def find_common_directory(paths: Sequence[str]) -> str:
    """Return the directory with its trailing slash, or an empty string."""
    prefix = commonprefix(paths)  # noqa: RUF071  # cut at a slash below
    return prefix[: prefix.rfind("/") + 1]


def select_tables(members: Members) -> list[str]:
    """Return the members to treat as uploads of their own.

    A directory with a table per example is data. What is named like a solution never is.
    """
    tables = [path for path in members if is_table_name(path)]
    table_counts = Counter(path.rpartition("/")[0] for path in tables)
    file_counts = Counter(path.rpartition("/")[0] for path in members)
    is_sparse = len(table_counts) <= MAX_TABLES_PER_DIRECTORY

    def is_selected(path: str) -> bool:
        directory, _, name = path.rpartition("/")
        if directory and (not is_sparse or table_counts[directory] > MAX_TABLES_PER_DIRECTORY):
            return False
        role, is_small = parse_role(name), members[path].file_size <= MAX_TABLE_BYTES
        if is_table_name(path):
            is_listed = role or table_counts[directory] <= MAX_TABLES_PER_DIRECTORY
            return bool(is_listed) and (is_small or role not in (None, Role.TRAIN))
        if file_counts[directory] > MAX_TABLES_PER_DIRECTORY:
            return not directory and "solution" in name.lower()
        is_text = PurePosixPath(name).suffix.lower() in (".txt", ".data", ".dat")
        is_named = len(members) == 1 or role not in (None, Role.DATA)
        return role is Role.SOLUTION or (is_text and is_small and is_named)

    return list(filter(is_selected, members))


def list_text_candidates(members: Members) -> list[str]:
    """Return the members that are neither media nor one of many files, or none if too many are."""
    paths = [path for path in members if not (is_media_name(path) or is_zip_name(path))]
    counts = Counter(path.rpartition("/")[0] for path in paths)
    paths = [
        path
        for path in paths
        if counts[path.rpartition("/")[0]] <= MAX_TABLES_PER_DIRECTORY
        and members[path].file_size <= MAX_TABLE_BYTES
    ]
    return paths if len(paths) <= MAX_TEXT_CANDIDATES else []


def _decode_name(member: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 names without the flag that declares them."""
    try:
        return (
            member.filename
            if member.flag_bits & 0x800
            else member.filename.encode("cp437").decode()
        )
    except UnicodeError:
        return member.filename
