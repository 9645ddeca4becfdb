"""A column of an uploaded file, which reports invalid cells with their line numbers."""

import math
from typing import NoReturn

import numpy as np
import polars as pl

from client.errors import CombinedError, FileError, Problem
from client.formats.text import cast_to_floats, quote_text

MAX_PROBLEMS_PER_COLUMN = 5
_HASH_SLICE_ROWS = 1 << 17


class Column:
    _source_cells: pl.Series | None = None

    def __init__(
        self, file: str, cells: pl.Series, lines: np.ndarray, source_cells: pl.Series | None = None
    ) -> None:
        """`source_cells` are the cells as the file spells them, if `cells` were normalized."""
        self.file, self._cells, self._lines = file, cells, lines
        self._source_cells = source_cells

    @property
    def cells(self) -> pl.Series:
        return self._cells

    @property
    def lines(self) -> np.ndarray:
        return self._lines

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | np.ndarray) -> Column:
        source_cells = None if self._source_cells is None else self._source_cells[rows]
        return Column(self.file, self.cells[rows], self.lines[rows], source_cells)

    def select_rows(self, rows: np.ndarray) -> Column:
        """`rows` must be in ascending order."""
        return self[rows]

    def with_cells(self, cells: pl.Series) -> Column:
        return Column(self.file, cells, self.lines)

    @property
    def source_cells(self) -> pl.Series:
        return self.cells if self._source_cells is None else self._source_cells

    def with_normalized_cells(self, cells: pl.Series) -> Column:
        """Parse `cells`, while error messages keep quoting the file."""
        return Column(self.file, cells, self.lines, self.source_cells)

    def to_numbers(self) -> np.ndarray:
        return cast_to_floats(self.cells)

    def to_numbers_or_booleans(self) -> np.ndarray:
        """True is 1 and False is 0, in any letter case."""
        numbers = self.to_numbers()
        if len(rows := np.flatnonzero(np.isnan(numbers))):
            numbers, words = numbers.copy(), self.select_rows(rows).cells.str.to_lowercase()
            numbers[rows] = cast_to_floats(words.replace({"true": "1", "false": "0"}))
        return numbers

    def hash_cells(self) -> np.ndarray:
        """A new array."""
        return hash_texts(self.cells)

    def require_rows(self) -> None:
        if not len(self):
            raise FileError(self.file, "There are no rows below the header. Add them.")

    def finite_numbers(self) -> np.ndarray:
        numbers = self.to_numbers()
        self.refuse(~np.isfinite(numbers), "Write a finite number, such as 0.25, for every row.")
        return numbers

    def refuse(self, is_invalid: np.ndarray, advice: str) -> None:
        """Reject the rows in the mask `is_invalid`, if there are any."""
        if is_invalid.any():
            raise CombinedError(self.list_problems(is_invalid, advice))

    def list_problems(self, is_invalid: np.ndarray, advice: str) -> list[Problem]:
        """A problem for each of the first invalid rows. The last one counts the rest."""
        count = int(np.count_nonzero(is_invalid))
        rows, start = [], 0
        for _ in range(min(count, MAX_PROBLEMS_PER_COLUMN)):  # all indices would take 8 bytes each
            rows.append(start + int(is_invalid[start:].argmax()))
            start = rows[-1] + 1
        advices = [advice] * len(rows)
        if more := count - len(rows):
            advices[-1] += f" The same goes for {more:,} more of the rows."
        column = self.select_rows(np.array(rows, int))
        return [column.make_problem(index, text) for index, text in enumerate(advices)]

    def reject_row(self, row: int | np.integer, advice: str) -> NoReturn:
        raise CombinedError([self.make_problem(row, advice)])

    def make_problem(self, row: int | np.integer, advice: str) -> Problem:
        line, cell = self.get_line_and_cell(row)
        found = quote_text(cell) if cell else "an empty cell"
        return Problem(f"Found {found}. {advice}", self.file, line)

    def get_line_and_cell(self, row: int | np.integer) -> tuple[int, str]:
        column = self.select_rows(np.array([row]))
        return int(column.lines[0]), column.source_cells[0]


def hash_texts(texts: pl.Series) -> np.ndarray:
    """In slices, because polars' allocator would keep a whole intermediate array."""
    hashes = np.empty(len(texts), np.uint64)
    for start in range(0, len(texts), _HASH_SLICE_ROWS):
        rows = slice(start, start + _HASH_SLICE_ROWS)
        hashes[rows] = texts[rows].hash().to_numpy()
    return hashes


def parse_number(cell: str) -> float:
    """One cell as a float, with a decimal point or comma, or NaN."""
    try:
        return math.nan if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return math.nan
