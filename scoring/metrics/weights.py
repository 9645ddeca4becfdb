"""The weight of each example in each round, and weighted sums of per-example statistics."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

BATCH_CELLS = 2**20  # bounds the memory of a reduction, and changes no result


class Tally(NamedTuple):
    """A sparse statistic: example `rows[i]` adds 1 to the counter `codes[i]`."""

    codes: np.ndarray
    code_count: int
    rows: np.ndarray | slice = slice(None)


type Term = np.ndarray | Tally
"""A per-example statistic. An array holds one number or flag for each example."""


type Formula = Callable[..., np.ndarray]
"""Takes the total weight, then the weighted sum of each term, and returns a value for each round.

The last axis of each argument is the round. The sum of a `Tally` has a row for each code.
"""


@dataclass(frozen=True)
class UnitWeights:
    """One round, in which each example has weight 1. This gives the score."""

    example_count: int
    allows_approximation = False

    def apply_formula(self, formula: Formula, terms: Sequence[Term]) -> np.ndarray:
        return formula(np.array([self.example_count], np.float64), *map(self._sum_term, terms))

    def _sum_term(self, term: Term) -> np.ndarray:
        if isinstance(term, Tally):
            return np.bincount(term.codes, minlength=term.code_count)[:, None].astype(np.float64)
        return np.array([np.count_nonzero(term) if term.dtype == bool else term.sum()], np.float64)


@dataclass(frozen=True, eq=False)
class RoundWeights:
    """Example `i` has the integer weight `counts[units[i], r]` in round `r`.

    The examples of one unit share their weight, so the size of `counts` need not grow with theirs.
    """

    units: np.ndarray
    counts: np.ndarray  # of float64
    allows_approximation: bool = False  # of a rank statistic, by its first-order expansion

    @cached_property
    def totals(self) -> np.ndarray:
        return np.bincount(self.units, minlength=len(self.counts)) @ self.counts

    def apply_formula(self, formula: Formula, terms: Sequence[Term]) -> np.ndarray:
        tallies = [term for term in terms if isinstance(term, Tally)]
        if not tallies:
            return formula(self.totals, *self.sum_arrays(terms))
        by_unit = [self._sum_by_unit(term) for term in terms]

        def reduce_rounds(rounds: slice) -> np.ndarray:
            counts = np.ascontiguousarray(self.counts[:, rounds])
            return formula(self.totals[rounds], *(sums @ counts for sums in by_unit))

        code_count = sum(tally.code_count for tally in tallies)
        return np.concatenate(list(map(reduce_rounds, self._split_rounds(code_count))))

    def sum_arrays(self, terms: Iterable[Term]) -> np.ndarray:
        """A row for each term, none a `Tally`. One product reads `counts` from memory once."""
        return np.array([self._sum_by_unit(term) for term in terms], np.float64) @ self.counts

    def iter_example_counts(self) -> Iterator[np.ndarray]:
        """Batches of rounds, with a row for each example and a column for each round."""
        for rounds in self._split_rounds(len(self.units)):
            yield self.counts[:, rounds][self.units]

    def _sum_by_unit(self, term: Term) -> Any:
        unit_count = len(self.counts)
        if isinstance(term, Tally):
            from scipy.sparse import csr_array  # only a worker resamples; web processes stay light

            cells = term.codes, self.units[term.rows]
            return csr_array((np.ones(len(term.codes)), cells), (term.code_count, unit_count))
        if term.dtype == bool:
            return np.bincount(self.units.compress(term), minlength=unit_count)
        return np.bincount(self.units, term, unit_count)

    def _split_rounds(self, cells_per_round: int) -> list[slice]:
        size = max(BATCH_CELLS // max(cells_per_round, 1), 1)
        return [slice(start, start + size) for start in range(0, self.counts.shape[1], size)]


type Weights = UnitWeights | RoundWeights


def accumulate_rows(counts: np.ndarray) -> np.ndarray:
    """`cumsum(axis=0)` in place, by pairs of rows. NumPy's walks down each column, and is slow."""
    if len(counts) > 1:
        counts[1::2] += counts[:-1:2]
        accumulate_rows(counts[1::2])
        counts[2::2] += counts[1:-1:2]
    return counts
