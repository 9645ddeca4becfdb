"""A shortcut for the commonest file: one number a line, with no header, padding or empty line."""

import numpy as np
import polars as pl

from client.formats.text import split_lines
from scoring.column import Column
from scoring.decompression import MB
from scoring.tables.column_reader import TableColumn

MAX_BYTES = 16 * MB  # a larger file is read in blocks
MAX_BYTES_PER_ROW = 32


def read_plain_numbers(content: bytes, file: str, row_count: int) -> Column | None:
    """None unless `content` is exactly `row_count` such lines."""
    if len(content) > min(MAX_BYTES, MAX_BYTES_PER_ROW * row_count):
        return None
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n")
    if not content.endswith(b"\n") or content.translate(None, b"0123456789+-.eE\n"):
        return None
    is_short = len(content) <= 3 * row_count
    numbers = _parse_digits(content) if is_short else None
    numbers = _parse_floats(content) if numbers is None else numbers
    if numbers is None or len(numbers) != row_count:
        return None
    lines = np.arange(1, row_count + 1, dtype=np.int32)
    return TableColumn(file, lines, numbers, lambda: split_lines(content.decode()))


def _parse_digits(content: bytes) -> pl.Series | None:
    """Lines such as 1 and -1, without a string for each. None if any line is otherwise."""
    codes = np.frombuffer(b"\n" + content, np.uint8)
    ends = np.flatnonzero(codes[2:] == ord("\n"))
    before, digits = codes.take(ends), codes[1:].take(ends) - ord("0")
    is_negative = before == ord("-")
    # These bytes are distinct, so if they add up, there is no other.
    if len(content) != 2 * len(ends) + np.count_nonzero(is_negative) or digits.max(initial=0) > 9:
        return None
    signs = 1 - 2 * is_negative.view(np.int8)
    return pl.Series((digits.view(np.int8) * signs).astype(np.float64))


def _parse_floats(content: bytes) -> pl.Series | None:
    if content.startswith(b"\n"):
        return None
    try:
        frame = pl.read_csv(content, has_header=False, schema={"number": pl.Float64})
    except pl.exceptions.PolarsError:
        return None
    return None if frame["number"].has_nulls() else frame["number"].rechunk()
