"""A ROC curve and a confusion matrix, quantized so that they do not leak the labels.

An entrant chooses its scores and classes, so an exact chart can encode every label, and rounding
alone guarantees nothing. The bound that holds for any entry is combinatorial: a chart with N
possible values carries at most log2(N) bits. Each has the finest resolution within a bit budget.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from scoring.confusion import ConfusionMatrix

FALSE_POSITIVE_RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7)
RESOLUTIONS = (100, 50, 20, 10)  # a rate is rounded to a multiple of 1 / resolution
MAX_CLASSES = 30  # a larger matrix is unreadable


@dataclass(frozen=True)
class CoarseConfusion:
    classes: list[str]
    shares: list[list[float] | None]  # by true class, then predicted; None for an absent class
    steps: int


@dataclass(frozen=True)
class CoarseRoc:
    true_positive_rates: list[float]  # at FALSE_POSITIVE_RATES
    steps: int


def estimate_label_bits(class_counts: np.ndarray, rows: int) -> float:
    """The entropy of `rows` labels, estimated from the `class_counts` of the training labels."""
    shares = class_counts / class_counts.sum()
    return float(-(shares * np.log2(shares)).sum() * rows)


def count_confusion_bits(classes: int, steps: int) -> float:
    """Each row divides `steps` among the classes, or is blank."""
    return classes * math.log2(math.comb(steps + classes - 1, steps) + 1)


def count_roc_bits(steps: int) -> float:
    """The rates are non-decreasing, or there is no curve."""
    return math.log2(math.comb(steps + len(FALSE_POSITIVE_RATES), steps) + 1)


def compute_diagnostics(
    targets: pl.DataFrame, predictions: pl.DataFrame, classes: pl.Series, bits: float
) -> tuple[CoarseConfusion | None, CoarseRoc | None]:
    """The charts that fit in `bits`. Their resolution depends on `classes`, and on no label."""
    matrix, curve = None, None
    steps = _choose_resolution(lambda steps: count_confusion_bits(len(classes), steps), bits)
    if steps and len(classes) <= MAX_CLASSES:
        indexes = np.arange(len(classes))
        truth = _find_class_indexes(targets["target"], classes)
        predicted = _find_class_indexes(predictions["prediction"], classes)
        matrix = compute_confusion(truth, predicted, indexes, steps)
        matrix = replace(matrix, classes=classes.cast(pl.String).to_list())
        bits -= count_confusion_bits(len(classes), steps)
    if has_roc_scores(predictions) and (steps := _choose_resolution(count_roc_bits, bits)):
        curve = compute_roc(targets["target"].to_numpy(), predictions["score"].to_numpy(), steps)
    return matrix, curve


def _find_class_indexes(labels: pl.Series, classes: pl.Series) -> np.ndarray:
    """-1 for another label. With few classes, this is several times faster than a join."""
    indexes = np.full(len(labels), -1, np.int8)
    for index, label in enumerate(classes):
        indexes += labels.eq_missing(label).to_numpy() * np.int8(index + 1)
    return indexes


def has_roc_scores(predictions: pl.DataFrame) -> bool:
    """Whether there is one score a row, as opposed to none or one a class."""
    return "score" in predictions and predictions["score"].dtype.is_numeric()


def compute_confusion(
    truth: np.ndarray, predicted: np.ndarray, classes: np.ndarray, steps: int
) -> CoarseConfusion:
    matrix = ConfusionMatrix.from_predictions(truth, predicted, classes)
    shares = [_quantize_shares(row, steps) if row.any() else None for row in matrix.counts]
    return CoarseConfusion(matrix.classes, shares, steps)


def compute_roc(truth: np.ndarray, scores: np.ndarray, steps: int) -> CoarseRoc | None:
    """Tied scores are interpolated linearly, as in the AUC."""
    positives, negatives = np.sort(scores[truth > 0]), np.sort(scores[truth <= 0])
    if not len(positives) or not len(negatives):
        return None
    # A rate is reached within the tied rows of one threshold, which is the score of a negative.
    false_counts = np.multiply(FALSE_POSITIVE_RATES, len(negatives))
    thresholds = negatives[::-1][false_counts.astype(int)]
    sides: list[Literal["left", "right"]] = ["right", "left"]
    (true_above, true_through), (false_above, false_through) = (
        [len(each) - each.searchsorted(thresholds, side) for side in sides]
        for each in (positives, negatives)
    )
    tied_share = (false_counts - false_above) / (false_through - false_above)
    rates = (true_above + tied_share * (true_through - true_above)) / len(positives)
    return CoarseRoc((np.round(rates * steps) / steps).tolist(), steps)


def _choose_resolution(cost: Callable[[int], float], bits: float) -> int | None:
    return next((steps for steps in RESOLUTIONS if cost(steps) <= bits), None)


def _quantize_shares(counts: np.ndarray, steps: int) -> list[float]:
    """The shares of `counts` as multiples of 1 / `steps`, by the largest remainder method."""
    quotients, remainders = np.divmod(counts * steps, counts.sum())
    quotients[np.argsort(-remainders, kind="stable")[: steps - quotients.sum()]] += 1
    return (quotients / steps).tolist()
