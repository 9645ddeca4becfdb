"""The base class and k-mer encoding of the learners that stream letter strings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

type BatchSource = Callable[[], Iterable[tuple[np.ndarray, np.ndarray]]]
"""Each call starts a pass over the training rows: batches of strings, with their labels."""


class OnlineClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Learns labels of ±1 from batches, and keeps none of them."""

    classes_ = np.array([-1, 1], np.int8)

    @abstractmethod
    def fit_batches(self, examples: BatchSource) -> Self: ...

    @abstractmethod
    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """The log odds of +1."""

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return expit(np.outer(self.decision_function(X).astype(np.float64), self.classes_))


def encode_kmers(indices: np.ndarray, base: int, max_k: int) -> dict[int, np.ndarray]:
    """For each k up to `max_k`, encode the k-mer at each position as an integer in `base`."""
    codes = {1: indices.astype(np.int32)}
    for k in range(2, max_k + 1):
        codes[k] = codes[k - 1][:, :-1] * base + indices[:, k - 1 :]
    return codes
