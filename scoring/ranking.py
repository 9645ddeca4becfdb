"""The one ranking function, for any split. It is pure, so anyone can recompute the ranks."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from scoring.metrics.base import round_significant_digits
from scoring.packed_ranking import (
    UNRANKED,
    Overall,
    PackedRanking,
    assign_ranks,
    find_best_rows,
    get_candidate_dtype,
)

Pool = Literal["counted", "all"]


class Role(Enum):
    COUNTED = auto()  # in every pool, and has a rank
    UNCOUNTED = auto()  # in the pool only when that is "all"
    UNRANKED = auto()  # listed by its score, but in no pool and without a rank


class RankingCandidate(NamedTuple):
    """An entry as the ranking sees it: a value and a track for each dataset that it covers.

    A value is None where the ranking metric is blank. Blanks rank last and tie with each other.
    """

    entry: Any
    entrant: Any
    role: Role
    values: Mapping[str, float | None]
    tracks: Mapping[str, str]


class RankingRow(NamedTuple):
    rank: int | None  # None for Role.UNRANKED
    entry: Any
    entrant: Any
    score: float | None  # None for a blank value, and for a mean or sum that includes one
    key: float  # exact and lower is better: rows with equal keys tie


@dataclass(frozen=True)
class Ranking:
    """Each table is computed on first access."""

    dataset_names: Sequence[str]
    get_tables: Callable[[str | None], dict[str, list[RankingRow]]]

    @property
    def overall(self) -> dict[str, list[RankingRow]]:
        return self.get_tables(None)

    @property
    def datasets(self) -> dict[str, dict[str, list[RankingRow]]]:
        return {name: self.get_tables(name) for name in self.dataset_names}

    def get_table(self, track: str, dataset: str | None = None) -> list[RankingRow]:
        return self.get_tables(dataset or None)[track]


def compute_ranking(
    candidates: Sequence[RankingCandidate],
    *,
    higher_is_better: Mapping[str, bool],
    tracks: Sequence[str],
    overall: Overall = "relative_rank",
    pool: Pool = "counted",
) -> Ranking:
    """Rank entries, given in order of receipt, on the datasets named in `higher_is_better`."""
    members = (
        candidates if pool == "all" else [c for c in candidates if c.role is not Role.UNCOUNTED]
    )
    listed, uncounted_losses = pack_candidates(members, higher_is_better, tracks)
    packed = PackedRanking(listed, uncounted_losses, list(higher_is_better.values()), overall)
    ids = [(c.entry, c.entrant) for c in members if c.role is not Role.UNCOUNTED]
    return unpack_ranking(packed, ids, list(higher_is_better), tracks)


def pack_candidates(
    candidates: Iterable[RankingCandidate],
    higher_is_better: Mapping[str, bool],
    tracks: Sequence[str],
) -> tuple[np.ndarray, np.ndarray]:
    """Return the arrays of a `PackedRanking`, with zeros for the ids and the times of receipt."""
    signs = {name: -1 if higher else 1 for name, higher in higher_is_better.items()}
    listed, uncounted_losses = [], []
    for c in candidates:
        values = [c.values.get(name, math.nan) for name in signs]
        signed = [
            math.inf if value is None else sign * value
            for sign, value in zip(signs.values(), values, strict=True)
        ]
        losses = list(map(round_significant_digits, signed))
        if c.role is Role.UNCOUNTED:
            uncounted_losses.append(losses)
            continue
        total = math.fsum(
            signed
        )  # of unrounded values: three rounded thirds would not tie with one
        track = tracks.index(get_entry_track(c.tracks.values(), tracks))
        dataset_tracks = [tracks.index(c.tracks[name]) for name in signs]
        totals = map(round_significant_digits, (total, total / len(signs)))
        is_unranked = c.role is Role.UNRANKED
        listed.append((0, 0, 0, is_unranked, track, dataset_tracks, values, losses, *totals))
    return (
        np.array(listed, get_candidate_dtype(len(signs))),
        np.array(uncounted_losses, "<f8").reshape(-1, len(signs)),
    )


def unpack_ranking(
    packed: PackedRanking,
    ids: Sequence[tuple[Any, Any]],
    dataset_names: Sequence[str],
    tracks: Sequence[str],
) -> Ranking:
    """`ids` has the entry and the entrant of each listed candidate."""

    def list_rows(track: int, dataset: int | None) -> list[RankingRow]:
        columns = (column.tolist() for column in packed.compute_table(track, dataset))
        return [
            RankingRow._make((rank or None, *ids[index], None if math.isnan(score) else score, key))
            for index, rank, score, key in zip(*columns, strict=True)
        ]

    @cache
    def compute_tables(dataset: str | None) -> dict[str, list[RankingRow]]:
        column = dataset_names.index(dataset) if dataset else None
        return {track: list_rows(index, column) for index, track in enumerate(tracks)}

    return Ranking(dataset_names, compute_tables)


def filter_pool(candidates: Iterable[RankingCandidate], pool: Pool) -> list[RankingCandidate]:
    roles = {Role.COUNTED, Role.UNCOUNTED} if pool == "all" else {Role.COUNTED}
    return [c for c in candidates if c.role in roles]


def filter_best_per_entrant(rows: Iterable[RankingRow]) -> list[RankingRow]:
    """Each entrant's best counted entry and best unranked entry, with ranks among entrants."""
    rows = list(rows)
    numbers: dict[Any, int] = {}
    entrants = np.array([numbers.setdefault(row.entrant, len(numbers)) for row in rows], int)
    ranks = np.array([row.rank or UNRANKED for row in rows], int)
    best = find_best_rows(entrants, ranks == UNRANKED)
    new_ranks = assign_ranks(ranks[best], ranks[best] == UNRANKED).tolist()
    return [
        RankingRow(rank or None, *rows[index][1:])
        for index, rank in zip(best.tolist(), new_ranks, strict=True)
    ]


def get_entry_track(used: Iterable[str], tracks: Sequence[str]) -> str:
    """An entry is in the last-listed track that any of its results uses."""
    return max(used, key=tracks.index)
