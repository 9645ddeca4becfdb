"""The ranks that a correction changes in every leaderboard, and a scoring program's scores."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from pydantic import TypeAdapter

from challenge.models import LabelVersion
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.leaderboards import get_entrant_names
from scoring.ranking import RankingRow, filter_best_per_entrant
from scoring.standings import Standings

MAX_LISTED_CHANGES = 100  # in each table


@dataclass(frozen=True)
class RankedScore:
    rank: int
    score: str  # formatted for display; empty if the metric is undefined


@dataclass(frozen=True)
class RankChange:
    entrant: str
    # None if the entrant is not in the table. Where the best entries on validation count, a
    # correction can move an entrant to another track.
    before: RankedScore | None
    after: RankedScore | None


@dataclass(frozen=True)
class ScoreChange:
    entry: int
    entrant: str
    metric: str
    # Formatted for display; empty if the run failed or the metric is undefined.
    before: str
    after: str


@dataclass(frozen=True)
class TableComparison:
    split: str
    track: str
    dataset: str  # empty for the overall ranking
    entrant_count: int
    changed_entrant_count: int  # in the table of each entrant's best entry
    changes: list[RankChange]  # the first MAX_LISTED_CHANGES of those
    changed_entry_count: int  # in the table of all counted entries
    winners_before: list[str]
    winners_after: list[str]
    # Of the counted entries, on every metric. None unless the table's dataset runs a program.
    changed_score_count: int | None
    score_changes: list[ScoreChange]  # the first MAX_LISTED_CHANGES of those

    @property
    def has_changes(self) -> bool:
        return bool(self.changes or self.changed_entry_count or self.score_changes)


COMPARISONS_ADAPTER = TypeAdapter(list[TableComparison])


def compare_tables(results: VisibleResults, version: LabelVersion) -> Iterator[TableComparison]:
    """Compare each non-empty table on the current labels and on `version`, test split first."""
    standings, names = results.get_correction_standings(version), get_entrant_names(results)
    rules = results.challenge.scheme
    # With one dataset, the overall ranking has the same ranks as that dataset's.
    datasets = ["", *rules.metrics] if len(rules.metrics) > 1 else list(rules.metrics)
    for split, track, dataset in product(reversed(results.splits), rules.tracks, datasets):
        before, after = (
            [row for row in each.get_ranking(split).get_table(track, dataset) if row.rank]
            for each in standings
        )
        if not (before or after):
            continue
        format_score = rules.metrics[dataset][split][0].format_value if dataset else "{:.4f}".format
        old, new = (_get_entrant_ranks(rows, format_score) for rows in (before, after))
        changed_entrants = _get_changed_keys(
            *({entrant: each.rank for entrant, each in ranks.items()} for ranks in (old, new))
        )
        changed_entries = _get_changed_keys(
            *({row.entry: row.rank for row in rows} for rows in (before, after))
        )
        has_program = dataset and results.challenge.spec.get_dataset(dataset).runs_programs
        entrant_names = {row.entry: names[row.entrant] for row in after + before if has_program}
        scores = list(_find_score_changes(standings, entrant_names, dataset, split))
        yield TableComparison(
            split=split,
            track=track,
            dataset=dataset,
            entrant_count=len(new | old),
            changed_entrant_count=len(changed_entrants),
            changes=[
                RankChange(names[e], old.get(e), new.get(e))
                for e in changed_entrants[:MAX_LISTED_CHANGES]
            ],
            changed_entry_count=len(changed_entries),
            winners_before=_get_winners(old, names),
            winners_after=_get_winners(new, names),
            changed_score_count=len(scores) if has_program else None,
            score_changes=scores[:MAX_LISTED_CHANGES],
        )


def _find_score_changes(
    standings: Sequence[Standings], entrant_names: Mapping[int, str], dataset: str, split: str
) -> Iterator[ScoreChange]:
    """Compare the values that a leaderboard shows. The keys of `entrant_names` are entry ids."""
    for entry, entrant in entrant_names.items():
        values = [each.results.get(entry, {}).get(dataset, {}).get(split, {}) for each in standings]
        for metric in standings[0].rules.metrics[dataset][split]:
            before, after = (
                metric.format_value(each[metric.name]) if metric.name in each else ""
                for each in values
            )
            if before != after:
                yield ScoreChange(entry, entrant, metric.label, before, after)


def _get_entrant_ranks(
    rows: Sequence[RankingRow], format_score: Callable[[float], str]
) -> dict[int, RankedScore]:
    return {
        row.entrant: RankedScore(row.rank, "" if row.score is None else format_score(row.score))
        for row in filter_best_per_entrant(rows)
        if row.rank
    }


def _get_changed_keys(old: Mapping[int, object], new: Mapping[int, object]) -> list[int]:
    """In the order of `new`, followed by the keys that it lacks."""
    return [key for key in {**new, **old} if old.get(key) != new.get(key)]


def _get_winners(ranks: Mapping[int, RankedScore], names: Mapping[int, str]) -> list[str]:
    return sorted(names[entrant] for entrant, each in ranks.items() if each.rank == 1)
