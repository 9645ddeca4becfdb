"""Parse a table's column of binary labels or probabilities."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from client.errors import FileError
from client.formats.text import cast_to_floats
from scoring.column import Column
from scoring.tasks.base import DatasetFacts, TaskType
from scoring.tasks.labels import match_labels, normalize_labels, sort_classes

if TYPE_CHECKING:
    from scoring.entries.schema import PredictionSchema


def find_classes(facts: DatasetFacts) -> list[str]:
    """From the training file, or else the solution: every binary one has both its labels."""
    train = facts.train or []
    for columns in filter(None, (train, [*train, *facts.solution])):
        counts = pl.concat(column.cells.rename("name").value_counts() for column in columns)
        counts = counts.filter(~pl.col("name").is_in(TaskType.missing_cells))
        by_key = counts.group_by(normalize_labels(counts["name"]).rename("key")).agg(
            pl.col("name").min(), pl.col("count").sum()
        )
        if len(by_key) > 1:  # the rows of a third label are reported later
            return sort_classes(by_key.sort("count", "key").tail(2)["name"])
    message = "Found fewer than two distinct labels. A binary dataset needs rows of both classes."
    raise FileError(facts.solution[0].file, message)


def parse_signs(column: Column, classes: Sequence[str]) -> np.ndarray:
    """-1 or +1 for a label, and 0 for any other cell."""
    negative, positive = cast_to_floats(pl.Series(classes))
    if np.isnan([negative, positive]).any():
        matched = match_labels(column.cells, classes)
        return matched.replace_strict(classes, [-1, 1], default=0, return_dtype=pl.Int8).to_numpy()
    if positive == 1 and negative in (0, -1):
        numbers = column.to_numbers_or_booleans()
        is_negative = (numbers == negative) | (numbers == 0)
    else:
        numbers = column.to_numbers()
        is_negative = numbers == negative
    return (numbers == positive).astype(np.int8) - is_negative


def parse_only_column(
    column: Column, schema: PredictionSchema, label_advice: str, probability: str
) -> pl.DataFrame:
    """Labels if every cell is one, and otherwise probabilities."""
    classes, numbers = schema.options["classes"], column.to_numbers()
    is_probability = (numbers >= 0) & (numbers <= 1)
    has_words = np.isnan(cast_to_floats(pl.Series(classes))).all()
    if has_words and is_probability.all():
        return apply_threshold(numbers, schema)
    signs = parse_signs(column, classes)
    if signs.all():
        if np.array_equal(signs > 0, numbers):  # 1 and 0 are probabilities too
            return pl.DataFrame({"prediction": signs, "score": numbers})
        if schema.needs_probabilities:
            column.reject_row(0, f"This dataset is scored on probabilities. Write {probability}.")
        return pl.DataFrame({"prediction": signs})
    if np.count_nonzero(signs) >= np.count_nonzero(is_probability) and not is_probability.all():
        column.refuse(signs == 0, f"{label_advice} in every row, or {probability} in every row.")
    advice = f"Write {probability}."
    if not schema.needs_probabilities and np.isfinite(numbers).all():
        advice += " Other scores go in a column named `score`"
        advice += ", beside a column of labels." if schema.needs_labels else "."
    column.refuse(~is_probability, advice)
    return apply_threshold(numbers, schema)


def apply_threshold(scores: np.ndarray, schema: PredictionSchema) -> pl.DataFrame:
    signs = (scores > schema.options["threshold"]).astype(np.int8) * 2 - 1
    return pl.DataFrame({"prediction": signs, "score": scores})
