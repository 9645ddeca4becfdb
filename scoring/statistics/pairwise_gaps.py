"""The gaps between entries' resampled losses, in standard errors of each gap.

Evaluating every pair in every round takes minutes for thousands of entries. So cheap bounds select
the pairs that can affect a result, and only those are evaluated. No result is approximate.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

BLOCK_SIZE = 32  # entries whose gaps share one bound; it changes no result
ROUNDING_TOLERANCE = 1e-10  # far above the relative error of a dot product over the rounds


class ErrorBounds(NamedTuple):
    """Of the standard errors of the gaps between `entry` and every entry."""

    entry: int
    lower: np.ndarray
    upper: np.ndarray


class PairwiseGaps:
    def __init__(self, resampled: np.ndarray, is_blank: np.ndarray) -> None:
        """`resampled` has a row for each entry and a column for each round."""
        # Gaps need finite losses, so a blank takes the worst loss of any entry in any round.
        is_finite = np.isfinite(resampled)
        worst_loss = resampled.max(where=is_finite, initial=-np.inf) if is_finite.any() else 0
        self.noise = np.where(is_finite, resampled, worst_loss)
        self.means, self.is_blank = self.noise.mean(axis=1), is_blank
        self.noise -= self.means[:, None]
        # A gap that never varies is left with rounding noise, which is not a deviation.
        self.min_error = 1e-9 * np.abs(self.means).max() + 1e-300
        self.variances = _compute_mean_squares(self.noise)
        self.blocks = np.array(self._split_into_blocks(np.arange(len(resampled))))
        self.block_noise = np.empty((len(self.blocks), resampled.shape[1], self.blocks.shape[1]))
        for block, by_round in zip(self.blocks, self.block_noise, strict=True):
            by_round[:] = self.noise[block].T
        self.block_min, self.block_max = self.block_noise.min(axis=2), self.block_noise.max(axis=2)

    @np.errstate(over="ignore", invalid="ignore")
    def bound_errors(self, entries: list[int]) -> dict[int, ErrorBounds]:
        """From the covariances, which one matrix product gives, but with cancellation."""
        sums = self.variances[entries, None] + self.variances
        variances = sums - self.noise[entries] @ self.noise.T * (2 / self.noise.shape[1])
        margins = ROUNDING_TOLERANCE * sums + np.finfo(float).smallest_normal
        lower = np.sqrt(np.fmax(variances - margins, 0)) + self.min_error
        upper = np.sqrt(np.fmin(variances + margins, np.inf)) + self.min_error  # NaN on overflow
        return {entry: ErrorBounds(entry, lower[i], upper[i]) for i, entry in enumerate(entries)}

    def compute_deviations(self, bounds: ErrorBounds, quantile: float) -> np.ndarray:
        """For each round, the largest deviation of any of the entry's gaps from its mean.

        A value below the `quantile` of the rounds may be raised, but never past it.
        """
        own = self.noise[bounds.entry]
        index = int(quantile * (len(own) - 1))

        def raise_to_quantile(values: np.ndarray) -> np.ndarray:
            return np.maximum(values, np.partition(values, index)[index])

        # Bound the gaps to whole blocks.
        lower, upper = bounds.lower[self.blocks], bounds.upper[self.blocks]
        gaps = self.block_max - own
        np.maximum(gaps, own - self.block_min, out=gaps)
        floor = raise_to_quantile((gaps / upper.max(axis=1, keepdims=True)).max(axis=0))
        gaps /= lower.min(axis=1, keepdims=True)
        # Bound the gaps to the entries of each block that may exceed `floor` in a round.
        blocks, rounds = np.divmod(np.flatnonzero(gaps > floor), len(own))
        gaps = self.block_noise[blocks, rounds]
        np.abs(np.subtract(gaps, own[rounds, None], out=gaps), out=gaps)
        cells = np.flatnonzero(gaps / lower.take(blocks, axis=0) > floor[rounds, None])
        rows, columns = np.divmod(cells, gaps.shape[1])
        gaps, rivals, rounds = gaps.take(cells), self.blocks[blocks[rows], columns], rounds[rows]
        np.maximum.at(floor, rounds, gaps / bounds.upper[rivals])
        floor = raise_to_quantile(floor)
        # Evaluate the entries that still may.
        gaps = self.noise[np.unique(rivals[gaps / bounds.lower[rivals] > floor[rounds]])] - own
        deviations = np.abs(gaps) / self._compute_errors(gaps)[:, None]
        return np.maximum(floor, deviations.max(axis=0, initial=0))

    def compute_leads(self, bounds: ErrorBounds, thresholds: Sequence[float]) -> np.ndarray:
        """How far the entry is ahead of each, precisely enough to compare with ±`thresholds`."""
        entry, lower, upper = bounds
        gaps = self.means - self.means[entry]
        smallest, largest = np.abs(gaps) / upper, np.abs(gaps) / lower
        is_close = np.any([(smallest <= t) & (largest > t) for t in thresholds], axis=0)
        errors = upper.copy()
        errors[is_close] = self._compute_errors(self.noise[is_close] - self.noise[entry])
        blank_lead = -np.inf if self.is_blank[entry] else np.inf
        return np.where(self.is_blank == self.is_blank[entry], gaps / errors, blank_lead)

    def _compute_errors(self, gaps: np.ndarray) -> np.ndarray:
        return np.sqrt(_compute_mean_squares(gaps)) + self.min_error

    @np.errstate(over="ignore", invalid="ignore")
    def _split_into_blocks(self, entries: np.ndarray) -> list[np.ndarray]:
        """Bisect by the distance from one entry, since similar entries give tight bounds."""
        if len(entries) <= BLOCK_SIZE:
            return [np.resize(entries, min(BLOCK_SIZE, len(self.noise)))]  # padded with repeats

        pivot = self.noise[entries[self.variances[entries].argmin()]]
        covariances = self.noise[entries] @ pivot / len(pivot)
        entries = entries[np.argsort(self.variances[entries] - 2 * covariances)]
        middle = BLOCK_SIZE * max(len(entries) // (2 * BLOCK_SIZE), 1)
        return self._split_into_blocks(entries[:middle]) + self._split_into_blocks(entries[middle:])


def _compute_mean_squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows) / rows.shape[1]
