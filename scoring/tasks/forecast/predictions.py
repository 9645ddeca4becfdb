"""Read, check and write an entry's point forecasts and quantiles."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from client.errors import FileError
from client.formats.text import quote_text
from scoring.tables import InputFile, TableLimits
from scoring.tasks.forecast.metrics import format_level
from scoring.tasks.forecast.tables import (
    QUANTILE_COLUMN,
    VALUE_NAMES,
    SeriesTable,
    check_complete,
    parse_time_lists,
    sort_steps,
)
from scoring.tasks.native import ParsedPredictions
from scoring.tasks.ragged import RaggedArray

if TYPE_CHECKING:
    from scoring.entries.schema import PredictionSchema

POINT, MEDIAN = "prediction", format_level(0.5)


def read_forecasts(
    file: InputFile, schema: PredictionSchema, limits: TableLimits
) -> ParsedPredictions:
    """`prediction` and any `quantiles`, and for `check_forecasts`, `line` and any `times`."""
    table = SeriesTable(file, schema.id_column, limits)
    groups = _group_columns(table, schema)
    rows = table.read_rows(list(groups.values()))
    lists = {}
    for name, series in zip(groups, rows.series, strict=True):
        check_complete(series, rows.ids, "forecast" if name == POINT else f"{name} value")
        advice = f"This series has more or fewer {name} values than forecasts. Write one a step."
        rows.ids.refuse(series.lengths != rows.series[0].lengths, advice)
        if bounds := get_public_bounds(schema):
            is_outside = (series.values < bounds[0]) | (series.values > bounds[1])
            advice = f"Keep this series' forecasts between {bounds[0]:,.15g} and {bounds[1]:,.15g}."
            rows.ids.refuse(series.sum_by_series(is_outside) > 0, advice)
        lists[name] = series.to_lists(name)
    columns = [lists.pop(POINT), pl.Series("line", rows.ids.lines)]
    if lists:
        columns.append(pl.DataFrame(lists).to_struct("quantiles"))
    return ParsedPredictions(
        pl.DataFrame(columns if rows.times is None else [*columns, rows.times]), rows.ids
    )


def check_forecasts(predictions: pl.DataFrame, inputs: pl.DataFrame, file: str) -> None:
    lengths, horizons = predictions[POINT].list.len(), inputs["horizon"]
    if len(rows := (lengths != horizons).arg_true()):
        row = rows[0]
        message = (
            f"The series {quote_text(inputs['id'][row])} has {lengths[row]:,} forecasts, and its "
            f"horizon is {horizons[row]:,}. Write a number for each step, and nothing after those."
        )
        more = f" The same goes for {len(rows) - 1:,} more of the series." * (len(rows) > 1)
        raise FileError(file, message + more, predictions["line"][row])
    if "times" not in predictions or inputs["times"].has_nulls():
        return
    found, expected = predictions["times"], inputs["times"]
    if len(indices := np.flatnonzero(parse_time_lists(found) != parse_time_lists(expected))):
        index = int(indices[0])
        row = horizons.cum_sum().search_sorted(index, side="right")
        message = (
            f"The series {quote_text(inputs['id'][row])} has the time "
            f"{quote_text(found.explode()[index])} where {quote_text(expected.explode()[index])} "
            "is expected. Write the times of the sample submission."
        )
        raise FileError(file, message, predictions["line"][row])


def get_public_bounds(schema: PredictionSchema) -> tuple[float, float] | None:
    """From the training values, if there are any. A huge forecast's score reveals its target."""
    bounds = schema.options["bounds"]  # two for each solution file
    return (min(bounds), max(bounds)) if bounds else None


def list_required_levels(schema: PredictionSchema) -> list[float]:
    return schema.options["quantiles"] if "pinball" in schema.metrics else []


def build_predictions(point: pl.Series, schema: PredictionSchema) -> pl.DataFrame:
    """`point` is also the forecast for each required quantile level."""
    frame = point.to_frame(POINT)
    fields = [pl.col(POINT).alias(format_level(level)) for level in list_required_levels(schema)]
    return frame.with_columns(quantiles=pl.struct(fields)) if fields else frame


def write_series(
    columns: Mapping[str, pl.Series], inputs: pl.DataFrame, schema: PredictionSchema
) -> bytes:
    """A table of the solution's form. `columns` has lists under `POINT` and the levels' names."""
    names = schema.options["value_names"]
    if not schema.data_orders:  # H2 precedes H10, as it usually does in the training file
        stem, number = pl.col("id").str.replace(r"\d+$", ""), pl.col("id").str.extract(r"(\d+)$")
        order = inputs.select(pl.arg_sort_by(stem, number.str.len_bytes(), "id")).to_series()
        inputs, columns = inputs[order], {key: each[order] for key, each in columns.items()}
    ids, horizons = inputs["id"].rename(schema.id_column or "id"), inputs["horizon"].to_numpy()
    # Only series get the organizer's names: in an expression, a name such as * is a pattern.
    if not inputs["times"].has_nulls():
        times = inputs["times"].explode().rename(schema.options["time_name"] or "step")
        cells = [ids.gather(np.arange(len(ids)).repeat(horizons)), times]
        for key, each in columns.items():
            cells.append(each.explode().rename(names[0] if key == POINT else key))
    else:
        cells = [ids]
        for key, each in columns.items():
            steps = RaggedArray.from_lists(each).to_matrix(int(horizons.max())).T
            for name, values in zip(names, steps, strict=False):
                header = name if key == POINT else f"{name}_{key}"
                cells.append(pl.Series(header, values, nan_to_null=True))
    return pl.DataFrame(cells).write_csv().encode()


def _group_columns(table: SeriesTable, schema: PredictionSchema) -> dict[str, list[int]]:
    """The columns of the point forecasts and then of each level, in the order of the steps."""
    known_names = schema.options["value_names"]
    by_key: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    for index in table.value_indices:
        name = table.names.names[index]
        match = QUANTILE_COLUMN.fullmatch(name)
        key = format_level(float(match[2])) if match else POINT
        by_key[key].append(((match[1] or "") if match else name, index))
    if POINT not in by_key and MEDIAN in by_key:
        by_key[POINT] = by_key[MEDIAN]
    levels = list(map(format_level, schema.options["quantiles"]))
    if not list_required_levels(schema) and not by_key.keys() >= set(levels):
        levels = []
    groups = {}
    for key in [POINT, *levels]:
        if key not in by_key:
            example = known_names[0] if key == POINT else f"{known_names[0]}_{key}"
            noun = "point forecasts" if key == POINT else f"the quantile {key[1:]}"
            table.names.reject(
                f"Found no column for {noun}, such as {quote_text(example)}. "
                "Write the columns of the sample submission."
            )
        names, indices = zip(*by_key[key], strict=True)
        groups[key] = [indices[each] for each in sort_steps(names, known_names)]
        if table.time_index is not None and indices[1:]:
            named = table.names.find_index(known_names[0], *VALUE_NAMES) if key == POINT else None
            if named is None:
                table.names.reject(
                    "Several columns could hold the forecasts. Keep one for each quantity."
                )
            groups[key] = [named]
    return groups
