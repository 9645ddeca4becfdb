"""Metrics on the examples that share a value of a slice column."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TypedDict

import polars as pl

from scoring.metrics import Metric, MetricError
from scoring.metrics.frames import list_columns

MAX_SLICE_COUNT = 200  # in one split of a dataset, over all its slice columns


class SliceScore(TypedDict):
    column: str
    value: str
    row_count: int | None  # None where it is secret
    results: dict[str, float]


type SliceResults = dict[str, dict[str, list[SliceScore]]]
"""By dataset and split."""


def evaluate_slices(
    metrics: Sequence[Metric], targets: pl.DataFrame, predictions: pl.DataFrame
) -> list[SliceScore]:
    """By column and then by value. Selecting a slice's rows gives the others a weight of 0."""
    scores, unsliced = [], targets.drop("slices", "group", strict=False)
    for column, value, rows in iter_slice_rows(targets):
        results = _evaluate_rows(metrics, unsliced[rows], predictions[rows])
        scores.append(SliceScore(column=column, value=value, row_count=len(rows), results=results))
    return scores


def iter_slice_rows(targets: pl.DataFrame) -> Iterator[tuple[str, str, pl.Series]]:
    """Each slice's column, value and row indices."""
    for column in list_columns(targets["slices"]) if "slices" in targets else ():
        by_value = column.to_frame("value").with_row_index().group_by("value").agg("index")
        by_value = by_value.sort("value")
        for value, rows in zip(by_value["value"], by_value["index"], strict=True):
            yield column.name, value, rows


def format_slice_value(value: str | None) -> str:
    return value if value and not value.isspace() else "(empty)"


def remove_small_slices(scores: Sequence[SliceScore], min_row_count: int) -> list[SliceScore]:
    """Remove each column's smallest slices, until every other one has `min_row_count` rows.

    The removed ones must have as many together, or the split's score less the others gives theirs.
    """
    removed_counts: dict[str, int] = {}
    removed = set()
    for score in sorted(scores, key=lambda score: score["row_count"] or 0):
        column, row_count = score["column"], score["row_count"] or 0
        removed_count = removed_counts.get(column, 0)
        if row_count < min_row_count or 0 < removed_count < min_row_count:
            removed_counts[column] = removed_count + row_count
            removed.add((column, score["value"]))
    return [score for score in scores if (score["column"], score["value"]) not in removed]


def _evaluate_rows(
    metrics: Sequence[Metric], targets: pl.DataFrame, predictions: pl.DataFrame
) -> dict[str, float]:
    """A plug-in that fails on these rows, which may have only one class, is left blank."""
    results, states = {}, dict[object, object]()
    for metric in metrics:
        with suppress(MetricError):
            if (value := metric.evaluate(targets, predictions, None, states)) is not None:
                results[metric.name] = value
    return results
