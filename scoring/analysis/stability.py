"""Sensitivity of the winners to the ranking rules and to the set of entrants."""

import sys
from collections import defaultdict
from collections.abc import Collection, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from scoring.packed_ranking import Overall, PackedRanking
from scoring.ranking import (
    Pool,
    RankingCandidate,
    filter_pool,
    get_entry_track,
    pack_candidates,
)
from scoring.standings import RankingRules, Standings

BLANK_LOSS = sys.float_info.max

Winners = dict[str, frozenset[Any]]
"""The entrants at rank 1, by track. A track with no counted entry is omitted."""


def get_other_pool(rules: RankingRules) -> Pool:
    return "all" if rules.pool == "counted" else "counted"


class StabilityAnalysis:
    """Recomputes the final ranking under variations. The counted entries stay the same."""

    def __init__(self, rules: RankingRules) -> None:
        self.rules, self.split = rules, rules.final_split
        self.other_pool = get_other_pool(rules)
        self.metrics = {name: splits[self.split][0] for name, splits in rules.metrics.items()}
        self.counted: list[RankingCandidate] = []
        # By entrant, a row for each entry. Uncounted entries are kept in no other form.
        self.pool_losses: dict[Any, np.ndarray] = {}
        self.uncounted_losses = [np.empty((0, len(self.metrics)))]

    def add_entrants(self, standings: Standings) -> None:
        """`standings` has all entries of its entrants, none of which was added before."""
        members = filter_pool(standings.list_candidates(self.split), "all")
        candidates = [c for c in members if c.values]
        self.counted += filter_pool(candidates, "counted")
        directions = self.rules.get_directions(self.split)
        self.uncounted_losses.append(pack_candidates(candidates, directions, self.rules.tracks)[1])
        pooled = defaultdict(list)
        for c in filter_pool(candidates, self.rules.pool):
            pooled[c.entrant].append(self._get_losses(c.values))
        self.pool_losses |= {entrant: np.array(rows) for entrant, rows in pooled.items()}

    def compute_winners(
        self,
        without: Collection[str] = (),
        overall: Overall | None = None,
        pool: Pool | None = None,
    ) -> Winners:
        """The winners without some datasets, by another overall score, or in another pool."""
        directions = self.rules.get_directions(self.split)
        kept = {name: higher for name, higher in directions.items() if name not in without}
        listed, uncounted = pack_candidates(self.counted, kept, self.rules.tracks)
        if (pool or self.rules.pool) == "all":
            uncounted = np.concatenate(self.uncounted_losses)[:, [n in kept for n in directions]]
        packed = PackedRanking(
            listed, uncounted, list(kept.values()), overall or self.rules.overall
        )
        tables = {t: packed.compute_table(i, None) for i, t in enumerate(self.rules.tracks)}
        return {
            track: frozenset(self.counted[i].entrant for i in table.indices[table.ranks == 1])
            for track, table in tables.items()
            if len(table.indices)
        }

    def leave_each_entrant_out(self) -> dict[Any, Winners]:
        """For each entrant in the pool, the winners without it. For rank-based scores only.

        Ranking again for each would take quadratic time. Instead, each counted result that could
        win moves up by the number of better results of the excluded entrant.
        """
        if not self.counted:
            return {}
        losses = np.array([self._get_losses(c.values) for c in self.counted])
        entrants = np.array([c.entrant for c in self.counted])
        tracks = np.array(
            [get_entry_track(c.tracks.values(), self.rules.tracks) for c in self.counted]
        )
        better, sizes = _count_better(np.concatenate(list(self.pool_losses.values())), losses)
        can_win = self._find_possible_winners(1 + better, sizes, entrants, tracks)
        losses, entrants, tracks, better = (a[can_win] for a in (losses, entrants, tracks, better))

        winners: dict[Any, Winners] = {}
        for excluded, entrant_losses in self.pool_losses.items():
            excluded_better, excluded_sizes = _count_better(entrant_losses, losses)
            ranks, divisors = 1 + better - excluded_better, sizes - excluded_sizes
            if self.rules.overall == "mean_rank":
                divisors = np.ones_like(divisors)
            winners[excluded] = {
                track: frozenset(entrants[rows][_find_best_rows(ranks[rows], divisors)].tolist())
                for track in self.rules.tracks
                if (rows := (tracks == track) & (entrants != excluded)).any()
            }
        return winners

    def _find_possible_winners(
        self, ranks: np.ndarray, sizes: np.ndarray, entrants: np.ndarray, tracks: np.ndarray
    ) -> np.ndarray:
        """Mask out the rows that two entrants beat whichever entrant is excluded."""
        max_shift = max(map(len, self.pool_losses.values()))
        divisors = np.ones_like(sizes) if self.rules.overall == "mean_rank" else sizes
        lowest = ((ranks - max_shift) / divisors).sum(axis=1)
        highest = (ranks / np.maximum(divisors - max_shift, 1)).sum(axis=1)
        can_win = np.zeros(len(ranks), bool)
        for rows in (tracks == track for track in np.unique(tracks)):
            leader = entrants[rows][highest[rows].argmin()]
            runner_up = highest[rows & (entrants != leader)].min(initial=np.inf)
            can_win |= rows & (lowest <= runner_up + 1e-9)
        return can_win

    def _get_losses(self, values: Mapping[str, float | None]) -> list[float]:
        """Infinite for a dataset that `values` lack, which keeps the entry out of its pool."""
        losses = {
            name: BLANK_LOSS if value is None else self.metrics[name].to_loss(value)
            for name, value in values.items()
        }
        return [losses.get(name, np.inf) for name in self.metrics]


def _count_better(pool: np.ndarray, losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many of the pool's results are better than each loss, and its size on each dataset."""
    columns = np.sort(pool, axis=0).T
    better = [column.searchsorted(loss) for column, loss in zip(columns, losses.T, strict=True)]
    return np.column_stack(better), np.isfinite(columns).sum(axis=1)


def _find_best_rows(ranks: np.ndarray, divisors: np.ndarray) -> list[int]:
    """The rows that minimize the sum of rank / divisor: preselected as floats, decided exactly."""
    approximate = (ranks / divisors).sum(axis=1)
    exact = {
        row: sum(map(Fraction, ranks[row].tolist(), divisors.tolist(), strict=True))
        for row in np.flatnonzero(approximate <= approximate.min() + 1e-9).tolist()
    }
    minimum = min(exact.values())
    return [row for row, score in exact.items() if score == minimum]
