"""Any number of named classes."""

import math
import unicodedata
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from pydantic import Field

from client.errors import InputError
from client.formats.labels import MAX_CLASS_NAME_LENGTH, read_classes
from scoring.column import Column, parse_number
from scoring.tables.column_names import ColumnNames, join_names
from scoring.tasks.base import DatasetFacts, PredictionColumns, TaskOptions, TaskType
from scoring.tasks.frames import build_struct, unpack_columns
from scoring.tasks.labels import (
    Label,
    find_class_columns,
    format_code,
    format_code_list,
    list_class_columns,
    match_hidden_labels,
    match_labels,
    parse_probabilities,
    sort_classes,
)

if TYPE_CHECKING:
    from scoring.entries.schema import PredictionSchema

MAX_CLASSES_SHOWN = 8


class MulticlassOptions(TaskOptions):
    classes: list[Label] | None = Field(
        default=None,
        min_length=2,
        title="Classes",
        description="The labels that a submission may use. By default, those of the training data.",
    )


class Multiclass(TaskType):
    name = "multiclass"
    default_metrics = ("accuracy", "ber", "macro_f1")
    has_classes = True
    Options = MulticlassOptions
    allows_several_targets = True  # one-hot: a column per class
    missing_cells = ("",)
    format_help = (
        "`NAME_SPLIT.resu` holds one class name a line, in the order of the data file, spelled as "
        "in the training labels, in any letter case. In its place you may send `NAME_SPLIT.csv`, "
        "with a `prediction` column."
    )

    def resolve_options(self, options: MulticlassOptions, facts: DatasetFacts) -> dict[str, Any]:
        """`classes` is None if no public fact gives them. Any label is then accepted."""
        classes = None
        if len(facts.schema.target_columns) > 1:
            classes = list(facts.schema.target_columns)
        elif options.classes:
            classes = list(dict.fromkeys(options.classes))
        else:
            in_train = sort_classes(facts.train[0].cells.unique()) if facts.train else []
            in_sample = list(dict.fromkeys(facts.sample_names))
            # Columns per class may name classes that the training file lacks.
            names_classes = match_labels(pl.Series(in_train, dtype=pl.String), in_sample)
            has_columns = len(in_sample) > 1 and not names_classes.has_nulls()
            is_labelled = facts.schema.target_columns[0] in in_sample
            classes = in_sample if has_columns and not is_labelled else in_train or None
        if classes is None and facts.schema.needs_scores:
            raise InputError(
                "These metrics need a probability for each class, so the classes must be public. "
                "Add a training file or a sample submission, or list them in `options.classes`."
            )
        return {"classes": classes}

    def parse_targets(self, columns: Sequence[Column], schema: PredictionSchema) -> pl.DataFrame:
        first, classes = columns[0], schema.options["classes"]
        if len(columns) > 1:
            flags = np.array([column.to_numbers_or_booleans() for column in columns])
            is_one_hot = ((flags == 1).sum(axis=0) == 1) & ((flags != 0).sum(axis=0) == 1)
            first.refuse(
                ~is_one_hot, "Write 1 in the column of the row's class, and 0 in the others."
            )
            return pl.Series("target", classes).gather(flags.argmax(axis=0)).to_frame()
        _check_lengths(first)
        if classes is None:
            advice = (
                "An entry would look like probabilities. List the classes in `options.classes`."
            )
            first.refuse(_find_probabilities(first), advice)
        return match_hidden_labels(first.cells, classes, first.file).to_frame("target")

    def select_columns(
        self, names: ColumnNames, schema: PredictionSchema
    ) -> PredictionColumns[int]:
        classes, others = schema.options["classes"], names.list_data_indices()
        has_one_target = len(schema.target_columns) == 1
        label = names.find_index(*schema.target_columns[:has_one_target], "prediction")
        # The metrics may only reject: `verify` parses without them, and must read the same columns.
        indices = find_class_columns(names, classes) if classes else None
        if classes and not indices and all(map(names.has_name, classes)):
            indices = names.require_indices(classes, "Write a column for each class.")
        if indices:
            return PredictionColumns([] if label is None or label in indices else [label], indices)
        if classes and (schema.needs_scores or (label is None and len(others) != 1)):
            advice = "Write a column of probabilities for each class"
            alternative = "." if schema.needs_scores else ", or one column of labels."
            return PredictionColumns(scores=names.require_indices(classes, advice + alternative))
        if has_one_target:
            return super().select_columns(names, schema)
        return PredictionColumns(others if label is None else [label])

    def parse_predictions(
        self, columns: PredictionColumns[Column], schema: PredictionSchema
    ) -> pl.DataFrame:
        classes = schema.options["classes"]
        if columns.scores:
            scores = [parse_probabilities(column) for column in columns.scores]
            predictions, largest = _select_likeliest(scores, classes)
            columns.scores[0].refuse(
                largest == 0, "Give some class of this row a probability above 0."
            )
            if columns.values:
                return predictions.with_columns(_parse_labels(columns.values[0], classes))
            return predictions
        [column] = columns.values
        if schema.needs_scores:
            advice = (
                "This dataset is scored on probabilities. Write a header and a column per class"
            )
            column.reject_row(0, f"{advice}: {join_names(classes)}.")
        return _parse_labels(column, classes).to_frame()

    def make_sample_predictions(
        self, schema: PredictionSchema, rng: np.random.Generator, row_count: int
    ) -> pl.DataFrame:
        if not schema.is_table:
            return super().make_sample_predictions(schema, rng, row_count)
        classes = schema.options["classes"] or ["label"]
        if schema.needs_scores:
            scores = rng.dirichlet(np.ones(len(classes)), row_count).round(6)
            return _select_likeliest(list(scores.T), classes)[0]
        drawn = rng.integers(len(classes), size=row_count)
        return pl.Series("prediction", classes).gather(drawn).to_frame()

    def make_perfect_predictions(
        self, targets: pl.DataFrame, schema: PredictionSchema
    ) -> pl.DataFrame:
        predictions = targets.select(prediction="target")
        if not (schema.is_table and schema.needs_scores):
            return predictions
        classes = schema.options["classes"]
        flags = [(targets["target"] == name).cast(pl.Float64) for name in classes]
        return predictions.with_columns(build_struct("score", classes, flags))

    def format_targets(self, targets: pl.DataFrame, schema: PredictionSchema) -> pl.DataFrame:
        if len(names := schema.target_columns) == 1:
            return super().format_targets(targets, schema)
        return pl.DataFrame({name: (targets["target"] == name).cast(pl.Int8) for name in names})

    def format_predictions(
        self, predictions: pl.DataFrame, schema: PredictionSchema
    ) -> pl.DataFrame:
        if "score" in predictions:
            names = list_class_columns(schema.options["classes"], schema.id_column)
            return unpack_columns(predictions["score"], names)
        return predictions["prediction"].to_frame(_get_label_column(schema))

    def describe_predictions(self, schema: PredictionSchema) -> str:
        column, classes = format_code(_get_label_column(schema)), schema.options["classes"]
        if classes is None:
            return f"In {column}, write the class."
        listed = format_code_list(classes, 30)
        rule = "The likeliest class becomes the label; of several, the first in this list."
        if schema.needs_scores:
            names = format_code_list(list_class_columns(classes, schema.id_column), 30)
            return f"Write a column of probabilities for each class: {names}. {rule}"
        return (
            f"In {column}, write one of the classes: {listed}. Or write a column of probabilities "
            f"for each class, named after it. {rule}"
        )

    def read_labels(self, content: bytes, file: str) -> np.ndarray:
        return read_classes(content, file)

    def read_values(self, column: Column, labels: np.ndarray | None) -> np.ndarray:
        classes = ClassNames(labels)
        distinct = column.cells.unique().to_list()
        names = [classes.find_name(cell) or cell for cell in distinct]
        codes = column.cells.replace_strict(distinct, range(len(distinct))).to_numpy()
        # A fixed-width dtype would give every row the size of the longest name.
        values = np.array(names, dtype=object)[codes]
        if labels is not None and classes.names.isdisjoint(names):
            self.check_values(column, values, labels)  # also offline, with no training labels
        return values

    def make_label_predicate(self, labels: np.ndarray | None) -> Callable[[str], bool]:
        classes = ClassNames(labels)
        return lambda cell: classes.find_name(cell) is not None

    def check_values(self, column: Column, values: np.ndarray, train_labels: np.ndarray) -> None:
        known = ClassNames(train_labels).names
        is_unknown = np.fromiter((value not in known for value in values), bool, len(values))
        names = sorted(known)
        shown = ", ".join(names[:MAX_CLASSES_SHOWN]) + ", …" * (len(names) > MAX_CLASSES_SHOWN)
        column.refuse(is_unknown, f"Write one of the training classes: {shown}.")


def _get_label_column(schema: PredictionSchema) -> str:
    return "prediction" if len(schema.target_columns) > 1 else schema.target_columns[0]


def _parse_labels(column: Column, classes: Sequence[str] | None) -> pl.Series:
    matched = match_labels(column.cells, classes)
    if classes is None:
        _check_lengths(column)
        column.refuse((matched == "nan").to_numpy(), "Write a class for every row.")
        column.refuse(_find_probabilities(column), "This is a probability. Write the row's class.")
    advice = f"Write one of the classes: {join_names(classes or [])}."
    column.refuse(matched.is_null().to_numpy(), advice)
    return matched.rename("prediction")


def _find_probabilities(column: Column) -> np.ndarray:
    numbers = column.to_numbers()
    return (numbers > 0) & (numbers < 1)


def _check_lengths(column: Column) -> None:
    is_valid = column.cells.str.len_chars().is_between(1, MAX_CLASS_NAME_LENGTH)
    advice = f"Write a class, in at most {MAX_CLASS_NAME_LENGTH} characters."
    column.refuse(~is_valid.to_numpy(), advice)


def _select_likeliest(
    scores: Sequence[np.ndarray], classes: Sequence[str]
) -> tuple[pl.DataFrame, np.ndarray]:
    """The predictions, and the largest score of each row."""
    largest, indices = scores[0].copy(), np.zeros(len(scores[0]), np.uint32)
    for index, column in enumerate(scores):  # stacking the columns would copy them
        indices[column > largest] = index
        np.maximum(largest, column, out=largest)
    labels = pl.Series("prediction", classes).gather(indices)
    return pl.DataFrame([labels, build_struct("score", classes, scores)]), largest


class ClassNames:
    """Class names, found by any spelling that fits only one of them."""

    def __init__(self, labels: np.ndarray | None) -> None:
        self.names: set[str] = set() if labels is None else set(labels.tolist())
        self.by_key: dict[str | float, str | None] = {}
        for name in self.names:
            key = _normalize_name(name)
            self.by_key[key] = None if key in self.by_key else name

    def find_name(self, cell: str) -> str | None:
        return cell if cell in self.names else self.by_key.get(_normalize_name(cell))


def _normalize_name(name: str) -> str | float:
    """Class 3 comes back from numpy.savetxt as 3.000000000000000000e+00."""
    number = parse_number(name)
    if math.isfinite(number):
        return number
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


TASK = Multiclass()
