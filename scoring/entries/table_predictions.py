"""Parse one file of an entry for a table dataset."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from client.errors import CombinedError, FileError, Problem, collect_errors
from client.formats.text import decode_text, quote_text
from scoring.column import Column
from scoring.decompression import MB
from scoring.entries.candidate import ParseCandidate, select_candidate
from scoring.entries.id_join import join_parts
from scoring.entries.native_predictions import read_native_predictions
from scoring.entries.parse_candidates import list_candidates
from scoring.entries.receipt_checks import check_domains, check_scores_agree, check_unread_columns
from scoring.entries.row_numbers import order_by_id
from scoring.entries.rows import FileShape
from scoring.entries.schema import PredictionSchema
from scoring.tables import ColumnReader, InputFile, TableLimits
from scoring.tables.column_names import ColumnNames, join_names
from scoring.tables.file_formats import decompress_table, is_delimited
from scoring.tasks import TASKS
from scoring.tasks.base import PredictionColumns
from scoring.tasks.labels import find_class_columns, make_class_predicate
from scoring.tasks.native import NativeTask


def read_table_predictions(
    file: InputFile, schema: PredictionSchema, named_part: str | None, is_stored: bool
) -> dict[str, pl.DataFrame]:
    """The predictions for each part that `file` covers, in the order of the schema's ids."""
    if is_stored:  # metrics only add rejections, and may have changed since the receipt
        schema = replace(schema, metrics=())
    task = TASKS[schema.task]
    if isinstance(task, NativeTask):
        return read_native_predictions(task, file, schema, named_part)
    limits = task.get_limits(schema)
    if schema.id_column is None:
        return _read_by_position(file, schema, limits, named_part, is_stored)
    reader = ColumnReader(file, limits, [schema.id_column])
    id_index = _find_id_column(reader.names, schema.id_column, schema)
    indices = task.select_columns(reader.names.without_column(id_index), schema)
    ids, *columns = reader.read_columns([id_index, *indices.values, *indices.scores], id_index)
    problems: list[Problem] = []
    with collect_errors(problems):
        rows = join_parts(ids, schema.ids, named_part)
    with collect_errors(problems):
        predictions = _parse_columns(_group_columns(columns, indices), schema, is_stored)
    if problems:
        raise CombinedError(problems)
    return {part: predictions[order] for part, order in rows.items()}


def _find_id_column(names: ColumnNames, id_column: str, schema: PredictionSchema) -> int:
    if (index := names.find_index(id_column)) is not None:
        return index
    sample = TASKS[schema.task].make_sample_predictions(schema, np.random.default_rng(0), 1)
    expected = [id_column, *TASKS[schema.task].format_predictions(sample, schema).columns]
    message = (
        f"The id column {quote_text(id_column)} is missing: found {join_names(names.names)}. "
        f"Start with a header that names the columns {join_names(expected)}."
    )
    raise FileError(names.file, message, names.line)


def _group_columns(
    columns: Sequence[Column], indices: PredictionColumns[int]
) -> PredictionColumns[Column]:
    return PredictionColumns(columns[: len(indices.values)], columns[len(indices.values) :])


def _parse_columns(
    columns: PredictionColumns[Column], schema: PredictionSchema, is_stored: bool
) -> pl.DataFrame:
    [*columns.values, *columns.scores][0].require_rows()
    predictions = TASKS[schema.task].parse_predictions(columns, schema)
    check_domains(columns.values, predictions["prediction"], schema.prediction_domains)
    if not is_stored and columns.values and columns.scores and TASKS[schema.task].has_scores:
        is_positive = predictions["prediction"].to_numpy() > 0
        check_scores_agree(columns.scores[0], predictions["score"].to_numpy(), is_positive)
    return predictions


def _read_by_position(
    file: InputFile,
    schema: PredictionSchema,
    limits: TableLimits,
    named_part: str | None,
    is_stored: bool,
) -> dict[str, pl.DataFrame]:
    """For a solution of lines: a value a line, or a table whose optional `id` numbers the rows."""
    row_counts = {part: n for part, n in schema.rows.items() if named_part in (None, part)}
    content = decompress_table(file.content, file.name, limits)
    known_names = ["id", *(schema.options.get("classes") or [])]
    if is_delimited(content):
        text = decode_text(content).rstrip()
        line_count = text.count("\n") + 1
        if line_count in row_counts.values() or not _has_class_header(text, file.name, schema):
            part = _select_part(row_counts, {line_count, line_count - 1}, file.name)
            return {part: _read_lines(InputFile(file.name, content), schema, part, is_stored)}
    reader = ColumnReader(InputFile(file.name, content), limits, known_names)
    id_index = reader.names.find_index("id")
    names = reader.names if id_index is None else reader.names.without_column(id_index)
    indices = TASKS[schema.task].select_columns(names, schema)
    selected = [*indices.values, *indices.scores]
    others = [index for index in range(len(names.names)) if index not in selected]
    columns = reader.read_columns(selected + others)
    unread = dict(zip(others, columns[len(selected) :], strict=True))
    part = _select_part(row_counts, {len(columns[0])}, file.name)
    ids = None if id_index is None else unread.pop(id_index)
    count_problem = None
    if len(columns[0]) != row_counts[part]:
        message = f"Found {len(columns[0]):,} rows, and expected {row_counts[part]:,}."
        count_problem = Problem(f"{message} Write one for each row of the data file.", file.name)
    order = slice(None) if ids is None else order_by_id(ids, row_counts[part], count_problem)
    if count_problem:
        raise CombinedError([count_problem])
    if not is_stored:
        check_unread_columns([(names.names[i], each) for i, each in unread.items()], ids, schema)
    grouped = _group_columns(columns[: len(selected)], indices)
    return {part: _parse_columns(grouped, schema, is_stored)[order]}


def _has_class_header(text: str, file: str, schema: PredictionSchema) -> bool:
    """Whether the first line is a header with a column for each class."""
    classes = schema.options.get("classes")
    first_line = text[:MB].lstrip().partition("\n")[0]
    names = [name.strip('" ') for name in re.split(r"[,;\t]", first_line)]
    if not classes or len(names) < max(2, len(classes)):
        return False
    return find_class_columns(ColumnNames(file, 1, names), classes) is not None


def _select_part(row_counts: Mapping[str, int], found_counts: set[int], file: str) -> str:
    fitting = [part for part, count in row_counts.items() if count in found_counts]
    if len(row_counts) > 1 and len(fitting) != 1:
        expected = " and ".join(f"{part} has {count:,}" for part, count in row_counts.items())
        message = f"The {max(found_counts):,} lines do not identify a split: {expected} rows."
        raise FileError(file, f"{message} Put `valid` or `test` in the file's name.")
    return (fitting or list(row_counts))[0]


def _read_lines(
    file: InputFile, schema: PredictionSchema, part: str, is_stored: bool
) -> pl.DataFrame:
    task = TASKS[schema.task]
    shape = FileShape(schema.rows[part], schema.rows, whole_lines=task.whole_lines)
    if task.has_classes:
        shape = replace(shape, is_label_text=make_class_predicate(schema.options.get("classes")))

    def parse_candidate(candidate: ParseCandidate) -> pl.DataFrame:
        scores = [] if candidate.scores is None or not task.has_scores else [candidate.scores]
        return _parse_columns(PredictionColumns([candidate.values], scores), schema, is_stored)

    candidates = list_candidates(file.content, file.name, shape, None if is_stored else schema)
    return select_candidate(candidates, parse_candidate, pl.DataFrame.equals)[1]
