"""Join a table on the id column of a dataset in the 2006 layout, whose data is a table too."""

import re
from typing import NamedTuple

import polars as pl

from client.errors import InputError
from client.formats.text import decode_text
from scoring.entries.candidate import ParseCandidate
from scoring.entries.id_join import join_parts
from scoring.entries.schema import PredictionSchema
from scoring.tables import ColumnReader, InputFile, TableLimits
from scoring.tables.column_names import join_names
from scoring.tables.limits import get_table_limits

HEAD_BYTES = 4096
DATA_LIMITS = TableLimits(2**40, 2**31 - 1, 2**40, "")


class _Key(NamedTuple):
    column_index: int
    ids: dict[str, pl.Series]


def join_on_data_column(
    file: InputFile, schema: PredictionSchema, splits: list[str]
) -> dict[str, ParseCandidate] | None:
    """The columns of `file` in the order of the data, for each of `splits` that its ids cover.

    None unless the header names a column of the data that has a different value in every row.
    """
    # Most files have no header, and are ruled out before the data is opened.
    if schema.read_data is None or not re.search(
        r"[^\W\deE]", decode_text(file.content[:HEAD_BYTES])
    ):
        return None
    if not (data_names := [name for name in schema.list_columns() if name.strip()]):
        return None
    try:
        limits = get_table_limits(sum(schema.rows.values()), 3)
        reader = ColumnReader(file, limits, data_names)
    except InputError:
        return None
    if len(reader.names.names) < 2 or not (key := _find_key(reader, data_names, schema, splits)):
        return None
    names = reader.names.without_column(key.column_index)
    value, score = names.find_index("prediction"), names.find_index("score")
    if value is None:
        data_indices = {names.find_index(name) for name in data_names}
        others = [index for index in names.list_data_indices() if index not in data_indices]
        if len(others) == 1:
            value, score = others[0], None
        elif len(others) == 2 and score in others:
            [value] = (index for index in others if index != score)
        else:
            found = join_names(reader.names.names)
            names.reject(f"Found the columns {found}. Name the predictions `prediction`.")
    ids, *columns = reader.read_columns(
        [i for i in (key.column_index, value, score) if i is not None], key.column_index
    )
    return {
        split: ParseCandidate(columns[0][order], None if score is None else columns[1][order])
        for split, order in join_parts(ids, key.ids).items()
    }


def _find_key(
    reader: ColumnReader, data_names: list[str], schema: PredictionSchema, splits: list[str]
) -> _Key | None:
    """The first column of the file that identifies the data's rows, though `id` comes first."""
    assert schema.read_data
    named = {
        index: name
        for name in data_names
        if name.lower() not in ("prediction", "score")
        and (index := reader.names.find_index(name)) is not None
    }
    if not named:
        return None
    indices = sorted(named, key=lambda index: (named[index].lower() != "id", index))
    columns = {}
    for split in splits:
        data = ColumnReader(InputFile(split, schema.read_data(split)), DATA_LIMITS, data_names)
        data_indices = data.names.require_indices([named[index] for index in indices], "")
        columns[split] = data.read_columns(data_indices, as_text=True)
    for position, index in enumerate(indices):
        ids = {split: each[position].cells for split, each in columns.items()}
        if all(len(each) == each.n_unique() == schema.rows[split] for split, each in ids.items()):
            return _Key(index, ids)
    return None
