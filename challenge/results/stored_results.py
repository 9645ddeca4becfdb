"""Reads the materialized results, with no access control. Views must use `VisibleResults`."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypedDict

import numpy as np
from django.db import connection
from django.db.models import Q
from pydantic import TypeAdapter

from challenge.errors import RecomputingError
from challenge.models import (
    Challenge,
    Entrant,
    EntrantTotals,
    EntryUncertainty,
    LeaderboardState,
    RankingInput,
    Score,
    StoredTable,
)
from challenge.results.entrant_scores import (
    EntrantRows,
    PackedInput,
    ScoreRow,
    compute_entrant_rows,
    compute_score_rows,
    merge_inputs,
)
from challenge.results.error_bars import ErrorBars, serialize_samples
from challenge.results.scored_entries import load_ranked_entries
from challenge.results.tables import TABLE_DTYPE, compute_table, select_rows
from scoring.packed_ranking import PackedRanking
from scoring.ranking import Pool
from scoring.standings import Results, Standings
from scoring.statistics.bootstrap import RankUncertainty

MAX_INLINE_ENTRIES = 500  # a request computes up to this many results, if the stored ones lag
UNLISTED_ENTRANTS = ~Q(disqualified_for="") | Q(kind=Entrant.Kind.ORGANIZER) | Q(withdrawn=True)
# Compiling a queryset would take twice as long as reading the page.
PAGE_SQL = """
    SELECT revision, row_count, offsets, body FROM challenge_storedpage
    WHERE challenge_id = %s AND split = %s AND track = %s AND entries = %s
"""


@dataclass(frozen=True)
class BootstrapSummary:
    """Describes the `EntryUncertainty` rows."""

    rounds: int
    seed: int
    has_error_bars: bool
    input_hash: str  # of the `Analysis`
    pool_digest: str  # of the ranking that it describes
    revision: int  # the last at which the ranking had `pool_digest`


class Uncertainty(TypedDict):
    ranks: dict[str, RankUncertainty]  # by dataset or OVERALL
    error_bars: Results  # on the final split


UNCERTAINTY_ADAPTER = TypeAdapter(Uncertainty)


class SerializedPage(NamedTuple):
    revision: int
    row_count: int
    offsets: bytes
    body: bytes


def is_small(challenge: Challenge) -> bool:
    return not challenge.entries.order_by()[MAX_INLINE_ENTRIES:].exists()


class StoredResults:
    """Lives for one request or task. Where stored rows lag, it decides what to use instead."""

    def __init__(self, challenge: Challenge) -> None:
        self.challenge = challenge
        self._packed_rankings: dict[tuple[str, Pool], PackedRanking] = {}
        self._entrant_score_rows: dict[int, list[ScoreRow]] = {}

    @cached_property
    def state(self) -> LeaderboardState:
        """After an upgrade there is no row until the first sweep, and all scores are stale."""
        return LeaderboardState.objects.filter(pk=self.challenge.pk).first() or LeaderboardState()

    @cached_property
    def error_bars(self) -> ErrorBars:
        samples = self.state.samples
        return ErrorBars(
            self.challenge, serialize_samples(self.challenge) if samples is None else samples
        )

    @property
    def is_recomputing(self) -> bool:
        """Whether the current scores are unavailable until the worker has recomputed them."""
        return self.state.has_stale_scores and not self._is_small

    @property
    def can_show_scores(self) -> bool:
        """Stale scores are shown if only the window has changed, and never as final results."""
        has_current_values = self.state.built_revision >= self.state.values_revision
        return not self.is_recomputing or (has_current_values and not self.challenge.published_at)

    def get_score_rows(self, entry_ids: Collection[int]) -> Iterable[ScoreRow]:
        if not self.can_show_scores:
            return []
        if self.state.has_stale_scores and self._is_small:
            ids = set(entry_ids)
            return [s for rows in self._fresh_rows for s in rows.scores if s.entry_id in ids]
        scores = Score.objects.filter(pk__in=entry_ids)
        rows = scores.values_list("challenge", *ScoreRow._fields)
        # Not in SQL, where SQLite would prefer the challenge's index to the primary key.
        return [ScoreRow(*row) for challenge_id, *row in rows if challenge_id == self.challenge.pk]

    def get_entrant_score_rows(self, entrant_id: int) -> list[ScoreRow]:
        """Always current: a change to an entry rewrites its entrant's rows in its transaction."""
        if entrant_id not in self._entrant_score_rows:
            if self.state.has_stale_scores:
                entries = load_ranked_entries(self.challenge, [entrant_id])[entrant_id]
                rows = compute_score_rows(Standings(entries, self.challenge.scheme), None)
            else:
                scores = Score.objects.filter(entrant=entrant_id)
                rows = list(map(ScoreRow._make, scores.values_list(*ScoreRow._fields)))
            self._entrant_score_rows[entrant_id] = rows
        return self._entrant_score_rows[entrant_id]

    def get_totals(self, entrant_ids: Collection[int]) -> Iterable[EntrantTotals]:
        if self.is_recomputing:
            raise RecomputingError
        if self.state.has_stale_scores:
            fresh = (rows for rows in self._fresh_rows if rows.entrant_id in entrant_ids)
            return [rows.build_totals(self.challenge) for rows in fresh]
        return EntrantTotals.objects.filter(pk__in=entrant_ids)

    def get_packed_ranking(self, split: str, pool: Pool | None = None) -> PackedRanking:
        """The current ranking, from one row for each entrant."""
        rules = replace(self.challenge.scheme, pool=pool or self.challenge.scheme.pool)
        if (split, rules.pool) not in self._packed_rankings:
            inputs = self._load_inputs(split, rules.pool)
            self._packed_rankings[split, rules.pool] = merge_inputs(inputs, rules, split)
        return self._packed_rankings[split, rules.pool]

    def get_table(self, split: str, track: str, dataset: str, entrant_id: int | None) -> np.ndarray:
        """The table for a viewer who belongs to `entrant_id`. It may lack others' new scores."""
        if not self.can_show_scores:
            raise RecomputingError
        tables = StoredTable.objects.filter(challenge=self.challenge, split=split, track=track)
        if stored := tables.filter(dataset=dataset).values_list("revision", "rows").first():
            table = np.frombuffer(stored[1], TABLE_DTYPE)
            if self.is_recomputing:
                unlisted = self.challenge.entrants.filter(UNLISTED_ENTRANTS).values_list("pk")
                return select_rows(table, ~np.isin(table["entrant"], list(unlisted)))
            is_outdated = split == "test" and self._has_hidden_changes
            if not is_outdated and self._is_servable(
                stored[0], self.state.order_revision, entrant_id
            ):
                return table
        return compute_table(self.get_packed_ranking(split), self.challenge.scheme, track, dataset)

    def get_page(
        self, split: str, track: str, entries: str, entrant_id: int | None
    ) -> SerializedPage | None:
        with connection.cursor() as cursor:
            cursor.execute(PAGE_SQL, [self.challenge.pk, split, track, entries])
            row = cursor.fetchone()
        if row and self._is_servable(row[0], self.challenge.generation, entrant_id):
            return SerializedPage(*row)
        return None

    @cached_property
    def bootstrap(self) -> BootstrapSummary | None:
        """None if there is no bootstrap of the current final ranking."""
        if not self.state.bootstrap or self.is_recomputing or self.challenge.spec.grouped_datasets:
            return None
        summary, challenge = BootstrapSummary(**self.state.bootstrap), self.challenge
        # After publication, a new score does not change the pool.
        last_change = challenge.generation if challenge.published_at else challenge.revision
        is_current = summary.revision >= last_change and not self._has_hidden_changes
        return summary if is_current or summary.pool_digest == self.compute_pool_digest() else None

    def get_uncertainties(self, entry_ids: Collection[int]) -> dict[int, Uncertainty]:
        if not self.bootstrap:
            return {}
        rows = EntryUncertainty.objects.filter(pk__in=entry_ids).values_list("pk", "content")
        return {entry_id: UNCERTAINTY_ADAPTER.validate_json(content) for entry_id, content in rows}

    def compute_pool_digest(self) -> str:
        """Changes with the final ranking. Cheap, unlike `compute_test_input_hash`."""
        ranking = self.get_packed_ranking(self.challenge.scheme.final_split)
        digest = hashlib.sha256(ranking.overall.encode())
        digest.update(ranking.listed[~ranking.listed["is_unranked"]].tobytes())
        losses = ranking.uncounted_losses
        digest.update(losses[~np.isnan(losses).all(axis=1)].data)
        return digest.hexdigest()

    def _is_servable(self, revision: int, min_revision: int, entrant_id: int | None) -> bool:
        """Whether rows built at `revision` lack nothing that must be shown or hidden at once."""
        if revision >= self.challenge.revision:
            return True
        if revision < min_revision or self._is_small:
            return False
        changed = self.challenge.entrant_totals.filter(revision__gt=revision)
        return not (entrant_id and changed.filter(entrant=entrant_id).exists())

    def _load_inputs(self, split: str, pool: Pool) -> Iterable[PackedInput]:
        if self.is_recomputing:
            raise RecomputingError
        if self.state.has_stale_scores:
            return [rows.inputs[split] for rows in self._fresh_rows]
        inputs = RankingInput.objects.filter(challenge=self.challenge, split=split)
        columns = PackedInput._fields if pool == "all" else ["listed"]
        rows = inputs.order_by("entrant").values_list(*columns).iterator(chunk_size=1000)
        return (PackedInput(*row) for row in rows)

    @property
    def _has_hidden_changes(self) -> bool:
        """Whether test results may be newer than the revision. Publication raises the revision."""
        return self.state.hidden_revision > 0 and not self.challenge.published_at

    @cached_property
    def _is_small(self) -> bool:
        return is_small(self.challenge)

    @cached_property
    def _fresh_rows(self) -> list[EntrantRows]:
        """The rows that the worker has yet to store."""
        entrant_ids = sorted(set(self.challenge.entries.values_list("entrant", flat=True)))
        return [
            compute_entrant_rows(entrant_id, Standings(entries, self.challenge.scheme), None)
            for entrant_id, entries in load_ranked_entries(self.challenge, entrant_ids).items()
        ]


class RebuiltResults(StoredResults):
    """For a rebuild: ranks the current scores, and ignores the tables that it will replace."""

    def __init__(self, state: LeaderboardState) -> None:
        super().__init__(state.challenge)
        self.state = state

    def _is_servable(self, revision: int, min_revision: int, entrant_id: int | None) -> bool:
        return False
