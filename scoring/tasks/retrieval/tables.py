"""Runs and judgments as tables: a row for each pair, or a list of documents for each query."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from client.errors import FileError, InputError
from scoring.column import Column
from scoring.tables import ColumnReader, InputFile, TableLimits
from scoring.tables.column_names import join_names
from scoring.tables.file_formats import is_delimited
from scoring.tables.keyed import KeyedTable
from scoring.tasks.retrieval.pairs import Pairs, parse_grades, parse_scores


def list_id_names(*stems: str) -> list[str]:
    return [stem + suffix for suffix in ("_id", "-id", "id") for stem in stems]


QUERY_NAMES = [*list_id_names("query", "q", "topic"), "id", "query", "topic"]
DOCUMENT_NAMES = [
    *list_id_names("document", "doc", "corpus", "passage", "p", "item"),
    *("docno", "document", "doc"),
]
LIST_NAMES = ["documents", "prediction", "predictions", "ranking", "target"]
RELEVANCE_NAMES = ["relevance", "rel", "grade", "label", "judgment", "score"]
SCORE_NAMES = ["score", "similarity", "prediction", "relevance"]
MAX_RANK = 2**24  # single precision keeps ranks up to this apart


def open_table(
    file: InputFile, id_column: str | None, limits: TableLimits, annotations: Sequence[str] = ()
) -> KeyedTable | None:
    """None for a text file without a header. An unusual `id_column` precedes the usual names."""
    query_names = QUERY_NAMES if id_column in (None, "query") else [str(id_column), *QUERY_NAMES]
    try:
        reader = ColumnReader(file, limits, query_names)
    except InputError:
        if not is_delimited(file.content) or ".csv" in file.name.lower():
            raise
        return None
    index = reader.names.find_index(*query_names)
    if index is not None and len(reader.names.names) > 1:
        return KeyedTable(reader, index, annotations)
    if not reader.is_delimited:
        found = join_names(reader.names.names)
        reader.names.reject(f"Found the columns {found}. Name the column of query ids 'query'.")
    return None


def read_run_table(table: KeyedTable, target_name: str, limits: TableLimits) -> Pairs:
    """A score decides the order, as in a TREC run. Otherwise a rank does, or the file's order."""
    index = _find_document_column(table, target_name, "score")
    others = table.names.without_column(index)
    if (score_index := others.find_index(*SCORE_NAMES)) is not None:
        queries, documents, scores = _read_pair_columns(table, index, score_index)
        return Pairs(queries, documents, parse_scores(scores))
    if (rank_index := others.find_index("rank")) is not None:
        queries, documents, column = _read_pair_columns(table, index, rank_index)
        ranks = column.to_numbers()
        column.refuse(~((ranks >= 0) & (ranks <= MAX_RANK)), "Write a rank, such as 1.")
        return Pairs(queries, documents, -ranks.astype(np.float32))
    _reject_unread_numbers(table, index, "score or rank")
    queries, documents = _split_lists(table, index, limits)
    return Pairs(queries, documents, -np.arange(len(queries), dtype=np.float32))


def read_judgment_table(
    table: KeyedTable, target_names: Sequence[str] | None, limits: TableLimits
) -> tuple[Pairs, str]:
    """Also returns the name of the column of documents. Without grades, each has relevance 1."""
    names = table.names
    chosen = names.require_indices(target_names or [], "Correct `target_columns`.")
    if (
        len(chosen) == 1
        and chosen[0] == names.find_index(*RELEVANCE_NAMES)
        and len(names.names) > 2
    ):
        chosen = [_find_document_column(table, "document", "relevance"), *chosen]
    index = chosen[0] if chosen else _find_document_column(table, "document", "relevance")
    grade_index = chosen[1] if chosen[1:] else None
    if grade_index is None:
        grade_index = names.without_column(index).find_index(*RELEVANCE_NAMES)
    if grade_index is not None:
        queries, documents, grades = _read_pair_columns(table, index, grade_index)
        return Pairs(queries, documents, parse_grades(grades)), names.names[index]
    if not chosen:
        _reject_unread_numbers(table, index, "relevance")
    queries, documents = _split_lists(table, index, limits)
    is_empty = ~np.isin(table.ids.lines, queries.lines)
    table.ids.refuse(is_empty, "This query has no relevant document. Add one, or remove its row.")
    return Pairs(queries, documents, np.ones(len(queries), np.int32)), names.names[index]


def _find_document_column(table: KeyedTable, name: str, value_name: str) -> int:
    names, others = table.names, table.names.list_data_indices()
    index = names.find_index(*DOCUMENT_NAMES, name, *LIST_NAMES)
    has_values = any(map(names.has_name, ["score", "rank", "relevance"]))
    if index is None and (len(others) != 1 or has_values):
        found = join_names(names.names[i] for i in others) or "no column"
        names.reject(
            f"Found {found} beside the query. Name the columns 'document' and '{value_name}', or "
            "write a list for each query in the column 'documents'."
        )
    return others[0] if index is None else index


def _reject_unread_numbers(table: KeyedTable, document_index: int, expected: str) -> None:
    """Such a column may hold the order or the grades, so ignoring it could misscore the file."""
    indices = [index for index in table.names.list_data_indices() if index != document_index]
    for index, column in zip(indices, table.read_columns(indices), strict=True):
        with suppress(ValueError):  # no rows
            if not np.isnan(column.to_numbers().max()):
                name = join_names([table.names.names[index]])
                table.names.reject(
                    f"The column {name} has numbers. Name it {expected}, or drop it."
                )


def _read_pair_columns(table: KeyedTable, document_index: int, value_index: int) -> list[Column]:
    documents, values = table.read_columns([document_index, value_index], as_text=True)
    _check_queries(table.ids)
    _check_ids(documents, "document")
    return [_strip_decimals(table.ids), _strip_decimals(documents), values]


def _split_lists(table: KeyedTable, index: int, limits: TableLimits) -> tuple[Column, Column]:
    """A cell holds ids separated by spaces, commas, semicolons or bars, or a bracketed list."""
    [column], queries = table.read_columns([index], as_text=True), table.ids
    _check_queries(queries)
    cell = pl.col("cell")
    is_bracketed = cell.str.starts_with("[") & cell.str.ends_with("]")
    unwrapped = cell.str.replace_all(r"""^\[\s*["']?|["']?\s*\]$""", "").str.replace_all(
        r"""["']\s*,?\s*["']""", " "
    )
    frame = column.cells.to_frame("cell")
    cells = frame.select(pl.when(is_bracketed).then(unwrapped).otherwise(cell)).to_series()
    # An id may contain a comma, so that separates only where nothing else does.
    is_spaced = cells.str.contains(r"\s").any() or not queries.cells.is_unique().all()
    pattern = r"\S*[^\s,;|]" if is_spaced else r"[^,;|]+"
    limits.check_shape(column.file, row_count=int(cells.str.count_matches(pattern).sum()))
    lists = cells.str.extract_all(pattern)
    rows = np.repeat(np.arange(len(lists), dtype=np.uint32), lists.list.len().to_numpy())
    if not len(rows):
        raise FileError(column.file, "This file lists no document. Add them.")
    documents = Column(column.file, lists.explode().drop_nulls(), column.lines[rows])
    advice = "NumPy has shortened this list. Join its ids with spaces."
    documents.refuse((documents.cells == "...").to_numpy(), advice)
    return _strip_decimals(queries)[rows], _strip_decimals(documents)


def _check_queries(queries: Column) -> None:
    queries.require_rows()
    _check_ids(queries, "query")


def _check_ids(column: Column, noun: str) -> None:
    is_valid = column.cells.str.contains(r"^\S+$").to_numpy()
    column.refuse(~is_valid, f"Write one {noun} id, without spaces.")


def _strip_decimals(ids: Column) -> Column:
    """pandas writes the id 7 as 7.0 once its column has been of floats."""
    if ids.cells[0].endswith(".0") and ids.cells.str.contains(r"^\d+\.0$").all():
        return ids.with_cells(ids.cells.str.strip_suffix(".0"))
    return ids
