"""Populations of tagged sentences."""

from functools import partial

import numpy as np
import polars as pl

from scoring.tasks.ragged import split_into_lists

TAGS = pl.Series(["O", "B-PER", "I-PER", "B-LOC", "I-LOC"])


def draw_sentences(row_count, rng, *, error_rate, span_share, length_spread=0.3):
    """A sentence's errors are correlated, since each has a difficulty of its own."""
    lengths = np.ceil(rng.lognormal(1.5, length_spread, row_count)).astype(np.int64)
    token_count = lengths.sum()

    def draw_codes():
        return rng.integers(1, len(TAGS), token_count) * (rng.random(token_count) < span_share)

    truth, difficulty = draw_codes(), rng.exponential(size=row_count).repeat(lengths)
    is_correct = rng.random(token_count) >= error_rate * difficulty
    columns = {"target": truth, "prediction": np.where(is_correct, truth, draw_codes())}
    return pl.DataFrame({k: split_into_lists(TAGS.gather(v), lengths) for k, v in columns.items()})


POPULATIONS = {
    "tagging": {
        "typical": partial(draw_sentences, error_rate=0.2, span_share=0.2),
        "near-perfect": partial(draw_sentences, error_rate=0.005, span_share=0.3),
        "near-zero, rare spans": partial(draw_sentences, error_rate=30, span_share=0.05),
        "heavy-tailed lengths": partial(
            draw_sentences, error_rate=0.2, span_share=0.4, length_spread=1.1
        ),
    }
}
