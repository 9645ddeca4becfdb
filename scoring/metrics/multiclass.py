"""Metrics of predicted classes."""

import numpy as np
import polars as pl

from scoring.metrics import standard_errors
from scoring.metrics.base import Domain, Metric
from scoring.metrics.frames import encode_values
from scoring.metrics.statistic import average_defined, make_formula, make_mean
from scoring.metrics.weights import Tally


def flag_hits(targets: pl.DataFrame, predictions: pl.DataFrame) -> np.ndarray:
    return (targets["target"] == predictions["prediction"]).to_numpy()


def tally_classes(targets: pl.DataFrame, predictions: pl.DataFrame) -> list[Tally]:
    """By class: the rows that have it, those predicted to, and those that are both."""
    classes, codes = encode_values(pl.concat([targets["target"], predictions["prediction"]]))
    truth, predicted = codes.reshape(2, -1)
    hits, class_count = np.flatnonzero(truth == predicted), len(classes)
    return [
        Tally(truth, class_count),
        Tally(predicted, class_count),
        Tally(truth[hits], class_count, hits),
    ]


def compute_rating_moments(targets: pl.DataFrame, predictions: pl.DataFrame) -> list[np.ndarray]:
    """A class's rating is its index among the numbers that are present or predicted."""
    numbers = _parse_numbers(pl.concat([targets["target"], predictions["prediction"]]))
    ratings = np.where(numbers.is_finite(), encode_values(numbers)[1], np.nan)
    truth, predicted = ratings.reshape(2, -1)
    return [truth, predicted, truth**2 + predicted**2, (truth - predicted) ** 2]


def _reduce_macro_f1(
    total: np.ndarray, true: np.ndarray, predicted: np.ndarray, hits: np.ndarray
) -> np.ndarray:
    return average_defined(2 * hits.astype(np.longdouble) / (true + predicted))


def _reduce_ber(
    total: np.ndarray, true: np.ndarray, predicted: np.ndarray, hits: np.ndarray
) -> np.ndarray:
    return average_defined((true - hits).astype(np.longdouble) / true)


def _reduce_weighted_f1(
    total: np.ndarray, true: np.ndarray, predicted: np.ndarray, hits: np.ndarray
) -> np.ndarray:
    return (true * 2 * hits / np.maximum(true + predicted, 1)).sum(axis=0) / total


def _reduce_mcc(
    total: np.ndarray, true: np.ndarray, predicted: np.ndarray, hits: np.ndarray
) -> np.ndarray:
    covariance = hits.sum(axis=0) * total - (true * predicted).sum(axis=0)
    variances = (total**2 - np.square(each).sum(axis=0) for each in (true, predicted))
    return covariance / np.maximum(np.sqrt(np.multiply(*variances)), 1)


def _reduce_qwk(
    total: np.ndarray,
    truth: np.ndarray,
    predicted: np.ndarray,
    squares: np.ndarray,
    squared_errors: np.ndarray,
) -> np.ndarray:
    by_chance = total * squares - 2 * truth * predicted
    return (by_chance - total * squared_errors) / by_chance


def _parse_numbers(classes: pl.Series) -> pl.Series:
    return classes.cast(pl.Float64, strict=False).fill_null(np.nan)


compute_accuracy = make_mean(flag_hits, is_exact=True)
compute_multiclass_ber = make_formula(tally_classes, _reduce_ber, is_exact=True)

NUMERIC_CLASSES = Domain(
    lambda classes: _parse_numbers(pl.Series(classes.tolist())).is_finite().to_numpy(),
    "Quadratic weighted kappa needs classes that are numbers, which give their order.",
)

METRICS = [
    Metric(
        "accuracy",
        compute_accuracy,
        task="multiclass",
        label="Accuracy",
        description="The share of rows predicted correctly.",
        higher_is_better=True,
        standard_error=standard_errors.estimate_accuracy_error,
        weighs_rows_equally=True,
    ),
    Metric(
        "ber",
        compute_multiclass_ber,
        task="multiclass",
        label="BER",
        description="The balanced error rate: the mean of the error rates on the classes present.",
        higher_is_better=False,
        standard_error=standard_errors.estimate_ber_error,
    ),
    Metric(
        "macro_f1",
        make_formula(tally_classes, _reduce_macro_f1, is_exact=True),
        task="multiclass",
        label="Macro F1",
        description="The mean F1 of the classes that are present or predicted.",
        higher_is_better=True,
    ),
    Metric(
        "micro_f1",
        compute_accuracy,
        task="multiclass",
        label="Micro F1",
        description="The F1 of all classes' rows together, which equals the accuracy.",
        higher_is_better=True,
        standard_error=standard_errors.estimate_accuracy_error,
        weighs_rows_equally=True,
    ),
    Metric(
        "weighted_f1",
        make_formula(tally_classes, _reduce_weighted_f1),
        task="multiclass",
        label="Weighted F1",
        description="The mean F1 of the classes, each weighted by its number of rows.",
        higher_is_better=True,
    ),
    Metric(
        "mcc",
        make_formula(tally_classes, _reduce_mcc),
        task="multiclass",
        label="MCC",
        description="The Matthews correlation between the true and the predicted classes.",
        higher_is_better=True,
    ),
    Metric(
        "qwk",
        make_formula(compute_rating_moments, _reduce_qwk),
        task="multiclass",
        label="QWK",
        description="Quadratic weighted kappa: the agreement of ordered classes beyond chance.",
        higher_is_better=True,
        target_domain=NUMERIC_CLASSES,
    ),
]
