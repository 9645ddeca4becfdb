"""Previews of public files. Each reads a bounded number of bytes, whatever the file's size."""

import base64
import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from compression import zstd
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO, Any

import polars as pl
from django.core.files.storage import default_storage

from challenge.errors import is_outage
from challenge.files.content_store import open_stored_file
from client.errors import InputError
from datasets.manifest import PublicFile
from datasets.pages import IMAGE_SUFFIXES, detect_image_type
from datasets.tables.native_roles import HEAD_BYTES, decode_head
from scoring.decompression import check_zip_member
from scoring.tables import read_first_rows

ROW_COUNT, COLUMN_COUNT, LINE_COUNT, MEMBER_COUNT = 10, 30, 15, 30
CELL_LENGTH, LINE_LENGTH = 100, 300
MAX_WHOLE_BYTES = 2**19  # of a file that must be read whole, and of a zip's or Parquet file's index
TEXT_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
# For a file that is corrupt, encrypted or not of the format that its name says.
FORMAT_ERRORS = (
    InputError,
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    pl.exceptions.PolarsError,
)


@dataclass(frozen=True)
class FilePreview:
    """At most one kind of content is set. With none, the file has no preview."""

    rows: list[list[str]] = field(default_factory=list)  # the header, and the first rows
    column_count: int = 0
    columns: list[tuple[str, str]] = field(default_factory=list)  # names and types
    lines: list[str] = field(default_factory=list)
    members: list[tuple[str, int]] = field(default_factory=list)  # names and sizes
    member_count: int = 0
    image_url: str = ""  # a data: URL of a raster image


def build_preview(file: PublicFile, member: str = "") -> FilePreview:
    """With `member`, the preview of that file in the zip `file`."""
    with open_stored_file(default_storage, file.stored_name) as stream:
        try:
            suffix = PurePosixPath(file.path).suffix.lower()
            if suffix == ".zip":
                return _preview_zip(stream, member)
            if suffix == ".parquet" and file.size > MAX_WHOLE_BYTES:
                return _preview_parquet_footer(stream)
            return _preview_stream(stream, PurePosixPath(file.path))
        except FORMAT_ERRORS as error:
            if is_outage(error):
                raise
            return FilePreview()


def _preview_stream(stream: IO[bytes], path: PurePosixPath) -> FilePreview:
    if decompress := DECOMPRESSORS.get(path.suffix.lower()):
        stream, path = decompress(stream), path.with_suffix("")
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".xlsx", *IMAGE_SUFFIXES):
        if len(content := stream.read(MAX_WHOLE_BYTES + 1)) > MAX_WHOLE_BYTES:
            return FilePreview()
        if suffix not in IMAGE_SUFFIXES:
            return _preview_table(content, path.name)
        media_type = detect_image_type(content, path.name)
        return FilePreview(
            image_url=f"data:{media_type};base64,{base64.b64encode(content).decode()}"
        )
    head = stream.read(HEAD_BYTES)
    text = decode_head(head, "")
    if suffix in TEXT_TABLE_SUFFIXES:
        whole_lines = text.rpartition("\n")[0] if len(head) == HEAD_BYTES else text
        if (preview := _preview_table(whole_lines.encode(), path.name)).rows:
            return preview
    return FilePreview(
        lines=[_shorten(line, LINE_LENGTH) for line in text.splitlines()[:LINE_COUNT]]
    )


def _preview_table(content: bytes, name: str) -> FilePreview:
    rows = [cells for _, cells in read_first_rows(content, name, ROW_COUNT + 1)]
    return FilePreview(
        rows=[[_shorten(cell, CELL_LENGTH) for cell in cells[:COLUMN_COUNT]] for cells in rows],
        column_count=max(map(len, rows), default=0),
    )


def _preview_parquet_footer(stream: IO[bytes]) -> FilePreview:
    """Its first rows are spread over a row group, which may have gigabytes."""
    stream.seek(-MAX_WHOLE_BYTES, io.SEEK_END)
    schema = pl.read_parquet_schema(io.BytesIO(stream.read()))
    columns = [(_shorten(n, CELL_LENGTH), str(dtype.base_type())) for n, dtype in schema.items()]
    return FilePreview(columns=columns[:COLUMN_COUNT], column_count=len(columns))


def _preview_zip(stream: IO[bytes], member: str) -> FilePreview:
    with zipfile.ZipFile(_BoundedReader(stream)) as archive:
        files = {info.filename: info for info in archive.infolist() if not info.is_dir()}
        if not member:
            sizes = [(name, files[name].file_size) for name in sorted(files)[:MEMBER_COUNT]]
            return FilePreview(members=sizes, member_count=len(files))
        if not (info := files.get(member)):
            return FilePreview()
        check_zip_member(info, member)
        with archive.open(info) as content:
            return _preview_stream(content, PurePosixPath(member))


class _BoundedReader:
    """zipfile reads the whole index in one call, and parsing a large one would take seconds."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable

    def read(self, size: int = -1) -> bytes:
        if size > MAX_WHOLE_BYTES + 1:
            raise ValueError(f"A read of {size} bytes exceeds MAX_WHOLE_BYTES.")
        return self._stream.read(size)


def _shorten(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"
