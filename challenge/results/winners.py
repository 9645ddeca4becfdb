"""Each track's winners, for the organizers' review before publication."""

from dataclasses import dataclass
from math import isnan

import numpy as np

from challenge.models import Challenge
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.leaderboards import get_columns, get_entrant_names
from challenge.results.tables import select_best_rows
from challenge.timeline import Stage, get_stage
from scoring.analysis.stability import get_other_pool
from scoring.packed_ranking import UNRANKED

LEADER_COUNT = 5


@dataclass(frozen=True)
class Leader:
    rank: int
    entrant_id: int
    name: str
    roster_names: list[str]
    entry_id: int
    score: str


@dataclass(frozen=True)
class TrackWinners:
    track: str
    names: list[str]
    with_other_pool: list[str]  # empty where they are the same
    leaders: list[Leader]


def list_track_winners(results: VisibleResults) -> list[TrackWinners]:
    """Return each track's final winners, under the configured pool and under the other one."""
    rules, winners = results.challenge.scheme, []
    depends_on_pool = len(rules.metrics) > 1 and rules.overall.endswith("rank")
    # The organizers publish on the basis of this list, so it must include the last scores.
    is_lagging = results.built_revision < results.challenge.revision
    needs_ranking = is_lagging and get_stage(results.challenge) is Stage.CLOSED
    for track in rules.tracks:
        table = (
            results.compute_table(rules.final_split, track, rules.pool)
            if needs_ranking
            else results.get_table(rules.final_split, track, "")
        )
        first = other = _list_winners(table)
        if depends_on_pool:
            other = _list_winners(
                results.compute_table(rules.final_split, track, get_other_pool(rules))
            )
        names = get_entrant_names(results, [*first, *other])
        differing = [] if other == first else other
        winners.append(
            TrackWinners(
                track,
                [names[e] for e in first],
                [names[e] for e in differing],
                _list_leaders(results, table),
            )
        )
    return winners


def _list_leaders(results: VisibleResults, table: np.ndarray) -> list[Leader]:
    """The score is the ranking metric with one dataset, and the overall score with several."""
    rules, best = results.challenge.scheme, select_best_rows(table)
    is_ranked: np.ndarray = best["rank"] != UNRANKED
    rows = best.compress(is_ranked)[:LEADER_COUNT].tolist()
    names = get_entrant_names(results, [entrant for _, entrant, *_ in rows])
    roster_names = _get_roster_names(results.challenge, list(names))
    scores = results.get_scores([entry for entry, *_ in rows], rules.final_split, False)
    column, leaders = get_columns(rules, rules.final_split)[0], []
    for entry, entrant, rank, overall in rows:
        text = "–" if isnan(overall) else f"{overall:.4f}"
        if len(rules.metrics) == 1:
            value = column.get_value(scores[entry].results) if entry in scores else None
            text = "–" if value is None else column.metric.format_value(value)
        leaders.append(Leader(rank, entrant, names[entrant], roster_names[entrant], entry, text))
    return leaders


def _get_roster_names(challenge: Challenge, entrant_ids: list[int]) -> dict[int, list[str]]:
    """The students of each entrant. The roster refers to the first phase's memberships."""
    members = challenge.memberships.filter(entrant__in=entrant_ids)
    entrant_by_user = dict(members.values_list("user", "entrant"))
    students = challenge.root.students.filter(membership__user__in=entrant_by_user)
    names: dict[int, list[str]] = {entrant_id: [] for entrant_id in entrant_ids}
    for user_id, name in students.exclude(name="").values_list("membership__user", "name"):
        names[entrant_by_user[user_id]].append(name)
    return names


def _list_winners(table: np.ndarray) -> list[int]:
    is_first: np.ndarray = table["rank"] == 1
    return sorted(set(table["entrant"].compress(is_first).tolist()))
