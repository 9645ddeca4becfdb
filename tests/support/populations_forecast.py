"""Populations of series with forecasts."""

from functools import partial

import polars as pl

from scoring.tasks.ragged import RaggedArray


def draw_series(row_count, rng, *, error, size_spread=0.3, error_spread=0.4, max_horizon=4):
    """Series differ in size and in difficulty, and the errors of a series share a bias."""
    horizons = rng.integers(3, max_horizon + 1, row_count)
    sizes = rng.lognormal(3, size_spread, row_count)
    deviations = (error * rng.lognormal(0, error_spread, row_count)).repeat(horizons)
    noise = rng.normal(size=row_count).repeat(horizons) + rng.normal(size=horizons.sum())
    forecast = sizes.repeat(horizons)
    truth = forecast * (1 + deviations * noise)

    def to_lists(values):
        return RaggedArray(values, horizons).to_lists("")

    quantiles = {"q0.1": to_lists(forecast * (1 - error)), "q0.9": to_lists(forecast * (1 + error))}
    return pl.DataFrame(
        {
            "target": to_lists(truth),
            "scale": error * sizes,
            "prediction": to_lists(forecast),
            "quantiles": pl.DataFrame(quantiles).to_struct(),
        }
    ).with_columns(levels=[0.1, 0.9])


POPULATIONS = {
    "forecast": {
        "typical": partial(draw_series, error=0.1),
        "near-perfect": partial(draw_series, error=0.001),
        "useless": partial(draw_series, error=5),
        "heavy-tailed sizes and errors": partial(
            draw_series, error=0.05, size_spread=1, error_spread=0.8, max_horizon=12
        ),
    }
}
