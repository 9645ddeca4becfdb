"""Sequences of numbered symbols, and the targets that say which symbol comes next."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from ..errors import FileError
from .param import Param
from .text import decode_text, quote_text, read_non_empty_lines

END = -1
"""In targets and rankings: no symbol comes next."""
RANKING_LENGTH = 5
DISCOUNTS = tuple(1 / math.log2(rank + 2) for rank in range(RANKING_LENGTH))
MAX_ALPHABET = 100_000
SYMBOL = r"(?:-1|[0-9]{1,9})"  # a regular expression
IDEAL_TOLERANCE = 1e-3  # for targets written with few digits

_SEPARATORS_TO_SPACES = str.maketrans(",;\t", "   ")
_INTEGER = re.compile(r"[0-9]{1,9}")
_INTEGERS = re.compile(r"(?: *+[0-9]{1,9}+(?![0-9]))*+ *")


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequences over the symbols 0 to `alphabet` - 1, concatenated in `symbols`.

    Iterating gives each as a list. A slice or an array of row numbers gives more `Sequences`.
    """

    symbols: np.ndarray
    lengths: np.ndarray
    alphabet: int

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[int]], alphabet: int) -> Self:
        rows = list(rows)
        symbols = np.array([symbol for row in rows for symbol in row], dtype=np.int64)
        return cls(symbols, np.array([len(row) for row in rows], dtype=np.int64), alphabet)

    @property
    def shape(self) -> tuple[int, int]:
        """The size of the alphabet stands for the number of features."""
        return len(self), self.alphabet

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[list[int]]:
        symbols = self.symbols.tolist()
        return (symbols[start:end] for start, end in pairwise([0, *self.lengths.cumsum().tolist()]))

    def __getitem__(self, rows: slice | np.ndarray) -> "Sequences":
        return self.take_prefixes(rows, self.lengths[rows])

    def take_prefixes(self, rows: slice | np.ndarray, lengths: np.ndarray) -> "Sequences":
        """The first `lengths[i]` symbols of each of `rows`."""
        starts = (self.lengths.cumsum() - self.lengths)[rows]
        shifts = np.repeat(starts - (lengths.cumsum() - lengths), lengths)
        return Sequences(self.symbols[np.arange(len(shifts)) + shifts], lengths, self.alphabet)

    def sample_prefixes(
        self, rows: np.ndarray, rng: np.random.Generator
    ) -> tuple["Sequences", np.ndarray]:
        """A prefix of uniformly random length for each of `rows`, and the next symbol or END."""
        lengths = rng.integers(self.lengths[rows] + 1)
        ended = np.insert(self.symbols, self.lengths.cumsum(), END)
        starts = (self.lengths + 1).cumsum() - (self.lengths + 1)
        return self.take_prefixes(rows, lengths), ended[starts[rows] + lengths]


def read_symbols(content: bytes, file: str, param: Param) -> Sequences:
    sequences = read_sequences(content, file)
    if sequences.alphabet != param.features:
        message = (
            f"The alphabet has {sequences.alphabet:,} symbols here. In the .param file, write "
            f"'Number of features: {sequences.alphabet}', or correct this line."
        )
        raise FileError(file, message, 1)
    return sequences


def read_sequences(content: bytes, file: str) -> Sequences:
    # The empty sequence is written as 0, so an empty line means nothing and shifts no row.
    numbered = enumerate(decode_text(content).translate(_SEPARATORS_TO_SPACES).split("\n"), 1)
    (first, header), *lines = [(n, line) for n, line in numbered if line.strip()] or [(1, "")]
    sizes = [int(word) if _INTEGER.fullmatch(word) else 0 for word in header.split()]
    if len(sizes) != 2 or not 1 <= sizes[1] <= MAX_ALPHABET:
        message = (
            f"Found {quote_text(header.strip())}. Start with the number of sequences and the "
            f"size of the alphabet, from 1 to {MAX_ALPHABET:,}, like this: 5000 20."
        )
        raise FileError(file, message, first)
    count, alphabet = sizes
    rows = [_parse_sequence(line, alphabet, file, number) for number, line in lines]
    if len(rows) != count:
        message = (
            f"Found {quote_text(header.strip())}, but {len(rows):,} sequences follow. "
            "Use the whole file, or correct the count."
        )
        raise FileError(file, message, first)
    return Sequences.from_rows(rows, alphabet)


def _parse_sequence(line: str, alphabet: int, file: str, number: int) -> list[int]:
    if not _INTEGERS.fullmatch(line):
        found = next(word for word in line.split(" ") if word and not _INTEGER.fullmatch(word))
        advice = f"Write a length, then symbols from 0 to {alphabet - 1}."
        raise FileError(file, f"Found {quote_text(found)}. {advice}", number)
    length, *symbols = map(int, line.split())
    if length != len(symbols):
        message = f"The length is {length}, but {len(symbols)} symbols follow it. Correct either."
        raise FileError(file, message, number)
    if symbols and max(symbols) >= alphabet:
        message = f"Found the symbol {max(symbols)}. Write symbols from 0 to {alphabet - 1}."
        raise FileError(file, message, number)
    return symbols


def write_symbols(sequences: Sequences) -> bytes:
    lines = [sequences.shape, *([len(row), *row] for row in sequences)]
    return "".join(" ".join(map(str, line)) + "\n" for line in lines).encode()


def read_next_symbols(content: bytes, file: str) -> np.ndarray:
    """Each line's target as text, with single spaces. See `parse_target`."""
    lines = read_non_empty_lines(content, file, "one target")
    targets = [" ".join(line.translate(_SEPARATORS_TO_SPACES).split()) for line in lines]
    for target in dict.fromkeys(targets):
        if message := _get_target_error(target):
            raise FileError(file, message, targets.index(target) + 1)
    return np.array(targets, dtype=object)  # a fixed width would be that of the longest


def parse_target(target: str) -> dict[int, float]:
    """The probability of each symbol that may come next."""
    words = target.split()
    return dict(zip(map(int, words[1::2]), map(float, words[2::2]), strict=True))


def format_target(weights: dict[int, float]) -> str:
    pairs = (f"{symbol} {weight}" for symbol, weight in weights.items())
    return " ".join([str(_compute_ideal_gain(weights)), *pairs])


def _compute_ideal_gain(weights: dict[int, float]) -> float:
    best = sorted(weights.values(), reverse=True)
    return sum(weight * discount for weight, discount in zip(best, DISCOUNTS, strict=False))


def _get_target_error(target: str) -> str | None:
    words = target.split()
    try:
        ideal, weights = float(words[0]), parse_target(target)
    except (ValueError, IndexError):
        ideal, weights = 0, {}
    if not weights or not target.isascii() or "_" in target:
        return (
            f"Found {quote_text(target)}. Write the best possible gain, then each symbol as a "
            "whole number with its probability, like this: 1.0 11 1.0."
        )
    symbols = words[1::2]
    if not all(re.fullmatch(SYMBOL, each) for each in symbols) or len(weights) < len(symbols):
        return f"Found {quote_text(target)}. List each symbol once: from 0 up, or -1 for the end."
    if not all(0 <= weight <= 1 for weight in weights.values()) or not any(weights.values()):
        return f"Found {quote_text(target)}. Write probabilities from 0 to 1, not all of them 0."
    if not _compute_ideal_gain(weights) * (1 - IDEAL_TOLERANCE) <= ideal < math.inf:
        return (
            f"The line starts with {quote_text(words[0])}, but the best ranking gains "
            f"{_compute_ideal_gain(weights):.6g}. Start with that, so that it scores 1."
        )
    return None
