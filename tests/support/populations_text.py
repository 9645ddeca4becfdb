"""Populations of text segments, whose predictions are references with edited words."""

from functools import partial

import numpy as np
import polars as pl

WORDS = pl.Series([f"{a}{b}{c}" for a in "bdfgklmnprst" for b in "aeiou" for c in "lmnrs"])


def draw_segments(
    row_count: int,
    rng: np.random.Generator,
    *,
    edit_rate: float,
    length_sigma: float = 0.4,
    failure_share: float = 0,
) -> pl.DataFrame:
    """Lengths are log-normal, and segments differ in difficulty.

    A `failure_share` of the predictions are empty.
    """
    lengths = np.ceil(rng.lognormal(1.7, length_sigma, row_count)).astype(int)
    rows = np.arange(row_count).repeat(lengths)
    rates = rng.beta(3 * edit_rate, 3 * (1 - edit_rate), row_count)
    is_edited = rng.random(len(rows)) < rates[rows]
    is_deleted = is_edited & (rng.random(len(rows)) < 0.2)
    has_failed = rng.random(row_count) < failure_share
    expected, substitutes = rng.integers(len(WORDS), size=(2, len(rows)))
    words = pl.DataFrame(
        {
            "row": rows,
            "expected": WORDS[expected],
            "predicted": WORDS[np.where(is_edited, substitutes, expected)],
            "is_kept": ~(is_deleted | has_failed[rows]),
        }
    )
    segments = words.group_by("row", maintain_order=True).agg(
        "expected", pl.col("predicted").filter("is_kept")
    )
    return segments.select(
        target=pl.concat_list(pl.col("expected").list.join(" ")),
        prediction=pl.col("predicted").list.join(" "),
        tokenizer=pl.lit("13a"),
        lowercase=False,
        normalize_answers=False,
    )


POPULATIONS = {
    "text": {
        "typical": partial(draw_segments, edit_rate=0.3, failure_share=0.03),
        "near-perfect": partial(draw_segments, edit_rate=0.005, failure_share=0.003),
        "near-zero": partial(draw_segments, edit_rate=0.93),
        "heavy-tailed lengths": partial(draw_segments, edit_rate=0.3, length_sigma=1.1),
    }
}
