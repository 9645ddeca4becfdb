"""Populations of queries, for the coverage of confidence intervals."""

from functools import partial

import numpy as np
import polars as pl

RANKING_LENGTH = 12


def draw_queries(row_count, rng, *, skill, draw_relevant_counts):
    """Each rank holds the next relevant document with a probability that varies by query."""
    counts = draw_relevant_counts(row_count, rng)
    queries = np.repeat(np.arange(row_count), counts)
    numbers = np.arange(len(queries)) - queries.searchsorted(queries)
    grades = np.where(numbers == 0, 2, 1).astype(np.int32)
    judgments = pl.DataFrame({"query": queries, "document": numbers, "relevance": grades})
    target = pl.struct(pl.col("document").cast(pl.String), "relevance").alias("target")
    targets = judgments.group_by("query", maintain_order=True).agg(target).drop("query")
    is_hit = rng.random((row_count, RANKING_LENGTH)) < rng.beta(*skill, (row_count, 1))
    documents = np.where(is_hit, is_hit.cumsum(axis=1) - 1, -1 - np.arange(RANKING_LENGTH))
    rankings = pl.Series(documents).cast(pl.List(pl.Int64)).cast(pl.List(pl.String))
    return targets.with_columns(relevance_threshold=1, prediction=rankings)


def draw_few(row_count, rng):
    return 1 + rng.poisson(2, row_count)


def draw_heavy_tailed(row_count, rng):
    return rng.zipf(2, row_count).clip(max=200)


POPULATIONS = {
    "retrieval": {
        "typical": partial(draw_queries, skill=(1, 2), draw_relevant_counts=draw_few),
        "near-perfect": partial(draw_queries, skill=(3, 0.05), draw_relevant_counts=draw_few),
        "near-zero": partial(draw_queries, skill=(0.03, 5), draw_relevant_counts=draw_few),
        "heavy-tailed": partial(draw_queries, skill=(1, 2), draw_relevant_counts=draw_heavy_tailed),
    }
}
