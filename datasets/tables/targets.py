"""The target columns of a dataset together: suggestions, checks and the task's options."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
import polars as pl

from client.errors import FileError
from client.formats.text import quote_text
from datasets.label_order import discretize_labels
from datasets.tables.dependence import encode_values
from datasets.tables.given_splits import is_split_column_name
from datasets.tables.identifiers import has_identifier_name
from datasets.tables.table import Layout, Table
from datasets.tables.target import (
    MAX_CLASSES,
    TARGET_NAMES,
    Target,
    collapse_one_hot,
    suggest_target,
)
from scoring.metrics import get_metrics
from scoring.tasks import TASKS, TaskType

ONE_HOT_NAME, MIN_LABEL_COUNT, RATED_ROWS = "label", 3, 100
_SEPARATORS = (";", "|", ",", " ")
_NUMBERED_TARGET = re.compile(r"(?i)^(target|label|y)([\W_].+|[0-9]+)$")
_PROBABILITY_METRICS = {
    "binary": ("auc", "accuracy"),
    "multiclass": ("log_loss", "accuracy"),
    "multilabel": ("auc", "micro_f1"),
}


def list_table_tasks() -> list[TaskType]:
    """Return the tasks for which the site can write a solution from a table's columns."""
    return [task for task in TASKS.values() if task.supports_tables and task.has_target_cells]


def suggest_targets(table: Table, sample_columns: Sequence[str] = ()) -> list[str]:
    """`sample_columns` are those of the organizer's sample submission."""
    layout = table.layout or Layout([], [])
    labels, key = list(layout.label_columns), layout.key_column
    if not labels and suggest_target(table).casefold() not in TARGET_NAMES:
        labels = [name for name in layout.empty_columns if not is_split_column_name(name)]
    names = labels or [name for name in table.columns if not is_split_column_name(name)]
    if listed := [
        n for n in names if n in sample_columns[1:] and n != key and not has_identifier_name(n)
    ]:
        return listed
    target = suggest_target(table, names)
    if target.casefold() in TARGET_NAMES:
        return [target]
    if labels and all(table.column_types[name] != "text" for name in labels):
        return labels
    if len(numbered := list(filter(_NUMBERED_TARGET.match, names))) > 1:
        return numbered
    # Indicator columns after nothing but ids and text are labels, not one-hot features.
    indicators = list(takewhile(lambda name: _is_indicator(table, name), reversed(names)))[::-1]
    others = names[: -len(indicators)]
    is_text = [table.column_types[name] == "text" or has_identifier_name(name) for name in others]
    return (
        indicators if len(indicators) >= MIN_LABEL_COUNT and others and all(is_text) else [target]
    )


def suggest_metrics(task: str, target_count: int, sample: Table | None) -> list[str]:
    """A sample submission with fractions, or a column per class, asks for probabilities."""
    if sample and task in _PROBABILITY_METRICS:
        has_fractions = any(sample.get_values(name).dtype.is_float() for name in sample.columns[1:])
        has_class_columns = task == "multiclass" and len(sample.columns) > 2
        if has_fractions or has_class_columns:
            return list(_PROBABILITY_METRICS[task])
    is_one_hot = task == "multiclass" and target_count > 1
    return list(_PROBABILITY_METRICS[task] if is_one_hot else TASKS[task].default_metrics)


@dataclass(frozen=True, eq=False)
class Targets:
    table: Table
    names: Sequence[str]
    marker_classes: Sequence[str] = ()
    merge_spellings: bool = False

    @cached_property
    def columns(self) -> list[Target]:
        return [
            Target(self.table, n, self.marker_classes, self.merge_spellings) for n in self.names
        ]

    @cached_property
    def separator(self) -> str | None:
        """The separator, if the one target column seems to hold sets of labels."""
        cells = self.columns[0].cells.drop_nulls().unique()
        for separator in _SEPARATORS if len(self.names) == 1 else ():
            sets = cells.str.split(separator)
            label_count = sets.explode().str.strip_chars().n_unique()
            is_combined = 3 * label_count <= 2 * len(cells) and sets.list.len().n_unique() > 1
            if is_combined and MIN_LABEL_COUNT <= label_count <= MAX_CLASSES:
                return separator
        return None

    def suggest_task(self) -> str:
        cells = self.table.cells[self.names[0]].drop_nulls()
        if not self.columns[0].is_numeric and 2 * cells.n_unique() > len(cells):
            lines = cells.head(RATED_ROWS).str.replace_all(r"\s", " ").str.join("\n").item()
            ratings = {t.name: t.rate_solution("target.txt", lines) for t in list_table_tasks()}
            if any(ratings.values()) and not self.separator:
                return max(ratings, key=ratings.__getitem__)
        if len(self.names) == 1:
            return "multilabel" if self.separator else self.columns[0].suggest_task()
        if not all(_is_indicator(self.table, name) for name in self.names):
            return "regression"
        counts = (
            self.table.frame.select(self.names)
            .cast(pl.Float64, strict=False)
            .drop_nulls()
            .sum_horizontal()
        )
        return "multiclass" if len(counts) and (counts == 1).all() else "multilabel"

    def build_labels(self, task: str) -> pl.DataFrame:
        """Return the label columns to write, as text. A row with a null has no label."""
        if task == "multiclass" and len(self.names) > 1:
            name = ONE_HOT_NAME + "_" * (ONE_HOT_NAME in self.table.columns)
            return collapse_one_hot(self.table, self.names).alias(name).to_frame()
        if TASKS[task].is_native:  # as typed, and a row needs only one of several references
            has_label = pl.any_horizontal(pl.all().is_not_null())
            return self.table.cells.select(self.names).select(
                pl.when(has_label).then(pl.all().fill_null(""))
            )
        labels = pl.DataFrame([column.cells for column in self.columns])
        return labels.fill_null("") if task == "multilabel" and labels.width == 1 else labels

    def is_categorical(self, task: str) -> bool:
        return task != "regression" or not all(column.is_numeric for column in self.columns)

    def list_unsuitable_metrics(self, task: str) -> list[str]:
        """Return the metrics that are undefined for some label, such as RMSLE below 0."""
        cells = pl.concat(
            [column.cells.drop_nulls().unique().rename("") for column in self.columns]
        )
        labels = (cells if self.is_categorical(task) else cells.cast(pl.Float64)).to_numpy()
        is_numeric = all(column.is_numeric for column in self.columns)
        return [
            name
            for name, metric in get_metrics(task).items()
            if metric.target_domain
            and not (is_numeric and metric.target_domain.contains(labels).all())
        ]

    def check_held_out_labels(self) -> None:
        empty_columns = self.table.layout.empty_columns if self.table.layout else {}
        for name in (name for name in self.names if name in empty_columns):
            title = quote_text(name)
            raise FileError(
                empty_columns[name],
                f"This file has no column {title}. Upload its solution file, with an identifier "
                f"column and {title} for each row. If you have none, remove this file, and the "
                "training rows are split.",
            )

    def build_options(self, task: str, positive: str | None) -> dict[str, Any]:
        """Check that the columns suit `task`, and return the task's options."""
        self.check_held_out_labels()
        first, raise_error = self.columns[0], self.table.raise_error
        if all(len(column.classes) < 2 for column in self.columns):
            title = quote_text(first.name)
            raise_error(f"The column {title} has fewer than two values. Choose another target.")
        if TASKS[task].is_native:
            return {}
        if task == "regression":
            for column in self.columns:
                column.check_numbers()
        elif len(self.names) > 1:
            if task == "binary":
                raise_error("A binary task has one target column. Choose one, or multilabel.")
            for name in (name for name in self.names if not _is_indicator(self.table, name)):
                raise_error(
                    f"The column {quote_text(name)} has values other than 0 and 1. Choose one "
                    "target column, or regression."
                )
        elif task == "multilabel":
            found = (
                each for each in _SEPARATORS if first.cells.str.contains(each, literal=True).any()
            )
            return {"separator": self.separator or next(found, " ")}
        elif task == "binary":
            positive = first.resolve_positive(positive)
            first.check_classes()
            return {"positive_class": positive}
        elif TASKS[task].has_classes:
            first.check_classes()
        return {}


def encode_labels(labels: pl.DataFrame, is_categorical: bool) -> np.ndarray:
    """Return codes from 0 up: of each combination of classes, or of the first column's ranks."""
    if is_categorical:
        return encode_values(labels.select(pl.concat_str(pl.all(), separator="\n")).to_series())
    return encode_values(labels.to_series().cast(pl.Float64))


def compute_strata(labels: pl.DataFrame, is_categorical: bool, bin_count: int = 4) -> np.ndarray:
    return discretize_labels(encode_labels(labels, is_categorical), is_categorical, bin_count)


def _is_indicator(table: Table, name: str) -> bool:
    values = table.frame[name].drop_nulls().unique().str.to_lowercase()
    return len(values) > 0 and values.is_in(["0", "1", "0.0", "1.0", "true", "false"]).all()
