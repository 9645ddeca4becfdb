"""The minimum detectable difference: what the paired test of two entries finds on a split."""

import math
from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import polars as pl

from scoring.analysis.simulated_entries import GROUP_CORRELATION, simulate_pair
from scoring.metrics import Metric
from scoring.metrics.bootstrap_conditions import LightTail
from scoring.statistics.examples import Examples
from scoring.statistics.jackknife import (
    MIN_SIZE,
    Untestable,
    build_jackknife_weights,
    compute_jackknives,
    find_untestable_reason,
    has_bounded_losses,
)
from scoring.statistics.paired_tests import compute_paired_test

POWER = 0.8
DETECTABLE_ERRORS = 2.8  # standard errors, for that power at the 5% level
# A small split is simulated several times, for about this many independent examples in all.
SIMULATED_SIZE, MAX_PAIRS = 2000, 12
# Of a large split, a sample is simulated that has at least these sizes.
SAMPLE_ROWS, SAMPLE_SIZE, SAMPLE_CLASS_SIZE = 20_000, 500, 100


def estimate_detectable_difference(
    metric: Metric,
    examples: Examples,
    perfect: pl.DataFrame,
    draw_random: Callable[[], pl.DataFrame],
    rng: np.random.Generator,
) -> float | Untestable:
    """The true difference that the test finds with probability `POWER`, for `simulate_pair`."""
    reason = find_untestable_reason(metric, examples)
    # An unbounded metric needs more examples only for heavy tails, which these entries lack.
    if reason and (reason is not Untestable.FEW_EXAMPLES or examples.effective_size < MIN_SIZE):
        return reason
    is_bounded = has_bounded_losses(metric)
    if isinstance(metric.bootstrap_condition, LightTail):
        metric = replace(metric, bootstrap_condition=None)
    is_sampled = _sample_rows(examples)
    sample = replace(examples, targets=examples.targets.filter(is_sampled))
    weights, perfect = build_jackknife_weights(sample.targets), perfect.filter(is_sampled)
    advantage, differences = _estimate_advantage(examples), []
    for _ in range(min(math.ceil(SIMULATED_SIZE / examples.effective_size), MAX_PAIRS)):
        randoms = [draw_random().filter(is_sampled) for _ in range(2)]
        pair = [(entry, None) for entry in simulate_pair(sample, perfect, randoms, rng, advantage)]
        first, second = compute_jackknives(metric, sample, pair, weights)
        if isinstance(first, Untestable) or isinstance(second, Untestable):
            continue
        if test := compute_paired_test(first, second, is_bounded):
            error = float(np.linalg.norm(first.deviations - second.deviations))
            differences.append((test.high - test.low) / 2 + NormalDist().inv_cdf(POWER) * error)
    if not differences:
        return Untestable.BLANK
    return math.sqrt(is_sampled.mean() * np.square(differences).mean())


def _estimate_advantage(examples: Examples) -> float:
    """Roughly the detectable one. On a small split, entries that differ also vary more."""
    row_count = len(examples.targets)
    design_effect = 1 + GROUP_CORRELATION * (row_count / examples.effective_size - 1)
    return min(DETECTABLE_ERRORS * math.sqrt(design_effect / row_count), 0.5)


def _sample_rows(examples: Examples) -> np.ndarray:
    """A mask of whole groups."""
    share = max(
        SAMPLE_ROWS / len(examples.targets),
        SAMPLE_SIZE / examples.effective_size,
        SAMPLE_CLASS_SIZE / max(examples.smallest_class_size, 1),
    )
    if share >= 1:
        return np.ones(len(examples.targets), bool)
    units = build_jackknife_weights(examples.targets).units
    return units <= share * units.max()
