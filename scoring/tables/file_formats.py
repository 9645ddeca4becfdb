"""Recognize a table's format by its content, and decompress it within the size limit."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from typing import IO, Any

from client.errors import FileError
from client.formats.text import quote_text
from client.zips import is_ignored_path
from scoring.decompression import CORRUPTION_ERRORS, check_zip_member, read_bounded
from scoring.tables.delimited import read_delimited
from scoring.tables.json_lines import is_json, read_json_lines
from scoring.tables.limits import TableLimits, get_default_limits
from scoring.tables.parquet import is_parquet, read_parquet
from scoring.tables.row_source import RowSource
from scoring.tables.xlsx import read_workbook

FORMAT_EXTENSIONS = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".ndjson")
TABLE_EXTENSIONS = (*FORMAT_EXTENSIONS, ".txt", ".zip", ".gz", ".bz2", ".xz", ".zst")
MAX_NESTING_DEPTH = 2
MAX_ZIP_MEMBERS = 10_000

_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {  # by the pattern of the file's signature
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
}
_UNSUPPORTED_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an .xls or a password-protected workbook",
    rb"(?s)PK\x03\x04.{26}mimetype": "an OpenDocument file",
    rb"(?s).{257}ustar(?:\0|  \0)": "a tar archive",
}


def open_source(content: bytes, file: str) -> RowSource:
    limits = get_default_limits()
    return open_decompressed(decompress_table(content, file, limits), file, limits)


def open_decompressed(content: bytes, file: str, limits: TableLimits) -> RowSource:
    if is_parquet(content):
        return read_parquet(content, file, limits)
    if content.startswith(_ZIP_SIGNATURES):
        with _report_corruption(file):
            return read_workbook(content, file, limits)
    return read_json_lines(content, file) if is_json(content) else read_delimited(content, file)


def is_delimited(content: bytes) -> bool:
    return not (is_parquet(content) or content.startswith(_ZIP_SIGNATURES) or is_json(content))


def decompress_table(content: bytes, file: str, limits: TableLimits) -> bytes:
    """Remove each layer of compression, which leaves text, Parquet or an xlsx workbook."""
    for _ in range(MAX_NESTING_DEPTH + 1):
        limits.check_byte_count(len(content), file)
        for signature, description in _UNSUPPORTED_FORMATS.items():
            if re.match(signature, content):
                message = f"This is {description}. Save the table as .xlsx or as CSV UTF-8."
                raise FileError(file, message)
        with _report_corruption(file):
            if (stream := _open_compressed(content, file)) is None:
                return content
            with stream:
                content = read_bounded(stream, limits.max_bytes)
    raise FileError(file, "This file is compressed repeatedly. Upload the table itself.")


def _open_compressed(content: bytes, file: str) -> IO[bytes] | None:
    if content.startswith(_ZIP_SIGNATURES):
        if content.count(b"PK\x01\x02") > MAX_ZIP_MEMBERS:
            message = f"This zip holds over {MAX_ZIP_MEMBERS:,} files. Upload the table itself."
            raise FileError(file, message)
        archive = zipfile.ZipFile(io.BytesIO(content))
        for member in archive.filelist:
            check_zip_member(member, file)
        is_workbook = "xl/workbook.xml" in archive.namelist()
        return None if is_workbook else archive.open(_select_member(archive, file))
    for signature, open_stream in _DECOMPRESSORS.items():
        if re.match(signature, content):
            return open_stream(io.BytesIO(content))
    return None


@contextmanager
def _report_corruption(file: str) -> Iterator[None]:
    try:
        yield
    except CORRUPTION_ERRORS:
        message = "This is a workbook or an archive, but it is corrupt or truncated. Save it again."
        raise FileError(file, message) from None


def _select_member(archive: zipfile.ZipFile, file: str) -> str:
    # Skip directories, ignored files and Office's lock files.
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)~\$[^/]*$", name)]
    names = [name for name in names if not is_ignored_path(name.rpartition("/")[2])]
    names = [name for name in names if name.lower().endswith(FORMAT_EXTENSIONS)] or names
    if not names:
        raise FileError(file, "This zip is empty. Upload a table.")
    if len(names) > 1:
        listed = ", ".join(map(quote_text, names[:5])) + (", …" if len(names) > 5 else "")
        message = f"This zip holds {len(names):,} files: {listed}. Upload each table on its own."
        raise FileError(file, message)
    return names[0]
