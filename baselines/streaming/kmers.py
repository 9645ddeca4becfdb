"""Logistic regression on k-mers, by position where that matters and by zone elsewhere."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.utils import gen_batches

from baselines.streaming.base import BatchSource, OnlineClassifier, encode_kmers
from client.formats.letters import encode_letters

# The value of a feature, by k. A larger one is learnt sooner. These were chosen by training on
# one chromosome of the splice challenge's training split and scoring on its other.
POSITIONAL_VALUES = {1: 1.0, 2: 0.5, 3: 0.3}
CENTRAL_VALUES = {1: 3.0, 2: 2.0, 3: 1.0, 4: 0.7}
ZONE_VALUES = {3: 0.3, 5: 0.4, 6: 0.4}
CENTRAL_RANGE = (0.44, 0.53)
ZONE_ENDS = (0.2, 0.4, 0.5, 0.625, 0.8)
STEP_ROWS, LEARNING_RATE, INITIAL_ACCUMULATOR = 512, 0.05, 30


class KmerClassifier(OnlineClassifier):
    """Trained by AdaGrad, in `passes` over the rows."""

    def __init__(self, alphabet: str, passes: int = 1) -> None:
        self.alphabet = alphabet
        self.passes = passes

    def fit_batches(self, examples: BatchSource) -> Self:
        weights = squares = None
        for _ in range(self.passes):
            for X, y in examples():
                for rows in gen_batches(len(X), STEP_ROWS):
                    features, positive = self.extract_features(X[rows]), y[rows] > 0
                    if weights is None or squares is None:
                        weights = np.zeros(features.shape[1], np.float32)
                        squares = weights + INITIAL_ACCUMULATOR
                        # Starting from the first rows' odds saves the steps that would learn them.
                        self.bias_ = float(np.log((positive.sum() + 1) / ((~positive).sum() + 1)))
                    gradient = features.T @ (expit(features @ weights + self.bias_) - positive)
                    squares += gradient**2
                    weights -= LEARNING_RATE * gradient / np.sqrt(squares)
        self.weights_ = weights
        self.settings_ = f"{features.shape[1]:,} features, passes: {self.passes}"
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        parts = [
            self.extract_features(X[rows]) @ self.weights_
            for rows in gen_batches(len(X), STEP_ROWS)
        ]
        return np.concatenate(parts) + self.bias_

    def extract_features(self, X: np.ndarray) -> sparse.csr_array:
        """A column that a row lists twice counts twice, which is how zones count their k-mers."""
        base, columns, values, width = len(self.alphabet), [], [], 0
        codes = encode_kmers(encode_letters(self.alphabet, X), base, max(ZONE_VALUES))
        for k, starts, groups, value in _iter_feature_groups(X.shape[1]):
            columns.append(codes[k][:, starts] + (width + groups * base**k).astype(np.int32))
            values.append(np.full(len(groups), value, np.float32))
            width += (int(groups.max()) + 1) * base**k
        row = np.concatenate(values)
        ends = np.arange(len(X) + 1, dtype=np.int32) * len(row)
        cells = np.tile(row, len(X)), np.hstack(columns).ravel(), ends
        return sparse.csr_array(cells, shape=(len(X), width))


def _iter_feature_groups(length: int) -> Iterator[tuple[int, slice, np.ndarray, float]]:
    """k, where the k-mers start, the group whose weights each start uses, and their value."""
    for k, value in POSITIONAL_VALUES.items():
        yield k, slice(None), np.arange(length - k + 1), value
    first, last = (round(share * length) for share in CENTRAL_RANGE)
    for k, value in CENTRAL_VALUES.items():
        yield k, slice(first - k // 2, last - k // 2), np.arange(last - first), value
    for k, value in ZONE_VALUES.items():
        centres = (np.arange(length - k + 1) + k // 2) / length
        yield k, slice(None), np.searchsorted(ZONE_ENDS, centres, "right"), value
