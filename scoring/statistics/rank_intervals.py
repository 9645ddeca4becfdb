"""Confidence intervals for ranks, from each entry's score in each bootstrap round.

The percentiles of an entry's resampled rank cover its true rank far too seldom when entries
are close. So an interval is built from simultaneous pairwise comparisons: it excludes the ranks of
the entries that are significantly better and of those that are significantly worse.
"""

from collections.abc import Hashable, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from scoring.statistics.pairwise_gaps import PairwiseGaps

CONFIDENCE = 0.95
BATCH_OWNERS = 32  # bounds the memory, and changes no result


class RankInterval(NamedTuple):
    best: int
    worst: int
    first_probability: float
    close_to_winner: bool


def compute_rank_intervals(
    observed: np.ndarray, resampled: np.ndarray, owners: Sequence[Hashable]
) -> list[tuple[RankInterval, RankInterval]]:
    """For each entry, its interval among the entries, and its owner's among the `owners`.

    `resampled` has a row for each entry and a column for each round. Lower losses are better, and
    that of a blank value is infinite. An owner is ranked by their best entry.
    """
    rows_by_owner: dict[Hashable, list[int]] = {}
    for row, owner in enumerate(owners):
        rows_by_owner.setdefault(owner, []).append(row)
    groups = list(rows_by_owner.values())
    entry_ranking = _GroupRanking(observed, resampled, [[row] for row in range(len(owners))])
    owner_ranking = _GroupRanking(observed, resampled, groups)
    gaps, intervals = PairwiseGaps(resampled, np.isinf(observed)), {}
    for batch in batched(enumerate(groups), BATCH_OWNERS, strict=False):
        bounds = gaps.bound_errors([row for _, rows in batch for row in rows])
        for index, rows in batch:
            deviations = np.array([gaps.compute_deviations(bounds[r], CONFIDENCE) for r in rows])
            *criticals, owner_critical = np.quantile(
                [*deviations, deviations.max(axis=0)], CONFIDENCE, axis=1
            )
            leads = np.array(
                [
                    gaps.compute_leads(bounds[row], [critical, owner_critical])
                    for row, critical in zip(rows, criticals, strict=True)
                ]
            )
            of_owner = owner_ranking.compute_interval(index, leads, owner_critical)
            for row, own, critical in zip(rows, leads, criticals, strict=True):
                intervals[row] = entry_ranking.compute_interval(row, own[None], critical), of_owner
    return [intervals[row] for row in range(len(owners))]


class _GroupRanking:
    """Ranks groups of rows, each by its best row."""

    def __init__(
        self, observed: np.ndarray, resampled: np.ndarray, groups: list[list[int]]
    ) -> None:
        self.group_of = np.empty(len(observed), int)
        for index, rows in enumerate(groups):
            self.group_of[rows] = index
        self.sizes = np.bincount(self.group_of)
        self.observed = np.array([observed[rows].min() for rows in groups])
        self.is_winner = self.observed == self.observed.min()
        is_first_row = resampled == resampled.min(axis=0)
        self.is_first = np.array([is_first_row[rows].any(axis=0) for rows in groups])
        self.first_counts = self.is_first.sum(axis=0)

    def compute_interval(self, index: int, leads: np.ndarray, critical: float) -> RankInterval:
        """`leads` has a row for each entry of group `index`, and a column for every entry."""

        def count_by_group(is_selected: np.ndarray) -> np.ndarray:
            return np.bincount(self.group_of[is_selected], minlength=len(self.sizes))

        # A group's truly best entry is unknown, so one entry must lead all of the other group's.
        is_worse = np.any([count_by_group(own > critical) == self.sizes for own in leads], axis=0)
        is_better = count_by_group((leads < -critical).all(axis=0)) > 0
        is_worse &= self.observed > self.observed[index]
        is_better &= self.observed < self.observed[index]
        return RankInterval(
            best=1 + int(is_better.sum()),
            worst=len(self.sizes) - int(is_worse.sum()),
            # A tie splits its round equally.
            first_probability=float((self.is_first[index] / self.first_counts).mean()),
            close_to_winner=not (self.is_winner[index] or is_better[self.is_winner].all()),
        )
