"""Find a table's header among its first rows. Where two rows could be it, raise an error."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from client.errors import FileError, InputError
from scoring.tables.limits import check_column_count
from scoring.tables.row_source import Row

_VALUE = re.compile(r"[\W_]*\d[\W\d_]*([eET][\W\d]+Z?)?|\S+@\S+\.[a-zA-Z]+")
"""A number, an amount, a date or an e-mail address: rarely the name of a column."""
_MISSING = re.compile(r"\W*|#?n/?a|nan|null|none", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    line: int
    names: list[str]
    """One for each cell of a data row. An unnamed column has an empty name."""
    has_row_names: bool = False


def detect_header_line(sample: list[Row], file: str) -> int:
    """The line of the first row that spans the table and is mostly filled."""
    width = _get_width(sample, file)
    used = _get_used_indices(sample, width) or {0}
    index = next((i for i, row in enumerate(sample) if _spans_table(row, used)), None)
    if index is None:
        raise FileError(file, "Found no header. Name every column.", sample[0].line)
    above, candidate, below = sample[:index], sample[index], sample[index + 1 :]
    is_data = _looks_like_data(candidate, below)

    # A row above may be the real header, with fewer names than the candidate has cells.
    for row in above:
        if not _could_be_short_header(row, sample, width):
            continue
        if is_data:
            if _looks_like_data(row, [each for each in sample if each.line > row.line]):
                raise _make_no_header_error(row, file)
            return row.line
        if is_data is None:
            message = (
                f"The header could be line {row.line} or line {candidate.line}, which has more "
                "cells. Choose the header line, or delete the lines above the header."
            )
            raise FileError(file, message, candidate.line)
    if is_data:
        raise _make_no_header_error(candidate, file)
    return candidate.line


def build_header(sample: list[Row], file: str, allows_row_names: bool) -> Header:
    """Align the names in `sample[0]` with the cells of the rows below it."""
    line, _, names = sample[0]
    if len(names) < 2:
        raise _make_one_column_error(line, file)
    rows = sample[1:] or sample
    width = max(_get_width(sample, file), max(_get_filled_indices(names), default=0) + 1)
    if len(names) > max(_get_used_indices(sample, width), default=0):
        return Header(line, (names + [""] * width)[:width])
    first_cells = [row.cells[0] for row in rows]
    if allows_row_names and len(names) == width - 1 > 1 and len(set(first_cells)) == len(rows):
        return Header(line, ["", *names], has_row_names=True)
    return Header(line, names)  # the first longer row is then reported


def _get_width(sample: list[Row], file: str) -> int:
    """The most common cell count."""
    widths = Counter(len(row.cells) for row in sample)
    width = max(widths, key=lambda each: (each > 1, widths[each], each))
    if width < 2:
        raise _make_one_column_error(sample[0].line, file)
    check_column_count(width, file)
    return width


def _get_filled_indices(cells: list[str]) -> list[int]:
    return [index for index, cell in enumerate(cells) if cell.strip()]


def _get_used_indices(sample: list[Row], width: int) -> set[int]:
    return {index for row in sample for index in _get_filled_indices(row.cells[:width])}


def _spans_table(row: Row, used: set[int]) -> bool:
    filled = set(_get_filled_indices(row.cells))
    if max(used) in filled:
        filled.add(min(used))  # pandas and R leave the index column unnamed
    return len(row.cells) > max(used) and 2 * len(filled) > len(used)


def _could_be_short_header(row: Row, sample: list[Row], width: int) -> bool:
    """Whether `row` names all columns but one, or every column that most rows fill."""
    named = set(_get_filled_indices(row.cells))
    if len(named) < 2:
        return False
    covered_count = sum(named.issuperset(_get_filled_indices(each.cells)) for each in sample)
    return len(named) == len(row.cells) == width - 1 or 2 * covered_count > len(sample)


def _looks_like_data(row: Row, below: list[Row]) -> bool | None:
    """Compare each cell with the column under it. None if the cells give no evidence."""
    values, repeats = [], []
    below = [each for each in below if each.cells != row.cells]
    for index, cell in enumerate(map(str.strip, row.cells)):
        column = [each.cells[index].strip() for each in below if index < len(each.cells)]
        column = [each for each in column if not _MISSING.fullmatch(each)]
        if _MISSING.fullmatch(cell) or not column:
            continue
        if 2 * sum(bool(_VALUE.fullmatch(each)) for each in column) <= len(column):
            repeats.append(cell in column)
        elif _VALUE.fullmatch(cell):
            values.append(cell)
        else:
            return False  # a word above numbers
    if values:
        return any(repeats) or not (repeats and _is_numbering(values))
    return True if repeats and 2 * sum(repeats) >= len(repeats) else None


def _is_numbering(cells: list[str]) -> bool:
    """Whether the cells count up like column numbers or years."""
    if not all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in cells):
        return False
    steps = {second - first for first, second in pairwise(map(int, cells))}
    return steps == {1} or (len(cells) > 2 and len(steps) == 1 and min(steps) > 0)


def _make_one_column_error(line: int, file: str) -> InputError:
    message = "Found one column. A table needs several, separated by commas or semicolons."
    return FileError(file, message, line)


def _make_no_header_error(row: Row, file: str) -> InputError:
    message = (
        "This row looks like data. Put a header above it, with a name for every column. "
        "If it is the header, choose it as the header line."
    )
    return FileError(file, message, row.line)
