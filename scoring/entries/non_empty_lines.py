"""A file's non-empty lines, read in blocks so that 50 million of them fit in memory."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from client.formats.text import cast_to_floats, split_lines
from scoring.column import Column
from scoring.threads import map_in_threads

SEPARATORS = "\t;, "
MAX_HEADER_LINES = 20


class Block(NamedTuple):
    cells: pl.Series  # the non-empty lines, without padding
    is_non_empty: np.ndarray  # for every line
    max_line_bytes: int
    delimiters: set[str]


class NonEmptyLines(Column):
    """Stores each line as a float. The text takes three times the memory, and is split lazily."""

    def __init__(self, file: str, texts: Callable[[], Iterator[str]], max_lines: int) -> None:
        self.file, self._texts, self._skipped = file, texts, 0
        self.first_lines: list[str] = []
        self.max_line_bytes, self.delimiters = 0, set[str]()
        self._only_block: list[Block] = []  # a short file is split only once
        buffer, count = np.empty(max_lines), 0  # unwritten pages take no memory
        for index, (block, numbers) in enumerate(map_in_threads(_parse_block, texts())):
            missing_count = MAX_HEADER_LINES + 1 - len(self.first_lines)
            self.first_lines += block.cells.head(missing_count).to_list()
            self.max_line_bytes = max(self.max_line_bytes, block.max_line_bytes)
            self.delimiters |= block.delimiters
            self._only_block = [] if index else [block]
            buffer[count : count + len(numbers)] = numbers
            count += len(numbers)
        self._numbers = buffer[:count]
        self._numbers.flags.writeable = False

    def __len__(self) -> int:
        return len(self._numbers)

    def to_numbers(self) -> np.ndarray:
        return self._numbers

    def skip_lines(self, line_count: int) -> NonEmptyLines:
        """Call before accessing `cells`: the shallow copy shares the cached `_text`."""
        rest = copy(self)
        rest._skipped, rest._numbers = line_count, self._numbers[line_count:]
        return rest

    @property
    def cells(self) -> pl.Series:
        return self._text.cells

    @property
    def lines(self) -> np.ndarray:
        return self._text.lines

    def select_rows(self, rows: np.ndarray) -> Column:
        """Splits blocks only up to the last of `rows`, and keeps no other rows."""
        selected, rows = [], rows + self._skipped
        for part in self._iter_columns():
            count = rows.searchsorted(len(part))
            selected.append(part[rows[:count]])
            if not len(rows := rows[count:] - len(part)):
                break
        return self._concat_columns(selected)

    @cached_property
    def _text(self) -> Column:
        return self._concat_columns(self._iter_columns())[self._skipped :]

    def _iter_columns(self) -> Iterator[Column]:
        first = 1
        for block in self._only_block or map(_split_block, self._texts()):
            lines = np.flatnonzero(block.is_non_empty).astype(np.int32) + first
            yield Column(self.file, block.cells, lines)
            first += len(block.is_non_empty)

    def _concat_columns(self, parts: Iterable[Column]) -> Column:
        cells, lines = zip(*((part.cells, part.lines) for part in parts), strict=True)
        return Column(self.file, pl.concat(cells, rechunk=False), np.concatenate(lines))


def _split_block(text: str) -> Block:
    cells = split_lines(text)
    delimiters = {mark for mark in f'{SEPARATORS}"' if mark in text}
    if not text.isascii() or delimiters & {" ", "\t"}:
        cells = cells.str.strip_chars()
    if delimiters & {",", ";"}:  # a spreadsheet pads rows with them, empty rows too
        cells = cells.str.strip_chars_end(SEPARATORS)
    lengths = cells.str.len_bytes().to_numpy()
    if not (is_non_empty := lengths > 0).all():
        cells = cells.filter(is_non_empty)
    return Block(cells, is_non_empty, int(lengths.max(initial=0)), delimiters)


def _parse_block(text: str) -> tuple[Block, np.ndarray]:
    block = _split_block(text)
    return block, cast_to_floats(block.cells)
