"""The weight of each class below and at each score of a positive, which AUC and APR reduce."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from scoring.metrics.weights import Tally, UnitWeights, Weights, accumulate_rows
from scoring.threads import THREAD_COUNT, map_in_threads

BATCH_ROWS = 2**20  # bounds the memory


class ThresholdCounts(NamedTuple):
    """Each has a row for each threshold, ascending, and a column for each round."""

    positives_below: np.ndarray
    positives_at: np.ndarray
    negatives_below: np.ndarray
    negatives_not_above: np.ndarray


type ThresholdFormula = Callable[[np.ndarray, np.ndarray, Iterable[ThresholdCounts]], np.ndarray]
"""Takes the weight of the positives, that of the negatives, and batches of thresholds."""


@dataclass(frozen=True, eq=False)
class ScoredExamples:
    is_positive: np.ndarray
    scores: np.ndarray

    def apply_formula(self, formula: ThresholdFormula, weights: Weights) -> np.ndarray:
        if isinstance(weights, UnitWeights):
            positives = np.array([np.count_nonzero(self.is_positive)], np.float64)
            return formula(positives, len(self.scores) - positives, self._iter_unit_thresholds())

        def reduce_tallies(total: np.ndarray, hits: np.ndarray, others: np.ndarray) -> np.ndarray:
            positives, hits_below = hits.sum(axis=0), accumulate_rows(hits.copy()) - hits
            accumulate_rows(others)
            counts = ThresholdCounts(hits_below, hits, others[:-1:2], others[1::2])
            return formula(positives, total - positives, [counts])

        return weights.apply_formula(reduce_tallies, self.tally_thresholds())

    def tally_thresholds(self) -> tuple[Tally, Tally]:
        """Positives by threshold. Negatives just below threshold j have code 2j, at it 2j + 1."""
        positives, negatives = np.flatnonzero(self.is_positive), np.flatnonzero(~self.is_positive)
        positives, negatives = (
            rows[_sort_indexes(self.scores[rows])] for rows in (positives, negatives)
        )
        scores = self.scores[positives]
        is_first = np.append(True, scores[1:] != scores[:-1])[: len(scores)]
        thresholds, codes = scores.compress(is_first), is_first.cumsum() - 1
        bounds = np.column_stack(_search_both_sides(thresholds, self.scores[negatives]))
        sizes = np.diff(bounds.ravel(), prepend=0, append=len(negatives))
        return (
            Tally(codes, len(thresholds), positives),
            Tally(np.repeat(np.arange(len(sizes)), sizes), len(sizes), negatives),
        )

    @cached_property
    def _sorted_scores(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """Those of the positives, and those of the negatives in parts, one per thread."""

        def sort_negatives(rows: slice) -> np.ndarray:
            negatives = _select_rows(self.scores[rows], ~self.is_positive[rows])
            negatives.sort()
            return negatives

        positives = _select_rows(self.scores, self.is_positive)
        positives.sort()
        size = max(BATCH_ROWS, len(self.scores) // THREAD_COUNT + 1)
        parts = (slice(start, start + size) for start in range(0, len(self.scores), size))
        return positives, list(map_in_threads(sort_negatives, parts))

    def _iter_unit_thresholds(self) -> Iterator[ThresholdCounts]:
        """With weights of 1, a count is an index in sorted scores, and no row order is needed."""
        (positives, negative_parts), start = self._sorted_scores, 0
        while len(batch := positives[start : start + BATCH_ROWS]):
            end = int(positives.searchsorted(batch[-1], "right"))
            bounds = np.flatnonzero(np.concatenate([[True], batch[1:] != batch[:-1], [True]]))
            bounds[-1] = end - start
            first = bounds[:-1]
            search = partial(_search_both_sides, batch[first])
            (below, not_above), *others = map_in_threads(search, negative_parts)
            for other_below, other_not_above in others:
                below, not_above = below + other_below, not_above + other_not_above
            counts = start + first, bounds[1:] - first, below, not_above
            yield ThresholdCounts(*(each[:, None] for each in counts))
            start = end


def _sort_indexes(values: np.ndarray) -> np.ndarray:
    """`argsort`, at the speed of `sort`: each value carries its index in its last bits."""
    mask = (1 << len(values).bit_length()) - 1
    keys = values.astype(np.float64).view(np.int64)
    keys &= ~mask
    keys |= np.arange(len(keys))
    keys.view(np.float64).sort()
    keys &= mask
    ordered = values[keys]  # but for values that differ in those bits only
    return keys if (ordered[:-1] <= ordered[1:]).all() else keys[ordered.argsort(kind="stable")]


def _select_rows(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """`compress` first lists the rows, at 8 bytes each. Indexing is slow on a mixed mask."""
    return values[mask] if np.count_nonzero(mask) > 0.9 * len(mask) else values.compress(mask)


def _search_both_sides(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many of the sorted `values` are below each key, and how many are not above it."""
    below = values.searchsorted(keys, "left")
    not_above = below.copy()
    if len(values):
        tied = np.flatnonzero(values.take(below, mode="clip") == keys)
        not_above[tied] = values.searchsorted(keys[tied], "right")
    return below, not_above
