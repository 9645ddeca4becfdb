"""What every table format is parsed into."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

SAMPLE_ROWS = 200
_BLOCK_CHARACTERS = 1 << 16


class Row(NamedTuple):
    line: int
    """The line of the file on which the row starts."""
    number: int
    """The row number that a spreadsheet shows. A multi-line cell counts once."""
    cells: list[str]


@dataclass(frozen=True)
class RowSource:
    iter_rows: Callable[[], Iterator[Row]]
    """Iterates over the non-empty rows, from the start on each call."""
    notes: list[str] = field(default_factory=list)
    separator: str = ","
    header_line: int | None = None
    """Set by formats that store column names."""
    allows_row_names: bool = False
    """Whether a surplus first cell in every row can be a row name, as R writes it."""


def iter_frame_rows(frame: pl.DataFrame, first_line: int) -> Iterator[Row]:
    """The non-empty rows of a frame of strings."""
    for line, cells in enumerate(frame.iter_rows(), first_line):
        if any(map(str.strip, cells)):
            yield Row(line, line, list(cells))


def iter_lines(text: str) -> Iterator[str]:
    """Lines with their ends. A StringIO of the whole text would take four bytes a character."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _BLOCK_CHARACTERS) + 1 or len(text)
        if end - start > 2 * _BLOCK_CHARACTERS:  # the last line is long
            last_start = text.rfind("\n", start, end - 1) + 1 or start
            yield from io.StringIO(text[start:last_start])
            yield text[last_start:end]
        else:
            yield from io.StringIO(text[start:end])
        start = end
