"""Metrics of predicted labels, -1 or +1. Counts stay exact until the one division."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from scoring.metrics import standard_errors
from scoring.metrics.base import Metric
from scoring.metrics.statistic import Statistic, make_formula


class Confusion(NamedTuple):
    """The weights of the true and false positives and negatives in each round."""

    tp: np.ndarray
    fn: np.ndarray
    fp: np.ndarray
    tn: np.ndarray


def flag_errors(targets: pl.DataFrame, predictions: pl.DataFrame) -> list[np.ndarray]:
    """The positives, false negatives and false positives."""
    is_positive = targets["target"].to_numpy() > 0
    is_predicted = predictions["prediction"].to_numpy() > 0
    return [is_positive, is_positive > is_predicted, is_positive < is_predicted]


def make_confusion_formula(formula: Callable[..., np.ndarray]) -> Statistic:
    """`formula` takes a `Confusion`, and the guess if its metric takes one."""

    def apply_formula(
        total: np.ndarray, positives: np.ndarray, fn: np.ndarray, fp: np.ndarray, *guess: float
    ) -> np.ndarray:
        return formula(Confusion(positives - fn, fn, fp, total - positives - fp), *guess)

    return make_formula(flag_errors, apply_formula, is_exact=True)


def _reduce_ber(counts: Confusion) -> np.ndarray:
    tp, fn, fp, tn = counts
    positives, negatives = tp + fn, fp + tn
    pairs = positives * negatives
    balanced = (fn * negatives + fp * positives) / (2 * pairs)
    return np.where(pairs > 0, balanced, (fn + fp) / (positives + negatives))


def _reduce_sigma(counts: Confusion) -> np.ndarray:
    tp, fn, fp, tn = counts
    variance = fn * tp / np.maximum(tp + fn, 1) ** 3 + fp * tn / np.maximum(fp + tn, 1) ** 3
    return np.sqrt(variance) / (np.sign(tp + fn) + np.sign(fp + tn))


def _reduce_dber(counts: Confusion, guess: float | None) -> np.ndarray:
    # Without rounding, 0.3 - 0.2 would beat 0.2 - 0.1.
    return _round_decimals(np.abs(_reduce_ber(counts) - (np.nan if guess is None else guess)), 14)


def _reduce_prediction_score(counts: Confusion, guess: float | None) -> np.ndarray:
    guess_error, sigma = (
        _reduce_dber(counts, 1.0 if guess is None else guess),
        _reduce_sigma(counts),
    )
    weight = np.where(sigma > 0, -np.expm1(-guess_error / sigma), 1)
    return _round_decimals(_reduce_ber(counts) + guess_error * weight, 13)


def _reduce_mcc(counts: Confusion) -> np.ndarray:
    tp, fn, fp, tn = counts
    scale = np.sqrt(((tp + fn) * (fp + tn)) * ((tp + fp) * (fn + tn)))
    return (tp * tn - fp * fn) / np.maximum(scale, 1)


def _round_decimals(values: np.ndarray, decimals: int) -> np.ndarray:
    """A score is rounded exactly. NumPy's rounding can be one unit off, which a round tolerates."""
    return (
        np.array([round(values.item(), decimals)]) if len(values) == 1 else values.round(decimals)
    )


compute_ber = make_confusion_formula(_reduce_ber)
compute_sigma = make_confusion_formula(_reduce_sigma)
compute_dber = make_confusion_formula(_reduce_dber)
compute_prediction_score = make_confusion_formula(_reduce_prediction_score)
compute_mcc = make_confusion_formula(_reduce_mcc)
compute_accuracy = make_confusion_formula(lambda c: (c.tp + c.tn) / sum(c))
compute_f1 = make_confusion_formula(lambda c: 2 * c.tp / np.maximum(2 * c.tp + c.fn + c.fp, 1))
compute_precision = make_confusion_formula(lambda c: c.tp / np.maximum(c.tp + c.fp, 1))
compute_recall = make_confusion_formula(lambda c: c.tp / np.maximum(c.tp + c.fn, 1))

METRICS = [
    Metric(
        "ber",
        compute_ber,
        task="binary",
        label="BER",
        description="The balanced error rate: the mean of the error rates on the two classes.",
        higher_is_better=False,
        companions=("sigma", "dber"),
        standard_error=standard_errors.estimate_ber_error,
        error_metric="sigma",
    ),
    Metric(
        "sigma",
        compute_sigma,
        task="binary",
        label="Sigma",
        description="The standard error of the balanced error rate.",
        higher_is_better=False,
        test_only=True,  # beside a validation BER it would reveal the errors on each class
    ),
    Metric(
        "dber",
        compute_dber,
        task="binary",
        label="dBER",
        description="The distance between the test BER and the entrant's guess of it.",
        higher_is_better=False,
        takes_guess=True,
        test_only=True,
        standard_error=standard_errors.estimate_ber_error,  # dBER moves no further than the BER
        error_metric="sigma",
    ),
    Metric(
        "prediction_score",
        compute_prediction_score,
        task="binary",
        label="Prediction score",
        description="The test BER plus the error of its guess, discounted within the error bar.",
        higher_is_better=False,
        takes_guess=True,
        test_only=True,
    ),
    Metric(
        "accuracy",
        compute_accuracy,
        task="binary",
        label="Accuracy",
        description="The share of rows predicted correctly.",
        higher_is_better=True,
        standard_error=standard_errors.estimate_accuracy_error,
        weighs_rows_equally=True,
    ),
    Metric(
        "f1",
        compute_f1,
        task="binary",
        label="F1",
        description="The harmonic mean of precision and recall on the positive class.",
        higher_is_better=True,
        standard_error=standard_errors.estimate_f1_error,
    ),
    Metric(
        "precision",
        compute_precision,
        task="binary",
        label="Precision",
        description="The share of the rows predicted positive that are positive.",
        higher_is_better=True,
    ),
    Metric(
        "recall",
        compute_recall,
        task="binary",
        label="Recall",
        description="The share of the positive rows that are predicted positive.",
        higher_is_better=True,
    ),
    Metric(
        "mcc",
        compute_mcc,
        task="binary",
        label="MCC",
        description="The Matthews correlation between the true and the predicted labels.",
        higher_is_better=True,
    ),
]
