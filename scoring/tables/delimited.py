"""Parse CSV, TSV and other delimited text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import dropwhile, islice

from client.errors import FileError, InputError
from client.formats.text import normalize_newlines, run_decoder
from scoring.tables.limits import MAX_LINE_CHARACTERS
from scoring.tables.row_source import SAMPLE_ROWS, Row, RowSource, iter_lines

SEPARATORS = "\t;|,"  # the comma loses ties: it also turns up in numbers and in text
SAMPLE_CHARACTERS = 1 << 22

_SAVE_AS_CSV = "Save the table as CSV UTF-8 and upload that."
_UNBALANCED_TSV_QUOTE = re.compile(r'"(?<![^\t\n]")(?!(?:[^"\t\n]|"")*+"(?![^\t\n]))')
"""A quote that starts a cell, and is not closed exactly at the next tab or line end."""


def read_delimited(content: bytes, file: str) -> RowSource:
    decoded = run_decoder(content)
    text = normalize_newlines(decoded.unicode_markup or "")
    encoding = decoded.original_encoding or "utf-8"
    if "\0" in text:
        raise FileError(file, f"This is not text in a supported encoding. {_SAVE_AS_CSV}")
    note = f"The file is read as {encoding.title()}. Do accents look wrong? {_SAVE_AS_CSV}"
    notes = [] if encoding.startswith("utf") else [note]

    is_unquoted_tsv = _is_unquoted_tsv(text)

    def iter_rows(text: str, separator: str, first_line: int = 1) -> Iterator[Row]:
        return _iter_rows(text, file, separator, first_line, separator == "\t" and is_unquoted_tsv)

    first_line, starts_with_quote = 1, text.startswith('"')
    if declared := re.match(r'"?sep=([\t;|,])"?\n', text):
        separator, text, first_line = declared[1], text[declared.end() :], 2
    else:
        sample = text[:SAMPLE_CHARACTERS]
        candidates = SEPARATORS + " " * starts_with_quote  # R's write.table defaults to spaces
        separator = max(candidates, key=lambda each: _count_regular_rows(iter_rows(sample, each)))
    return RowSource(
        partial(iter_rows, text, separator, first_line),
        notes,
        separator,
        # In unquoted CSV, a surplus cell is more likely to come from a decimal comma.
        allows_row_names=starts_with_quote or separator == "\t",
    )


def _is_unquoted_tsv(text: str) -> bool:
    """Whether each line is a complete row whose quotes cannot be CSV quoting."""
    if "\t" not in text or not _UNBALANCED_TSV_QUOTE.search(text):
        return False
    tab_counts = (line.count("\t") for line in iter_lines(text) if line.strip())
    return len(set(dropwhile(lambda count: count == 0, tab_counts))) == 1


def _iter_rows(
    text: str, file: str, separator: str, first_line: int, ignore_quotes: bool
) -> Iterator[Row]:
    row_length = 0

    def iter_bounded_lines() -> Iterator[str]:
        """The csv module limits the length of a cell, but not the number of cells in a row."""
        nonlocal row_length
        for each in iter_lines(text):
            row_length += len(each)
            if row_length > MAX_LINE_CHARACTERS:
                message = f"A row has at most {MAX_LINE_CHARACTERS:,} characters."
                raise FileError(file, f"{message} Write one row a line.", line)
            yield each

    reader = csv.reader(
        iter_bounded_lines(),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if ignore_quotes else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    line = first_line
    try:
        for number, cells in enumerate(reader, 1):
            if any(map(str.strip, cells)):
                yield Row(line, number, cells)
            line, row_length = first_line + reader.line_num, 0
    except csv.Error:
        message = (
            "A quoted cell in this row is not closed, has text after its closing quote, or is over "
            f'{csv.field_size_limit():,} characters long. Inside quotes, write a quote as "".'
        )
        raise FileError(file, message, line) from None


def _count_regular_rows(rows: Iterator[Row]) -> int:
    """How many of the first rows have the most common cell count above 1."""
    widths: Counter[int] = Counter()
    with suppress(InputError):
        widths.update(len(row.cells) for row in islice(rows, SAMPLE_ROWS))
    return max((row_count for width, row_count in widths.items() if width > 1), default=0)
