"""A leaderboard's order as an array: no names and no values but the score."""

import numpy as np

from scoring.packed_ranking import UNRANKED, PackedRanking, assign_ranks, find_best_rows
from scoring.standings import RankingRules

TABLE_DTYPE = np.dtype([("entry", "<i8"), ("entrant", "<i8"), ("rank", "<i4"), ("score", "<f8")])


def compute_table(
    ranking: PackedRanking, rules: RankingRules, track: str, dataset: str = ""
) -> np.ndarray:
    """All listed entries of `track`, by their overall score unless `dataset` is given."""
    column = list(rules.metrics).index(dataset) if dataset else None
    packed = ranking.compute_table(rules.tracks.index(track), column)
    table = np.empty(len(packed.indices), TABLE_DTYPE)
    for name in ("entry", "entrant"):
        table[name] = ranking.listed[name][packed.indices]
    table["rank"], table["score"] = packed.ranks, packed.scores
    return table


def select_rows(table: np.ndarray, selection: np.ndarray) -> np.ndarray:
    """The rows that `selection` indexes, with ranks among themselves."""
    rows = table[selection]
    rows["rank"] = assign_ranks(rows["rank"], rows["rank"] == UNRANKED)
    return rows


def select_best_rows(table: np.ndarray) -> np.ndarray:
    """Each entrant's best counted entry and best unranked entry, with ranks among entrants."""
    return select_rows(table, find_best_rows(table["entrant"], table["rank"] == UNRANKED))
