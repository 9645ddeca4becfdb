"""Read the split, group and slice columns from a file beside the solution."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from client.errors import FileError
from client.formats.text import decode_text
from scoring.column import Column
from scoring.entries.id_join import UNKNOWN, find_positions
from scoring.entries.public_files import ORGANIZER_LIMITS
from scoring.entries.solution_files import DEFAULT_ID_COLUMN, SolutionFile, parse_ids
from scoring.tables import ColumnReader, InputFile
from scoring.tables.column_names import ColumnNames
from scoring.tables.file_formats import decompress_table, is_delimited, open_decompressed

HEADER_ADVICE = (
    "Add it, or correct its name in the settings. If the file has no header, name its columns in "
    "`metadata_columns`."
)
NO_HEADER_ADVICE = "Add it to `metadata_columns`, or correct its name in the settings."


def read_metadata(
    file: InputFile,
    names: Sequence[str],
    solutions: Sequence[SolutionFile],
    header: Sequence[str] | None = None,
) -> list[dict[str, Column]]:
    """The columns `names` for each solution: joined on ids, or for files of lines by position.

    `header` names the columns of a file that has none.
    """
    id_column = solutions[0].id_column
    reader = None if header else ColumnReader(file, ORGANIZER_LIMITS, names)
    found = reader.names if reader else ColumnNames(file.name, 0, header or [])
    if id_column and not found.has_name(id_column) and found.has_name(DEFAULT_ID_COLUMN):
        id_column = DEFAULT_ID_COLUMN  # a native solution may have no name for its ids
    required = list(dict.fromkeys([*names, id_column] if id_column else names))
    indices = found.require_indices(required, HEADER_ADVICE if reader else NO_HEADER_ADVICE)
    if reader:
        cells = reader.read_columns(indices, as_text=True)
    else:
        cells = _read_headerless_columns(file, indices, len(found.names))
    columns = dict(zip(required, cells, strict=True))
    row_counts = [len(solution.ids) for solution in solutions]
    if id_column:
        ids = parse_ids(columns[id_column])
        orders = [_join_ids(solution, ids, file.name) for solution in solutions]
    elif (row_count := len(columns[names[0]])) == sum(row_counts):
        orders = np.split(np.arange(row_count), np.cumsum(row_counts)[:-1])
    else:
        rows = "rows" if header else "rows below the header"
        message = f"Found {row_count:,} {rows}, and expected {sum(row_counts):,}."
        raise FileError(
            file.name, f"{message} Write one for each line of the solution, valid first."
        )
    return [{name: columns[name][order] for name in names} for order in orders]


def _read_headerless_columns(file: InputFile, indices: Sequence[int], width: int) -> list[Column]:
    content = decompress_table(file.content, file.name, ORGANIZER_LIMITS)
    if not is_delimited(content):
        raise FileError(file.name, "This format has a header. Remove `metadata_columns`.")
    if width == 1:  # a separator in a line is part of its value
        lines = enumerate(decode_text(content).rstrip().split("\n"), 1)
        rows = [(line, [text]) for line, text in lines]
    else:
        source = open_decompressed(content, file.name, ORGANIZER_LIMITS)
        rows = [(row.line, row.cells) for row in source.iter_rows()]
    for line, cells in rows:
        if len(cells) < width or any(map(str.strip, cells[width:])):
            message = (
                f"This row has {len(cells):,} cells, and `metadata_columns` has {width:,} "
                "names. Give a name for each column."
            )
            raise FileError(file.name, message, line)
    line_numbers = np.array([line for line, _ in rows], np.int32)
    return [
        Column(
            file.name,
            pl.Series([cells[i].strip() for _, cells in rows], dtype=pl.String),
            line_numbers,
        )
        for i in indices
    ]


def _join_ids(solution: SolutionFile, ids: pl.Series, file: str) -> np.ndarray:
    """The index in `ids` of each id of `solution`. An unscored id may be missing, and gets 0."""
    lines = solution.targets[0].lines if solution.targets else np.zeros(len(solution.ids), np.int32)
    column = Column(solution.name, solution.ids, lines)
    order = find_positions(column, ids)
    is_missing = (order == UNKNOWN) & solution.is_scored
    column.refuse(is_missing, f"This id is missing from {file}. Add its row.")
    return np.maximum(order, 0)
