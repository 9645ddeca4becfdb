"""A fast reader of wide CSV files like M4's, whose rows may be short, padded or very long."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl

from client.formats.labels import MAX_TARGET
from client.formats.text import iter_text_blocks, split_lines
from scoring.column import Column
from scoring.tables import InputFile, TableLimits
from scoring.tables.body import strip_cells
from scoring.tables.column_names import ColumnNames
from scoring.tables.limits import MAX_LINE_CHARACTERS
from scoring.tasks.base import TaskType
from scoring.tasks.ragged import RaggedArray

MAX_STEP_COUNT = 100_000
_CELL = r'(?:"[^",]*"|[^",]*)'
_PLAIN_LINE = rf"^{_CELL}(?:,{_CELL})*$"
"""No cell contains a comma or a quote, so every comma is a separator."""


def read_plain_header(file: InputFile) -> ColumnNames | None:
    """The first line, if it names at least two columns and every one after the first."""
    head = next(iter_text_blocks(file.content[:MAX_LINE_CHARACTERS]))
    line, first_row, *_ = f"{head}\n".split("\n", 2)
    if first_row.count(",") > line.count(","):  # a title, or R's row names
        return None
    if re.search(r"[\0\t;]", line) or line.count(",") > MAX_STEP_COUNT:
        return None
    if not pl.Series([line]).str.contains(_PLAIN_LINE).item():
        return None
    names = ColumnNames(file.name, 1, line.replace('"', "").split(","))
    return names if names.names[1:] and all(names.names[1:]) else None


def read_ragged_rows(
    file: InputFile, header: ColumnNames, limits: TableLimits
) -> tuple[Column, RaggedArray] | None:
    """The first cell and the numbers of each row, or None if the general reader is needed."""
    ids, lines, values, lengths = [], [], [], []
    row_count = cell_count = 0
    for rows in _iter_row_blocks(file, limits):
        text = rows["text"]
        if text.str.len_bytes().gt(MAX_LINE_CHARACTERS).any():
            return None
        if not text.str.contains(_PLAIN_LINE).all():
            return None
        cells = text.str.replace_all('"', "", literal=True).str.split(",")
        counts = cells.list.len().to_numpy().astype(np.int64) - 1
        first_cells = strip_cells(cells.list.first())
        is_irregular = (counts == 0) | (counts >= len(header.names))
        if is_irregular.any() or (first_cells == header.names[0]).any():
            return None
        row_count, cell_count = row_count + len(rows), cell_count + int(counts.sum())
        limits.check_shape(file.name, row_count=row_count)
        limits.check_cell_count(cell_count, file.name)
        ids.append(first_cells)
        lines.append(rows["line"].to_numpy())
        lengths.append(counts)
        numbers = Column(file.name, cells.list.slice(1).explode(), lines[-1].repeat(counts))
        values.append(parse_values(numbers))
    if not ids:
        return None
    series = RaggedArray(np.concatenate(values), np.concatenate(lengths))
    return Column(file.name, pl.concat(ids), np.concatenate(lines)), series.trim_missing()


def parse_values(column: Column) -> np.ndarray:
    """Finite numbers, and NaN for a cell that is empty or NA."""
    values = column.to_numbers()
    if len(rows := np.flatnonzero(~(np.abs(values) <= MAX_TARGET))):
        others = column.select_rows(rows)
        others = others.with_cells(strip_cells(others.cells))
        values = values.copy()
        values[rows] = np.where(np.isnan(values[rows]), others.to_numbers(), values[rows])
        is_missing = others.cells.is_in(TaskType.missing_cells).to_numpy()
        advice = f"Write a number between {-MAX_TARGET:g} and {MAX_TARGET:g}, such as 12.5."
        others.refuse(~is_missing & ~(np.abs(values[rows]) <= MAX_TARGET), advice)
    return values


def _iter_row_blocks(file: InputFile, limits: TableLimits) -> Iterator[pl.DataFrame]:
    """The `line` and `text` of the rows below the header, without their empty last cells."""
    blocks = iter_text_blocks(file.content)
    first_line = 2
    for block in filter(None, chain([next(blocks).partition("\n")[2]], blocks)):
        limits.check_shape(file.name, row_count=(first_line + block.count("\n")) // 2)
        text = split_lines(block).str.strip_chars_end(", ")
        rows = text.to_frame("text").with_row_index("line", first_line).filter(text != "")
        first_line += len(text)
        if len(rows):
            yield rows
