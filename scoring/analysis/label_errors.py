"""Suspected label errors: the parts of the ground truth that most strong entries contradict alike.

An item is a part of one example's target: a column, a label, a position, a document or a box.
These are the defaults of `TaskType.find_suspected_errors` and `TaskType.correct_target`.
"""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from client.errors import InputError
from client.formats.text import quote_text
from scoring.metrics.frames import has_probabilities, list_columns

SUSPECT_SCHEMA = pl.Schema(
    {
        "row": pl.Int64,  # the index in the targets
        "item": pl.String,  # empty for the whole target
        "current": pl.String,
        "corrected": pl.String,
        "vote_count": pl.Int64,  # of the entries that support `corrected`
        "strength": pl.Float64,  # orders equal counts, the highest first
    }
)
PRESENT, ABSENT = "present", "absent"
OUTLIER_DEVIATIONS = 4
BIN_SIZE, MAX_BINS = 200, 50  # for the residuals' scale, which may depend on the predicted value
MIN_SCALED_LENGTH = 8  # of a list whose own residuals give a scale too


def format_ids(ids: pl.Series) -> pl.Series:
    """As text. The numbers of an order file are stored as floats."""
    return (ids.cast(pl.Int64) if ids.dtype.is_float() else ids).cast(pl.String)


def select_majority(suspects: pl.DataFrame, entry_count: int) -> pl.DataFrame:
    """The rows of `suspects` that more than half of the entries support, as `SUSPECT_SCHEMA`."""
    suspects = suspects.filter(2 * pl.col("vote_count") > entry_count)
    return suspects.select(pl.col(name).cast(dtype) for name, dtype in SUSPECT_SCHEMA.items())


def find_suspected_items(targets: pl.Series, entries: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """For numbers and classes: one, a struct of them, or a list as long as each prediction."""
    found = [SUSPECT_SCHEMA.to_frame()]
    predictions = [entry["prediction"] for entry in entries]
    for truth in list_columns(targets):
        items = pl.DataFrame({"row": np.arange(len(truth)), "item": "", "truth": truth})
        columns, scores = predictions, [_get_confidences(entry, truth.name) for entry in entries]
        if targets.dtype == pl.Struct:
            items = items.with_columns(item=pl.lit(truth.name))
            columns = [each.struct.field(truth.name) for each in predictions]
        elif targets.dtype == pl.List:
            positions = pl.int_ranges(1, pl.col("truth").list.len() + 1)
            items = items.with_columns(item=positions).explode("item", "truth")
            columns, scores = [each.explode() for each in predictions], [0.5] * len(entries)
        if items["truth"].dtype.is_nested() or any(len(each) != len(items) for each in columns):
            continue
        if items["truth"].dtype.is_float():
            suspects = _find_outliers(items, columns)
        else:
            suspects = count_votes(items, columns, scores)
        found.append(select_majority(suspects, len(entries)))
    return pl.concat(found)


def count_votes(
    items: pl.DataFrame, columns: Sequence[pl.Series], confidences: Sequence[np.ndarray | float]
) -> pl.DataFrame:
    """`items` has `row`, `item` and `truth`, and each of `columns` an entry's value for each."""
    truth = pl.col("truth")
    votes = pl.concat(
        items.with_columns(corrected=column, strength=confidence).filter(
            pl.col("corrected") != truth
        )
        for column, confidence in zip(columns, confidences, strict=True)
    )
    counts = votes.group_by("row", "item", "corrected").agg(
        pl.col("strength").mean(), current=truth.first(), vote_count=pl.len()
    )
    if items["truth"].dtype == pl.Boolean:
        names = {True: PRESENT, False: ABSENT}
        return counts.with_columns(pl.col("current", "corrected").replace_strict(names))
    return counts


def find_suspected_labels(targets: pl.Series, entries: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """For sets of labels in lists. An item is a label."""
    votes = []
    for entry in entries:
        for first, second, current, corrected in [
            (entry["prediction"], targets, ABSENT, PRESENT),
            (targets, entry["prediction"], PRESENT, ABSENT),
        ]:
            labels = first.list.set_difference(second).to_frame("item").with_row_index("row")
            values = {"current": pl.lit(current), "corrected": pl.lit(corrected)}
            votes.append(labels.explode("item").drop_nulls().with_columns(**values))
    counts = pl.concat(votes).group_by(pl.all()).len("vote_count")
    return select_majority(counts.with_columns(strength=0), len(entries))


def correct_item(target: Any, item: str, corrected: str) -> Any:
    """The inverse of `find_suspected_items`, for one row's Python value."""
    if isinstance(target, dict):
        if item not in target:
            raise InputError(f"The ground truth has no column {quote_text(item)}.")
        return target | {item: _parse_value(corrected, target[item])}
    if isinstance(target, list):
        if item not in map(str, range(1, len(target) + 1)):
            raise InputError(f"Found the item {quote_text(item)}. Write 1 to {len(target)}.")
        index = int(item) - 1
        return [*target[:index], _parse_value(corrected, target[index]), *target[index + 1 :]]
    return _parse_value(corrected, target)


def correct_label(labels: list[str], label: str, corrected: str) -> list[str]:
    """The inverse of `find_suspected_labels`."""
    return sorted({*labels, label} if parse_presence(corrected) else set(labels) - {label})


def parse_presence(text: str) -> bool:
    if text.lower() not in (PRESENT, ABSENT):
        raise InputError(f"Found {quote_text(text)}. Write {PRESENT} or {ABSENT}.")
    return text.lower() == PRESENT


def _parse_value(text: str, current: Any) -> Any:
    if isinstance(current, bool):
        return parse_presence(text)
    if isinstance(current, str):
        if not text:
            raise InputError("The corrected value is empty. Write it, or delete the row.")
        return text
    if re.fullmatch(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}", text):
        advice = "Write it with a decimal point, or without the comma."
        raise InputError(f"Found {quote_text(text)}, whose comma is ambiguous. {advice}")
    number = pl.Series([text.replace(",", ".")]).cast(pl.Float64, strict=False).item()
    if number is None or not math.isfinite(number):
        raise InputError(f"Found {quote_text(text)}. Write a number.")
    return number


def _get_confidences(entry: pl.DataFrame, field: str) -> np.ndarray | float:
    """The probability of each predicted value, or 0.5 where the entry states none."""
    if not has_probabilities(entry):
        return 0.5
    scores = entry["score"]
    if entry["prediction"].dtype == pl.Struct:
        scores = scores.struct.field(field)
    elif scores.dtype == pl.Struct:
        return scores.struct.unnest().max_horizontal().cast(pl.Float64).to_numpy()
    probabilities = scores.cast(pl.Float64).to_numpy()
    return np.maximum(probabilities, 1 - probabilities)


def _find_outliers(items: pl.DataFrame, columns: Sequence[pl.Series]) -> pl.DataFrame:
    """An entry votes if it is `OUTLIER_DEVIATIONS` robust standard deviations from the truth, on
    the side of the entries' median. That median is the correction."""
    values = np.array([column.to_numpy() for column in columns], np.float64)
    consensus, truth = np.median(values, axis=0), items["truth"].to_numpy()
    frame = items.with_columns(corrected=consensus, residual=np.abs(consensus - truth))
    frame = frame.with_columns(pl.col("residual").fill_nan(None))
    residual, bin_count = pl.col("residual"), min(max(len(items) // BIN_SIZE, 1), MAX_BINS)
    bins = (pl.col("corrected").rank("min").cast(pl.Int64) - 1) * bin_count // pl.len()
    own_scale = pl.when(pl.len() >= MIN_SCALED_LENGTH).then(residual.median() / 0.674).otherwise(0)
    scale = pl.max_horizontal(
        (residual.quantile(0.9, "lower") / 1.645).over("bin"),
        own_scale.over("row"),
        1e-6 * pl.col("corrected").abs() + 1e-12,  # entries may round their values
    )
    scales = frame.with_columns(bin=bins).select(scale).to_series().to_numpy()
    deviations: np.ndarray = (values - truth) * np.sign(consensus - truth) / scales
    frame = frame.with_columns(
        vote_count=np.count_nonzero(deviations > OUTLIER_DEVIATIONS, axis=0),
        strength=residual / scales,
    )
    return frame.filter(pl.col("vote_count") > 0).with_columns(
        pl.col("corrected").round_sig_figs(7), current="truth"
    )
