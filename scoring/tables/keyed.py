"""Tables with an id column, in which an id may have several rows."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from client.errors import InputError
from client.formats.text import quote_text
from scoring.column import Column
from scoring.tables.column_names import join_names
from scoring.tables.column_reader import HEAD_BYTES, MAX_TITLE_ROWS, ColumnReader, InputFile
from scoring.tables.limits import TableLimits
from scoring.tables.parquet import is_parquet

MAX_PYTHON_GROUPS = 64  # up to here, a Python loop is faster than a polars query
_TABLE_NAME = re.compile(r"(?i)\.(csv|jsonl|ndjson)(\.\w+)?$")


class RowGroups:
    """The rows of a file by id. Groups are in the order of their first rows."""

    def __init__(self, ids: Column) -> None:
        """Only the first row of each run of equal ids is looked up."""
        cells, is_start = ids.cells, np.ones(len(ids), bool)
        is_start[1:] = (cells[1:] != cells[:-1]).to_numpy()
        starts = np.flatnonzero(is_start).astype(np.uint32)
        heads = ids[starts]
        if len(starts) <= MAX_PYTHON_GROUPS and len(set(heads.cells.to_list())) == len(starts):
            self.first_rows, self.ids, numbers = (
                starts,
                heads,
                np.arange(len(starts), dtype=np.uint32),
            )
        else:
            first_runs = heads.cells.arg_unique().to_numpy()
            self.first_rows, self.ids = starts[first_runs], heads[first_runs]
            distinct = pl.int_range(len(first_runs), dtype=pl.UInt32, eager=True)
            found = heads.cells.replace_strict(self.ids.cells, distinct, return_dtype=pl.UInt32)
            numbers = found.cast(pl.UInt32).to_numpy()
        self.indices = np.repeat(numbers, np.diff(starts, append=len(ids)))  # each row's group

    def collect(self, values: pl.Series, order: np.ndarray | None = None) -> pl.Series:
        """A list for each group, of its `values` in file order.

        `order` lists the rows by group, and otherwise in the order that the lists get.
        """
        indices = self.indices
        if order is not None:
            indices, values = indices[order], values[order]
            if 0 < len(self.ids) <= MAX_PYTHON_GROUPS:
                bounds = indices.searchsorted(np.arange(len(self.ids) + 1, dtype=np.uint32))
                return pl.Series(values.name, [values[a:b] for a, b in pairwise(bounds.tolist())])
        rows = pl.DataFrame({"group": indices, "value": values})
        return rows.group_by("group", maintain_order=True).agg("value")["value"].rename(values.name)

    def select_first(self, column: Column) -> Column:
        """One cell for each group. Raises InputError if a group's cells differ."""
        first = column[self.first_rows]
        expected = first.cells.gather(self.indices)
        advice = "An earlier row of this id has another value here. Write the same in all its rows."
        column.refuse((column.cells != expected).to_numpy(), advice)
        return first


class KeyedTable:
    def __init__(
        self, reader: ColumnReader, id_index: int, annotation_names: Sequence[str]
    ) -> None:
        self._reader, self._id_index = reader, id_index
        self._annotations = {
            name: index
            for name in annotation_names
            if (index := reader.names.find_index(name)) is not None
        }
        self.names = reader.names  # without the id and annotation columns
        for index in (id_index, *self._annotations.values()):
            self.names = self.names.without_column(index)

    @cached_property
    def ids(self) -> Column:
        """A cell for each row of the table."""
        return self._reader.read_columns([self._id_index], as_text=True)[0]

    def read_columns(self, indices: Sequence[int], as_text: bool = False) -> list[Column]:
        """The id column is read with them, since a row whose cells are all empty is skipped."""
        distinct = list(dict.fromkeys([self._id_index, *indices]))
        columns = self._reader.read_columns(distinct, as_text=as_text)
        return [columns[distinct.index(index)] for index in indices]

    def read_annotations(self) -> dict[str, Column]:
        """The split, group and slice columns, with a cell for each distinct id."""
        if not self._annotations:
            return {}
        groups = RowGroups(self.ids)
        columns = self.read_columns(list(self._annotations.values()), as_text=True)
        return dict(zip(self._annotations, map(groups.select_first, columns), strict=True))


def open_keyed_table(
    file: InputFile, id_column: str, limits: TableLimits, annotation_names: Sequence[str] = ()
) -> KeyedTable | None:
    """None if `file`, which is decompressed, is text whose header lacks `id_column`.

    A file that is a table by its format or its name raises InputError instead.
    """
    content = file.content
    is_binary = is_parquet(content) or content.startswith(b"PK\x03\x04")
    is_table = is_binary or bool(_TABLE_NAME.search(file.name))
    if not is_table and not _may_have_column(content, id_column):
        return None
    try:
        reader = ColumnReader(file, limits, [id_column])
    except InputError:
        if is_table:
            raise
        return None
    names = reader.names
    if (id_index := names.find_index(id_column)) is not None and len(names.names) > 1:
        return KeyedTable(reader, id_index, annotation_names)
    if is_table:
        names.reject(
            f"Found the columns {join_names(names.names)}. A table needs a header with the id "
            f"column {quote_text(id_column)} and the columns of its values."
        )
    return None


def _may_have_column(content: bytes, name: str) -> bool:
    """A quick test, so that native files skip the table reader. False positives are allowed."""
    if not name.isascii():
        return True
    lines = content[:HEAD_BYTES].split(b"\n", 2 * MAX_TITLE_ROWS)[: 2 * MAX_TITLE_ROWS]
    head = b"\n".join(lines).replace(b"\0", b"").lower()  # without NUL, UTF-16 is ASCII
    return all(word.encode() in head for word in re.findall(r"[a-z0-9]+", name.lower()))
