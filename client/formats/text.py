"""Text decoding and line splitting, for every reader."""

import io
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

from ..errors import FileError, InputError

if TYPE_CHECKING:
    import numpy as np
    import polars as pl
    from bs4.dammit import UnicodeDammit

BLOCK_BYTES = HEAD_BYTES = 2**19


def run_decoder(content: bytes) -> "UnicodeDammit":
    """The product's one decoding call: a byte-order mark, or else UTF-8, or else Windows-1252."""
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])


def decode_text(content: bytes) -> str:
    """Decode `content`, with newlines normalized."""
    return normalize_newlines(run_decoder(content).unicode_markup or "")


def open_text(stream: IO[bytes]) -> io.TextIOWrapper:
    """Open `stream` as text with normalized newlines, in the encoding of its first lines."""
    head = stream.read(HEAD_BYTES) + stream.readline(HEAD_BYTES)
    decoded = run_decoder(head)
    encoding = decoded.detector.sniffed_encoding or decoded.original_encoding or "utf-8"
    stream.seek(len(head) - len(decoded.detector.markup))  # past the byte-order mark
    return io.TextIOWrapper(stream, encoding, errors="replace")


def iter_text_blocks(content: bytes) -> Iterator[str]:
    """Yield blocks of whole lines. Trailing empty lines stay with the last non-empty line."""
    pending: list[str] = []
    text = open_text(io.BytesIO(content))
    while piece := text.read(BLOCK_BYTES):
        if pending and (cut := piece.rstrip().rfind("\n") + 1):
            yield "".join([*pending, piece[:cut]])
            pending, piece = [], piece[cut:]
        pending.append(piece)
    yield "".join(pending)


def split_lines(text: str) -> "pl.Series":
    import polars as pl

    lines = pl.Series([text]).str.split("\n")[0]  # unlike read_csv, this waits for no other thread
    return lines[:-1] if text.endswith("\n") else lines


def cast_to_floats(cells: "pl.Series") -> "np.ndarray":
    """Floats, with NaN for any cell that is not a number."""
    return cells.cast(float, strict=False).to_numpy()


def read_non_empty_lines(content: bytes, file: str, expected: str) -> list[str]:
    """One stripped line per example. An empty one before the end would shift every later row."""
    text = decode_text(content).rstrip()
    lines = [line.strip() for line in text.split("\n")] if text else []
    if "" in lines:
        raise make_empty_line_error(file, lines.index("") + 1, expected)
    return lines


def make_empty_line_error(file: str, line: int, expected: str) -> InputError:
    message = f"This line is empty. Each line holds {expected}: fill it in or remove it."
    return FileError(file, message, line)


def quote_text(text: str) -> str:
    """Quote `text` for an error message, truncated to 40 characters."""
    return repr(text if len(text) <= 40 else text[:40] + "…")


def normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
