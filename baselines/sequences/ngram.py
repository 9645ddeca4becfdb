"""Interpolated n-grams, with each order's smoothing fitted to held-out sequences."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from baselines.sequences.base import Positions, SequenceModel, split_held_out
from client.formats.symbols import Sequences

MAX_TUNING_STEPS = 20_000
MIN_REPEATED = 0.05
"""Contexts grow no longer once a smaller share of positions has one that occurs twice."""
# For each order: the discount of a count, the log of the weight of the order below, and how far
# counts are plain ones (1) or Kneser and Ney's counts of distinct longer contexts (0).
INITIAL_SMOOTHING, SMOOTHING_BOUNDS = (0.7, 0.0, 0.3), ((0.01, 0.999), (-5.0, 12.0), (0.0, 1.0))


@dataclass(frozen=True)
class ContextCounts:
    """One order's counts at some positions. Pairs hold plain counts, then Kneser and Ney's."""

    counts: tuple[np.ndarray, np.ndarray]
    totals: tuple[np.ndarray, np.ndarray]
    distinct: np.ndarray

    def smooth_counts(
        self, lower: np.ndarray, discount: float, log_weight: float, plain: float
    ) -> np.ndarray:
        count, total = (plain * a + (1 - plain) * b for a, b in (self.counts, self.totals))
        weight = float(np.exp(log_weight))
        backoff = weight + discount * self.distinct
        return (np.maximum(count - discount, 0) + backoff * lower) / (total + weight)


class OrderTable:
    """Counts of each symbol after each context of one length. The last row is for unseen ones."""

    def __init__(self, keys: np.ndarray, plain: csr_array, kneser_ney: csr_array) -> None:
        self.keys = keys
        self.tables = plain, kneser_ney
        self.totals = plain.sum(axis=1), kneser_ney.sum(axis=1)
        self.distinct = np.diff(plain.indptr).astype(np.float32)

    def find_contexts(self, keys: np.ndarray) -> np.ndarray:
        indices = self.keys.searchsorted(keys)
        return np.where(self.keys.take(indices, mode="clip") == keys, indices, len(self.keys))

    def get_counts(self, contexts: np.ndarray, symbols: np.ndarray | None) -> ContextCounts:
        """Return a row per context: for its entry of `symbols`, or for all symbols if None."""
        plain, kneser_ney = (
            table[contexts].toarray() if symbols is None else table[contexts, symbols][:, None]
            for table in self.tables
        )
        totals = self.totals[0][contexts, None], self.totals[1][contexts, None]
        return ContextCounts((plain, kneser_ney), totals, self.distinct[contexts, None])


class NGramCounts:
    def __init__(self, sequences: Sequences, max_order: int, min_repeated: float = 0) -> None:
        positions, width = Positions(sequences), sequences.alphabet + 1
        keys, contexts = np.zeros(1, np.int64), np.zeros_like(positions.all)
        self.orders: list[OrderTable] = []
        plain = _count_pairs(contexts, positions.following, 1, width)
        while len(self.orders) + 1 < max_order:
            # A context's key is that of the context one shorter, and the symbol before that.
            earlier = positions.get_symbols(positions.all, -len(self.orders) - 1)
            longer_keys, contexts = np.unique(contexts * width + earlier, return_inverse=True)
            if np.mean(np.bincount(contexts)[contexts] > 1) < min_repeated:
                break
            longer = _count_pairs(contexts, positions.following, len(longer_keys), width)
            rows, symbols = longer.nonzero()
            kneser_ney = _count_pairs(longer_keys[rows] // width, symbols, len(keys), width)
            self.orders.append(OrderTable(keys, plain, kneser_ney))
            keys, plain = longer_keys, longer
        self.orders.append(OrderTable(keys, plain, plain))

    def iter_counts(
        self, positions: Positions, indices: np.ndarray, symbols: np.ndarray | None = None
    ) -> Iterator[ContextCounts]:
        contexts = np.zeros_like(indices)
        for length, order in enumerate(self.orders):
            if length:
                keys = contexts * (positions.end + 1) + positions.get_symbols(indices, -length)
                contexts = order.find_contexts(keys)
            yield order.get_counts(contexts, symbols)


def _count_pairs(rows: np.ndarray, symbols: np.ndarray, height: int, width: int) -> csr_array:
    return csr_array((np.ones(len(rows), np.float32), (rows, symbols)), shape=(height + 1, width))


class NGram(SequenceModel):
    def __init__(self, max_order: int = 10, seed: int = 0) -> None:
        self.max_order, self.seed = max_order, seed

    def _fit(self, sequences: Sequences) -> None:
        train, validation = split_held_out(sequences, np.random.default_rng(self.seed))
        positions = Positions(validation)
        indices = positions.all[:MAX_TUNING_STEPS]
        tables = NGramCounts(train, self.max_order, MIN_REPEATED)
        by_order = list(tables.iter_counts(positions, indices, positions.following[indices]))

        def compute_loss(smoothing: np.ndarray) -> float:
            probs = np.full(1, 1 / (self.alphabet_ + 1))
            for counts, settings in zip(by_order, np.split(smoothing, len(by_order)), strict=True):
                probs = counts.smooth_counts(probs, *settings)
            return -np.log(probs).mean()

        start, bounds = INITIAL_SMOOTHING * len(by_order), SMOOTHING_BOUNDS * len(by_order)
        best = minimize(compute_loss, start, bounds=bounds, options={"maxiter": 25})
        self.smoothing_ = best.x.reshape(len(by_order), -1).tolist()
        self.counts_ = NGramCounts(sequences, len(by_order))
        self.settings_ = f"orders 1 to {len(by_order)}"

    def iter_probabilities(
        self, by_order: Iterator[ContextCounts]
    ) -> Iterator[tuple[np.ndarray, ContextCounts]]:
        """The probabilities of the 1-gram model, of the 2-gram model, and so on."""
        probs = np.full(1, 1 / (self.alphabet_ + 1), np.float32)
        for counts, settings in zip(by_order, self.smoothing_, strict=True):
            probs = counts.smooth_counts(probs, *settings)
            yield probs, counts

    def predict_proba(self, prefixes: Sequences) -> np.ndarray:
        positions = Positions(prefixes)
        by_order = self.counts_.iter_counts(positions, positions.last)
        [(probs, _)] = deque(self.iter_probabilities(by_order), maxlen=1)
        return probs
