"""A weighted automaton from the SVD of a Hankel matrix of substring counts."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from baselines.sequences import base
from baselines.sequences.base import Positions, SequenceModel, SymbolClasses
from client.formats.symbols import Sequences

RANKS = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64)
MAX_CLASSES = 300
MAX_LENGTH, STRINGS_PER_LENGTH = 3, 1000
PRIOR_COUNT = 20  # keeps rare strings, whose counts are mostly noise, from being scaled up
MAX_PREFIXES = 2000
WEIGHT_FLOOR = 1e-4


@dataclass(frozen=True)
class Automaton:
    start: np.ndarray
    transitions: np.ndarray
    """A square matrix for each class."""
    outputs: np.ndarray
    """A row for each class, which gives its weight in a state."""

    def truncate_rank(self, rank: int) -> Automaton:
        transitions = self.transitions[:, :rank, :rank]
        return Automaton(self.start[:rank], transitions, self.outputs[:, :rank])

    def compute_probabilities(self, prefixes: Sequences, classes: SymbolClasses) -> np.ndarray:
        positions = Positions(prefixes)
        states, total = np.tile(self.start, (len(prefixes), 1)), self.outputs.sum(axis=0)
        for depth in range(prefixes.lengths.max()):
            rows = np.flatnonzero(prefixes.lengths > depth)
            symbol_classes = classes.of[positions.following[positions.first[rows] + depth]]
            moved = (states[rows, None] @ self.transitions[symbol_classes])[:, 0]
            # Estimated weights can have either sign, and a prefix of zero weight restarts.
            moved *= np.sign(moved @ total)[:, None]
            moved[~moved.any(axis=1)] = self.start
            states[rows] = moved / np.abs(moved).max(axis=1, keepdims=True)
        weights = np.maximum(states @ self.outputs.T, 0)
        weights += WEIGHT_FLOOR * weights.max(axis=1, keepdims=True) + np.finfo(np.float32).tiny
        return weights / weights.sum(axis=1, keepdims=True)


class Spectral(SequenceModel):
    def __init__(self, ranks: tuple[int, ...] = RANKS, seed: int = 0) -> None:
        self.ranks, self.seed = ranks, seed

    def _fit(self, sequences: Sequences) -> None:
        rng = np.random.default_rng(self.seed)
        train, validation = base.split_held_out(sequences, rng)
        positions = Positions(train)
        self.classes_ = SymbolClasses(positions, MAX_CLASSES)
        largest = self._estimate_automaton(positions)
        prefixes, following = base.sample_prefixes(validation, MAX_PREFIXES, rng)
        truth = np.arange(len(prefixes)), self.classes_.of[following]

        def compute_squared_error(automaton: Automaton) -> float:
            """Unlike the likelihood, this is not dominated by a few weights near zero."""
            probs = automaton.compute_probabilities(prefixes, self.classes_)
            return np.square(probs).sum() - 2 * probs[truth].sum()

        self.automaton_ = min(map(largest.truncate_rank, self.ranks), key=compute_squared_error)
        self.settings_ = f"rank {len(self.automaton_.start)}"

    def _estimate_automaton(self, positions: Positions) -> Automaton:
        pasts = self._encode_substrings(positions, range(-1, -MAX_LENGTH - 1, -1))
        futures = self._encode_substrings(positions, range(MAX_LENGTH))
        hankel = pasts.T @ futures
        rank = min(max(self.ranks), *hankel.shape)
        left, values, right = randomized_svd(hankel, rank, random_state=self.seed)
        nonzero = values > 1e-5 * values[0]
        left, right = left[:, nonzero] / values[nonzero], np.ascontiguousarray(right[nonzero].T)

        symbol_classes = self.classes_.of[positions.following]
        transitions, outputs = [], []
        for index in range(self.classes_.count):
            indices = np.flatnonzero(symbol_classes == index)
            before = pasts[indices] @ left
            inside = positions.following[indices] != positions.end
            transitions.append(before[inside].T @ (futures[indices[inside] + 1] @ right))
            outputs.append(before.sum(axis=0))
        start = (futures[positions.first] @ right).mean(axis=0)
        return Automaton(start, np.array(transitions), np.array(outputs))

    def _encode_substrings(self, positions: Positions, offsets: Iterable[int]) -> sparse.csr_array:
        """One-hot encode the most frequent short strings at `offsets` from each position."""
        strings, blocks = np.zeros_like(positions.all), []
        for offset in offsets:
            classes = self.classes_.of[positions.get_symbols(positions.all, offset)]
            longer = strings * self.classes_.count + classes
            _, strings, counts = np.unique(longer, return_inverse=True, return_counts=True)
            scales = ((counts + PRIOR_COUNT) ** -0.5).astype(np.float32)
            block = sparse.csr_array((scales[strings], (positions.all, strings)))
            blocks.append(block[:, np.argsort(-counts, kind="stable")[:STRINGS_PER_LENGTH]])
        return sparse.hstack(blocks, format="csr")

    def predict_proba(self, prefixes: Sequences) -> np.ndarray:
        by_class = self.automaton_.compute_probabilities(prefixes, self.classes_)
        return self.classes_.expand_to_symbols(by_class)
