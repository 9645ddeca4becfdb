"""Read series from a wide table, with a row for each, or a long one, with a row for each step."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from client.formats.text import cast_to_floats, quote_text
from scoring.column import Column
from scoring.tables import ColumnReader, InputFile, TableLimits
from scoring.tables.column_names import ColumnNames, join_names
from scoring.tables.file_formats import is_delimited
from scoring.tables.keyed import RowGroups
from scoring.tasks.forecast.ragged_csv import parse_values, read_plain_header, read_ragged_rows
from scoring.tasks.ragged import RaggedArray, split_into_lists

ID_NAMES = ("id", "unique_id", "series_id", "item_id", "series", "M4id")
TIME_NAMES = ("step", "ds", "date", "time", "timestamp", "datetime", "period", "horizon")
VALUE_NAMES = ("value", "y", "target", "prediction", "forecast")
M4_ID_NAME = "V1"
MAX_TITLE_CELLS = 3
QUANTILE_COLUMN = re.compile(r"(?is)(?:(.*)_)?q(0?\.[0-9]+)")
_ISO_TIME = r"^\d{4}-\d\d(?:-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?(?:Z|\+00:?00)?)?)?$"


@dataclass(frozen=True)
class SeriesRows:
    """Each column has an item for each series."""

    ids: Column
    series: list[RaggedArray]
    """One for each group of value columns."""
    times: pl.Series | None = None
    """Of a long table: a list of its time cells, in ascending order."""
    annotations: dict[str, Column] = field(default_factory=dict)


class SeriesTable:
    """A table is long if it has a column with one of `TIME_NAMES`."""

    def __init__(
        self,
        file: InputFile,
        id_column: str | None,
        limits: TableLimits,
        annotation_names: Collection[str] = (),
    ) -> None:
        self._file, self._limits = file, limits
        self._id_names = [id_column, *ID_NAMES] if id_column else list(ID_NAMES)
        self._annotation_names = annotation_names
        self._reader: ColumnReader | None = None
        header = read_plain_header(file) if is_delimited(file.content) else None
        if header:
            self._assign_roles(header)
        # A first line without a name of ids may be a title, unless it has many cells.
        is_plain = header and (self.has_named_ids or len(self.value_indices) > MAX_TITLE_CELLS)
        if (
            not is_plain
            or self._id_index
            or self.time_index is not None
            or self._annotation_indices
        ):
            self._assign_roles(self._open_reader().names)
        self._check_header()

    @property
    def id_name(self) -> str:
        return self.names.names[self._id_index]

    def select_value_indices(self, value_names: Sequence[str] = ()) -> list[int]:
        """A wide table's steps in order, or a long table's one column of values."""
        names = [self.names.names[index] for index in self.value_indices]
        if self.time_index is None:
            return [self.value_indices[index] for index in sort_steps(names)]
        if len(names) == 1:
            return self.value_indices
        if (index := self.names.find_index(*value_names, *VALUE_NAMES)) is None:
            self.names.reject(f"Found the columns {join_names(names)}. Name the target `value`.")
        return [index]

    def read_rows(self, index_groups: Sequence[Sequence[int]]) -> SeriesRows:
        """A group is the columns of a wide table's steps, or one column of a long table."""
        if self._reader is None and (
            rows := read_ragged_rows(self._file, self.names, self._limits)
        ):
            ids, series = rows
            if list(map(list, index_groups)) == [list(range(1, len(self.names.names)))]:
                return SeriesRows(_check_ids(ids), [series])
            width = len(self.names.names)
            self._limits.check_cell_count(len(ids) * width, self._file.name)
            matrix = series.to_matrix(width - 1)
            groups = [matrix[:, np.subtract(group, 1)] for group in index_groups]
            return SeriesRows(_check_ids(ids), list(map(RaggedArray.from_matrix, groups)))
        return self._read_with_column_reader(index_groups)

    def _open_reader(self) -> ColumnReader:
        if self._reader is None:
            self._reader = ColumnReader(self._file, self._limits, [*self._id_names, M4_ID_NAME])
        return self._reader

    def _assign_roles(self, names: ColumnNames) -> None:
        """Without a name of ids, the first column holds them. Beside one, V1 is a step."""
        self.names = names
        id_names = [*(name for name in self._id_names if name != M4_ID_NAME), M4_ID_NAME]
        id_index = names.find_index(*id_names)
        self.has_named_ids, self._id_index = id_index is not None, id_index or 0
        others = names.without_column(self._id_index)
        self.time_index = others.find_index(*TIME_NAMES)
        self._annotation_indices = {
            name: index
            for name in self._annotation_names
            if (index := names.find_index(name)) is not None
        }
        excluded = {self.time_index, *self._annotation_indices.values()}
        self.value_indices = [i for i in others.list_data_indices() if i not in excluded]

    def _check_header(self) -> None:
        if not self.value_indices:
            self.names.reject("Found no column of values. Write the series' id, then its values.")
        numbers = cast_to_floats(pl.Series([self.names.names[i] for i in self.value_indices]))
        is_named = self.has_named_ids or not self.id_name
        is_numbering = len(numbers) > 2 and (np.diff(numbers) == 1).all()
        if np.isfinite(numbers).any() and not is_named and not is_numbering:
            self.names.reject(
                "This row looks like data. Put a header above it, with `id` and a name for each "
                "step, such as id,F1,F2,F3."
            )

    def _read_with_column_reader(self, index_groups: Sequence[Sequence[int]]) -> SeriesRows:
        reader = self._open_reader()
        if (reader.names.line, reader.names.names) != (self.names.line, self.names.names):
            self.names.reject(
                "The rows do not fit this header. Start the file with the header, and write the "
                "same separator in every row."
            )
        times = [] if self.time_index is None else [self.time_index]
        keys = list(dict.fromkeys([self._id_index, *times, *self._annotation_indices.values()]))
        columns = dict(zip(keys, reader.read_columns(keys, as_text=True), strict=True))
        ids = columns[self._id_index]
        ids.require_rows()
        indices = list(dict.fromkeys(index for group in index_groups for index in group))
        self._limits.check_cell_count(len(ids) * len(indices), ids.file)
        cells = reader.read_columns([self._id_index, *indices], self._id_index)[1:]
        values = dict(zip(indices, map(parse_values, cells), strict=True))
        matrices = [np.column_stack([values[i] for i in group]) for group in index_groups]
        annotations = {name: columns[i] for name, i in self._annotation_indices.items()}
        if self.time_index is not None:
            return _group_steps(ids, columns[self.time_index], matrices, annotations)
        series = list(map(RaggedArray.from_matrix, matrices))
        return SeriesRows(_check_ids(ids), series, annotations=annotations)


def parse_times(times: Column) -> np.ndarray:
    """Numbers that sort as the times do, and are equal for two spellings of one time."""
    numbers = times.to_numbers()
    if np.isfinite(numbers[0]):
        times.refuse(~np.isfinite(numbers), "Write a number for every step, or a date for each.")
        return numbers
    names = times.cells.unique()
    digits = names.str.replace_all(r"\+.*|\D", "").str.pad_end(14, "0")
    keys = digits.cast(pl.Float64, strict=False).set(~names.str.contains(_ISO_TIME), None)
    numbers = times.cells.replace_strict(names, keys).to_numpy()
    advice = "Write the step's number, or a time such as 2027-01-31 or 2027-01-31 23:00."
    times.refuse(np.isnan(numbers), advice)
    return numbers


def parse_time_lists(lists: pl.Series) -> np.ndarray:
    """`parse_times` of lists that were parsed before, flattened."""
    cells = lists.explode()
    return parse_times(Column("", cells, np.zeros(len(cells), np.int32)))


def check_complete(series: RaggedArray, ids: Column, noun: str = "value") -> None:
    """Every series has values, and none is missing before its last."""
    ids.refuse(series.lengths == 0, f"This series has no {noun}s. Write one for each step.")
    if (is_missing := np.isnan(series.values)).any():
        index = is_missing.argmax()
        row = series.ends.searchsorted(index, "right")
        step = index - series.starts[row] + 1
        ids.reject_row(row, f"Step {step:,} of this series has no {noun}. Write a number.")


def check_consecutive_times(rows: SeriesRows) -> None:
    """A skipped row of a long table would shift the seasons of the values before it."""
    if rows.times is None:
        return
    ranks = pl.Series(parse_time_lists(rows.times)).rank("dense").to_numpy().astype(np.int64)
    is_skipped = np.diff(ranks) > 1
    is_skipped[rows.series[0].ends[:-1] - 1] = False
    if is_skipped.any():
        index = int(is_skipped.argmax())
        advice = (
            f"This series skips a time after {quote_text(rows.times.explode()[index])} that others "
            "have. Add that row, with an empty value if it is unknown."
        )
        rows.ids.reject_row(rows.series[0].ends.searchsorted(index, "right"), advice)


def sort_steps(names: Sequence[str], known_names: Sequence[str] = ()) -> list[int]:
    """The order of step columns: that of `known_names`, or of their numbers, or of the file."""
    keys: Sequence[int] = range(len(names))
    matches = [re.fullmatch(r"(\D*)([0-9]{1,9})", name) for name in names]
    if sorted(names) == sorted(known_names[: len(names)]):
        positions = {name: index for index, name in enumerate(known_names)}
        keys = [positions[name] for name in names]
    elif all(matches) and len({match[1] for match in matches if match}) == 1:
        keys = [int(match[2]) for match in matches if match]
    return sorted(range(len(names)), key=keys.__getitem__)


def _check_ids(ids: Column) -> Column:
    ids.refuse((ids.cells == "").to_numpy(), "Write the id of a series in every row.")
    advice = (
        "This id is repeated. Write one row for each series, or a row for each step with a "
        "column `step` or `date`."
    )
    ids.refuse(~ids.cells.is_first_distinct().to_numpy(), advice)
    return ids


def _group_steps(
    ids: Column, times: Column, matrices: list[np.ndarray], annotations: dict[str, Column]
) -> SeriesRows:
    ids.refuse((ids.cells == "").to_numpy(), "Write the id of a series in every row.")
    groups, keys = RowGroups(ids), parse_times(times)
    rows = pl.DataFrame({"series": groups.indices, "time": keys})
    order = rows.select(pl.arg_sort_by("series", "time", maintain_order=True)).to_series()
    is_repeated = (np.diff(rows[order].to_numpy(), axis=0) == 0).all(axis=1)
    if is_repeated.any():
        row = order[int(is_repeated.argmax()) + 1]
        times.reject_row(row, f"The series {quote_text(ids.cells[row])} has this time twice.")
    lengths = np.bincount(groups.indices)
    return SeriesRows(
        groups.ids,
        [RaggedArray(matrix[order.to_numpy(), 0], lengths) for matrix in matrices],
        split_into_lists(times.cells.gather(order).rename("times"), lengths),
        {name: groups.select_first(column) for name, column in annotations.items()},
    )
