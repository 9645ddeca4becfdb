"""Read a file with one segment a line, and tell it from a table."""

import codecs
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from client.errors import FileError
from client.formats.text import run_decoder
from scoring.column import Column
from scoring.tables import InputFile, TableLimits
from scoring.tables.keyed import KeyedTable, open_keyed_table

MAX_SEGMENT_CHARACTERS = 20_000  # edit distances take quadratic time
MAX_LEGACY_NON_ASCII_SHARE = 0.25  # above it, the encoding is not a Western European one
MIN_NUMBERED_LINES = 5

_ASCII_BYTES = bytes(range(128))
_WIDE_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_SAVE_AS_UTF8 = "Save the file as plain text in UTF-8."


def open_table(
    file: InputFile, id_column: str, limits: TableLimits, annotation_names: Sequence[str] = ()
) -> KeyedTable | None:
    """None for lines. A header must be the first line, since a later segment may resemble one."""
    table = open_keyed_table(file, id_column, limits, annotation_names)
    is_named_table = re.search(r"(?i)\.(csv|tsv|xlsx)(\.\w+)?$", file.name)
    return table if table and (table.names.line == 1 or is_named_table) else None


def read_segments(file: InputFile, max_line_count: int) -> Column:
    """As in sacreBLEU, only a line feed ends a line, and trailing whitespace is dropped."""
    text = _decode_segments(file)
    newline = "\n" if "\n" in text.rstrip() or "\r" not in text.rstrip() else "\r"
    if text.count(newline) > max_line_count:
        message = f"This file may have at most {max_line_count:,} lines. Write one segment a line."
        raise FileError(file.name, message)
    lines = text.removesuffix(newline).split(newline) if text else []
    _reject_numbered_lines(lines, file.name)
    cells = pl.Series(list(map(str.rstrip, lines)), dtype=pl.String)
    return Column(file.name, cells, np.arange(1, len(cells) + 1, dtype=np.int32))


def count_used_lines(column: Column) -> int:
    """The lines up to the last one that is not empty."""
    return int(column.lines[(column.cells != "").to_numpy()].max(initial=0))


def check_segment_lengths(column: Column, lengths: pl.Series | None = None) -> None:
    """`lengths` are in characters, by default those of the cells."""
    lengths = column.cells.str.len_chars() if lengths is None else lengths
    advice = f"A segment has at most {MAX_SEGMENT_CHARACTERS:,} characters. Shorten this one."
    column.refuse((lengths > MAX_SEGMENT_CHARACTERS).to_numpy(), advice)


def format_lines(segments: pl.Series) -> bytes:
    return "".join(segments.str.replace_all(r"[\r\n]", " ") + "\n").encode()


def _decode_segments(file: InputFile) -> str:
    """Text decoded wrongly would be scored with no error, so doubtful encodings are rejected."""
    content = file.content
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        decoded = run_decoder(content)
        if not (content.startswith(_WIDE_BYTE_ORDER_MARKS) or _is_windows_1252(content)):
            line = error.object.count(b"\n", 0, error.start) + 1
            message = f"This line is not valid UTF-8. {_SAVE_AS_UTF8}"
            raise FileError(file.name, message, line) from None
        text = decoded.unicode_markup or ""
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise FileError(file.name, f"This line has a NUL character. {_SAVE_AS_UTF8}", line)
    return text


def _is_windows_1252(content: bytes) -> bool:
    """False for damaged UTF-8, and for encodings such as GBK, Shift JIS and Windows-1251."""
    non_ascii_count = len(content.translate(None, _ASCII_BYTES))
    invalid_count = len(content) - len(content.decode(errors="ignore").encode())
    max_count = MAX_LEGACY_NON_ASCII_SHARE * len(content)
    return non_ascii_count <= max_count and 2 * invalid_count > non_ascii_count


def _reject_numbered_lines(lines: list[str], file: str) -> None:
    """The ids of a table with no header would be scored as words."""
    if len(lines) < MIN_NUMBERED_LINES:
        return
    numbers = [re.match(r'"?([0-9]{1,9})"?[\t,;]', line) for line in lines[:MIN_NUMBERED_LINES]]
    values = [int(number[1]) for number in numbers if number]
    if values in ([*range(MIN_NUMBERED_LINES)], [*range(1, MIN_NUMBERED_LINES + 1)]):
        message = (
            "The lines start with consecutive numbers, as a table's rows do. Remove the numbers, "
            "or add a header that names the id column."
        )
        raise FileError(file, message, 1)
