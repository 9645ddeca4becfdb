"""How far AP lies above its value on unlimited images. The bootstrap shows little of this."""

import numpy as np
import polars as pl

from scoring.metrics.frames import encode_values
from scoring.metrics.statistic import Statistic
from scoring.metrics.weights import RoundWeights
from scoring.tasks.detection.matching import Matches

PARTITION_COUNT = 4
# Both are from simulation. The bias falls about as the image count to the power -0.6, so halving
# the images adds half of it.
HALVING_FACTOR = 2
RARITY_FACTOR = 0.4


@np.errstate(divide="ignore", invalid="ignore")
def estimate_bias(
    statistic: Statistic[Matches], targets: pl.DataFrame, predictions: pl.DataFrame
) -> float:
    """Extrapolate from halves of the images or groups.

    The mean over complementary halves cancels their sampling error, to first order. A category with
    one image cannot be halved, so a second term covers splits that have many rare categories.
    """
    matches = statistic.prepare(targets, predictions)
    distinct, units = encode_values(targets["group" if "group" in targets else "sort_key"])
    rng = np.random.default_rng(0)
    halves = np.array([rng.permutation(len(distinct)) % 2 for _ in range(PARTITION_COUNT)]).T
    counts = np.hstack([np.ones((len(distinct), 1)), halves, 1 - halves])
    values = statistic.reduce(matches, RoundWeights(units, counts))
    excess = max(float(np.nanmean(values[1:]) - values[0]), 0)
    return HALVING_FACTOR * excess + RARITY_FACTOR * _measure_rarity(matches, units) ** 2


def _measure_rarity(matches: Matches, units: np.ndarray) -> float:
    """The mean over categories of 1 / the effective number of units that have a true box of it."""
    boxes = pl.DataFrame({"category": matches.true_categories, "unit": units[matches.true_rows]})
    size = pl.col("len").cast(pl.Float64)
    cells = boxes.group_by("category", "unit").len()
    inverse_counts = cells.group_by("category").agg((size**2).sum() / size.sum() ** 2)["len"]
    return float(inverse_counts.sort().to_numpy().mean())
