"""Read JSON Lines as text cells: an object a line, whose keys are the column names."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from client.errors import FileError
from client.formats.text import decode_text, quote_text
from scoring.tables.limits import MAX_LINE_CHARACTERS, check_column_count
from scoring.tables.row_source import SAMPLE_ROWS, Row, RowSource, iter_lines

# Numbers keep their spelling, so that a long id loses no digits.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def is_json(content: bytes) -> bool:
    return bool(re.match(r'\s*(\[\s*)?\{\s*"', decode_text(content[:256])))


def read_json_lines(content: bytes, file: str) -> RowSource:
    text = decode_text(content)
    names: dict[str, None] = {}
    for _, record in islice(_iter_records(text, file), SAMPLE_ROWS):
        names |= dict.fromkeys(record)
        check_column_count(len(names), file)

    def iter_rows() -> Iterator[Row]:
        yield Row(1, 1, list(names))
        for line, record in _iter_records(text, file):
            if not record.keys() <= names.keys():
                key = quote_text(next(key for key in record if key not in names))
                message = f"The first lines lack the key {key}. Give every line the same keys."
                raise FileError(file, message, line)
            yield Row(line, line, [_format_cell(record.get(name)) for name in names])

    return RowSource(iter_rows, header_line=1)


def _iter_records(text: str, file: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(iter_lines(text), 1):
        if line.isspace():
            continue
        try:
            record = _DECODER.decode(line) if len(line) <= MAX_LINE_CHARACTERS else None
            if "\\u" in line:
                json.dumps(record, ensure_ascii=False).encode()  # rejects a lone surrogate
        except ValueError, RecursionError:
            record = None
        if not isinstance(record, dict):
            message = (
                "This line is not a JSON object, or is too long. Write JSON Lines, with one "
                'object for each row, such as {"id": 7, "target": 0.25}, or save it as CSV.'
            )
            raise FileError(file, message, number)
        yield number, record


def _format_cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)
