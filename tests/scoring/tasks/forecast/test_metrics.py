"""The forecast metrics agree with scikit-learn and with M4's formulas, series by series."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, mean_squared_error

from scoring.metrics import get_metrics
from scoring.metrics.weights import RoundWeights
from scoring.tasks.forecast.history import compute_scales, repeat_last_season
from scoring.tasks.ragged import RaggedArray

METRICS = get_metrics("forecast")
GENERATORS = st.integers(0, 2**32).map(np.random.default_rng)
LEVELS = [0.025, 0.7]


def to_ragged(rows):
    return RaggedArray(np.concatenate(rows), np.array(list(map(len, rows))))


def compute_losses(row):
    truth, forecast = row["target"], row["prediction"]
    pairs = zip(truth, forecast, strict=True)
    return {
        "smape": np.mean([200 * abs(y - f) / (abs(y) + abs(f) or 1) for y, f in pairs]),
        "mase": mean_absolute_error(truth, forecast) / row["scale"],
        "rmse": mean_squared_error(truth, forecast),
        "mae": mean_absolute_error(truth, forecast),
        "pinball": np.mean(
            [mean_pinball_loss(truth, row["quantiles"][f"q{q}"], alpha=q) for q in LEVELS]
        ),
    }


@settings(max_examples=20)
@given(GENERATORS)
def test_score_and_resamples_agree_with_oracle(rng):
    horizons = rng.integers(1, 5, rng.integers(1, 6))

    def draw_lists():
        return [rng.integers(-2, 3, horizon).astype(float).tolist() for horizon in horizons]

    frame = pl.DataFrame(
        {
            "target": draw_lists(),
            "prediction": draw_lists(),
            "quantiles": pl.DataFrame({f"q{level}": draw_lists() for level in LEVELS}).to_struct(),
            "scale": rng.uniform(0.1, 9, len(horizons)),
        }
    ).with_columns(levels=LEVELS)
    losses = pl.DataFrame(list(map(compute_losses, frame.to_dicts())))
    counts = rng.integers(1, 4, len(frame)).astype(float)
    weights = RoundWeights(np.arange(len(frame)), counts[:, None])
    for name, metric in METRICS.items():
        expected = np.array([np.average(losses[name], weights=w) for w in (None, counts)])
        [[resampled]] = metric.resample(frame, [(frame, None)], weights)
        actual = [metric.evaluate(frame, frame), resampled]
        assert actual == pytest.approx(np.sqrt(expected) if name == "rmse" else expected)


@settings(max_examples=60)
@given(GENERATORS, st.integers(1, 12))
def test_scale_and_seasonal_naive_agree_with_loops(rng, season_length):
    rows = [
        np.append(np.where(rng.random(length) < 0.2, np.nan, rng.normal(size=length)), rng.normal())
        for length in rng.integers(0, 15, rng.integers(1, 6))
    ]
    horizons = rng.integers(1, 20, len(rows))
    scales, forecasts = [], []
    for row, horizon in zip(rows, horizons, strict=True):
        differences = [abs(row[i] - row[i - season_length]) for i in range(season_length, len(row))]
        known = [each for each in differences if not np.isnan(each)]
        scales.append(np.mean(known) if known else np.nan)
        season = np.append(np.full(season_length, np.nan), row)[-season_length:]
        forecasts += np.resize(np.nan_to_num(season, nan=row[-1]), horizon).tolist()
    np.testing.assert_allclose(compute_scales(to_ragged(rows), season_length), scales)
    assert repeat_last_season(to_ragged(rows), horizons, season_length).values.tolist() == forecasts


def test_pinball_is_blank_for_entry_that_lacks_a_level():
    frame = pl.DataFrame({"target": [[1.0]], "prediction": [[2.0]], "levels": [[0.5]]})
    assert METRICS["pinball"].evaluate(frame, frame) is None
