"""Read a solution, and complete its targets from the training file."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from client.errors import FileError, InputError
from scoring.column import Column
from scoring.tables import TOTAL_LABEL, InputFile
from scoring.tasks.forecast.history import compute_scales, count_revealed_series, read_history
from scoring.tasks.forecast.tables import QUANTILE_COLUMN, SeriesTable, check_complete
from scoring.tasks.native import ParsedSolution, SolutionContext
from scoring.tasks.ragged import RaggedArray
from scoring.tasks.regression import compute_clip_bounds


def read_forecast_solution(file: InputFile, context: SolutionContext) -> ParsedSolution:
    table = SeriesTable(file, context.id_column, context.limits, context.annotation_names)
    if context.id_column != "id":
        table.names.require_indices([context.id_column], "Correct `id_column`.")
    if context.target_columns:
        indices = table.names.require_indices(context.target_columns, "Correct `target_columns`.")
    else:
        indices = table.select_value_indices()
    if table.time_index in indices:
        table.names.reject(
            "`target_columns` names the column of times, which is public. Rename it."
        )
    if table.time_index is not None and indices[1:]:
        table.names.reject("A table with a row for each step has one target column. Name one.")
    names = [table.names.names[index] for index in indices]
    if len(set(names)) < len(names) or any(map(QUANTILE_COLUMN.fullmatch, names)):
        table.names.reject("Give each column of values its own name, and none that of a quantile.")
    rows = table.read_rows([indices])
    [truth] = rows.series
    if table.id_name and not table.has_named_ids and np.isfinite(rows.ids.to_numbers()).all():
        table.names.reject(
            "Found no column of ids: the first holds numbers. Add the column `id`, or name this "
            "one in `id_column`."
        )
    check_complete(truth, rows.ids)

    targets = truth.to_lists("target").to_frame()
    targets = targets.with_columns(levels=context.options.quantiles, scale=np.nan)
    inputs = pl.DataFrame({"horizon": truth.lengths}).with_columns(
        times=pl.lit(None, pl.List(pl.String))
    )
    facts: dict[str, Any] = {"value_names": names, "time_name": None, "bounds": []}
    if rows.times is not None and table.time_index is not None:
        inputs = inputs.with_columns(times=rows.times)
        facts["time_name"] = table.names.names[table.time_index]
    history = _read_own_history(rows.ids, names, context)
    _reject_totals(rows.ids, history)
    if history is not None:
        _check_not_revealed(history, truth, context)
        scales = compute_scales(history, context.options.season_length)
        if "mase" in context.metrics:
            _check_scales(scales, rows.ids, context.options.season_length)
        targets = targets.with_columns(scale=pl.Series(np.where(scales > 0, scales, np.nan)))
        facts["bounds"] = list(compute_clip_bounds(history.values[~np.isnan(history.values)]))
    return ParsedSolution(
        targets, rows.ids, inputs, facts, rows.annotations, id_column=table.id_name or None
    )


def _read_own_history(
    ids: Column, value_names: Sequence[str], context: SolutionContext
) -> RaggedArray | None:
    """None if no training file is needed, and none that was found by its name is usable."""
    needs_history = "mase" in context.metrics
    if context.train is None:
        if needs_history:
            raise InputError(
                "MASE needs each series' training values. Add a public training file, and choose "
                "it as the training file (`options.train`)."
            )
        return None
    file = InputFile(context.train.name, context.train.read_bytes())
    try:
        history = read_history(file, ids.cells, context.id_column, value_names)
        if needs_history or not history.lengths.any():
            advice = f"{file.name} has no values for this series. Add its row, with the same id."
            ids.refuse(history.lengths == 0, advice)
    except InputError:
        if needs_history or context.options.train:
            raise
        return None
    return history


def _reject_totals(ids: Column, history: RaggedArray | None) -> None:
    """A total that has training values is a series, as in hierarchical forecasting."""
    is_total = ids.cells.str.contains(f"(?i)^(?:{TOTAL_LABEL.pattern})$").to_numpy()
    ids.refuse(
        is_total if history is None else is_total & (history.lengths == 0),
        "This row looks like a summary of the others, and has no training values. Remove it, or "
        "give this series another id.",
    )


def _check_scales(scales: np.ndarray, ids: Column, season: int) -> None:
    advice = "Remove the series, change the season length, or choose another metric."
    ids.refuse(
        np.isnan(scales),
        f"MASE needs two training values that are {season:,} steps apart, and this series is too "
        f"short. {advice}",
    )
    ids.refuse(
        scales == 0,
        f"This series' training values are constant or repeat every {season:,} steps, so MASE "
        f"would divide by 0. {advice}",
    )


def _check_not_revealed(history: RaggedArray, truth: RaggedArray, context: SolutionContext) -> None:
    """Coincidence may explain a few values, or a minority of the series."""
    count = count_revealed_series(history, truth)
    if context.train and 2 * count > len(truth.lengths) and len(truth.values) >= 20:
        message = f"{count:,} of these series end with the values to forecast. Remove those values."
        raise FileError(context.train.name, message)
