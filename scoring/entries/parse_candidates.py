"""Split a file's rows into columns, with one candidate for each way to interpret its commas."""

import csv
import re
from dataclasses import replace

import polars as pl

from client.errors import CombinedError, FileError
from client.formats.text import quote_text
from scoring.column import Column
from scoring.entries import receipt_checks
from scoring.entries.candidate import ParseCandidate
from scoring.entries.non_empty_lines import SEPARATORS
from scoring.entries.receipt_checks import NamedColumn
from scoring.entries.row_numbers import check_index, is_consecutive, order_by_id
from scoring.entries.rows import FileShape, Rows, detect_separator, read_rows
from scoring.entries.schema import PredictionSchema
from scoring.number_formats import (
    GROUPED_NUMBERS,
    may_mark_thousands,
    remove_thousands_separators,
    replace_commas,
)

MAX_COLUMNS = 8
COLUMN_NAMES = {"id", "prediction", "score"}
HEADER_ADVICE = (
    "Start with a header that names the columns: `prediction`, and optionally `score`, `id`."
)
EXTRA_COLUMN_ADVICE = "Leave others out, and keep the rows in the order of the data file."


def list_candidates(
    content: bytes, file: str, shape: FileShape, schema: PredictionSchema | None = None
) -> list[ParseCandidate]:
    """Usually one. A comma may mark decimals or thousands, or follow an index.

    With `schema`, the columns must also pass the receipt checks.
    """
    rows = read_rows(content, file, shape)
    if shape.whole_lines:
        return [ParseCandidate(rows.body)]
    names = [name.lower() for name in _split_header(rows.header)]
    if rows.count_problem and not ("id" in names and len(rows.body)):
        raise CombinedError([rows.count_problem])
    first = rows.first_row
    separator = detect_separator(first)
    if _is_table_header(rows.header, names):
        separator = _detect_header_separator(rows.header)
        candidates = [_parse_table(rows, names, separator, shape, schema)]
    elif separator is None or (separator != "," and shape.is_value(first)):
        candidates = _add_one_column([], rows, names, schema)
    elif separator == "," and _may_be_one_column(rows.body, shape):
        before_commas = rows.body.with_cells(rows.body.cells.str.extract(r"^(\d+),"))
        indexed = shape.rows > 1 and is_consecutive(before_commas)
        candidates = [_parse_table(rows, names, ",", shape, schema)] if indexed else []
        candidates = _add_one_column(candidates, rows, names, schema)
    else:
        candidates = [_parse_table(rows, names, separator, shape, schema)]
    if rows.count_problem:
        raise CombinedError([rows.count_problem])
    if not rows.has_commas:
        return candidates
    return [each for table in candidates for each in _interpret_commas(table, shape)]


def _split_header(header: str) -> list[str]:
    return [cell.strip() for cell in _split_line(header, _detect_header_separator(header))]


def _detect_header_separator(header: str) -> str:
    return next((separator for separator in SEPARATORS if separator in header), ",")


def _split_line(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _is_table_header(header: str, names: list[str]) -> bool:
    """Whether the line surely names several columns. `My prediction` is only a title."""
    known = sum(name in COLUMN_NAMES or not name for name in names)
    return len(names) > 1 and known >= (2 if _detect_header_separator(header) == " " else 1)


def _may_be_one_column(body: Column, shape: FileShape) -> bool:
    first = body.cells[0]
    if shape.is_label_text(first):
        return True
    return shape.is_value(first) and not body.cells.str.contains(r"\.|,\D|,.*,").any()


def _add_one_column(
    candidates: list[ParseCandidate], rows: Rows, names: list[str], schema: PredictionSchema | None
) -> list[ParseCandidate]:
    """Add the candidate in which each line is one value, and a comma is a part of that value."""
    table = _parse_one_column(rows, names)
    if not rows.has_commas:
        return [*candidates, table]
    if len(names) > 1 and _detect_header_separator(rows.header) == ",":
        merged = rows.body.cells.str.contains(r"^[+-]?\d+,\d").arg_true()
        if len(merged) and schema:
            header = _split_header(rows.header)
            return candidates or receipt_checks.reject_merged_columns(header, rows.body, merged[0])
        table = replace(table, contradicts_header=len(merged) > 0)
    elif schema and not candidates and "," in rows.first_row:
        receipt_checks.check_decimal_commas(rows.body, schema)
    return [*candidates, table]


def _parse_one_column(rows: Rows, names: list[str]) -> ParseCandidate:
    column = rows.body
    if rows.has_quotes:
        bare = column.cells.str.replace(r'^"\s*(.*?)\s*"$', "$1")
        column = column.with_cells(bare.str.replace_all('""', '"', literal=True))
    if names == ["id"]:
        raise FileError(column.file, f"Found only an `id` column. {HEADER_ADVICE}")
    return ParseCandidate(column)


def _parse_table(
    rows: Rows, names: list[str], separator: str, shape: FileShape, schema: PredictionSchema | None
) -> ParseCandidate:
    width = len(_split_line(rows.body.cells[0], separator))
    if len(names) == width - 1:
        names = ["", *names]  # R's write.table omits the index from the header
    elif len(names) != width and not _is_table_header(rows.header, names):
        names = [""] * width
    split = zip(names, _split_columns(rows.body, separator, len(names)), strict=True)
    columns = [(name, column) for name, column in split if name or (column.cells != "").any()]
    has_ids = "id" in names
    index = None
    if len(columns) - has_ids > 1 and columns[0][0] not in COLUMN_NAMES:
        index = columns.pop(0)
    if schema:
        _check_columns(rows, index, columns, schema)
    if "prediction" in names:
        columns = [(name, each) for name, each in columns if not _is_ignorable(name, each, names)]
    by_name = dict(columns)
    repeats = len(by_name) < len(columns)
    ids = by_name.pop("id", None)
    scores = by_name.pop("score", None) if len(by_name) > 1 else None
    if repeats or len(by_name) != 1:
        header = quote_text(rows.header)
        found = f"the columns {header}" if any(names) else f"{width} unnamed columns"
        raise FileError(rows.body.file, f"Found {found}. {HEADER_ADVICE} {EXTRA_COLUMN_ADVICE}")
    [values] = by_name.values()
    if ids is not None:
        order = order_by_id(ids, shape.rows, rows.count_problem)
        return ParseCandidate(values[order], None if scores is None else scores[order])
    if index is not None:
        check_index(index[1])
    return ParseCandidate(values, scores)


def _check_columns(
    rows: Rows, index: NamedColumn | None, columns: list[NamedColumn], schema: PredictionSchema
) -> None:
    """Run the receipt checks on `id`, on the `index` and on the `columns` that are not read."""
    spellings = {name.lower(): name for name in _split_header(rows.header)}
    by_name = dict(columns)
    if (ids := by_name.get("id")) is not None:
        receipt_checks.check_id_column(spellings["id"], ids.file, schema)
    unread = [each for each in columns if each[0] not in COLUMN_NAMES and "prediction" in by_name]
    if index and (index[0] or ids is not None):
        unread.insert(0, index)
    elif index and not any(by_name):
        receipt_checks.check_headerless_index(index[1], schema)
    named = [(spellings.get(name, name), column) for name, column in unread]
    receipt_checks.check_unread_columns(named, ids, schema)


def _is_ignorable(name: str, column: Column, names: list[str]) -> bool:
    """Whether a column can be left unread. One of numbers may be a misnamed `score` or `id`."""
    if name in COLUMN_NAMES:
        return False
    return COLUMN_NAMES.issubset(names) or not column.cells.str.contains(r"^[+-]?[.,]?\d").any()


def _split_columns(body: Column, separator: str, width: int) -> list[Column]:
    if width > MAX_COLUMNS:
        body.reject_row(0, f"The file has {width} columns. {HEADER_ADVICE}")
    text = body.cells.str.join("\n").item()
    if has_spaces := " " in text or not text.isascii():
        padding, tight = (" +", " ") if separator == " " else (f'{separator} +"', f'{separator}"')
        text = re.sub(padding, tight, text)
    header = separator.join(map(str, range(width + 1)))  # one more, to catch surplus cells
    try:
        table = pl.read_csv(
            f"{header}\n{text}".encode(),
            separator=separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError:
        table = pl.DataFrame()
    if len(table) != len(body):
        row = body.cells.str.contains('"', literal=True).arg_max() or 0
        odd = (body.cells.str.count_matches('"', literal=True) % 2).arg_max()
        body.reject_row(odd or row, "Put quotes only around whole cells.")
    table = table.fill_null("")
    *columns, surplus = table.select(pl.all().str.strip_chars()) if has_spaces else table
    body.refuse((surplus != "").to_numpy(), f"Write {width} cells, as on the first line.")
    return [body.with_cells(cells) for cells in columns]


def _interpret_commas(table: ParseCandidate, shape: FileShape) -> list[ParseCandidate]:
    """Commas inside numbers mark decimals, unless every one of them could mark thousands."""
    columns = [column for column in (table.values, table.scores) if column is not None]
    cells = pl.concat(column.cells for column in columns)
    if not cells.str.contains(",", literal=True).any():
        return [table]
    columns = [_remove_thousands_separators(column, shape) for column in columns]
    marks = {"a decimal mark": "$1.$2"}
    if may_mark_thousands(cells):
        marks["a thousands mark"] = "$1$2"
    candidates = []
    for meaning, form in marks.items():
        values, *scores = (c.with_normalized_cells(replace_commas(c.cells, form)) for c in columns)
        score_column = scores[0] if scores else None
        candidates.append(ParseCandidate(values, score_column, meaning, table.contradicts_header))
    return candidates


def _remove_thousands_separators(column: Column, shape: FileShape) -> Column:
    """Applies if some cell determines the thousands separator. Class names are unchanged."""
    for separator, pattern in GROUPED_NUMBERS.items():
        grouped = column.cells.filter(column.cells.str.contains(pattern))
        if len(grouped) and not shape.is_label_text(grouped[0]):
            # An invalid cell becomes empty, and is reported as the file spells it.
            return column.with_normalized_cells(
                remove_thousands_separators(column.cells, separator)
            )
    return column
