"""Five dense layers on one-hot letters, trained by plain mini-batch gradient descent."""

import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from client.formats.letters import encode_letters

WIDTHS = (128, 64, 32, 32)
BATCH_ROWS, LEARNING_RATE, WEIGHT_DECAY = 64, 0.1, 0.01
STEP_COUNT, MAX_EPOCHS = 15_000, 100


class DenseNetwork(ClassifierMixin, BaseEstimator):
    """Four layers of rectified units, then a softmax. A smaller training set gets more epochs."""

    def __init__(
        self, alphabet: str, widths: Sequence[int] = WIDTHS, random_state: int = 0
    ) -> None:
        self.alphabet = alphabet
        self.widths = widths
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        epochs = min(MAX_EPOCHS, max(1, round(STEP_COUNT * BATCH_ROWS / len(y))))
        self.network_ = MLPClassifier(
            self.widths,
            solver="sgd",
            momentum=0,
            batch_size=min(BATCH_ROWS, len(y)),
            learning_rate_init=LEARNING_RATE,
            alpha=WEIGHT_DECAY,
            max_iter=epochs,
            n_iter_no_change=epochs,
            random_state=self.random_state,
        )
        # On batches this small, threads only wait for each other.
        ignore_convergence = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
        with threadpool_limits(1), ignore_convergence:
            self.network_.fit(self._encode_one_hot(X), y)
        self.classes_ = self.network_.classes_
        self.weights_ = sum(each.size for each in self.network_.coefs_ + self.network_.intercepts_)
        self.settings_ = f"{self.weights_:,} weights, epochs: {epochs}"
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.network_.predict_proba(self._encode_one_hot(X)).astype(np.float64)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.network_.predict(self._encode_one_hot(X))

    def _encode_one_hot(self, X: np.ndarray) -> np.ndarray:
        """Centred, which lets plain gradient descent take large steps."""
        letters = len(self.alphabet)
        codes = np.eye(letters, dtype=np.float32) - 1 / letters
        return codes[encode_letters(self.alphabet, X)].reshape(len(X), -1)
