"""One or more real-valued targets."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import polars as pl
from pydantic import AfterValidator, Field

from client.entry import Prediction
from client.formats.labels import MAX_TARGET, read_targets
from scoring.column import Column
from scoring.tasks.base import DatasetFacts, PredictionColumns, TaskOptions, TaskType
from scoring.tasks.frames import build_struct
from scoring.tasks.labels import format_code, format_code_list

if TYPE_CHECKING:
    from scoring.entries.schema import PredictionSchema

# One huge prediction would outweigh all other rows, and the score would reveal its target.
MARGIN_IN_RANGES = 10

Number = Annotated[float, Field(ge=-MAX_TARGET, le=MAX_TARGET)]


class RegressionOptions(TaskOptions):
    target_range: (
        Annotated[tuple[Number, Number], AfterValidator(lambda pair: tuple(sorted(pair)))] | None
    ) = Field(
        default=None,
        title="Target range",
        description="The lowest and the highest value. By default, those of the training data.",
    )


class Regression(TaskType):
    name = "regression"
    default_metrics = ("rmse", "mae", "r2")
    Options = RegressionOptions
    allows_several_targets = True
    format_help = (
        "`NAME_SPLIT.resu` holds one number a line, in the order of the data file. In its place "
        "you may send `NAME_SPLIT.csv`, with a `prediction` column. A value may lie outside the "
        f"range of the training targets by at most {MARGIN_IN_RANGES} times that range."
    )

    def resolve_options(self, options: RegressionOptions, facts: DatasetFacts) -> dict[str, Any]:
        """`target_ranges` has the minimum and maximum of each column, if those are public."""
        ranges = None
        if options.target_range:
            ranges = [list(options.target_range)] * len(facts.schema.target_columns)
        elif facts.train:
            columns = (self.read_values(column, None) for column in facts.train)
            ranges = [[float(values.min()), float(values.max())] for values in columns]
        return {"target_ranges": ranges}

    def parse_targets(self, columns: Sequence[Column], schema: PredictionSchema) -> pl.DataFrame:
        """Without public ranges, a rejection would depend on the targets, so scoring clips."""
        values = [self.read_values(column, None) for column in columns]
        frame = _pack_columns("target", values, schema).to_frame()
        if schema.options["target_ranges"] is not None:
            return frame
        bounds = np.array([compute_clip_bounds(each) for each in values]).T
        return frame.with_columns(
            _pack_columns(name, [np.full(len(frame), bound) for bound in side], schema)
            for name, side in zip(("minimum", "maximum"), bounds, strict=True)
        )

    def parse_predictions(
        self, columns: PredictionColumns[Column], schema: PredictionSchema
    ) -> pl.DataFrame:
        values = [self.read_values(column, None) for column in columns.values]
        ranges = schema.options["target_ranges"] or []
        for column, numbers, extremes in zip(columns.values, values, ranges, strict=False):
            self.check_values(column, numbers, np.array(extremes))
        return _pack_columns("prediction", values, schema).to_frame()

    def make_sample_predictions(
        self, schema: PredictionSchema, rng: np.random.Generator, row_count: int
    ) -> pl.DataFrame:
        if not schema.is_table:
            return super().make_sample_predictions(schema, rng, row_count)
        ranges = schema.options["target_ranges"] or [(0, 1)] * len(schema.target_columns)
        values = []
        for low, high in ranges:
            drawn = pl.Series(rng.uniform(low, high, row_count)).round_sig_figs(6).clip(low, high)
            for domain in schema.prediction_domains:
                drawn = drawn.set(pl.Series(~domain.contains(drawn.to_numpy())), high)
            values.append(drawn.to_numpy())
        return _pack_columns("prediction", values, schema).to_frame()

    def describe_predictions(self, schema: PredictionSchema) -> str:
        names, ranges = schema.target_columns, schema.options["target_ranges"]
        where = f"each of {format_code_list(names, 30)}" if names[1:] else format_code(names[0])
        if ranges is None:
            limit = "A value far outside the range of the targets is clipped before scoring."
        elif names[1:]:
            limit = (
                "A value may lie outside the range of its training targets by at most "
                f"{MARGIN_IN_RANGES} times that range."
            )
        else:
            margin = _compute_margin(*ranges[0])
            limit = f"Keep it between {ranges[0][0] - margin:g} and {ranges[0][1] + margin:g}."
        requirements = (domain.requirement for domain in schema.prediction_domains)
        return " ".join([f"In {where}, write a number.", limit, *requirements])

    def read_labels(self, content: bytes, file: str) -> np.ndarray:
        return read_targets(content, file)

    def read_values(self, column: Column, labels: np.ndarray | None) -> np.ndarray:
        numbers = column.finite_numbers()
        column.refuse(abs(numbers) > MAX_TARGET, "That is too large to score. Check your model.")
        return numbers

    def check_values(self, column: Column, values: np.ndarray, train_labels: np.ndarray) -> None:
        minimum, maximum = train_labels.min(), train_labels.max()
        margin = _compute_margin(minimum, maximum)
        column.refuse(
            (values < minimum - margin) | (values > maximum + margin),
            f"The training targets run from {minimum:g} to {maximum:g}. "
            f"Keep predictions between {minimum - margin:g} and {maximum + margin:g}.",
        )

    def to_categories(self, values: np.ndarray) -> np.ndarray:
        return values > values.mean()

    def find_errors(self, labels: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The worst quarter."""
        residuals = np.abs(values - labels)
        return residuals > np.quantile(residuals, 0.75)

    def predict_constant(self, train_labels: np.ndarray, rows: int) -> Prediction:
        return Prediction(np.full(rows, train_labels.mean()))


def _compute_margin(minimum: float, maximum: float) -> float:
    return MARGIN_IN_RANGES * (maximum - minimum or abs(maximum) or 1)


def compute_clip_bounds(targets: np.ndarray) -> tuple[float, float]:
    """Multiples of a power of ten, so that a bound reveals neither extreme target."""
    minimum, maximum = targets.min(), targets.max()
    step = 10.0 ** math.ceil(math.log10(_compute_margin(minimum, maximum)))
    return (round(minimum / step) - 2) * step, (round(maximum / step) + 2) * step


def _pack_columns(name: str, columns: Sequence[np.ndarray], schema: PredictionSchema) -> pl.Series:
    if len(columns) == 1:
        return pl.Series(name, columns[0])
    return build_struct(name, schema.target_columns, columns)


TASK = Regression()
