"""What follows from the training values: MASE's scale, and the naive forecasts."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from scoring.tables import InputFile
from scoring.tables.file_formats import decompress_table
from scoring.tables.limits import ORGANIZER_LIMITS
from scoring.tasks.forecast.tables import SeriesTable, check_consecutive_times
from scoring.tasks.ragged import RaggedArray


def read_history(
    file: InputFile, ids: pl.Series, id_column: str | None, value_names: Sequence[str]
) -> RaggedArray:
    """The training values of each of `ids`. A series that `file` lacks is empty."""
    file = InputFile(file.name, decompress_table(file.content, file.name, ORGANIZER_LIMITS))
    table = SeriesTable(file, id_column, ORGANIZER_LIMITS)
    rows = table.read_rows([table.select_value_indices(value_names)])
    check_consecutive_times(rows)
    series = rows.series[0].trim_missing()
    if ids.equals(rows.ids.cells):
        return series
    numbers = pl.int_range(len(rows.ids), eager=True)
    indices = ids.replace_strict(rows.ids.cells, numbers, default=-1).to_numpy()
    lengths = np.where(indices < 0, 0, series.lengths[indices])
    return series.take_slices(series.starts[indices], lengths)


@np.errstate(invalid="ignore")
def compute_scales(history: RaggedArray, season_length: int) -> np.ndarray:
    """The mean absolute difference of values one season apart, or NaN if no two values are."""
    differences = np.zeros(len(history.values))
    np.subtract(
        history.values[season_length:],
        history.values[:-season_length],
        out=differences[season_length:],
    )
    first_season = RaggedArray(differences, np.minimum(history.lengths, season_length))
    offsets = (history.starts - first_season.starts).repeat(first_season.lengths)
    differences[offsets + np.arange(len(offsets))] = np.nan
    is_missing = np.isnan(differences)
    differences[is_missing] = 0
    np.abs(differences, out=differences)
    return history.sum_by_series(differences) / history.sum_by_series(~is_missing)


def repeat_last_season(
    history: RaggedArray, horizons: np.ndarray, season_length: int
) -> RaggedArray:
    """The last value stands in where the last season has none. No history may be empty."""
    forecast = RaggedArray(np.empty(horizons.sum()), horizons)
    ends = history.ends.repeat(horizons)
    indices = ends - season_length + forecast.get_steps() % season_length
    indices = np.where(indices < history.starts.repeat(horizons), ends - 1, indices)
    values, last_values = history.values[indices], history.values[ends - 1]
    return RaggedArray(np.where(np.isnan(values), last_values, values), horizons)


def count_revealed_series(history: RaggedArray, targets: RaggedArray) -> int:
    """How many histories end with their targets, unless the values before those are the same."""
    horizons = np.where(history.lengths >= 2 * targets.lengths, targets.lengths, 0)
    future = targets.take_slices(targets.starts, horizons)
    last, previous = (history.take_slices(history.ends - n * horizons, horizons) for n in (1, 2))
    is_copied = future.sum_by_series(future.values != last.values) == 0
    is_new = future.sum_by_series(future.values != previous.values) > 0
    return int(np.count_nonzero(is_copied & is_new))
