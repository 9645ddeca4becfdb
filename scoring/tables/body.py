"""Collect the rows below a table's header."""

from collections.abc import Iterator
from itertools import batched

import polars as pl

from client.errors import FileError
from scoring.tables.header import Header
from scoring.tables.limits import TableLimits
from scoring.tables.row_source import Row

BATCH_ROWS = 500

_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # more than polars strips


def iter_body(rows: Iterator[Row], header: Header, file: str, notes: list[str]) -> Iterator[Row]:
    width = len(header.names)
    footnote: Row | None = None
    for row in rows:
        if len(row.cells) == 1 < width:
            footnote = footnote or row
            continue
        cells = (footnote or row).cells  # a footnote with rows below it is a short row
        if len(cells) > width and not any(map(str.strip, cells[width:])):
            del cells[width:]
        if len(cells) != width:
            message = (
                f"This row has {len(cells):,} cells and the header has {width:,}. Give every row "
                "the same cells, and put quotes around a cell that holds the separator."
            )
            raise FileError(file, message, (footnote or row).line)
        if cells == header.names:
            notes.append(f"Line {row.line} repeats the header and is left out.")
        else:
            yield row
    if footnote:
        notes.append(f"The text below the table, from line {footnote.line}, is left out.")


def collect_rows(
    rows: Iterator[Row], width: int, file: str, limits: TableLimits
) -> tuple[pl.DataFrame, list[int], list[int]]:
    """The cells, lines and row numbers."""
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    frames, lines, row_numbers = [pl.DataFrame(schema=schema)], list[int](), list[int]()
    for batch in batched(rows, BATCH_ROWS, strict=False):
        batch_lines, batch_numbers, cells = zip(*batch, strict=True)
        lines += batch_lines
        row_numbers += batch_numbers
        limits.check_shape(file, row_count=len(lines))
        frames.append(pl.DataFrame(cells, schema, orient="row"))
    frame = pl.concat(frames, rechunk=True).select(pl.all().str.strip_chars(_SPACES))
    return frame, lines, row_numbers


def strip_cells(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars(_SPACES)
