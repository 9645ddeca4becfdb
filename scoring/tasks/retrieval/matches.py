"""Find the judged documents in each query's ranking. Every retrieval metric starts from this."""

import weakref
from typing import NamedTuple

import numpy as np
import polars as pl

from scoring.tasks.retrieval.pairs import hash_pairs

MAX_FILTER_BITS = 24
_HASH_ITEMS = pl.first().explode(empty_as_null=False, keep_nulls=False).hash()


class Ranked(NamedTuple):
    """Documents with a positive grade, in order of query and rank."""

    queries: np.ndarray
    ranks: np.ndarray
    """From 1."""
    grades: np.ndarray


class Matches(NamedTuple):
    retrieved: Ranked
    ideal: Ranked
    hits: Ranked
    """The retrieved documents that reach the relevance threshold."""
    relevant_counts: np.ndarray
    """By query."""

    def sum_by_query(self, queries: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(queries, values, len(self.relevant_counts))


class JudgmentIndex:
    """The documents of `targets` that have a positive grade, by the hash of query and document."""

    def __init__(self, targets: pl.DataFrame) -> None:
        self.thresholds = targets["relevance_threshold"].to_numpy()
        judgments = targets["target"]
        fields = judgments.explode(empty_as_null=False, keep_nulls=False).struct.unnest()
        queries, grades = _list_item_rows(judgments), fields["relevance"].to_numpy()
        keys, rows = hash_pairs(queries, fields["document"].hash()), np.flatnonzero(grades > 0)
        queries, grades, keys = queries[rows], grades[rows], keys[rows]
        ideal_order: np.ndarray = np.lexsort((-grades, queries))
        self.ideal = Ranked(queries, number_rows(queries), grades[ideal_order])
        is_relevant: np.ndarray = grades >= self.thresholds[queries]
        self.relevant_counts = np.bincount(queries[is_relevant], minlength=len(targets))
        order = keys.argsort()
        self._keys, self._grades = keys[order], grades[order]
        # This table of the keys' high bits lets 97% of other keys skip the binary search.
        bit_count = min(len(keys).bit_length() + 5, MAX_FILTER_BITS)
        self._shift, self._has_key = np.uint64(64 - bit_count), np.zeros(1 << bit_count, bool)
        self._has_key[self._get_slots(keys)] = True

    def find_grades(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the `keys` that have a positive grade, and those grades."""
        candidates = np.flatnonzero(self._has_key[self._get_slots(keys)])
        candidate_keys: np.ndarray = keys[candidates]
        positions = np.minimum(self._keys.searchsorted(candidate_keys), len(self._keys) - 1)
        is_found: np.ndarray = self._keys[positions] == candidate_keys
        found_positions: np.ndarray = positions[is_found]
        return candidates[is_found], self._grades[found_positions]

    def _get_slots(self, keys: np.ndarray) -> np.ndarray:
        return (keys >> self._shift).view(np.int64)


_indexes: dict[int, JudgmentIndex] = {}
"""By the id of a live frame of targets, against which all entries are scored."""


def match_documents(targets: pl.DataFrame, predictions: pl.DataFrame) -> Matches:
    if (index := _indexes.get(id(targets))) is None:
        index = _indexes[id(targets)] = JudgmentIndex(targets)
        weakref.finalize(targets, _indexes.pop, id(targets), None)
    rankings = predictions["prediction"]
    queries = _list_item_rows(rankings)
    hashes = rankings.to_frame().select_seq(_HASH_ITEMS).to_series()
    found, grades = index.find_grades(hash_pairs(queries, hashes))
    found_queries: np.ndarray = queries[found]
    retrieved = Ranked(found_queries, found + 1 - queries.searchsorted(found_queries), grades)
    is_hit = grades >= index.thresholds[found_queries]
    hits = Ranked(*(each[is_hit] for each in retrieved))
    return Matches(retrieved, index.ideal, hits, index.relevant_counts)


def number_rows(sorted_queries: np.ndarray) -> np.ndarray:
    """The position of each row within its query, from 1."""
    return np.arange(1, len(sorted_queries) + 1) - sorted_queries.searchsorted(sorted_queries)


def _list_item_rows(lists: pl.Series) -> np.ndarray:
    return np.arange(len(lists), dtype=np.uint32).repeat(lists.list.len().to_numpy())
