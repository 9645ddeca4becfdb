"""Metrics of real-valued scores for a binary task, where larger means more positive."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from scoring.metrics import standard_errors
from scoring.metrics.base import Metric
from scoring.metrics.bootstrap_conditions import LightTail
from scoring.metrics.frames import select_input
from scoring.metrics.statistic import Statistic, average_defined, make_formula, make_mean
from scoring.metrics.thresholds import ScoredExamples, ThresholdCounts
from scoring.metrics.weights import Weights

# Unclipped, one prediction of 0 would outweigh all other rows, and would reveal its label.
MIN_PROBABILITY = 1e-6
# From this index on, an asymptotic series gives the harmonic numbers to full precision.
SERIES_START = 256
HARMONIC_NUMBERS = np.append(0, (1 / np.arange(1, SERIES_START + 1)).cumsum(dtype=np.longdouble))


def pair_scores(targets: pl.DataFrame, predictions: pl.DataFrame) -> ScoredExamples:
    scores = select_input(predictions, "scores").to_numpy()
    return ScoredExamples(targets["target"].to_numpy() > 0, scores)


def reduce_auc(examples: ScoredExamples, weights: Weights) -> np.ndarray:
    if weights.allows_approximation:
        return weights.apply_formula(_expand_auc, _compute_placements(examples))
    return examples.apply_formula(_count_ordered_pairs, weights)


def reduce_mean_auc(columns: list[ScoredExamples], weights: Weights) -> np.ndarray:
    """The mean over the columns that have both a positive and a negative."""
    return average_defined(np.array([reduce_auc(column, weights) for column in columns]))


def reduce_apr(examples: ScoredExamples, weights: Weights) -> np.ndarray:
    return examples.apply_formula(_average_precisions, weights)


def to_log_losses(likelihoods: np.ndarray) -> np.ndarray:
    return -np.log(likelihoods.astype(np.float64).clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))


def compute_log_losses(targets: pl.DataFrame, predictions: pl.DataFrame) -> np.ndarray:
    examples = pair_scores(targets, predictions)
    return to_log_losses(np.where(examples.is_positive, examples.scores, 1 - examples.scores))


def compute_brier_losses(targets: pl.DataFrame, predictions: pl.DataFrame) -> np.ndarray:
    examples = pair_scores(targets, predictions)
    return np.square(examples.scores.astype(np.float64) - examples.is_positive)


def _count_ordered_pairs(
    positives: np.ndarray, negatives: np.ndarray, batches: Iterable[ThresholdCounts]
) -> np.ndarray:
    half_wins = sum(
        np.einsum("ij,ij->j", hits, below + not_above) for _, hits, below, not_above in batches
    )
    return half_wins / (2 * positives * negatives)


def _compute_placements(examples: ScoredExamples) -> list[np.ndarray]:
    """The terms of `_expand_auc`. A row's placement is its share of correctly ordered pairs."""
    hits, others = examples.tally_thresholds()
    hits_at = np.bincount(hits.codes, minlength=hits.code_count)
    others_through = np.bincount(others.codes, minlength=others.code_count).cumsum()
    hit_shares = (others_through[:-1:2] + others_through[1::2]) / (2 * len(others.codes))
    other_shares = 1 - np.append(0, hits_at.repeat(2).cumsum()) / (2 * len(hits.codes))
    positive_terms, negative_terms = np.zeros((2, len(examples.scores)))
    positive_terms[hits.rows] = hit_shares[hits.codes]
    auc = np.divide(hits_at @ hit_shares, len(hits.codes))
    negative_terms[others.rows] = (other_shares - auc)[others.codes]
    return [examples.is_positive, positive_terms, negative_terms]


def _expand_auc(
    total: np.ndarray, positives: np.ndarray, placements: np.ndarray, deviations: np.ndarray
) -> np.ndarray:
    """The first-order expansion in the weights, as in DeLong's test. It needs no pass a round."""
    return placements / positives + deviations / (total - positives)


def _average_precisions(
    positives: np.ndarray, negatives: np.ndarray, batches: Iterable[ThresholdCounts]
) -> np.ndarray:
    """The expectation over all orders of tied rows, which has a closed form at each threshold."""
    total = np.zeros_like(positives)
    for hits_below, hits, below, not_above in batches:
        size = hits + not_above - below
        hits_above = positives - hits_below - hits
        rows_above = hits_above + negatives - not_above
        slope = (hits - 1) / np.maximum(size - 1, 1)  # further hits per earlier tied row
        offset = hits_above + 1 - slope * (rows_above + 1)
        precisions = size * slope + offset * _sum_reciprocals(rows_above, size)
        total += (precisions * hits / np.maximum(size, 1)).sum(axis=0)
    return total / positives


def _sum_reciprocals(start: np.ndarray, count: np.ndarray) -> np.ndarray:
    """1 / (start + 1) + ... + 1 / (start + count), without subtracting two large sums."""
    lower, upper = (np.maximum(each, SERIES_START) + 0.5 for each in (start, start + count))
    a, b = 1 / (lower * lower), 1 / (upper * upper)
    sums = np.log1p((upper - lower) / lower) + (b - a) * (1 / 24 - 7 / 960 * (a + b))
    is_small = start < SERIES_START
    first = start[is_small].astype(int)
    last: np.ndarray = first + count[is_small].astype(int)  # annotated, or mypy takes minutes
    last = last.clip(max=SERIES_START)
    sums[is_small] += HARMONIC_NUMBERS[last] - HARMONIC_NUMBERS[first]
    return sums


compute_auc = Statistic(
    pair_scores,
    reduce_auc,
    is_exact=True,
    # As a formula over sums, so that a batch of entries shares one matrix product.
    approximation=make_formula(
        lambda *frames: _compute_placements(pair_scores(*frames)), _expand_auc
    ),
)
compute_apr = Statistic(pair_scores, reduce_apr)
compute_log_loss = make_mean(compute_log_losses)

METRICS = [
    Metric(
        "auc",
        compute_auc,
        task="binary",
        label="AUC",
        description="The chance that a positive row scores above a negative one; a tie is a half.",
        higher_is_better=True,
        reads="scores",
        standard_error=standard_errors.estimate_auc_error,
    ),
    Metric(
        "apr",
        compute_apr,
        task="binary",
        label="APR",
        description="Average precision: the mean of the precision at each positive row.",
        higher_is_better=True,
        reads="scores",
    ),
    Metric(
        "log_loss",
        compute_log_loss,
        task="binary",
        label="Log loss",
        description="The mean of minus the logarithm of the probability given to the true class.",
        higher_is_better=False,
        bounded=False,
        reads="probabilities",
        bootstrap_condition=LightTail(compute_log_losses),
    ),
    Metric(
        "brier",
        make_mean(compute_brier_losses),
        task="binary",
        label="Brier score",
        description="The mean squared difference between the probability and the outcome, 0 or 1.",
        higher_is_better=False,
        reads="probabilities",
        standard_error=standard_errors.estimate_accuracy_error,
        weighs_rows_equally=True,
    ),
]
