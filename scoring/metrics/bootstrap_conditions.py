"""When the bootstrap gives a 95% interval for a mean of unbounded losses."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
import polars as pl

from scoring.metrics.frames import count_effective, pair_columns, sum_by_group
from scoring.metrics.statistic import Prepare

MAX_WIDENING = 0.8


def widen_near_minimum(count: float, minimum: float) -> float:
    """The factor for an interval that needs `count` to reach `minimum`, or 0 if it does not.

    A split that only just meets a condition on the predictions is a selected sample, such as
    one without large losses, so its value is biased.
    """
    return 1 + MAX_WIDENING * (minimum / count) ** 2 if count >= minimum else 0


def accept_any_sample(targets: pl.DataFrame, predictions: pl.DataFrame) -> bool:
    """For a metric that needs only the conditions common to all."""
    return True


@dataclass(frozen=True)
class LightTail:
    """The condition that many rows make up the variance of the losses. A group is one row."""

    compute_losses: Prepare[np.ndarray]
    _: KW_ONLY
    min_rows: int = 0
    min_tail_rows: int = 20
    by_column: bool = False  # whether it must hold in each column of a struct target

    def __call__(self, targets: pl.DataFrame, predictions: pl.DataFrame) -> bool:
        return self.compute_widening(targets, predictions) > 0

    def compute_widening(self, targets: pl.DataFrame, predictions: pl.DataFrame) -> float:
        """The factor for the interval, or 0 if the condition is not met."""
        if count_effective(sum_by_group(targets, np.ones(len(targets)))) < self.min_rows:
            return 0
        return widen_near_minimum(self._count_tail_rows(targets, predictions), self.min_tail_rows)

    def _count_tail_rows(self, targets: pl.DataFrame, predictions: pl.DataFrame) -> float:
        """The effective sample size of the variance: the row count over the kurtosis."""
        pairs = [(targets, predictions)]
        if self.by_column:
            pairs = [
                (targets.with_columns(target=truth), predicted.to_frame("prediction"))
                for truth, predicted in pair_columns(targets["target"], predictions["prediction"])
            ]
        counts = []
        for losses in (self.compute_losses(*pair) for pair in pairs):
            deviations = sum_by_group(targets, losses / (losses.mean() or 1) - 1)
            counts.append(count_effective(np.square(deviations)) if losses.any() else 0.0)
        return float(np.min(counts))
