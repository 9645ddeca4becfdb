"""The leading entries of a final leaderboard, and the paired tests of all their pairs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from challenge.results.comparisons import (
    Difference,
    EntryComparer,
    add_adjusted_p_values,
    has_overall_difference,
    require_comparison_access,
)
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.leaderboards import LeaderboardQuery, LeaderboardRow, get_leaderboard
from scoring.standings import EntryKind

DEFAULT_ENTRY_COUNT, MAX_ENTRY_COUNT = 20, 30


class ComparisonQuery(BaseModel):
    model_config = ConfigDict(frozen=True)

    track: str = Field("", description="The first track unless given.")
    dataset: str = Field(
        "", description="The overall mean or sum, or the only dataset, unless given."
    )
    entries: Literal["best", "all"] = Field(
        "best", description="Each entrant's best counted entry, or all counted entries."
    )
    limit: int = Field(
        DEFAULT_ENTRY_COUNT, ge=2, le=MAX_ENTRY_COUNT, description="The number of leading entries."
    )


@dataclass(frozen=True)
class ComparedPair:
    first: int  # the entry that is listed earlier
    second: int
    result: Difference


class LeadingEntries:
    """The first counted and reference entries of one leaderboard of the final split."""

    def __init__(self, results: VisibleResults, query: ComparisonQuery) -> None:
        require_comparison_access(results)
        self.results, self.rules = results, results.challenge.scheme
        fields = query.model_dump(exclude={"limit"}) | {"split": self.rules.final_split}
        self.leaderboard = get_leaderboard(results, LeaderboardQuery.model_validate(fields))
        self.query = query.model_copy(update={"track": self.leaderboard.query.track})
        only_dataset = next(iter(self.rules.metrics)) if len(self.rules.metrics) == 1 else ""
        self.dataset = query.dataset or only_dataset  # empty for the overall score

    @cached_property
    def rows(self) -> list[LeaderboardRow]:
        return self.list_rows(self.query.limit)

    @property
    def has_matrix(self) -> bool:
        return bool(self.dataset) or has_overall_difference(self.results)

    @cached_property
    def comparer(self) -> EntryComparer:
        return EntryComparer(self.results, [row.entry for row in self.rows])

    def list_rows(self, count: int) -> list[LeaderboardRow]:
        """Post-challenge entries are skipped without being loaded: there may be thousands."""
        rows, entries = self.leaderboard.rows, self.results.challenge.entries
        references = entries.filter(entrant__kind=EntryKind.REFERENCE).values_list("pk", flat=True)
        return rows.load_leading(count, list(references))

    def rename_entrants(self, names: Mapping[int, str]) -> None:
        self.rows = [replace(row, entrant=names.get(row.entrant_id, "")) for row in self.rows]

    @cached_property
    def pairs(self) -> list[ComparedPair]:
        """Their p-values are adjusted for their number."""
        if not self.has_matrix:
            return []
        comparer = self.comparer
        pairs = list(combinations((r.entry for r in self.rows if r.entry in comparer.scores), 2))
        if self.dataset:
            metric = self.leaderboard.columns[0].metric
            differences = [comparer.compare_scores(pair, self.dataset, metric) for pair in pairs]
        else:
            differences = list(map(comparer.compare_overall_scores, pairs))
        adjusted = add_adjusted_p_values(differences)
        return [ComparedPair(*pair, each) for pair, each in zip(pairs, adjusted, strict=True)]
