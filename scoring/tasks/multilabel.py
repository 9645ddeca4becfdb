"""Any number of labels for each example: a set in one column, or a column per label."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from pydantic import Field

from client.errors import InputError
from scoring.column import Column
from scoring.metrics.frames import list_columns
from scoring.tables.column_names import ColumnNames, join_names
from scoring.tasks import labels
from scoring.tasks.base import DatasetFacts, PredictionColumns, TaskOptions, TaskType
from scoring.tasks.frames import build_struct, unpack_columns

if TYPE_CHECKING:
    from scoring.entries.schema import PredictionSchema

SEPARATORS = "|;,"  # and otherwise whitespace


class MultilabelOptions(TaskOptions):
    classes: list[labels.Label] | None = Field(
        default=None,
        min_length=1,
        title="Labels",
        description="The labels that a submission may use. By default, those of the training data.",
    )
    separator: str | None = Field(
        default=None,
        min_length=1,
        max_length=1,
        title="Separator",
        description="The character between the labels of one example. By default, it is detected.",
    )
    threshold: labels.Threshold = Field(
        default=labels.DEFAULT_THRESHOLD,
        title="Threshold",
        description="A probability above it predicts the label.",
    )


class Multilabel(TaskType):
    name = "multilabel"
    default_metrics = ("micro_f1", "macro_f1")
    Options = MultilabelOptions
    has_label_sets = True
    allows_several_targets = True
    whole_lines = True
    missing_cells = ()

    def resolve_options(self, options: MultilabelOptions, facts: DatasetFacts) -> dict[str, Any]:
        if _has_label_columns(facts.schema):
            classes: list[str] | None = list(facts.schema.target_columns)
            return options.model_dump() | {
                "classes": classes,
                "separator": options.separator or " ",
            }
        cells = pl.concat(column.cells for column in facts.train or facts.solution)
        cells = cells.filter(~cells.str.starts_with("["))
        used = (mark for mark in SEPARATORS if cells.str.contains(mark, literal=True).any())
        separator = options.separator or next(used, " ")
        if not (classes := options.classes and list(dict.fromkeys(options.classes))):
            if facts.train:
                items = _split_sets(facts.train[0].cells, separator)["label"]
                classes = labels.sort_classes(items.unique()) or None
            elif len(facts.sample_names) > 1:
                classes = list(facts.sample_names)
        if not classes and facts.schema.needs_scores:
            raise InputError(
                "These metrics need a probability for each label, so the labels must be public. "
                "Add a training file, or list them in `options.classes`."
            )
        return options.model_dump() | {"classes": classes, "separator": separator}

    def parse_targets(self, columns: Sequence[Column], schema: PredictionSchema) -> pl.DataFrame:
        if _has_label_columns(schema):
            flags = []
            for column in columns:
                numbers = column.to_numbers_or_booleans()
                column.refuse((numbers != 0) & (numbers != 1), "Write 1 or 0.")
                flags.append(numbers == 1)
            return build_struct("target", schema.target_columns, flags).to_frame()
        [column], classes = columns, schema.options["classes"]
        items = _split_sets(column.cells, schema.options["separator"])
        matched = labels.match_hidden_labels(items["label"], classes, column.file)
        return _collect_sets(items["row"], matched, len(column)).to_frame("target")

    def select_columns(
        self, names: ColumnNames, schema: PredictionSchema
    ) -> PredictionColumns[int]:
        classes = schema.options["classes"]
        if classes and (indices := labels.find_class_columns(names, classes)):
            return PredictionColumns(scores=indices)
        if _has_label_columns(schema):
            advice = "Write a column for each label."
            return PredictionColumns(scores=names.require_indices(classes, advice))
        return super().select_columns(names, schema)

    def parse_predictions(
        self, columns: PredictionColumns[Column], schema: PredictionSchema
    ) -> pl.DataFrame:
        if columns.scores:
            advice = "Write 1, 0 or a probability between them."
            scores = [
                labels.parse_probabilities(column, advice, allows_booleans=True)
                for column in columns.scores
            ]
            return self._build_predictions(scores, schema)
        [column], classes = columns.values, schema.options["classes"]
        items = _split_sets(column.cells, separator := schema.options["separator"])
        matched = labels.match_labels(items["label"], classes)
        is_unknown = np.zeros(len(column), bool)
        is_unknown[items["row"].filter(matched.is_null()).to_numpy()] = True
        advice = f"Write labels separated by {separator!r}, out of {join_names(classes or [])}."
        column.refuse(is_unknown, advice)
        if schema.needs_scores:
            advice = "This dataset is scored on probabilities. Write a column for each label"
            column.reject_row(0, f"{advice}: {join_names(classes)}.")
        return _collect_sets(items["row"], matched, len(column)).to_frame("prediction")

    def make_sample_predictions(
        self, schema: PredictionSchema, rng: np.random.Generator, row_count: int
    ) -> pl.DataFrame:
        classes = schema.options["classes"] or ["label"]
        if _has_label_columns(schema) or schema.needs_scores:
            return self._build_predictions(
                list(rng.random((len(classes), row_count)).round(4)), schema
            )
        drawn = pl.Series(classes).gather(rng.integers(len(classes), size=row_count))
        return _collect_sets(pl.Series(np.arange(row_count)), drawn, row_count).to_frame(
            "prediction"
        )

    def make_perfect_predictions(
        self, targets: pl.DataFrame, schema: PredictionSchema
    ) -> pl.DataFrame:
        target, classes = targets["target"], schema.options["classes"]
        if _has_label_columns(schema):
            flags = list_columns(target)
        elif schema.needs_scores:
            flags = [target.list.contains(name) for name in classes]
        else:
            return target.to_frame("prediction")
        scores = build_struct("score", classes, [each.cast(pl.Float64) for each in flags])
        return pl.DataFrame([target.rename("prediction"), scores])

    def format_predictions(
        self, predictions: pl.DataFrame, schema: PredictionSchema
    ) -> pl.DataFrame:
        if "score" in predictions:
            names = labels.list_class_columns(schema.options["classes"], schema.id_column)
            return unpack_columns(predictions["score"], names)
        if _has_label_columns(schema):
            return super().format_predictions(predictions, schema).cast(pl.Int8)
        sets, separator = predictions["prediction"], schema.options["separator"]
        if sets.explode().str.contains(separator, literal=True).any():
            text = '["' + sets.list.join('", "') + '"]'
        else:
            text = sets.list.join(separator)
        return text.to_frame(schema.target_columns[0])

    def describe_predictions(self, schema: PredictionSchema) -> str:
        classes, separator = schema.options["classes"], schema.options["separator"]
        names = labels.list_class_columns(classes or [], schema.id_column)
        per_label = (
            f"a column for each label ({labels.format_code_list(names, 30)}), with 1, 0 or "
            f"a probability. One above {schema.options['threshold']:g} predicts the label."
        )
        if _has_label_columns(schema) or schema.needs_scores:
            return f"Write {per_label}"
        mark = "spaces" if separator == " " else labels.format_code(separator)
        sets = (
            f"In {labels.format_code(schema.target_columns[0])}, write the labels that apply, "
            f"separated by {mark}, or nothing if none does."
        )
        return f"{sets} Or write {per_label}" if classes else sets

    def _build_predictions(
        self, scores: list[np.ndarray], schema: PredictionSchema
    ) -> pl.DataFrame:
        classes = schema.options["classes"]
        flags = [each > schema.options["threshold"] for each in scores]
        if _has_label_columns(schema):
            predicted = build_struct("prediction", classes, flags)
        else:
            indices, rows = np.nonzero(flags)
            predicted = _collect_sets(pl.Series(rows), pl.Series(classes)[indices], len(scores[0]))
        return pl.DataFrame(
            [predicted.rename("prediction"), build_struct("score", classes, scores)]
        )


def _has_label_columns(schema: PredictionSchema) -> bool:
    return len(schema.target_columns) > 1


def _split_sets(cells: pl.Series, separator: str) -> pl.DataFrame:
    """A `row` and a `label` for each label. A cell may also be a JSON or Python list."""
    cell = pl.col("label")
    is_list = cell.str.contains(r"(?s)^\[.*\]$")
    listed = cell.str.extract_all(r""""[^"]*"|'[^']*'|[^\s,\[\]]+""")
    split = cell.str.extract_all(r"\S+") if separator == " " else cell.str.split(separator)
    items = cells.to_frame("label").with_row_index("row")
    parts = [
        items.filter(is_list)
        .with_columns(listed)
        .explode("label")
        .with_columns(cell.str.strip_chars("\"'")),
        items.filter(~is_list).with_columns(split).explode("label"),
    ]
    return pl.concat(parts).with_columns(cell.str.strip_chars()).filter(cell != "")


def _collect_sets(rows: pl.Series, names: pl.Series, row_count: int) -> pl.Series:
    """The sorted, distinct `names` of each row."""
    items = pl.DataFrame({"row": rows.cast(pl.Int64), "label": names.cast(pl.String)}).unique()
    sets = items.sort("row", "label").group_by("row", maintain_order=True).agg("label")
    every_row = pl.DataFrame({"row": np.arange(row_count)})
    joined = every_row.join(sets, on="row", how="left", maintain_order="left")
    return joined.select(pl.col("label").fill_null([])).to_series()


TASK = Multilabel()
