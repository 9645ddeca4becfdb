"""The metric of ranked next symbols."""

from functools import lru_cache

import numpy as np
import polars as pl

from client.formats.symbols import DISCOUNTS, parse_target
from scoring.metrics import standard_errors
from scoring.metrics.base import Metric
from scoring.metrics.bootstrap_conditions import accept_any_sample
from scoring.metrics.statistic import make_mean


def compute_gains(targets: pl.DataFrame, predictions: pl.DataFrame) -> np.ndarray:
    """Each ranking's gain as a share of the best."""
    rows = zip(targets["target"].to_list(), predictions["prediction"].to_list(), strict=True)
    return np.array([_compute_row_gain(*row) for row in rows])


@lru_cache(2**13)  # entries repeat each other's rankings
def _compute_row_gain(target: str, ranking: str) -> float:
    ideal, remaining = float(target.partition(" ")[0]), parse_target(target)
    ranked = zip(map(int, ranking.split()), DISCOUNTS, strict=False)
    # A repeated symbol uses up its rank.
    gain = sum(remaining.pop(symbol, 0) * discount for symbol, discount in ranked)
    return min(1.0, gain / ideal)  # the ideal is written rounded


compute_ndcg5 = make_mean(compute_gains)

METRICS = [
    Metric(
        "ndcg5",
        compute_ndcg5,
        task="next_symbol",
        label="NDCG@5",
        description="The probability of the five ranked symbols, discounted by rank, "
        "as a share of what the best ranking gets.",
        higher_is_better=True,
        # No gains from 0 to 1 with a given mean vary more than all-or-nothing ones.
        standard_error=standard_errors.estimate_accuracy_error,
        weighs_rows_equally=True,
        bootstrap_condition=accept_any_sample,
    )
]
