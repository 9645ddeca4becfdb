"""Forecast errors. Each is a mean over a series' horizon and then over series, as in M4."""

import math
from functools import partial

import numpy as np
import polars as pl

from scoring.metrics import regression
from scoring.metrics.base import Metric
from scoring.metrics.bootstrap_conditions import LightTail
from scoring.metrics.statistic import Prepare, make_formula, make_mean
from scoring.tasks.ragged import RaggedArray

MIN_SERIES_COUNT = 300  # for a confidence interval of an unbounded loss


def compute_scaled_errors(targets: pl.DataFrame, predictions: pl.DataFrame) -> np.ndarray:
    """NaN for a series without a `scale`."""
    return compute_absolute_errors(targets, predictions) / targets["scale"].to_numpy()


def compute_pinball_losses(targets: pl.DataFrame, predictions: pl.DataFrame) -> np.ndarray:
    """NaN if the entry was accepted before one of the levels was required."""
    levels: list[float] = targets["levels"][0].to_list()
    names = predictions["quantiles"].struct.fields if "quantiles" in predictions else []
    if not {format_level(level) for level in levels}.issubset(names):
        return np.full(len(targets), np.nan)
    truth = RaggedArray.from_lists(targets["target"])
    losses = np.zeros(len(truth.values))
    for level in levels:
        quantiles = predictions["quantiles"].struct.field(format_level(level))
        errors = truth.values - _clip_values(quantiles, targets)
        losses += np.maximum(level * errors, (level - 1) * errors)
    return truth.sum_by_series(losses) / truth.lengths / len(levels)


def format_level(level: float) -> str:
    """The name of a quantile's column, such as q0.025."""
    return f"q{np.format_float_positional(level)}"


def _average_over_horizon(compute_errors: Prepare[np.ndarray]) -> Prepare[np.ndarray]:
    def compute_means(targets: pl.DataFrame, predictions: pl.DataFrame) -> np.ndarray:
        truth = RaggedArray.from_lists(targets["target"])
        predicted = _clip_values(predictions["prediction"], targets)
        errors = compute_errors(
            pl.DataFrame({"target": truth.values}), pl.DataFrame({"prediction": predicted})
        )
        return truth.sum_by_series(errors) / truth.lengths

    return compute_means


def _clip_values(lists: pl.Series, targets: pl.DataFrame) -> np.ndarray:
    """The flat values. `targets` has bounds if no public range limited the predictions."""
    values = lists.explode().to_numpy()
    if "lower_bound" not in targets:
        return values
    return values.clip(targets["lower_bound"][0], targets["upper_bound"][0])


compute_absolute_errors = _average_over_horizon(regression.compute_absolute_errors)
compute_squared_errors = _average_over_horizon(regression.compute_squared_errors)
compute_symmetric_errors = _average_over_horizon(regression.compute_symmetric_errors)

require_light_tail = partial(LightTail, min_rows=MIN_SERIES_COUNT, min_tail_rows=10)
declare_loss = partial(Metric, task="forecast", higher_is_better=False, bounded=False)

METRICS = [
    declare_loss(
        "smape",
        make_mean(compute_symmetric_errors),
        label="sMAPE",
        description="The mean absolute error, in percent of the mean size of the target and the "
        "forecast: from 0 to 200, as in M4.",
        bounded=True,
        value_range=(0.0, 200.0),
        example_range=200,
    ),
    declare_loss(
        "mase",
        make_mean(compute_scaled_errors),
        label="MASE",
        description="Each series' mean absolute error, divided by the mean absolute difference "
        "of its training values one season apart.",
        bounded=True,  # for four decimals, since M4 reports three
        value_range=(0.0, math.inf),
        bootstrap_condition=require_light_tail(compute_scaled_errors),
    ),
    declare_loss(
        "rmse",
        make_formula(
            lambda targets, predictions: [compute_squared_errors(targets, predictions)],
            lambda total, errors: np.sqrt(errors / total),
        ),
        label="RMSE",
        description="The square root of the mean squared error. Each series has equal weight.",
        bootstrap_condition=LightTail(compute_squared_errors, min_rows=MIN_SERIES_COUNT),
    ),
    declare_loss(
        "mae",
        make_mean(compute_absolute_errors),
        label="MAE",
        description="The mean absolute error. Each series has equal weight.",
        bootstrap_condition=require_light_tail(compute_absolute_errors),
    ),
    declare_loss(
        "pinball",
        make_mean(compute_pinball_losses),
        label="Pinball loss",
        description="The quantile loss, averaged over quantile levels, steps and series.",
        bootstrap_condition=require_light_tail(compute_pinball_losses),
    ),
]
