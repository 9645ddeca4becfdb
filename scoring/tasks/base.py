"""The base class of task types."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from client.formats.text import quote_text
from scoring.analysis import label_errors
from scoring.column import Column
from scoring.metrics.frames import build_prediction_frame, list_columns
from scoring.tables import InputFile
from scoring.tables.column_names import ColumnNames, join_names
from scoring.tables.limits import TableLimits, get_table_limits
from scoring.tasks.frames import unpack_columns
from scoring.tasks.labels import format_code, format_code_list
from scoring.tasks.positional import PositionalFormat
from scoring.tasks.reference_methods import PublicData

if TYPE_CHECKING:
    from scoring.entries.schema import PredictionSchema

MAX_SUMMARY_ROWS = 100_000


class TaskOptions(BaseModel):
    """The `options` of a dataset in challenge.toml."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class PredictionColumns[T](NamedTuple):
    """The columns of an entry's table that a task reads, or their indices."""

    values: Sequence[T] = ()
    """One for each target column, or none."""
    scores: Sequence[T] = ()


class DatasetFacts(NamedTuple):
    """What a task may derive its classes and bounds from."""

    schema: PredictionSchema
    """Without `options`."""
    train: Sequence[Column] | None
    """The target columns of the public training file."""
    sample_names: Sequence[str]
    """The columns of the public sample submission, without the id."""
    solution: Sequence[Column]
    """The target columns of each solution file. Secret: only their format may be derived."""


class TaskType(PositionalFormat):
    """How one kind of label is parsed and written. Its metrics name it as their `task`.

    For table datasets, a task implements `parse_targets`, `parse_predictions` and
    `make_sample_predictions`. For the 2006 layout, see `PositionalFormat`.
    """

    name: str
    default_metrics: tuple[str, ...]
    title = ""
    """For pages. By default, `label` is made from the name."""
    solution_format = ""
    """What an organizer uploads as the ground truth, as a phrase for pages."""
    row_nouns = ("row", "rows")
    is_native = False
    """Whether this is a `NativeTask`."""
    is_program = False
    """Whether the organizer's program reads the entry and the solution, and nothing here does."""
    has_examples = True
    """Whether targets and predictions are known by example, as analyses and learners need."""
    has_target_cells = True
    """Whether an id and a cell for each target make a solution, so the wizard may split a table."""
    file_options: tuple[str, ...] = ()
    """The options whose values are paths of public files."""
    reference_file_options: tuple[str, ...] = ()
    """Those of `file_options` whose files only a reference entry reads."""
    public_file_description = ""
    """Of the files from `write_public_files`, for the data page."""
    scores_use_train = False
    """Whether the training file changes a score. It is then versioned with the labels."""
    has_classes = False
    has_label_sets = False  # whether a target is a list of labels, or a struct of flags
    Options: type[TaskOptions] = TaskOptions
    allows_several_targets = False
    allows_several_solutions = False
    """Whether `solution` may list several files for a split. For native tasks only."""
    # A training row with such a target is unlabelled.
    missing_cells: tuple[str, ...] = ("", "NA", "N/A", "NaN", "nan", "null")

    @property
    def label(self) -> str:
        default = self.name.replace("_", " ") + " classification" * self.has_classes
        return self.title or default.capitalize()

    @property
    def supports_tables(self) -> bool:
        return type(self).parse_targets is not TaskType.parse_targets

    @property
    def has_statistics(self) -> bool:
        return type(self).compute_statistics is not TaskType.compute_statistics

    def compute_statistics(
        self, targets: pl.DataFrame, predictions: pl.DataFrame, metric_names: Sequence[str]
    ) -> pl.DataFrame:
        """Costly per-example statistics, which the site stores and appends to `predictions`.

        A metric reads its columns if `predictions` has them, and otherwise computes them.
        """
        return pl.DataFrame()

    def rate_solution(self, name: str, head: str) -> float:
        """How certain it is, from 0 to 1, that a file which starts with `head` is a solution."""
        return 0.0

    def suggest_options(self, name: str, head: str) -> dict[str, Any]:
        """The options that the wizard preselects for a solution which starts with `head`."""
        return {}

    def read_attributes(self, file: InputFile, id_column: str) -> pl.DataFrame | None:
        """`id_column` and the possible group and slice columns of a solution that is no table."""
        return None

    def describe_options(self, options: Any) -> str:
        """Sentences for the rules: each of `options` that has a title and a value."""
        items = []
        for name, field in type(options).model_fields.items():
            if field.title and (value := getattr(options, name)) is not None:
                extra = field.json_schema_extra
                labels: Any = extra.get("labels", {}) if isinstance(extra, dict) else {}
                items.append(f"{field.title}: {_format_option(value, labels)}.")
        return " ".join(items)

    def describe_signature(self, schema: PredictionSchema) -> str:
        """Markdown for the rules, on what the dataset's files decide about its metrics."""
        return ""

    def write_public_files(self, schema: PredictionSchema) -> dict[str, bytes]:
        """Files for participants, by name, unless the organizer has a public file of that name."""
        return {}

    def get_unmet_requirement(self, metric_name: str, targets: pl.DataFrame) -> str | None:
        """A sentence on what a metric lacks, if it was chosen after `targets` were stored."""
        return None

    def get_limits(self, schema: PredictionSchema) -> TableLimits:
        """The size limits of an entry's file."""
        return get_table_limits(sum(schema.rows.values()), schema.column_count)

    def get_suffix(self, schema: PredictionSchema) -> str:
        """The extension of the prediction files that the site writes, without the dot."""
        return "csv" if schema.id_column else "txt"

    def resolve_options(self, options: Any, facts: DatasetFacts) -> dict[str, Any]:
        """`options` as JSON values, completed from `facts`. The result is public."""
        return options.model_dump()

    def parse_targets(self, columns: Sequence[Column], schema: PredictionSchema) -> pl.DataFrame:
        """The `target` of each row of one split. Raises InputError."""
        raise NotImplementedError

    def select_columns(
        self, names: ColumnNames, schema: PredictionSchema
    ) -> PredictionColumns[int]:
        """The columns with the targets' names, or the only one. `names` lacks the id column."""
        if len(schema.target_columns) > 1:
            advice = "Write a column for each target."
            return PredictionColumns(names.require_indices(schema.target_columns, advice))
        [target], others = schema.target_columns, names.list_data_indices()
        index = names.find_index(target, "prediction")
        if index is None and len(others) != 1:
            found = f" Found {join_names(names.names[i] for i in others)}." if others else ""
            advice = "Give the column of predictions that name."
            names.reject(f"A column is missing: {quote_text(target)}.{found} {advice}")
        return PredictionColumns(others if index is None else [index])

    def parse_predictions(
        self, columns: PredictionColumns[Column], schema: PredictionSchema
    ) -> pl.DataFrame:
        """The `prediction`, and any `score`, of each row of the file. Raises InputError.

        The schema's metrics may decide what is rejected, but never a value.
        """
        raise NotImplementedError

    def make_sample_predictions(
        self, schema: PredictionSchema, rng: np.random.Generator, row_count: int
    ) -> pl.DataFrame:
        """Random predictions that would be accepted."""
        assert schema.train_labels is not None
        return build_prediction_frame(self.predict_random(schema.train_labels, row_count, rng))

    def make_perfect_predictions(
        self, targets: pl.DataFrame, schema: PredictionSchema
    ) -> pl.DataFrame:
        if schema.is_table:
            return targets.select(prediction="target")
        return build_prediction_frame(self.predict_perfect(targets["target"].to_numpy()))

    def make_constant_predictions(
        self, schema: PredictionSchema, train_targets: pl.DataFrame | None, row_count: int
    ) -> pl.DataFrame:
        """The mean or the commonest value of the training targets, for every row."""
        if schema.train_labels is not None:
            return build_prediction_frame(self.predict_constant(schema.train_labels, row_count))
        if train_targets is None:
            examples = self.make_sample_predictions(schema, np.random.default_rng(0), 100)
        else:
            step = 1 + len(train_targets) // MAX_SUMMARY_ROWS
            examples = self.make_perfect_predictions(train_targets.gather_every(step), schema)
        return pl.DataFrame(list(map(_summarize_column, examples)))[np.zeros(row_count, np.uint32)]

    def format_targets(self, targets: pl.DataFrame, schema: PredictionSchema) -> pl.DataFrame:
        """The columns of a table from which `parse_targets` reads the same values."""
        return self.format_predictions(targets.select(prediction="target"), schema)

    def format_predictions(
        self, predictions: pl.DataFrame, schema: PredictionSchema
    ) -> pl.DataFrame:
        """The columns of a table from which `parse_predictions` reads the same values."""
        return unpack_columns(predictions["prediction"], schema.target_columns)

    def format_submission(
        self, predictions: pl.DataFrame, schema: PredictionSchema
    ) -> pl.DataFrame:
        """The columns that a metric file gets: as nearly as possible, those that were sent."""
        return self.format_predictions(predictions, schema)

    def format_classes(self, values: pl.Series, schema: PredictionSchema) -> pl.Series:
        """Values of the `target` column of a task with classes, as the organizer writes them."""
        if schema.is_table:
            values = self.format_targets(values.to_frame("target"), schema).to_series()
        return values.cast(pl.String)

    def find_suspected_errors(
        self, targets: pl.DataFrame, entries: Sequence[pl.DataFrame], schema: PredictionSchema
    ) -> pl.DataFrame:
        """What most of the strong `entries` contradict alike, as `label_errors.SUSPECT_SCHEMA`.

        The default covers classes, numbers and label sets, and structs or aligned lists of them.
        """
        target = targets["target"]
        if self.has_label_sets and target.dtype == pl.List:
            return label_errors.find_suspected_labels(target, entries)
        found = label_errors.find_suspected_items(target, entries)
        return found.with_columns(
            self.format_classes(found[name].cast(target.dtype), schema).alias(name)
            for name in ("current", "corrected")
            if self.has_classes and len(found)
        )

    def describe_items(self, items: pl.DataFrame, data: PublicData, part: str) -> list[str]:
        """For each row of `items`, the public input by which to judge a suspected label error.

        Its columns are `item`, `index` in `data.schema.ids[part]`, and the schema's inputs.
        """
        return [""] * len(items)

    def correct_target(
        self, target: Any, item: str, corrected: str, schema: PredictionSchema
    ) -> Any:
        """One row's Python `target`, with a suspected error corrected. Raises InputError."""
        if self.has_label_sets and isinstance(target, list):
            return label_errors.correct_label(target, item, corrected)
        if self.has_classes and schema.is_table:
            column = Column("", pl.Series([corrected]), np.zeros(1, int))
            return self.parse_targets([column], schema)["target"].item()
        return label_errors.correct_item(target, item, corrected)

    def describe_format(self, schema: PredictionSchema) -> str:
        """Markdown for the submit page."""
        if not schema.is_table:
            return self.format_help
        if schema.id_column is None:
            layout = "Send a text file with one prediction a line, in the order of the data file."
        else:
            layout = (
                f"Send a table with a header, the column {format_code(schema.id_column)} and one "
                "row for each id, in any order."
            )
        return f"{layout} {self.describe_predictions(schema)}"

    def describe_predictions(self, schema: PredictionSchema) -> str:
        return f"Predictions go in {format_code_list(schema.target_columns)}."


def _format_option(value: Any, labels: dict[Any, str]) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return format_code_list(list(map(str, value)), 30)
    return labels.get(value) or format_code(str(value))


def _summarize_column(series: pl.Series) -> pl.Series:
    if series.dtype == pl.Struct:
        fields = [_summarize_column(field) for field in list_columns(series)]
        return pl.DataFrame(fields).to_struct(series.name)
    if series.dtype.is_float():
        return pl.Series(series.name, [series.mean()])
    counts = series.to_frame("value").group_by("value", maintain_order=True).len()
    return counts["value"].gather(counts["len"].arg_max() or 0).rename(series.name)
