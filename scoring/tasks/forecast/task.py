"""The task type and its options."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import polars as pl
from pydantic import AfterValidator, Field

from scoring.metrics.frames import list_columns
from scoring.tables import InputFile, TableLimits
from scoring.tables.limits import get_table_limits
from scoring.tasks.base import TaskOptions
from scoring.tasks.forecast import predictions as forecasts
from scoring.tasks.forecast.metrics import format_level
from scoring.tasks.forecast.solution import read_forecast_solution
from scoring.tasks.forecast.tables import ID_NAMES, TIME_NAMES, VALUE_NAMES
from scoring.tasks.labels import format_code, format_code_list
from scoring.tasks.native import NativeTask, ParsedPredictions, ParsedSolution, SolutionContext
from scoring.tasks.ragged import RaggedArray
from scoring.tasks.regression import compute_clip_bounds

if TYPE_CHECKING:
    from scoring.entries.schema import PredictionSchema

M4_SEASON_LENGTHS = {"hourly": 24, "monthly": 12, "quarterly": 4}

Level = Annotated[float, Field(ge=0.0001, le=0.9999)]


class ForecastOptions(TaskOptions):
    train: str | None = Field(
        default=None,
        title="Training file",
        description="The public table with each series' past values. MASE needs it.",
    )
    season_length: int = Field(
        default=1,
        ge=1,
        le=1_000_000,
        title="Season length",
        description="The steps in one season, for MASE: 24 for hours, 12 for months, 1 for none.",
    )
    quantiles: Annotated[list[Level], AfterValidator(lambda levels: sorted(set(levels)))] = Field(
        default=[0.1, 0.5, 0.9],
        min_length=1,
        max_length=99,
        title="Quantile levels",
        description="The quantiles that submissions forecast if the pinball loss is a metric.",
    )


class Forecast(NativeTask):
    name = "forecast"
    default_metrics = ("smape", "mase")
    Options = ForecastOptions
    solution_format = "a table with a row for each series, as in M4, or for each step of a series"
    row_nouns = ("series", "series")
    suffix = "csv"
    file_options = ("train",)
    scores_use_train = True

    def rate_solution(self, name: str, head: str) -> float:
        """Numbered columns may also be features, or the targets of a regression."""
        header, _, body = head.lstrip().partition("\n")
        names = [each.strip('" \r').lower() for each in re.split(r"[,;\t]", header)]
        if len(names) == 3 and names[0] in map(str.lower, ID_NAMES) and names[1] in TIME_NAMES:
            ids = [re.split(r"[,;\t]", line)[0] for line in body.splitlines()]
            return float(len(set(ids)) < len(ids)) if names[2] in VALUE_NAMES else 0.5
        if len(names) > 2 and names == [f"v{number + 1}" for number in range(len(names))]:
            return 1.0 if re.match(r'"?[A-Za-z]', body) else 0.5
        return 0.5 * (len(names) > 2 and names[1:] == [f"f{n}" for n in range(1, len(names))])

    def suggest_options(self, name: str, head: str) -> dict[str, Any]:
        lengths = [length for word, length in M4_SEASON_LENGTHS.items() if word in name.lower()]
        return {"season_length": lengths[0]} if lengths else {}

    def read_solution(self, files: Sequence[InputFile], context: SolutionContext) -> ParsedSolution:
        return read_forecast_solution(files[0], context)

    def finish_targets(self, targets: pl.DataFrame, schema: PredictionSchema) -> pl.DataFrame:
        """Without public bounds, a rejection would depend on the targets, so scoring clips."""
        if forecasts.get_public_bounds(schema):
            return targets
        lower, upper = compute_clip_bounds(targets["target"].explode().to_numpy())
        return targets.with_columns(lower_bound=lower, upper_bound=upper)

    def read_predictions(self, file: InputFile, schema: PredictionSchema) -> ParsedPredictions:
        return forecasts.read_forecasts(file, schema, self.get_limits(schema))

    def finish_predictions(
        self, predictions: pl.DataFrame, inputs: pl.DataFrame, schema: PredictionSchema, file: str
    ) -> pl.DataFrame:
        forecasts.check_forecasts(predictions, inputs, file)
        return predictions.drop("line", "times", strict=False)

    def make_random_predictions(
        self, inputs: pl.DataFrame, schema: PredictionSchema, rng: np.random.Generator
    ) -> pl.DataFrame:
        bounds = forecasts.get_public_bounds(schema) or (0, 100)
        horizons = inputs["horizon"].to_numpy()
        values = rng.uniform(0, 100, horizons.sum()).round(1).clip(*bounds)
        point = RaggedArray(values, horizons).to_lists(forecasts.POINT)
        return forecasts.build_predictions(point, schema)

    def make_perfect_predictions(
        self, targets: pl.DataFrame, schema: PredictionSchema
    ) -> pl.DataFrame:
        return forecasts.build_predictions(targets["target"], schema)

    def write_predictions(
        self, predictions: pl.DataFrame, inputs: pl.DataFrame, schema: PredictionSchema
    ) -> bytes:
        columns = {each.name: each for column in predictions for each in list_columns(column)}
        return forecasts.write_series(columns, inputs, schema)

    def write_targets(
        self, targets: pl.DataFrame, inputs: pl.DataFrame, schema: PredictionSchema
    ) -> bytes:
        return forecasts.write_series({forecasts.POINT: targets["target"]}, inputs, schema)

    def describe_options(self, options: ForecastOptions) -> str:
        return f"Season length: {options.season_length:,}."

    def describe_signature(self, schema: PredictionSchema) -> str:
        levels = ", ".join(f"{level:g}" for level in forecasts.list_required_levels(schema))
        return f"Quantile levels: {levels}." if levels else ""

    def get_unmet_requirement(self, metric_name: str, targets: pl.DataFrame) -> str | None:
        if metric_name == "mase" and targets["scale"].is_nan().any():
            return "Each series needs two training values that are one season apart, and differ."
        return None

    def get_limits(self, schema: PredictionSchema) -> TableLimits:
        """They allow for a long table, and for a wide one that is padded to the longest horizon."""
        horizons = pl.concat(inputs["horizon"] for inputs in schema.inputs.values()).to_numpy()
        group_count = 1 + len(schema.options["quantiles"])
        long = get_table_limits(int(horizons.sum()), 2 + group_count)
        return TableLimits(
            long.max_bytes // 3,
            long.max_rows,
            long.max_cells + len(horizons) * int(horizons.max()) * group_count,
            f"Write only the forecasts of the {len(horizons):,} series.",
        )

    def describe_format(self, schema: PredictionSchema) -> str:
        id_name, names = format_code(schema.id_column or "id"), schema.options["value_names"]
        horizons = pl.concat(inputs["horizon"] for inputs in schema.inputs.values()).to_numpy()
        levels = list(map(format_level, forecasts.list_required_levels(schema)))
        if time_name := schema.options["time_name"]:
            parts = [
                f"Send a table with the columns {id_name}, {format_code(time_name)} and "
                f"{format_code(names[0])}, and a row for each step of each series, in any order."
            ]
            quantile_columns = f"add the columns {format_code_list(levels, 99)}"
        else:
            parts = [
                f"Send a table with a header and a row for each series, in any order: its id in "
                f"{id_name}, then a forecast for each step."
            ]
            quantile_columns = (
                f"repeat each step's column with each of the suffixes "
                f"{format_code_list([f'_{level}' for level in levels], 99)}"
            )
        if horizons.min() == horizons.max():
            parts.append(f"The horizon is {horizons[0]:,}.")
        else:
            parts.append("Each series has its own horizon, which the sample submission shows.")
        if levels:
            parts.append(f"For the quantiles, {quantile_columns}.")
        if bounds := forecasts.get_public_bounds(schema):
            parts.append(f"Keep forecasts between {bounds[0]:,.15g} and {bounds[1]:,.15g}.")
        else:
            parts.append("A forecast far outside the range of the targets is clipped.")
        return " ".join(parts)
