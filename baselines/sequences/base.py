"""The base class and helpers of the next-symbol models.

Inside them the end of a sequence is one more symbol, numbered `alphabet`. It also stands for
everything before the start.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from client.formats.symbols import END, RANKING_LENGTH, Sequences

HELD_OUT_SHARE, MAX_HELD_OUT = 0.05, 1000
MAX_BATCH_CELLS = 2**22


class SequenceModel(BaseEstimator, ABC):
    """Learns from whole sequences, and predicts the symbol after each prefix."""

    alphabet_: int
    settings_: str

    def fit(self, sequences: Sequences, y: Any = None) -> Self:
        """The sequences are their own labels, so `y` is ignored."""
        self.alphabet_ = sequences.alphabet
        self._fit(sequences)
        return self

    @abstractmethod
    def _fit(self, sequences: Sequences) -> None: ...

    @abstractmethod
    def predict_proba(self, prefixes: Sequences) -> np.ndarray:
        """A column for each symbol, and the last for the end."""

    def predict(self, prefixes: Sequences) -> np.ndarray:
        """Each prefix's ranking, as a line of an entry."""
        batches = (self.predict_proba(prefixes[rows]) for rows in iter_batches(prefixes))
        return np.concatenate(list(map(rank_symbols, batches)))

    def predict_likelihoods(self, following: np.ndarray, prefixes: Sequences) -> np.ndarray:
        """The probability that the model gives to one symbol, or END, after each prefix."""
        parts = ((self.predict_proba(prefixes[r]), following[r]) for r in iter_batches(prefixes))
        return np.concatenate([p[np.arange(len(p)), symbols] for p, symbols in parts])


def iter_batches(prefixes: Sequences) -> Iterator[slice]:
    size = max(1, MAX_BATCH_CELLS // max(prefixes.alphabet + 1, 1024))
    return (slice(start, start + size) for start in range(0, len(prefixes), size))


def rank_symbols(probabilities: np.ndarray) -> np.ndarray:
    end = probabilities.shape[1] - 1
    best = np.argpartition(-probabilities, min(RANKING_LENGTH - 1, end), axis=1)[:, :RANKING_LENGTH]
    order = np.argsort(-np.take_along_axis(probabilities, best, axis=1), axis=1, kind="stable")
    best = np.take_along_axis(np.where(best == end, END, best), order, axis=1)
    return np.array([" ".join(map(str, row)) for row in best.tolist()])


def split_held_out(sequences: Sequences, rng: np.random.Generator) -> tuple[Sequences, Sequences]:
    """Return training sequences, and a small validation set for model selection."""
    order = rng.permutation(len(sequences))
    count = max(1, min(MAX_HELD_OUT, round(HELD_OUT_SHARE * len(order))))
    return sequences[order[count:]], sequences[order[:count]]


def sample_prefixes(
    sequences: Sequences, limit: int, rng: np.random.Generator
) -> tuple[Sequences, np.ndarray]:
    """Return prefixes and their next symbols. Sequences have equal weight, as in the challenge."""
    count = min(limit, 2 * (len(sequences.symbols) + len(sequences)))
    return sequences.sample_prefixes(np.arange(count) % len(sequences), rng)


class Positions:
    """Every position in `sequences` at which a symbol or the end comes next."""

    def __init__(self, sequences: Sequences) -> None:
        sizes = sequences.lengths + 1
        self.end = sequences.alphabet
        self.following = np.insert(sequences.symbols, sequences.lengths.cumsum(), self.end)
        self.row = np.repeat(np.arange(len(sizes)), sizes)
        self.last = sizes.cumsum() - 1
        """The position after each whole sequence."""
        self.first = self.last - sequences.lengths
        self.all = np.arange(len(self.following))

    def get_symbols(self, indices: np.ndarray, offset: int) -> np.ndarray:
        """An offset of -1 gives the latest symbol at these positions, and 0 the next."""
        row, shifted = self.row[indices], indices + offset
        inside = (self.first[row] <= shifted) & (shifted <= self.last[row])
        return np.where(inside, self.following.take(shifted, mode="clip"), self.end)


class SymbolClasses:
    """A class for each of the most frequent symbols, and one more for all the rest."""

    def __init__(self, positions: Positions, limit: int) -> None:
        counts = np.bincount(positions.following, minlength=positions.end + 1) + 0.5
        self.count = min(limit, len(counts))
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        self.of = np.minimum(ranks, self.count - 1)
        self.share = (counts / np.bincount(self.of, counts)[self.of]).astype(np.float32)
        """Each symbol's share of its class."""

    def expand_to_symbols(self, probabilities: np.ndarray) -> np.ndarray:
        """Convert one column per class to one column per symbol."""
        return probabilities[:, self.of] * self.share
