"""The headline of an entry's page: its score and rank, and how it compares with other entries."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal

import numpy as np

from challenge.results.entrant_history import load_entry_results
from challenge.results.entry_reports import EntryReport
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.leaderboard_listing import LeaderboardListing, ListedRow
from challenge.results.leaderboards import (
    Column,
    Leaderboard,
    LeaderboardQuery,
    LeaderboardRow,
    get_columns,
    get_leaderboard,
)
from scoring.analysis.history import EntryResult

MAX_REFERENCE_COUNT = 10


@dataclass(frozen=True)
class Difference:
    text: str  # with a sign
    outcome: Literal["better", "worse", "equal"]


@dataclass(frozen=True)
class Position:
    """An entry's score on one leaderboard, among each entrant's best entry."""

    leaderboard: Leaderboard
    score: str
    error_bar: float | None
    rank: int
    is_ranked: bool  # otherwise `rank` is the one that this score would have
    ranked_count: int
    best_row: ListedRow | None  # of the entry's entrant
    references: list[tuple[LeaderboardRow, Difference]]  # the best first


@dataclass(frozen=True)
class EntrySummary:
    split: str
    columns: list[Column]  # the ranking metric of each dataset that has a value
    position: Position | None  # None if an overall score is needed, and the entry has none
    changes: list[Difference]  # from the entrant's best earlier value, for each column with one

    @property
    def improved_count(self) -> int:
        return sum(change.outcome == "better" for change in self.changes)


def build_entry_summary(results: VisibleResults, report: EntryReport) -> EntrySummary | None:
    """None if the viewer can see no value."""
    rules = results.challenge.scheme
    for split in sorted(results.splits, key=lambda split: split != results.default_split):
        ranking_columns = (get_columns(rules, split, dataset)[0] for dataset in rules.metrics)
        if columns := [c for c in ranking_columns if c.get_value(report.results) is not None]:
            history = load_entry_results(results, [report.entry.entrant_id], split)
            changes = (_compute_change(report, history[each.dataset], each) for each in columns)
            position = None if results.is_recomputing else _locate_entry(results, report, columns)
            return EntrySummary(split, columns, position, list(filter(None, changes)))
    return None


def _compute_change(
    report: EntryReport, history: list[EntryResult], column: Column
) -> Difference | None:
    entry, metric = report.entry, column.metric
    count = bisect_left(history, (entry.received_at, entry.pk), key=attrgetter("received", "entry"))
    track = entry.tracks[column.dataset]
    earlier = [other for other in history[:count] if other.track == track]
    if not earlier or (value := column.get_value(report.results)) is None:
        return None
    best = min(earlier, key=attrgetter("loss")).value
    return _subtract_scores(value, best, metric.format_value, metric.higher_is_better)


def _locate_entry(
    results: VisibleResults, report: EntryReport, columns: list[Column]
) -> Position | None:
    entry, rules, column = report.entry, results.challenge.scheme, columns[0]
    dataset = column.dataset if len(columns) == 1 else ""
    track = entry.tracks[dataset] if dataset else report.track
    higher_is_better = column.metric.higher_is_better
    query = LeaderboardQuery.model_validate(
        {"split": column.split, "track": track, "dataset": dataset, "entries": "all"}
    )
    if dataset:
        score, error_bar = column.get_value(report.results), column.get_value(report.error_bars)
    else:
        rows = get_leaderboard(results, query).rows
        if not (found := rows.load_rows(rows.table[rows.table["entry"] == entry.pk])):
            return None
        score, error_bar = found[0].score, found[0].score_error_bar
        higher_is_better &= rules.overall in ("mean", "sum")
    if score is None:
        return None
    leaderboard = get_leaderboard(results, query.model_copy(update={"entries": "best"}))
    listing = LeaderboardListing(results, leaderboard)
    table, best_index = listing.table, listing.find_best_index(entry.entrant_id)
    is_other = table["entrant"] != entry.entrant_id
    is_better = table["score"] > score if higher_is_better else table["score"] < score
    is_reference = listing.is_reference & is_other & ~np.isnan(table["score"])
    reference_indices = np.flatnonzero(is_reference)[:MAX_REFERENCE_COUNT].tolist()
    listed = listing.load_rows([*reference_indices, *([] if best_index is None else [best_index])])
    best_row = None if best_index is None else listed.get(best_index)
    own_row = best_row if best_row and best_row.row.entry == entry.pk else None
    references = [listed[index].row for index in reference_indices if index in listed]
    return Position(
        leaderboard=leaderboard,
        score=leaderboard.format_score(score),
        error_bar=error_bar,
        rank=own_row.rank if own_row else 1 + int((listing.is_ranked & is_other & is_better).sum()),
        is_ranked=bool(own_row and own_row.row.place),
        ranked_count=listing.ranked_count,
        best_row=best_row,
        references=[
            (row, _subtract_scores(score, row.score, leaderboard.format_score, higher_is_better))
            for row in references
            if row.score is not None
        ],
    )


def _subtract_scores(
    score: float, other: float, format_score: Callable[[float], str], higher_is_better: bool
) -> Difference:
    """Of the formatted scores, so that the difference has no digit that they withhold."""
    difference = float(format_score(score)) - float(format_score(other))
    if not difference:
        return Difference(format_score(0), "equal")
    text = f"{'+' if difference > 0 else '\N{MINUS SIGN}'}{format_score(abs(difference))}"
    return Difference(text, "better" if (difference > 0) == higher_is_better else "worse")
