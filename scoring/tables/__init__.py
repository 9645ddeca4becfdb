"""The table reader, for a user's CSV, TSV, JSON Lines, xlsx or Parquet file.

`read_text_table` detects the header and returns every cell as text. `ColumnReader` finds the
header by name and returns chosen columns, which suits files of millions of rows.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, dropwhile, islice

import polars as pl

from client.errors import FileError, InputError
from scoring.tables.body import collect_rows, iter_body
from scoring.tables.column_reader import ColumnReader, InputFile
from scoring.tables.file_formats import TABLE_EXTENSIONS, open_source
from scoring.tables.header import Header, build_header, detect_header_line
from scoring.tables.limits import MAX_TABLE_BYTES, TableLimits, get_default_limits
from scoring.tables.row_source import SAMPLE_ROWS, Row

__all__ = [
    "MAX_TABLE_BYTES",
    "NO_HEADER",
    "TABLE_EXTENSIONS",
    "TOTAL_LABEL",
    "ColumnReader",
    "InputFile",
    "NumberedRow",
    "TableLimits",
    "TextTable",
    "get_default_limits",
    "read_first_rows",
    "read_text_table",
]

NO_HEADER = 0
"""The `header_line` of a file whose first row is data. Its columns have empty names."""

TOTAL_LABEL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)

NumberedRow = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""


@dataclass(frozen=True)
class TextTable:
    header: list[str]
    header_line: int
    cells: pl.DataFrame
    """String columns named by index. An empty cell is "", and outer whitespace is stripped."""
    lines: list[int]
    """The line of the file on which each row starts."""
    row_numbers: list[int]
    """The number that a spreadsheet shows for each row."""
    separator: str
    """A comma for xlsx and Parquet, whose numbers are formatted with a decimal point."""
    notes: list[str]


def read_first_rows(content: bytes, file: str, row_count: int = 20) -> list[NumberedRow]:
    """The first non-empty rows, without header detection. Empty if the file is unreadable."""
    rows: list[NumberedRow] = []
    with suppress(InputError):
        for row in islice(open_source(content, file).iter_rows(), row_count):
            rows.append((row.line, row.cells))
    return rows


def read_text_table(content: bytes, file: str, header_line: int | None = None) -> TextTable:
    """Read a table as text cells. An explicit `header_line` overrides header detection."""
    source = open_source(content, file)
    rows = source.iter_rows()
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        raise FileError(file, "This file is empty. Upload a table with a header and rows.")
    if header_line is None:
        header_line = source.header_line or detect_header_line(sample, file)
    notes = [*source.notes]
    if sample[0].line < header_line:
        notes.append(_describe_skipped_lines(sample, header_line))

    rows = dropwhile(lambda row: row.line < header_line, chain(sample, rows))
    sample = list(islice(rows, SAMPLE_ROWS))
    if header_line == NO_HEADER:
        sample.insert(0, Row(NO_HEADER, NO_HEADER, [""] * len(sample[0].cells)))
    if not sample or sample[0].line != header_line:
        raise FileError(file, f"No row starts on line {header_line}. Choose another line.")
    header = build_header(sample, file, source.allows_row_names)
    body = iter_body(chain(sample[1:], rows), header, file, notes)
    cells, lines, row_numbers = collect_rows(body, len(header.names), file, get_default_limits())
    if lines and source.header_line is None and _is_total(cells):
        cells = cells.head(-1)
        row_numbers.pop()
        notes.append(f"Line {lines.pop()} is a total and is left out.")
    if not lines:
        raise FileError(file, "There are no rows below the header. Add them.", header_line)

    indices = _select_columns(header, cells, lines, notes)
    names = [header.names[index] for index in indices]
    cells = cells.select(pl.nth(old).alias(str(new)) for new, old in enumerate(indices))
    return TextTable(names, header_line, cells, lines, row_numbers, source.separator, notes)


def _describe_skipped_lines(sample: list[Row], header_line: int) -> str:
    if len(sample) > 1 and sample[1].line < header_line:
        return f"Lines {sample[0].line} to {header_line - 1} are above the header and are left out."
    return f"Line {sample[0].line} is above the header and is left out."


def _is_total(cells: pl.DataFrame) -> bool:
    """Whether the last row starts with a word like Total that no other row has there."""
    column = next((column for column in cells if column[-1]), None)
    if column is None or not TOTAL_LABEL.fullmatch(column[-1]):
        return False
    return (column == column[-1]).sum() == 1


def _select_columns(
    header: Header, cells: pl.DataFrame, lines: list[int], notes: list[str]
) -> list[int]:
    """The indices of all columns except row names, and those with neither name nor cells."""
    indices: list[int] = []
    if header.has_row_names:
        notes.append("The first cell of each row is a row name, as R writes it, and is left out.")
    for index, name in islice(enumerate(header.names), header.has_row_names, None):
        if name.strip():
            indices.append(index)
        elif len(non_empty := (cells[:, index] != "").arg_true()):
            indices.append(index)
            if len(indices) > 1 and header.line != NO_HEADER:  # an unnamed first column is an index
                notes.append(
                    f"Column {len(indices)} has no name, but line {lines[non_empty[0]]} has a cell "
                    "in it. Check whether that row has a separator inside an unquoted cell."
                )
    return indices
