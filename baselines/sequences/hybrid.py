"""Neubig and Dyer's mixture of distributions (EMNLP 2016): an LSTM weighs n-gram models."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from baselines.sequences.base import Positions
from baselines.sequences.lstm import LSTM
from baselines.sequences.ngram import ContextCounts, NGram, NGramCounts
from client.formats.symbols import Sequences

FOLD_COUNT = 5
GATE_UNITS, FEATURES_PER_ORDER = 32, 3
BLOCK_DROPOUT = 0.5
MASKED_LOGIT = -1e4


class MixtureHead(nn.Module):
    """Logits for each order of n-gram, then for each class's point mass."""

    def __init__(self, units: int, orders: int, classes: int) -> None:
        super().__init__()
        self.points = nn.Linear(units, classes)
        self.gate = nn.Sequential(
            nn.Linear(units + FEATURES_PER_ORDER * orders, GATE_UNITS),
            nn.ReLU(),
            nn.Linear(GATE_UNITS, orders),
        )

    def forward(self, vectors: Tensor, features: Tensor) -> tuple[Tensor, ...]:
        return self.gate(torch.cat([vectors, features], dim=1)), self.points(vectors)


class Hybrid(LSTM):
    def _fit(self, sequences: Sequences) -> None:
        self.ngram_ = NGram(seed=self.seed).fit(sequences)
        self._ngram_probs, self._features = self._predict_out_of_fold(sequences)
        super()._fit(sequences)
        del self._ngram_probs, self._features
        self.settings_ += f", {self.ngram_.settings_}"

    def _predict_out_of_fold(self, sequences: Sequences) -> tuple[np.ndarray, np.ndarray]:
        """Counts that include a sequence predict it too well, and would get all the weight."""
        positions, orders = Positions(sequences), len(self.ngram_.smoothing_)
        folds = np.random.default_rng(self.seed).permutation(len(sequences)) % FOLD_COUNT
        probs = np.empty((len(positions.all), orders), np.float32)
        features = np.empty((len(positions.all), FEATURES_PER_ORDER * orders), np.float32)
        for fold in np.unique(folds):
            indices = np.flatnonzero(folds[positions.row] == fold)
            tables = NGramCounts(sequences[folds != fold], orders)
            contexts = tables.iter_counts(positions, indices, positions.following[indices])
            by_order, features[indices] = self._run_ngrams(contexts)
            probs[indices] = np.hstack(by_order)
        return probs, features

    def _run_ngrams(self, contexts: Iterator[ContextCounts]) -> tuple[list[np.ndarray], np.ndarray]:
        """Each order's probabilities, and features of its counts for each context."""
        by_order, features = [], []
        for probs, counts in self.ngram_.iter_probabilities(contexts):
            total, distinct = counts.totals[0], counts.distinct
            by_order.append(probs)
            features += [total > 0, np.log1p(total) / 5, np.log1p(distinct) / 2]
        return by_order, np.hstack(features, dtype=np.float32)

    def _build_head(self, sequences: Sequences) -> nn.Module:
        return MixtureHead(self.units, len(self.ngram_.smoothing_), self.classes_.count)

    def _compute_loss(self, vectors: Tensor, indices: np.ndarray, targets: np.ndarray) -> Tensor:
        orders, points = self.head_(vectors, torch.from_numpy(self._features[indices]))
        # The n-grams are good from the start, and the network would leave everything to them.
        orders = orders.masked_fill(torch.rand(len(indices), 1) < BLOCK_DROPOUT, MASKED_LOGIT)
        weights = torch.cat([orders, points], dim=1).log_softmax(dim=1)
        target_columns = torch.from_numpy(self.classes_.of[targets, None]) + orders.shape[1]
        used = torch.cat([weights[:, : orders.shape[1]], weights.gather(1, target_columns)], dim=1)
        probs = np.column_stack([self._ngram_probs[indices], self.classes_.share[targets]])
        return -(used + torch.from_numpy(probs).log()).logsumexp(dim=1).mean()

    def _compute_probabilities(self, vectors: Tensor, prefixes: Sequences) -> np.ndarray:
        positions = Positions(prefixes)
        contexts = self.ngram_.counts_.iter_counts(positions, positions.last)
        by_order, features = self._run_ngrams(contexts)
        logits = torch.cat(self.head_(vectors, torch.from_numpy(features)), dim=1)
        weights = logits.softmax(dim=1).numpy()
        mixed = sum(weights[:, [order]] * probs for order, probs in enumerate(by_order))
        return mixed + self.classes_.expand_to_symbols(weights[:, len(by_order) :])
