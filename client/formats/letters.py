"""Strings of one length over a small alphabet: DNA, bits and the like."""

import numpy as np

from ..errors import FileError
from .param import Param
from .text import quote_text, read_non_empty_lines


def read_letters(content: bytes, file: str, param: Param) -> np.ndarray:
    """A matrix of ASCII codes in upper case, so `bytes(row)` is the string."""
    lines = read_non_empty_lines(content, file, "one string")
    return parse_letters(lines, param.alphabet, param.features or 0, file)


def parse_letters(lines: list[str], alphabet: str, length: int, file: str) -> np.ndarray:
    letters = "".join(lines).encode().upper()
    if set(map(len, lines)) - {length} or letters.translate(None, alphabet.encode()):
        for number, line in enumerate(lines, 1):
            if message := _get_line_error(line, alphabet, length):
                raise FileError(file, message, number)
    return np.frombuffer(bytearray(letters), np.uint8).reshape(len(lines), length)


def write_letters(letters: np.ndarray) -> bytes:
    return np.pad(letters, [(0, 0), (0, 1)], constant_values=ord("\n")).tobytes()


def decode_letters(indices: np.ndarray, alphabet: str) -> np.ndarray:
    """The ASCII codes of the letters at these zero-based `indices` of `alphabet`."""
    return np.frombuffer(alphabet.encode(), np.uint8)[indices]


def encode_letters(alphabet: str, letters: np.ndarray) -> np.ndarray:
    """The inverse of `decode_letters`."""
    table = bytes.maketrans(alphabet.encode(), bytes(range(len(alphabet))))
    return np.frombuffer(letters.tobytes().translate(table), np.uint8).reshape(letters.shape)


def get_alphabet(letters: np.ndarray) -> str:
    return bytes(np.unique(letters)).decode()


def _get_line_error(line: str, alphabet: str, length: int) -> str | None:
    if rest := line.lstrip(alphabet + alphabet.lower()):
        return (
            f"Found {quote_text(rest[0])} at position {len(line) - len(rest) + 1:,}. Write one "
            f"string a line, of the letters {alphabet}, with nothing between them and no header."
        )
    if len(line) != length:
        return f"Found {len(line):,} letters. Every string has {length:,}."
    return None
