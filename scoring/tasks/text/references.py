"""Read the references of a text dataset from files of lines, or from a table."""

import json
import re
from collections.abc import Sequence

import polars as pl

from client.errors import FileError
from scoring.column import Column
from scoring.tables import InputFile
from scoring.tables.column_names import ColumnNames, join_names
from scoring.tasks.native import ParsedSolution, SolutionContext
from scoring.tasks.text import lines

MAX_REFERENCE_COUNT = 50
REFERENCE_NAME = re.compile(
    r"(?i)(ref|reference|answer|caption|translation|summary|transcript|target|gold)s?"
    r"[\s_.-]*(\d+|[a-z])?"
)


def read_references(files: Sequence[InputFile], context: SolutionContext) -> ParsedSolution:
    """Each target is a list of at least one string."""
    tables = [
        lines.open_table(file, context.id_column, context.limits, context.annotation_names)
        for file in files
    ]
    if not any(tables):
        solution = ParsedSolution(_read_line_files(files, context).to_frame("target"))
    elif (table := tables[0]) and len(files) == 1:
        indices = _select_columns(table.names, context.target_columns)
        references = _collect_references(table.read_columns(indices, as_text=True))
        solution = ParsedSolution(
            references.to_frame("target"),
            table.ids,
            annotations=table.read_annotations(),
            target_columns=[table.names.names[index] for index in indices],
        )
    else:
        message = "Several references are files of lines, or the columns of one table."
        raise FileError(files[0].name, f"{message} Merge these files into one table.")
    if (solution.targets["target"].list.len() > MAX_REFERENCE_COUNT).any():
        message = f"A segment has at most {MAX_REFERENCE_COUNT} references. Remove some."
        raise FileError(files[0].name, message)
    return solution


def _read_line_files(files: Sequence[InputFile], context: SolutionContext) -> pl.Series:
    columns = [lines.read_segments(file, context.limits.max_rows) for file in files]
    longest = max(columns, key=lines.count_used_lines)
    segment_count = lines.count_used_lines(longest)
    for column in columns:
        lines.check_segment_lengths(column)
        if len(column) < segment_count:
            message = (
                f"The segment count is {len(column):,} here, and {segment_count:,} in "
                f"{longest.file}. Write a line for each segment in every reference file."
            )
            raise FileError(column.file, message)
    return _concatenate_lists([column.cells.head(segment_count) for column in columns])


def _select_columns(names: ColumnNames, target_columns: Sequence[str] | None) -> list[int]:
    """A column of source text must not pass for a further reference."""
    if target_columns:
        return names.require_indices([*dict.fromkeys(target_columns)], "Correct `target_columns`.")
    indices = names.list_data_indices()
    found = [names.names[index] for index in indices]
    if len(found) != 1 and not (found and all(map(REFERENCE_NAME.fullmatch, found))):
        names.reject(
            f"Found {join_names(found) or 'no column'} besides the id. "
            "Name the columns of the references in `target_columns`."
        )
    if len(set(found)) < len(found):
        names.reject("Two columns of references have the same name. Rename one.")
    return indices


def _collect_references(columns: Sequence[Column]) -> pl.Series:
    """An empty cell is no reference, unless the row has no other."""
    references = _concatenate_lists([_parse_cells(column) for column in columns])
    references = references.list.filter(pl.element() != "")
    lengths = references.list.eval(pl.element().str.len_chars()).list.max().fill_null(0)
    lines.check_segment_lengths(columns[0], lengths)
    cell = pl.first()
    return references.to_frame().select(pl.when(lengths > 0).then(cell).otherwise([""])).to_series()


def _parse_cells(column: Column) -> pl.Series:
    """Lists, if every cell is a JSON list of strings or has one as `text`, as SQuAD's answers."""
    parsed = []
    for cell in column.cells:
        try:
            value = json.loads(cell or "[]")
            items = value.get("text") if isinstance(value, dict) else value
            if not isinstance(items, list):
                return column.cells
            "".join(items).encode()  # rejects other types, and a lone surrogate
        except ValueError, TypeError, RecursionError:
            return column.cells
        parsed.append(list(map(str.strip, items)))
    return pl.Series(parsed, dtype=pl.List(pl.String))


def _concatenate_lists(columns: Sequence[pl.Series]) -> pl.Series:
    frame = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
    return frame.select(pl.concat_list(pl.all())).to_series()
