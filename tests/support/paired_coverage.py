"""Measure how often a paired test's interval covers the true difference between two entries.

The second entry is the first with a share of its rows redrawn. Redrawn from the same population,
the true difference is 0, and so each miss is a false positive.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from scoring.metrics import Metric
from scoring.statistics.examples import Examples
from scoring.statistics.jackknife import (
    Untestable,
    build_jackknife_weights,
    compute_jackknives,
    find_untestable_reason,
    has_bounded_losses,
)
from scoring.statistics.paired_tests import compute_paired_test
from scoring.tasks import TASKS
from tests.support.error_bar_coverage import MEAN_GROUP_SIZE, REPEATED_SHARE, Coverage

UNIT_COUNT = 256  # between the fewest that a large slice has, and the most


@dataclass(frozen=True)
class PairedPopulation:
    first: pl.DataFrame
    second: pl.DataFrame
    is_null: bool

    def compute_true_difference(self, metric: Metric) -> float | None:
        values = [metric.evaluate(rows, rows) for rows in (self.first, self.second)]
        return None if None in values else values[0] - values[1]


def pair_populations(
    first: pl.DataFrame, other: pl.DataFrame, share: float, rng: np.random.Generator
) -> PairedPopulation:
    """Replace `share` of the rows of `first`. If `other` is `first`, permute them among themselves.

    A row with a class is replaced by one of the same class. Other rows are replaced with their
    targets, since a prediction need not fit another row's target.
    """
    has_classes = first["target"].dtype in (pl.Int8, pl.String)
    codes, other_codes = (
        rows["target"].hash().to_numpy() if has_classes else np.zeros(len(rows))
        for rows in (first, other)
    )
    indexes, is_replaced = np.arange(len(first)), rng.random(len(first)) < share
    for code in np.intersect1d(codes, other_codes):
        rows = np.flatnonzero(is_replaced & (codes == code))
        donors = len(first) + np.flatnonzero(other_codes == code)
        indexes[rows] = rng.permutation(rows) if other is first else rng.choice(donors, len(rows))
    return PairedPopulation(first, pl.concat([first, other])[indexes], other is first)


def measure_paired_coverage(
    metric: Metric,
    population: PairedPopulation,
    size: int,
    trial_count: int,
    *,
    is_grouped: bool = False,
    seed: int = 0,
) -> Coverage:
    """Over splits of `size` rows, or groups of unequal sizes."""
    rng, coverage = np.random.default_rng([size, seed]), Coverage()
    truth = 0 if population.is_null else population.compute_true_difference(metric)
    for _ in range(trial_count if truth is not None else 0):
        coverage.trial_count += 1
        indexes, groups = _draw_rows(len(population.first), size, is_grouped, rng)
        first, second = (
            r[indexes].with_columns(groups) for r in (population.first, population.second)
        )
        examples = Examples(first, TASKS[metric.task])
        if find_untestable_reason(metric, examples):
            continue
        weights = build_jackknife_weights(first, UNIT_COUNT)
        pair = [
            compute_jackknives(metric, replace(examples, targets=rows), [(rows, None)], weights)[0]
            for rows in (first, second)
        ]
        if not any(isinstance(each, Untestable) for each in pair) and (
            test := compute_paired_test(*pair, has_bounded_losses(metric))
        ):
            coverage.bar_count += 1
            coverage.miss_count += not test.low <= truth <= test.high
    return coverage


def _draw_rows(
    row_count: int, size: int, is_grouped: bool, rng: np.random.Generator
) -> tuple[np.ndarray, list[pl.Series]]:
    """The rows' indices, and the `group` column if there is one."""
    indexes = rng.integers(row_count, size=size)
    if not is_grouped:
        return indexes, []
    groups = np.arange(size).repeat(rng.geometric(1 / MEAN_GROUP_SIZE, size))
    own = rng.integers(row_count, size=len(groups))
    is_repeated = rng.random(len(groups)) < REPEATED_SHARE
    return np.where(is_repeated, indexes[groups], own), [pl.Series("group", groups)]
