"""Metrics of predicted numbers. With several target columns, each is the mean over them."""

import math
from functools import partial

import numpy as np
import polars as pl

from scoring.metrics.base import Domain, Metric
from scoring.metrics.bootstrap_conditions import LightTail, accept_any_sample
from scoring.metrics.standard_errors import compute_outlier_margin
from scoring.metrics.statistic import (
    Prepare,
    Statistic,
    make_column_mean,
    make_formula,
    make_mean,
    round_significant_digits,
)
from scoring.metrics.weights import Tally, Weights, accumulate_rows

MIN_RELATIVE_VARIANCE = 1e-12  # of the mean square; below it, the variance is rounding error
EPSILON = np.finfo(np.float64).eps

NOT_NEGATIVE = Domain(lambda values: values >= 0, "RMSLE needs values of 0 or more.")
NOT_ZERO = Domain(lambda values: values != 0, "MAPE divides by each target, so none can be 0.")


def compute_absolute_errors(targets: pl.DataFrame, predictions: pl.DataFrame) -> np.ndarray:
    return np.abs(np.subtract(*_get_numbers(targets, predictions)))


def compute_squared_errors(targets: pl.DataFrame, predictions: pl.DataFrame) -> np.ndarray:
    return np.square(np.subtract(*_get_numbers(targets, predictions)))


@np.errstate(divide="ignore", invalid="ignore")
def compute_squared_log_errors(targets: pl.DataFrame, predictions: pl.DataFrame) -> np.ndarray:
    """NaN outside the domain, which an entry stored before RMSLE was chosen can be."""
    truth, predicted = _get_numbers(targets, predictions)
    errors = np.square(np.log1p(truth) - np.log1p(predicted))
    return np.where((truth >= 0) & (predicted >= 0), errors, np.nan)


def compute_relative_errors(targets: pl.DataFrame, predictions: pl.DataFrame) -> np.ndarray:
    truth, predicted = _get_numbers(targets, predictions)
    return np.abs(truth - predicted) / np.maximum(np.abs(truth), EPSILON)


def compute_symmetric_errors(targets: pl.DataFrame, predictions: pl.DataFrame) -> np.ndarray:
    truth, predicted = _get_numbers(targets, predictions)
    sizes = np.abs(truth) + np.abs(predicted)
    return 200 * np.abs(truth - predicted) / np.where(sizes > 0, sizes, 1)


def compute_r2_terms(targets: pl.DataFrame, predictions: pl.DataFrame) -> list[np.ndarray]:
    truth, predicted = _get_numbers(targets, predictions)
    centred = truth - truth.mean()
    return [centred, np.square(centred), np.square(truth - predicted)]


def compute_pearson_terms(targets: pl.DataFrame, predictions: pl.DataFrame) -> list[np.ndarray]:
    x, y = (values - values.mean() for values in _get_numbers(targets, predictions))
    return [x, y, x * x, y * y, x * y]


def tally_values(targets: pl.DataFrame, predictions: pl.DataFrame) -> list[Tally]:
    encoded = (np.unique(x, return_inverse=True) for x in _get_numbers(targets, predictions))
    return [Tally(codes, len(values)) for values, codes in encoded]


def _get_numbers(targets: pl.DataFrame, predictions: pl.DataFrame) -> list[np.ndarray]:
    columns = targets["target"], predictions["prediction"]
    return [column.to_numpy().astype(np.float64, copy=False) for column in columns]


def _sum_squared_deviations(total: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """NaN for constant values."""
    deviations = squares - sums * (sums / total)
    return np.where(deviations > MIN_RELATIVE_VARIANCE * squares, deviations, np.nan)


def _reduce_r2(
    total: np.ndarray, sums: np.ndarray, squares: np.ndarray, squared_errors: np.ndarray
) -> np.ndarray:
    unexplained = squared_errors / _sum_squared_deviations(total, sums, squares)
    return 1 - np.vectorize(round_significant_digits)(unexplained)  # the mean scores exactly 0


def _reduce_pearson(total: np.ndarray, *sums: np.ndarray) -> np.ndarray:
    x, y, xx, yy, xy = sums
    x_norm, y_norm = (np.sqrt(_sum_squared_deviations(total, *each)) for each in ((x, xx), (y, yy)))
    return ((xy - x * (y / total)) / x_norm / y_norm).round(14)


def _reduce_spearman(tallies: list[Tally], weights: Weights) -> np.ndarray:
    def correlate_ranks(
        total: np.ndarray, row_weights: np.ndarray, *sizes: np.ndarray
    ) -> np.ndarray:
        # Centred on 0, and tied values share their mean rank.
        x, y = (
            (accumulate_rows(size.copy()) - (size + total) / 2)[tally.codes]
            for tally, size in zip(tallies, sizes, strict=True)
        )
        sum_products = partial(np.einsum, "ij,ij,ij->j", row_weights)
        return sum_products(x, y) / np.sqrt(sum_products(x, x) * sum_products(y, y))

    row_count = len(tallies[0].codes)
    return weights.apply_formula(
        correlate_ranks, [Tally(np.arange(row_count), row_count), *tallies]
    )


def _make_root_mean(compute_losses: Prepare[np.ndarray]) -> Statistic:
    return make_formula(
        lambda targets, predictions: [compute_losses(targets, predictions)],
        lambda total, losses: np.sqrt(losses / total),
    )


# With fewer rows, a split with heavy-tailed errors can look light-tailed by chance.
_require_light_tails = partial(LightTail, min_rows=1000, min_tail_rows=40, by_column=True)
compute_mae = make_column_mean(make_mean(compute_absolute_errors))
declare_loss = partial(Metric, task="regression", higher_is_better=False, bounded=False)

METRICS = [
    declare_loss(
        "rmse",
        make_column_mean(_make_root_mean(compute_squared_errors)),
        label="RMSE",
        description="The square root of the mean squared error.",
        bootstrap_condition=_require_light_tails(compute_squared_errors),
    ),
    declare_loss(
        "mae",
        compute_mae,
        label="MAE",
        description="The mean absolute error.",
        bootstrap_condition=accept_any_sample,
        bootstrap_margin=compute_outlier_margin,
    ),
    Metric(
        "r2",
        make_column_mean(make_formula(compute_r2_terms, _reduce_r2)),
        task="regression",
        label="R²",
        description="The share of the target's variance that the predictions explain.",
        higher_is_better=True,
        bounded=False,
        value_range=(-math.inf, 1.0),
        bootstrap_condition=_require_light_tails(compute_squared_errors),
    ),
    declare_loss(
        "mse",
        make_column_mean(make_mean(compute_squared_errors)),
        label="MSE",
        description="The mean squared error.",
        bootstrap_condition=_require_light_tails(compute_squared_errors),
    ),
    declare_loss(
        "rmsle",
        make_column_mean(_make_root_mean(compute_squared_log_errors)),
        label="RMSLE",
        description="The square root of the mean squared error of log(1 + value).",
        prediction_domain=NOT_NEGATIVE,
        target_domain=NOT_NEGATIVE,
        bootstrap_condition=_require_light_tails(compute_squared_log_errors),
    ),
    declare_loss(
        "mape",
        make_column_mean(make_mean(compute_relative_errors)),
        label="MAPE",
        description="The mean absolute error relative to the target; 0.1 is 10%.",
        target_domain=NOT_ZERO,
        bootstrap_condition=_require_light_tails(compute_relative_errors),
    ),
    declare_loss(
        "smape",
        make_column_mean(make_mean(compute_symmetric_errors)),
        label="sMAPE",
        description="The mean absolute error, in percent of the mean size of the target and the "
        "prediction: from 0 to 200.",
        value_range=(0.0, 200.0),
        bootstrap_condition=_require_light_tails(compute_symmetric_errors),
    ),
    Metric(
        "pearson",
        make_column_mean(make_formula(compute_pearson_terms, _reduce_pearson)),
        task="regression",
        label="Pearson",
        description="The linear correlation between the targets and the predictions.",
        higher_is_better=True,
        bootstrap_condition=_require_light_tails(compute_squared_errors),
    ),
    Metric(
        "spearman",
        make_column_mean(Statistic(tally_values, _reduce_spearman)),
        task="regression",
        label="Spearman",
        description="The correlation between the ranks of the targets and of the predictions.",
        higher_is_better=True,
        bootstrap_condition=accept_any_sample,
    ),
]
