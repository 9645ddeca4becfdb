"""Dense matrices: one row per line, with values separated by spaces."""

import math
from collections.abc import Iterator
from typing import NoReturn

import numpy as np

from ..errors import FileError
from .param import Param
from .text import quote_text, read_non_empty_lines

_NUMBER_CHARACTERS = b"0123456789+-.eE \t\n"
_SPACES_TO_NEWLINES = bytes.maketrans(b" \t", b"\n\n")
_BLOCK_VALUES = 2**20


def read_matrix(content: bytes, file: str, param: Param) -> np.ndarray:
    import polars as pl

    lines = read_non_empty_lines(content, file, "one example")
    features = param.features or 0
    # A .param file may claim more features than memory could hold, but no file has that many.
    flat = np.empty(min(len(lines) * features, len(content)))
    for rows, text in _iter_blocks(lines, file, param):
        column = pl.read_csv(
            text.translate(_SPACES_TO_NEWLINES),
            has_header=False,
            schema={"": pl.Float64},
            ignore_errors=True,
        ).to_series()
        values = column.drop_nulls().to_numpy()
        if len(values) != len(lines[rows]) * features or not np.isfinite(values).all():
            _reject_lines(lines[rows], file, param, rows.start + 1)
        flat[rows.start * features : rows.stop * features] = values
    return flat.reshape(len(lines), features)


def count_rows(content: bytes, file: str, param: Param) -> int:
    """Validate the characters and each line's token count, without parsing numbers."""
    lines = read_non_empty_lines(content, file, "one example")
    return sum(len(lines[rows]) for rows, _ in _iter_blocks(lines, file, param))


def write_matrix(matrix: np.ndarray) -> bytes:
    import polars as pl

    if matrix.dtype.kind in "iu" and matrix.size and 0 <= matrix.min() <= matrix.max() < 1000:
        return b"".join(_format_small_integers(matrix))
    return pl.from_numpy(matrix).write_csv(separator=" ", include_header=False).encode()


def _format_small_integers(matrix: np.ndarray) -> Iterator[bytes]:
    """A table lookup of NUL-padded tokens, which is several times faster than polars."""
    values = range(int(matrix.max()) + 1)
    tokens, last_tokens = (np.array([f"{v}{end}" for v in values], "S") for end in " \n")
    row_count = _BLOCK_VALUES // matrix.shape[1] + 1
    for start in range(0, len(matrix), row_count):
        block = matrix[start : start + row_count]
        cells = tokens.take(block)
        cells[:, -1] = last_tokens.take(block[:, -1])
        yield cells.tobytes().translate(None, b"\0")


def _iter_blocks(lines: list[str], file: str, param: Param) -> Iterator[tuple[slice, bytes]]:
    size = _BLOCK_VALUES // (param.features or 1) + 1
    for rows in (slice(start, start + size) for start in range(0, len(lines), size)):
        text = "\n".join(lines[rows]).encode()
        characters = np.frombuffer(b"\n" + text, np.uint8)
        is_graphic = characters > ord(" ")
        starts = np.flatnonzero(characters == ord("\n"))
        words = np.add.reduceat(is_graphic[1:] > is_graphic[:-1], starts, dtype=np.int32)
        if (words != param.features).any() or text.translate(None, _NUMBER_CHARACTERS):
            _reject_lines(lines[rows], file, param, rows.start + 1)
        yield rows, text


def _reject_lines(lines: list[str], file: str, param: Param, first_line: int) -> NoReturn:
    for number, line in enumerate(lines, first_line):
        words = line.split()
        if invalid := next((word for word in words if not _is_number(word)), None):
            message = f"Found {quote_text(invalid)}. Write finite numbers, separated by spaces."
            raise FileError(file, message, number)
        if len(words) != param.features:
            message = (
                f"Found {len(words):,} values, but the .param file says that there are "
                f"{param.features:,} features. Correct one of them."
            )
            raise FileError(file, message, number)
    raise FileError(file, "Separate the numbers by plain spaces.")


def _is_number(word: str) -> bool:
    try:
        return not word.encode().translate(None, _NUMBER_CHARACTERS) and math.isfinite(float(word))
    except ValueError:
        return False
