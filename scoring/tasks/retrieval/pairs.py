"""Pairs of a query and a document, which become a ranking or the judgments of each query."""

from typing import NamedTuple

import numpy as np
import polars as pl

from client.errors import FileError
from client.formats.text import quote_text
from scoring.column import Column
from scoring.tables.keyed import RowGroups

MAX_RANKING_LENGTH = 10_000
MAX_LINES = 10_000_000
MAX_RELEVANCE = 1_000_000
_QUERY_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so distinct queries get distinct offsets


class Pairs(NamedTuple):
    queries: Column
    documents: Column
    values: np.ndarray
    """Scores or relevance grades."""


def is_score(numbers: np.ndarray) -> np.ndarray:
    return ~np.isnan(numbers)


def is_grade(numbers: np.ndarray) -> np.ndarray:
    return (np.abs(numbers) <= MAX_RELEVANCE) & (numbers == np.floor(numbers))


def parse_scores(column: Column) -> np.ndarray:
    """In single precision, as trec_eval 9 compares them. An infinite score has a rank."""
    scores = column.to_numbers()
    column.refuse(~is_score(scores), "Write a number as the score, such as 12.5.")
    with np.errstate(over="ignore"):
        return scores.astype(np.float32)


def parse_grades(column: Column) -> np.ndarray:
    grades = column.to_numbers()
    column.refuse(~is_grade(grades), "Write a whole number as the relevance, such as 0, 1 or 2.")
    return grades.astype(np.int32)


def build_rankings(pairs: Pairs) -> tuple[Column, pl.Series]:
    """Each query's documents by descending score. Equal scores go by descending document id."""
    groups, documents = RowGroups(pairs.queries), pairs.documents.cells
    lengths = np.bincount(groups.indices)
    if lengths[longest := int(lengths.argmax())] > MAX_RANKING_LENGTH:
        line, query = groups.ids.get_line_and_cell(longest)
        message = (
            f"Query {quote_text(query)} has {lengths[longest]:,} documents, and the limit is "
            f"{MAX_RANKING_LENGTH:,}. Keep the best ones."
        )
        raise FileError(pairs.queries.file, message, line)
    _reject_repeated_documents(pairs, groups)
    order = _sort_pairs(groups.indices, pairs.values, documents)
    return groups.ids, groups.collect(documents, order)


def build_judgments(pairs: Pairs) -> tuple[Column, pl.Series]:
    """Each query's documents by descending relevance, whatever the order of the file."""
    groups, documents = RowGroups(pairs.queries), pairs.documents.cells
    _reject_repeated_documents(pairs, groups)
    judgments = pl.DataFrame({"document": documents, "relevance": pairs.values})
    order = _sort_pairs(groups.indices, pairs.values.astype(np.float32), documents)
    return groups.ids, groups.collect(judgments.to_struct(), order)


def hash_pairs(query_indices: np.ndarray, document_hashes: pl.Series) -> np.ndarray:
    hashes = query_indices.astype(np.uint64)
    hashes *= _QUERY_MULTIPLIER
    hashes += document_hashes.to_numpy()
    return hashes


def _reject_repeated_documents(pairs: Pairs, groups: RowGroups) -> None:
    documents = pairs.documents.cells
    hashes = hash_pairs(groups.indices, documents.hash())
    hashes.sort()
    if not (hashes[1:] == hashes[:-1]).any():
        return
    rows = pl.DataFrame({"query": groups.indices, "document": documents})
    repeated = rows.select(~pl.struct(pl.all()).is_first_distinct()).to_series().arg_true()
    if len(repeated):
        line, query = pairs.queries.get_line_and_cell(row := repeated[0])
        is_same = (groups.indices == groups.indices[row]) & (documents == documents[row]).to_numpy()
        message = (
            f"Document {quote_text(documents[row])} is repeated for query {quote_text(query)}, "
            f"first on line {pairs.documents.lines[is_same.argmax()]}. List it once."
        )
        more = f" The same goes for {len(repeated) - 1:,} more." * (len(repeated) > 1)
        raise FileError(pairs.documents.file, message + more, line)


def _sort_pairs(query_indices: np.ndarray, scores: np.ndarray, documents: pl.Series) -> np.ndarray:
    """One integer key orders by query and score, so only tied rows compare their text."""
    bits = (np.float32(0) - scores).view(np.int32)  # the subtraction leaves no -0.0
    keys = query_indices.astype(np.int64) << 32
    keys += bits ^ ((bits >> 31) & 0x7FFFFFFF)  # ordered as the floats are
    order = np.arange(len(keys), dtype=np.uint32)
    if (keys[1:] < keys[:-1]).any():
        order = keys.argsort().astype(np.uint32)
        keys = keys[order]
    is_tied = np.zeros(len(keys), bool)
    is_tied[1:] = keys[1:] == keys[:-1]
    is_tied[:-1] |= is_tied[1:].copy()
    if len(tied := np.flatnonzero(is_tied)):
        rows = order[tied]
        order[tied] = rows[_sort_ties(keys[tied], documents[rows])]
    return order


def _sort_ties(keys: np.ndarray, documents: pl.Series) -> np.ndarray:
    if len(keys) < 200:  # a polars query would take longer to plan
        return np.lexsort((np.array(documents.to_list(), np.dtypes.StringDType()), -keys))[::-1]
    frame = pl.DataFrame({"key": keys, "document": documents})
    order = frame.select(pl.arg_sort_by("key", "document", descending=[False, True]))
    return order.to_series().to_numpy()
