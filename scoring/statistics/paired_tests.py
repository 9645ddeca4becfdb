"""Student's t-test of the difference between two entries, from their paired jackknife deviations.

Three adjustments keep its level where a few examples decide the difference, as between nearly
identical entries or with heavy tails. All vanish for normally distributed differences.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

SIGNIFICANCE_LEVEL = 0.05
# These four are set by `python -m benchmarks.paired_tests`.
ERRORS_PER_SKEWNESS, ERRORS_PER_UNBOUNDED_SKEWNESS = 3, 8
# If few units differ, others that the split lacks may differ by an entry's largest deviation.
UNSEEN_UNITS_PER_KURTOSIS, MAX_UNSEEN_UNITS = 20, 2.5
RELATIVE_NOISE = 1e-5  # of the largest deviation, since deviations are stored as float32
ABSOLUTE_NOISE = 1e-12  # of the metric's value
_SQUARED_SINES = np.sin((np.arange(256) + 0.5) * np.pi / 512) ** 2


class Jackknife(NamedTuple):
    """One entry's metric on a set of examples, which is divided into independent units."""

    value: float
    deviations: np.ndarray
    """`value` less the value without each unit: centred, and scaled to a norm of one standard
    error."""
    effective_size: float
    max_deviation: float  # what one unit can contribute, whether or not the examples have it


class PairedTest(NamedTuple):
    difference: float
    low: float
    high: float
    p_value: float  # two-sided; below `SIGNIFICANCE_LEVEL` exactly if the interval excludes 0


def compute_paired_test(first: Jackknife, second: Jackknife, is_bounded: bool) -> PairedTest | None:
    """Of `first` less `second`. None if no unit changes that difference."""
    deviations = np.subtract(first.deviations, second.deviations, dtype=np.float64)
    error = math.sqrt(deviations @ deviations)
    largest = max(first.max_deviation, second.max_deviation)
    if error <= RELATIVE_NOISE * largest + ABSOLUTE_NOISE * (abs(first.value) + abs(second.value)):
        return None
    deviations /= error
    squares, count, difference = deviations**2, len(deviations), first.value - second.value
    # Both are about 1 / k where k units make up the variance, and near 0 for normal deviations.
    skewness, kurtosis = float(squares @ deviations), float(squares @ squares) - 3 / count
    satterthwaite = 2 / max(kurtosis + 2 / count, 1e-12)
    freedom = min(satterthwaite, first.effective_size - 1, count - 1)
    # The next three are in standard errors. The long tail is the one that a sample understates.
    slope = ERRORS_PER_SKEWNESS if is_bounded else ERRORS_PER_UNBOUNDED_SKEWNESS
    below, above = slope * max(-skewness, 0), slope * max(skewness, 0)
    margin = min(UNSEEN_UNITS_PER_KURTOSIS * max(kurtosis, 0), MAX_UNSEEN_UNITS) * largest / error
    critical = compute_critical_value(freedom)
    down, up = (math.hypot(critical + each, margin) * error for each in (below, above))
    # The statistic shrinks as much as the interval has grown on the side of 0.
    statistic = critical * abs(difference) / (down if difference > 0 else up)
    p_value = compute_p_value(statistic, freedom)
    return PairedTest(difference, difference - down, difference + up, p_value)


def combine_jackknives(parts: Sequence[Jackknife], weight: float) -> Jackknife:
    """The sum of independent datasets' values, times `weight`."""
    return Jackknife(
        weight * sum(part.value for part in parts),
        weight * np.concatenate([part.deviations for part in parts]),
        min(part.effective_size for part in parts),
        weight * max(part.max_deviation for part in parts),
    )


def adjust_p_values(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, which bounds the probability of any false positive."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    scaled: np.ndarray = np.sort(p_values) * np.arange(len(p_values), 0, -1)
    adjusted[order] = np.maximum.accumulate(scaled)
    return adjusted.clip(max=1).tolist()


def compute_p_value(statistic: float, freedom: float) -> float:
    """Both tails of Student's t, by Craig's integral, so that web processes import no SciPy."""
    logarithms: np.ndarray = np.log1p(statistic**2 / freedom / _SQUARED_SINES)
    return float(np.exp(-freedom / 2 * logarithms).sum()) / len(logarithms)


def compute_critical_value(freedom: float) -> float:
    """The statistic whose p-value is `SIGNIFICANCE_LEVEL`, for `freedom` of 2 or more."""
    return float(np.interp(1 / freedom, *_tabulate_critical_values()))


@cache
def _tabulate_critical_values() -> tuple[np.ndarray, np.ndarray]:
    """By bisection, at equal steps of 1 / freedom, in which the value is nearly linear."""
    inverses, values = np.linspace(1e-9, 0.5, 33), []
    for inverse in inverses:
        low, high = 1.0, 5.0
        while high - low > 1e-5:
            middle = (low + high) / 2
            is_below = compute_p_value(middle, 1 / inverse) > SIGNIFICANCE_LEVEL
            low, high = (middle, high) if is_below else (low, middle)
        values.append(high)
    return inverses, np.array(values)
