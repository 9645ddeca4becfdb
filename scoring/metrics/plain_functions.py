"""Resampling of a metric that is a plain function of (truth, predicted), as a plug-in's is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scoring.metrics.statistic import Guess
from scoring.metrics.weights import RoundWeights

CHECKED_ROUNDS = 3


@dataclass(frozen=True)
class PlainFunction:
    """`weighted(truth, predicted, weights)` is an optional vectorized form of `function`.

    It gets `truth` sorted, a row of `predicted` for each entry and a column of `weights` for each
    round, and returns a row for each entry and a column for each round.
    """

    function: Callable[..., float | None]
    weighted: Callable[..., np.ndarray] | None
    guess: Guess

    def resample(
        self, truth: np.ndarray, predicted: np.ndarray, weights: RoundWeights
    ) -> np.ndarray:
        def repeat_rows(counts: np.ndarray) -> np.ndarray:
            draws = (np.repeat(np.arange(len(truth)), each.astype(int)) for each in counts.T)
            return np.array([self._call_function(truth, predicted, rows) for rows in draws], float)

        if self.weighted and truth.ndim == 1:
            values = self._call_weighted(self.weighted, truth, predicted, weights)
            # It may assume a fixed total weight or fixed class sizes, which rounds need not have.
            expected = repeat_rows(weights.counts[:, :CHECKED_ROUNDS][weights.units])
            if np.allclose(values[:CHECKED_ROUNDS], expected, 1e-5, 1e-7, equal_nan=True):
                return values
        return np.concatenate(list(map(repeat_rows, weights.iter_example_counts())))

    def _call_function(
        self, truth: np.ndarray, predicted: np.ndarray, rows: np.ndarray
    ) -> float | None:
        """A failure on `rows` that lack some value of `truth`, such as a class, is a blank."""
        try:
            return self.function(truth[rows], predicted[rows], *self.guess)
        except Exception:
            if truth.dtype.kind == "f" or len(np.unique(truth[rows])) == len(np.unique(truth)):
                raise
            return None

    @np.errstate(divide="ignore", invalid="ignore")  # a round may lack a class
    def _call_weighted(
        self,
        weighted: Callable[..., np.ndarray],
        truth: np.ndarray,
        predicted: np.ndarray,
        weights: RoundWeights,
    ) -> np.ndarray:
        order = np.argsort(truth, kind="stable")
        truth, predicted = truth[order], predicted[None, order]
        guesses = [np.array([[guess]], float) for guess in self.guess]
        batches = (counts[order] for counts in weights.iter_example_counts())
        return np.concatenate([weighted(truth, predicted, each, *guesses)[0] for each in batches])
