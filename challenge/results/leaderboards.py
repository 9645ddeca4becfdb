"""Leaderboards: rankings with names and columns, for the page, the API and the exports."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from challenge.errors import require_choice
from challenge.models import Entry
from challenge.results.entry_fields import Values, list_column_fields, load_column_values
from challenge.results.hidden_test_results import EntryScore, VisibleResults
from challenge.results.stored_results import BootstrapSummary
from challenge.results.tables import select_best_rows
from challenge.timeline import is_after_validation_release
from datasets.entry_fields import EntryField
from scoring.metrics import Metric
from scoring.packed_ranking import UNRANKED
from scoring.standings import UNRANKED_KINDS, EntryKind, RankingRules, Results
from scoring.statistics.error_bars import combine_error_bars
from scoring.statistics.rank_intervals import RankInterval

ROW_BATCH_SIZE = 200  # an export's first byte waits for one batch
LISTED_KINDS = {EntryKind.COMPETING, *UNRANKED_KINDS}


class LeaderboardQuery(BaseModel):
    model_config = ConfigDict(frozen=True)

    split: Literal["valid", "test"] = Field(
        "valid", description="`valid` unless given, or `test` if the challenge has no other."
    )
    track: str = Field("", description="The first track unless given.")
    dataset: str = Field("", description="The overall ranking unless given.")
    entries: Literal["best", "all"] = Field(
        "best", description="Each entrant's best counted entry, or all counted entries."
    )


@dataclass(frozen=True)
class Column:
    heading: str
    dataset: str
    split: str
    metric: Metric

    def get_value(self, results: Results) -> float | None:
        return results.get(self.dataset, {}).get(self.split, {}).get(self.metric.name)


@dataclass(frozen=True, slots=True)
class LeaderboardRow:
    place: int | None  # the rank: these field names are the API's and the CSV's
    entrant: str
    entrant_id: int
    entry: int
    name: str
    kind: EntryKind
    received: datetime
    after_validation_labels: bool
    score: float | None  # None where the ranking metric is blank
    results: Results
    # An error bar is half the width of a 95% confidence interval, if a tested one exists.
    score_error_bar: float | None
    error_bars: Results
    # From the bootstrap: on the final split, for a ranked row, once it has been computed.
    place_interval: tuple[int, int] | None
    first_probability: float | None
    close_to_winner: bool | None
    fields: Values  # of those that are columns


class LeaderboardRows(Sequence[LeaderboardRow]):
    """Holds the order of all rows, and loads the names and values of those that are read."""

    def __init__(self, results: VisibleResults, query: LeaderboardQuery) -> None:
        self.results, self.query, self.rules = results, query, results.challenge.scheme
        table = results.get_table(query.split, query.track, query.dataset)
        self.table = table if query.entries == "all" else select_best_rows(table)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self.load_rows(self.table[index])
        return self.load_rows(self.table[[index]])[0]

    def __iter__(self) -> Iterator[LeaderboardRow]:
        for start in range(0, len(self), ROW_BATCH_SIZE):
            yield from self[start : start + ROW_BATCH_SIZE]

    def load_leading(self, count: int, unranked_ids: list[int]) -> list[LeaderboardRow]:
        """The first `count` rows that have a rank, or whose entry is in `unranked_ids`."""
        is_kept = (self.table["rank"] != UNRANKED) | np.isin(self.table["entry"], unranked_ids)
        return self.load_rows(self.table[is_kept][:count])

    def load_rows(self, table: np.ndarray) -> list[LeaderboardRow]:
        """Skips an entry that was deleted or hidden after the order was read."""
        entry_ids, challenge = table["entry"].tolist(), self.results.challenge
        scores = self.results.get_scores(entry_ids, self.query.split)
        entries = Entry.objects.filter(pk__in=entry_ids).values_list(
            "pk", "name", "received_at", "entrant__kind", "entrant__name", "entrant__pseudonym"
        )
        details = {row[0]: row for row in entries}
        field_values = load_column_values(self.results.viewer, entry_ids)
        rows = []
        for entry_id, _, rank, value in table.tolist():
            score = scores.get(entry_id)
            if not (score and score.kind in LISTED_KINDS and entry_id in details):
                continue
            _, name, received, kind, entrant_name, pseudonym = details[entry_id]
            interval = self._get_rank_interval(score)
            rows.append(
                LeaderboardRow(
                    place=rank or None,
                    entrant=self.results.select_name(kind, entrant_name, pseudonym),
                    entrant_id=score.entrant,
                    entry=entry_id,
                    name=name,
                    kind=score.kind,
                    received=received,
                    after_validation_labels=is_after_validation_release(challenge, received),
                    score=None if math.isnan(value) else value,
                    results=score.results,
                    score_error_bar=self._get_score_bar(score),
                    error_bars=score.error_bars,
                    place_interval=(interval.best, interval.worst) if interval else None,
                    first_probability=interval.first_probability if interval else None,
                    close_to_winner=interval.close_to_winner if interval else None,
                    fields=field_values[entry_id],
                )
            )
        return rows

    def _get_rank_interval(self, score: EntryScore) -> RankInterval | None:
        if not (ranks := score.rank_intervals.get(self.query.dataset)):
            return None
        return ranks.among_entries if self.query.entries == "all" else ranks.among_entrants

    def _get_score_bar(self, score: EntryScore) -> float | None:
        split, dataset = self.query.split, self.query.dataset
        bars = [
            score.error_bars[name][split].get(self.rules.metrics[name][split][0].name)
            for name in ([dataset] if dataset else self.rules.metrics)
        ]
        return bars[0] if dataset else combine_error_bars(bars, self.rules.overall)


@dataclass(frozen=True)
class Leaderboard:
    query: LeaderboardQuery
    score_heading: str | None  # None where the score would only repeat the first column
    columns: list[Column]
    rows: LeaderboardRows
    bootstrap: BootstrapSummary | None

    @property
    def fields(self) -> list[EntryField]:
        return list_column_fields(self.rows.results.viewer)

    @property
    def score_label(self) -> str:
        return self.score_heading or self.columns[0].metric.label

    def get_score(self, row: LeaderboardRow) -> float | None:
        """The displayed score. With one dataset, `row.score` may be a relative rank."""
        return row.score if self.score_heading else self.columns[0].get_value(row.results)

    def get_score_bar(self, row: LeaderboardRow) -> float | None:
        if self.score_heading:
            return row.score_error_bar
        return self.columns[0].get_value(row.error_bars)

    def format_score(self, score: float | None) -> str:
        if score is None:
            return ""
        return f"{score:.4f}" if self.score_heading else self.columns[0].metric.format_value(score)


class LeaderboardResponse(BaseModel):
    count: int
    items: list[LeaderboardRow]


SCORE_HEADINGS = {
    "relative_rank": "Mean relative rank",
    "mean_rank": "Mean rank",
    "mean": "Mean",
    "sum": "Sum",
}


def get_leaderboard(results: VisibleResults, query: LeaderboardQuery) -> Leaderboard:
    query, rules = resolve_query(results, query), results.challenge.scheme
    is_single = query.dataset or len(rules.metrics) == 1
    return Leaderboard(
        query=query,
        score_heading=None if is_single else SCORE_HEADINGS[rules.overall],
        columns=get_columns(rules, query.split, query.dataset),
        rows=LeaderboardRows(results, query),
        bootstrap=results.get_bootstrap_summary() if query.split == rules.final_split else None,
    )


def resolve_query(results: VisibleResults, query: LeaderboardQuery) -> LeaderboardQuery:
    """Validate `query`, check access to its split, and fill in its track."""
    results.require_split(query.split)
    rules = results.challenge.scheme
    query = query.model_copy(update={"track": query.track or rules.tracks[0]})
    require_choice("track", query.track, list(rules.tracks))
    if query.dataset:
        require_choice("dataset", query.dataset, list(rules.metrics))
    return query


def get_columns(rules: RankingRules, split: str, dataset: str = "") -> list[Column]:
    """Every metric of one dataset, or the ranking metric of each of several."""
    if dataset or len(rules.metrics) == 1:
        dataset = dataset or next(iter(rules.metrics))
        return [Column(m.label, dataset, split, m) for m in rules.metrics[dataset][split]]
    return [
        Column(f"{rules.labels[name]} {metrics[split][0].label}", name, split, metrics[split][0])
        for name, metrics in rules.metrics.items()
    ]


def get_entrant_names(
    results: VisibleResults, ids: Collection[int] | None = None
) -> dict[int, str]:
    """The display names of the entrants with `ids`, by default of all."""
    entrants = results.challenge.entrants.all()
    return results.get_display_names(entrants if ids is None else entrants.filter(pk__in=ids))
