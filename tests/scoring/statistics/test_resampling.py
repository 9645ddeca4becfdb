import tracemalloc
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest

from scoring.metrics import get_metrics
from scoring.statistics.resampling import MAX_UNITS, draw_weights
from tests.support.error_bar_coverage import PHI, compute_phi
from tests.support.populations import POPULATIONS

BINARY = get_metrics("binary")


def draw_rows(row_count):
    return POPULATIONS["binary"]["balanced"](row_count, np.random.default_rng(0))


def resample_rows(metric, rows, weights):
    return metric.resample(rows, [(rows, None)], weights)[0]


@pytest.mark.parametrize("row_count", [400, 1500, 20_000])
def test_rounds_keep_total_weight_and_deviation_of_ber_is_its_sigma(row_count):
    rows = draw_rows(row_count)
    weights = draw_weights(rows, "a")
    assert set(weights.totals) == {row_count}
    assert len(weights.counts) <= MAX_UNITS
    sigma = BINARY["sigma"].evaluate(rows, rows)
    assert resample_rows(BINARY["ber"], rows, weights).std() == pytest.approx(sigma, rel=0.08)


@pytest.mark.parametrize("group_count", [200, 3000])
def test_repeating_each_row_within_its_group_changes_no_round(group_count):
    rows = draw_rows(group_count).with_columns(group=pl.row_index().cast(pl.String))
    once, repeated = (
        resample_rows(BINARY["f1"], each, draw_weights(each, "a", 50))
        for each in (rows, pl.concat([rows] * 5))
    )
    assert repeated == pytest.approx(once)


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_expansion_of_auc_is_close_to_exact_rounds(decimals):
    rows = draw_rows(5000).with_columns(pl.col("score").round(decimals))
    weights = draw_weights(rows, "a", 100)
    assert weights.allows_approximation
    exact = resample_rows(BINARY["auc"], rows, replace(weights, allows_approximation=False))
    assert resample_rows(BINARY["auc"], rows, weights) == pytest.approx(exact, abs=exact.std() / 20)


def test_rounds_distinguish_scores_that_differ_in_last_bit():
    rows, rng = draw_rows(200), np.random.default_rng(0)
    ranks, weights = rng.integers(-9, 9, 200), draw_weights(rows, "a", 5)
    expected, *actual = (
        resample_rows(BINARY["auc"], rows.with_columns(score=scores), weights).tolist()
        for scores in (ranks * 1.0, 1 + ranks * 2.0**-52, ranks * 5e-324)
    )
    assert actual == [expected] * 2


@pytest.mark.parametrize(("is_grouped", "call_count"), [(False, 3), (True, 23)])
def test_plug_in_rounds_equal_its_function_on_repeated_rows(is_grouped, call_count):
    """The vectorized form assumes a constant total weight, so it is not used for groups."""
    rows = draw_rows(60)
    rows = rows.with_columns(group=pl.row_index().sqrt().floor()) if is_grouped else rows
    weights, function = draw_weights(rows, "a", 20), Mock(side_effect=compute_phi)
    actual = resample_rows(replace(PHI, function=function), rows, weights)
    assert actual == pytest.approx(resample_rows(BINARY["mcc"], rows, weights))
    assert function.call_count == call_count


@pytest.mark.full_size
@pytest.mark.parametrize(("name", "rounds"), [("ber", 1000), ("auc", 1000), ("apr", 40)])
def test_memory_for_million_rows_is_bounded(name, rounds):
    rows = draw_rows(1_000_000)
    tracemalloc.start()
    values = resample_rows(BINARY[name], rows, draw_weights(rows, "a", rounds))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert values.mean() == pytest.approx(BINARY[name].evaluate(rows, rows), abs=0.001)
    assert peak_bytes < 150e6
