"""Read the public files from which a table dataset's classes, bounds and row order come."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from client.errors import InputError
from scoring.column import Column
from scoring.decompression import MB
from scoring.tables import ColumnReader, InputFile
from scoring.tables.column_names import ColumnNames
from scoring.tables.file_formats import decompress_table
from scoring.tables.limits import ORGANIZER_LIMITS
from scoring.tables.lines import read_lines

# A larger file is scanned by polars, which needs plain UTF-8 CSV or TSV, or Parquet.
MAX_LOADED_BYTES = 256 * MB

_TABLE_NAME = re.compile(r"(?i)\.(csv|tsv|jsonl|ndjson|parquet|xlsx)(\.\w+)?$")
_READ_ERRORS = (InputError, OSError, pl.exceptions.PolarsError)


def has_table_name(name: str) -> bool:
    return bool(_TABLE_NAME.search(name))


def read_line_file(file: InputFile, keeps_empty_lines: bool) -> Column:
    content = decompress_table(file.content, file.name, ORGANIZER_LIMITS)
    return read_lines(InputFile(file.name, content), keeps_empty_lines)


def has_target_columns(path: Path, names: Sequence[str]) -> bool:
    header = read_header(path, names)
    return header is not None and all(map(header.has_name, names))


def read_header(path: Path, known_names: Sequence[str]) -> ColumnNames | None:
    """None if the file is not a readable table."""
    with suppress(*_READ_ERRORS):
        if path.stat().st_size > MAX_LOADED_BYTES:
            return ColumnNames(path.name, 1, _scan_table(path).collect_schema().names())
        return _open_table(path, known_names).names
    return None


def read_public_columns(path: Path, names: Sequence[str]) -> list[Column] | None:
    """None if the file is not a readable table with those columns: public files may be anything."""
    with suppress(*_READ_ERRORS):
        if path.stat().st_size <= MAX_LOADED_BYTES:
            reader = _open_table(path, names)
            return reader.read_columns(reader.names.require_indices(names, ""), as_text=True)
        scan = _scan_table(path)
        header = ColumnNames(path.name, 1, scan.collect_schema().names())
        cells = pl.nth(header.require_indices(names, "")).cast(pl.String).fill_null("")
        frame = scan.select(cells.str.strip_chars()).collect(engine="streaming")
        lines = np.arange(2, len(frame) + 2, dtype=np.int32)
        return [Column(path.name, column, lines) for column in frame]
    return None


def _open_table(path: Path, known_names: Sequence[str]) -> ColumnReader:
    return ColumnReader(InputFile(path.name, path.read_bytes()), ORGANIZER_LIMITS, known_names)


def _scan_table(path: Path) -> pl.LazyFrame:
    if path.suffix.lower() == ".parquet":
        return pl.scan_parquet(path, glob=False)
    with path.open("rb") as stream:
        head = stream.read(MB)
    if b"\0" in head:
        raise InputError("A compressed file cannot be scanned in bounded memory.")
    separator = max(",\t;|", key=lambda mark: head.partition(b"\n")[0].count(mark.encode()))
    return pl.scan_csv(
        path, separator=separator, infer_schema=False, encoding="utf8-lossy", glob=False
    )
