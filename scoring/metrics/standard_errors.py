"""Upper bounds on a metric's standard error, from its value and public data alone.

These see no secret label, so a bar made from one tells nothing that its value does not. A metric
whose value does not bound its spread, such as a mean of unbounded losses, has no formula.
"""

import math
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

Z_95 = 1.96  # in half of a 95% interval
UNSEEN_ROWS = 3  # a kind of row that n rows lack has a rate below 3 / n, with 95% confidence
MIN_CLASS_ROWS = 5  # expected; below this, a split often lacks the class
MIN_CONTINUOUS_ROWS = 40  # with fewer, a rate's interval is half a row wider


@dataclass(frozen=True, eq=False)
class Sample:
    """What anyone can know of a split: its size, and the shape of the training labels."""

    rows: int
    class_rows: np.ndarray  # expected, in the order of the labels; one class if there are none
    outlier_size: float = 0  # how far a numeric label lies beyond Tukey's outer fences, at most

    @classmethod
    def from_train_labels(
        cls, train_labels: np.ndarray | None, rows: int, has_classes: bool
    ) -> Sample:
        """Without `train_labels`, only the formulas that need no class sizes give a value."""
        if train_labels is None:
            return cls(rows, np.array([rows]))
        if has_classes:
            counts = np.unique(train_labels, return_counts=True)[1]
            return cls(rows, counts * rows / len(train_labels))
        if train_labels.dtype.kind not in "fi":
            return cls(rows, np.array([rows]))
        minimum, lower, upper, maximum = np.percentile(train_labels, [0, 25, 75, 100], axis=0)
        excess = np.maximum(lower - minimum, maximum - upper) - 3 * (upper - lower)
        return cls(rows, np.array([rows]), float(np.maximum(excess, 0).mean()))

    @cached_property
    def min_class_rows(self) -> float:
        return float(self.class_rows.min())

    @property
    def has_tiny_class(self) -> bool:
        return len(self.class_rows) < 2 or self.min_class_rows < MIN_CLASS_ROWS

    @cached_property
    def smallest_class_sums(self) -> tuple[list[float], list[float], list[float]]:
        """For the 1, 2, … smallest classes: the sums of their rows and of the inverses, and the
        sum of error rates from which `estimate_ber_error` gives the last one a positive rate."""
        rows = np.sort(self.class_rows)
        row_sums = rows.cumsum()
        thresholds = (np.arange(1, len(rows) + 1) - row_sums / rows) / 2
        return row_sums.tolist(), (1 / rows).cumsum().tolist(), thresholds.tolist()


def estimate_accuracy_error(value: float, sample: Sample) -> float:
    return _estimate_rate_error(value, sample.rows)


def estimate_ber_error(value: float, sample: Sample) -> float | None:
    """For the class error rates with mean `value` that give the largest variance.

    By Lagrange's method, each such rate is 1/2 - multiplier * class_rows, or 0 if that is negative.
    """
    if sample.has_tiny_class:
        return None
    row_sums, inverse_sums, thresholds = sample.smallest_class_sums
    class_count = len(row_sums)

    def compute_variance(mean_rate: float) -> float:
        rate_sum = class_count * max(mean_rate, 0)
        last = max(bisect(thresholds, rate_sum) - 1, 0)  # of the classes with a positive rate
        multiplier = ((last + 1) / 2 - rate_sum) / row_sums[last]
        return max(inverse_sums[last] / 4 - multiplier**2 * row_sums[last], 0) / class_count**2

    return _estimate_error(compute_variance, value, 1 / (class_count * sample.min_class_rows))


def estimate_f1_error(value: float, sample: Sample) -> float | None:
    """F1 is 2j / (1 + j) for the rate j of hits among the rows that are true or predicted positive.

    The rows that are truly positive are the fewest such rows.
    """
    if sample.has_tiny_class:
        return None
    rate = value / (2 - value)
    margin = Z_95 * _estimate_rate_error(rate, sample.class_rows[-1])
    limits = (max(rate - margin, 0), min(rate + margin, 1))
    return max(abs(2 * limit / (1 + limit) - value) for limit in limits) / Z_95


def estimate_auc_error(value: float, sample: Sample) -> float | None:
    """Birnbaum and Klose's bound, which holds for any distribution of the scores."""
    if sample.has_tiny_class:
        return None
    return _estimate_rate_error(value, sample.min_class_rows)


def compute_outlier_margin(sample: Sample) -> float:
    """What outliers like those of the training labels, if the split lacks them, add to an MAE."""
    return UNSEEN_ROWS * sample.outlier_size / sample.rows


def _estimate_rate_error(rate: float, row_count: float) -> float:
    error = _estimate_error(lambda limit: limit * (1 - limit) / row_count, rate, 1 / row_count)
    return error + (row_count < MIN_CONTINUOUS_ROWS) / (2 * row_count * Z_95)


def _estimate_error(
    compute_variance: Callable[[float], float], rate: float, row_weight: float
) -> float:
    """The standard error at the interval's limit nearer to 1/2, as in Wilson's interval.

    At `rate` itself it would be too small after a lucky sample, and 0 after a perfect one. The
    iteration starts two rows away, where `row_weight` is the most that one row moves the rate.
    """
    error = row_weight
    for _ in range(3):
        limit = min(min(rate, 1 - rate) + Z_95 * error, 0.5)
        error = math.sqrt(compute_variance(limit))
    return error
