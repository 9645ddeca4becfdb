"""Entries of different entrants that are identical, or that make the same unusual errors.

Agreement alone says little: honest entrants fail on the same hard examples, and many use the same
model. So an entry's errors are first cleared of those that a reference entry makes, or that the
entrants closest to it make too. What is left is its own, and only a copy repeats nearly all of it.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from scoring.statistics.examples import Examples
from scoring.statistics.similarity_cells import (
    BUCKET_COUNT,
    CellLayout,
    find_error_cells,
    get_cell_layout,
    list_strata,
    normalize_sets,
)

CANDIDATE_COUNT = 3  # the closest entrants, with whom an entry is compared
NEIGHBOUR_COUNT = 10  # the closest third parties, who show which errors are usual
NEIGHBOURS_PER_EXCEPTION = 5  # one in this many may share an own error, or copies would hide copies
SMOOTHING_COUNT = 10  # added to the number of own errors, so that a few are weak evidence
SEARCH_WORDS = 256  # of 64 rows each: enough to find who is close. Evidence counts every row.


@dataclass(frozen=True)
class ErrorVector:
    """A compact summary of one entry's prediction for one dataset and split."""

    entry: int
    entrant: int
    is_reference: bool
    errors: np.ndarray  # a bit for each cell
    layout: CellLayout
    values_digest: bytes
    scores_digest: bytes | None
    is_constant: bool


@dataclass(frozen=True)
class ErrorOverlap:
    """How many of one entry's own errors another entry makes too."""

    entry: int
    other: int
    own_errors: int
    shared: int
    expected: float  # by chance, at the other's error rate on such examples
    differing: float  # the share of examples on which just one of the two errs

    @property
    def strength(self) -> float:
        """0 at chance, and near 1 where all of many own errors are shared."""
        return (self.shared - self.expected) / (self.own_errors - self.expected + SMOOTHING_COUNT)


def build_error_vector(
    entry: int, entrant: int, is_reference: bool, examples: Examples, predictions: pl.DataFrame
) -> ErrorVector:
    """`predictions` is in the order of `examples`."""
    values = normalize_sets(examples, predictions["prediction"])
    layout = get_cell_layout(examples, values)
    hashes, scores = values.hash().to_numpy(), predictions.get_column("score", default=None)
    return ErrorVector(
        entry,
        entrant,
        is_reference,
        errors=_pack_bits(find_error_cells(examples, values, layout)),
        layout=layout,
        values_digest=_compute_digest(hashes),
        scores_digest=None if scores is None else _compute_digest(scores.hash().to_numpy()),
        is_constant=bool((hashes == hashes[0]).all()),
    )


def group_identical(vectors: Sequence[ErrorVector]) -> list[list[ErrorVector]]:
    """Groups with equal values that hold two or more entrants, beside any reference entries."""
    groups = defaultdict(list)
    for vector in vectors:
        groups[vector.values_digest].append(vector)
    return [g for g in groups.values() if len({v.entrant for v in g if not v.is_reference}) > 1]


def iter_overlaps(vectors: Sequence[ErrorVector], examples: Examples) -> Iterator[ErrorOverlap]:
    """Each entry against its closest entrants, in both directions."""
    if not vectors:
        return
    strata = list(map(_pack_bits, list_strata(examples, vectors[0].layout)))
    rows = sum(map(_count_bits, strata))
    reference_errors = np.zeros_like(strata[0])
    for vector in vectors:
        if vector.is_reference:
            reference_errors |= vector.errors
    vectors = [v for v in vectors if not v.is_reference and not v.is_constant]
    closest = dict(zip((v.entry for v in vectors), _find_neighbours(vectors), strict=True))
    seen = set()
    for vector in vectors:
        for candidate in closest[vector.entry][:CANDIDATE_COUNT]:
            for one, other in ((vector, candidate), (candidate, vector)):
                if (one.entry, other.entry) not in seen:
                    seen.add((one.entry, other.entry))
                    others = [v for v in closest[one.entry] if v.entrant != other.entrant]
                    explained = _get_common_errors(others[:NEIGHBOUR_COUNT], reference_errors)
                    yield _compute_overlap(one, other, [each & ~explained for each in strata], rows)


def _find_neighbours(vectors: Sequence[ErrorVector]) -> Iterator[list[ErrorVector]]:
    """For each vector, the closest vector of each of the closest other entrants."""
    if not vectors:
        return
    step = -(-len(vectors[0].errors) // SEARCH_WORDS)
    words = np.array([vector.errors[::step] for vector in vectors])
    for vector, own in zip(vectors, words, strict=True):
        distances = np.bitwise_count(words ^ own).sum(axis=1, dtype=np.uint16)
        by_entrant = {vector.entrant: vector}
        for index in np.argsort(distances, kind="stable"):
            by_entrant.setdefault(vectors[index].entrant, vectors[index])
            if len(by_entrant) > NEIGHBOUR_COUNT + 1:
                break
        yield list(islice(by_entrant.values(), 1, None))


def _get_common_errors(neighbours: list[ErrorVector], initial: np.ndarray) -> np.ndarray:
    """The `initial` errors, and those of more `neighbours` than are tolerated."""
    exceptions = len(neighbours) // NEIGHBOURS_PER_EXCEPTION
    more_than = [initial.copy() for _ in range(exceptions + 1)]
    for neighbour in neighbours:
        for count in range(exceptions, 0, -1):
            more_than[count] |= more_than[count - 1] & neighbour.errors
        more_than[0] |= neighbour.errors
    return more_than[-1]


def _compute_overlap(
    one: ErrorVector, other: ErrorVector, strata: Sequence[np.ndarray], rows: int
) -> ErrorOverlap:
    own = [_count_bits(one.errors & stratum) for stratum in strata]
    rates = [_count_bits(other.errors & s) / max(_count_bits(s), 1) for s in strata]
    both, differences = one.errors & other.errors, one.errors ^ other.errors
    differing_count = _count_bits(differences)
    if one.layout is CellLayout.BUCKETS:
        differing_count = BUCKET_COUNT * int(np.count_nonzero(differences.view(np.uint8)))
    return ErrorOverlap(
        one.entry,
        other.entry,
        own_errors=sum(own),
        shared=sum(_count_bits(both & stratum) for stratum in strata),
        expected=float(np.dot(own, rates)),
        differing=differing_count / rows,
    )


def _pack_bits(flags: np.ndarray) -> np.ndarray:
    return np.packbits(np.pad(flags, (0, -len(flags) % 64))).view(np.uint64)


def _count_bits(bits: np.ndarray) -> int:
    return int(np.bitwise_count(bits).sum())


def _compute_digest(row_hashes: np.ndarray) -> bytes:
    return hashlib.sha256(row_hashes.tobytes()).digest()
