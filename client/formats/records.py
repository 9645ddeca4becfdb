"""Raw examples: rows of a table, molecules and documents."""

import csv
import io
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..errors import FileError
from .param import Param
from .text import decode_text, quote_text, read_non_empty_lines

if TYPE_CHECKING:
    import polars as pl


def read_table(content: bytes, file: str, param: Param) -> "pl.DataFrame":
    import polars as pl

    text = decode_text(content)
    types = {"integer": pl.Int64, "number": pl.Float64, "text": pl.String}
    try:
        table = pl.read_csv(
            # With one column, an empty last line would be a row; the writer quotes those.
            # The byte-order mark stops polars from taking a header such as `x^2` for zlib data.
            text.rstrip("\n").encode("utf-8-sig"),
            infer_schema_length=0 if param.column_types else None,
        )
    except pl.exceptions.PolarsError:
        message = "This is not a table. Give a header, then as many cells in each row, with commas."
        raise FileError(file, message, _find_ragged_line(text)) from None

    expected = len(param.column_types) or param.features or table.width
    if table.width != expected:
        message = (
            f"Found {table.width:,} columns, but the .param file says that there are "
            f"{expected:,}. Separate the cells by commas, or correct the .param file."
        )
        raise FileError(file, message, 1)

    columns = []
    for cells, kind in zip(table, param.column_types, strict=False):
        cells = cells.replace("", None)
        columns.append(cells.cast(types[kind], strict=False))
        if invalid := (columns[-1].is_null() & cells.is_not_null()).arg_true().head(1).to_list():
            message = (
                f"Row {invalid[0] + 1:,} has {quote_text(cells[invalid[0]])} in the column "
                f"{quote_text(cells.name)}, whose type is {kind}. Correct or clear the cell."
            )
            raise FileError(file, message)
    return table.with_columns(columns)


def _find_ragged_line(text: str) -> int | None:
    rows = csv.reader(io.StringIO(text), strict=True)
    try:
        width = len(next(rows, []))
        return next((rows.line_num for row in rows if len(row) > width), None)
    except csv.Error:
        return rows.line_num


def write_table(table: "pl.DataFrame") -> bytes:
    # A lone missing cell must not look like an empty line, which most CSV readers skip.
    return table.write_csv(null_value='""' if table.width == 1 else "").encode()


def get_column_types(table: "pl.DataFrame") -> tuple[str, ...]:
    return tuple(
        "integer" if t.is_integer() else "number" if t.is_float() else "text" for t in table.dtypes
    )


def read_smiles(content: bytes, file: str, param: Param) -> list[str]:
    return read_non_empty_lines(content, file, "one molecule")


def write_smiles(molecules: Iterable[str]) -> bytes:
    return "".join(f"{molecule}\n" for molecule in molecules).encode()


def read_texts(content: bytes, file: str, param: Param) -> list[str]:
    texts = []
    for number, line in enumerate(read_non_empty_lines(content, file, "one document"), 1):
        try:
            text = json.loads(line) if line.startswith('"') else None
        except ValueError:
            text = None
        if text is None:
            advice = 'Write each document as a JSON string: "like\\nthis".'
            raise FileError(file, f"Found {quote_text(line)}. {advice}", number)
        texts.append(text)
    return texts


def write_texts(texts: Iterable[str]) -> bytes:
    return "".join(json.dumps(text) + "\n" for text in texts).encode()
