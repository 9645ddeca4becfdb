"""SYLVA, from Covertype."""

import numpy as np
import polars as pl

from datasets.recipes.five_datasets import Examples, mark_top_scores, sample_zipf, scale_to_999
from datasets.sources import SourceFile
from datasets.writer import Features

FILES = [
    SourceFile(
        "covertype/covtype.data.gz",
        "https://archive.ics.uci.edu/ml/machine-learning-databases/covtype/covtype.data.gz",
        "614360d0257557dd1792834a85a1cdebfadc3c4f30b011d56afee7ffb5b15771",
        "0a9371cef7c964b5475d6053cc3e0894a5aa6f65ad1ed3ecb01c45aa96217945",
        mirror_url="https://ndownloader.figshare.com/files/5976039",
    )
]
CREDIT = "From Covertype, by Jock Blackard and Colorado State University, under CC BY 4.0."
CARD = """\
An example is **two records of the same class**, side by side: features 1 to 54, and 55 to 108.
Either both are Ponderosa pine or neither is, and their order means nothing. The agnostic track
adds two more records, drawn at random.

A record describes a forest plot of 30 by 30 metres. Its ten measurements are scaled to 0-999.

| Feature | Meaning |
|---|---|
| 1 | Elevation |
| 2 | Aspect: the compass direction that the slope faces |
| 3 | Slope |
| 4, 5 | Distance to surface water, horizontal and vertical |
| 6 | Distance to a road |
| 7, 8, 9 | Hill shade at midsummer, at 9:00, 12:00 and 15:00 |
| 10 | Distance to a point where a wildfire started |
| 11 to 14 | Wilderness area: one of the four is 1 |
| 15 to 54 | Soil type: one of the forty is 1 |
"""
MEASUREMENT_COUNT, PONDEROSA_PINE = 10, 3

# Parameters of the synthetic source.
ROW_COUNT, POSITIVE_COUNT = 581_012, 35_754
AREA_COUNT, SOIL_COUNT, NICHE_DIMENSIONS = 4, 40, 2


def read_source(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Return records of 54 numbers, and whether each is Ponderosa pine."""
    schema = {str(column): pl.Int16 for column in range(55)}
    table = pl.read_csv(content, has_header=False, schema=schema).to_numpy(order="c")
    return table[:, :-1], table[:, -1] == PONDEROSA_PINE


def build_examples(source: tuple[np.ndarray, np.ndarray], rng: np.random.Generator) -> Examples:
    records, is_pine = source
    numbers, flags = np.hsplit(records, [MEASUREMENT_COUNT])
    records = np.hstack([scale_to_999(numbers, low=numbers.min(axis=0)), flags])

    # Half of each class decides labels. The rest are distractors, so no record is used twice.
    classes = [rng.permutation(np.flatnonzero(members)) for members in (is_pine, ~is_pine)]
    pairs = np.concatenate([members[: len(members) // 4 * 2] for members in classes]).reshape(-1, 2)
    unused = np.delete(np.arange(len(records)), pairs.ravel())
    distractors = rng.choice(unused, pairs.shape, replace=False)
    rows = records[np.hstack([pairs, distractors])].reshape(len(pairs), -1)
    prior = Features("dense", rows[:, : 2 * records.shape[1]], CARD)
    return Examples(is_pine[pairs[:, 0]], rows, prior)


def generate_source(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The pine grows in a niche of the features, which only two records of an example show."""
    terrain = rng.standard_normal((ROW_COUNT, MEASUREMENT_COUNT), np.float32)
    area, soil = sample_zipf(AREA_COUNT, ROW_COUNT, rng), sample_zipf(SOIL_COUNT, ROW_COUNT, rng)

    niche = 1 + rng.choice(MEASUREMENT_COUNT - 1, NICHE_DIMENSIONS, replace=False)
    suitability = (
        -2.5 * terrain[:, 0]  # elevation
        - 0.7 * ((terrain[:, niche] - rng.choice([-0.6, 0.6], NICHE_DIMENSIONS)) ** 2).sum(axis=1)
        + rng.permutation(np.linspace(-1, 1, AREA_COUNT))[area]
        + rng.permutation(np.linspace(-1, 1, SOIL_COUNT))[soil]
        + 0.9 * rng.logistic(size=ROW_COUNT)
    )
    flags = np.eye(AREA_COUNT, dtype=np.int16)[area], np.eye(SOIL_COUNT, dtype=np.int16)[soil]
    records = np.hstack([(300 * terrain).astype(np.int16), *flags])
    return records, mark_top_scores(suitability, POSITIVE_COUNT)
