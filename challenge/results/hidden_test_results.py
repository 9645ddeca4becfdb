"""Access control for results: `list_visible_splits` decides, and `VisibleResults` applies it."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import chain

import numpy as np
from django.db.models import QuerySet
from pydantic import TypeAdapter
from pydantic_core import from_json

from challenge.access import Viewer
from challenge.errors import ForbiddenError, RecomputingError, require_choice
from challenge.models import Analysis, Entrant, EntrantTotals, LabelVersion, MilestoneRow, Snapshot
from challenge.results import scored_entries
from challenge.results.entrant_scores import ScoreContent, ScoreRow
from challenge.results.input_hash import hash_ranking_inputs
from challenge.results.leaderboard_history import LeaderboardHistory, load_history
from challenge.results.stored_results import (
    BootstrapSummary,
    SerializedPage,
    StoredResults,
    Uncertainty,
)
from challenge.results.tables import compute_table
from scoring.analysis.label_error_report import SplitSuspects
from scoring.ranking import Pool, Ranking, unpack_ranking
from scoring.standings import EntryKind, Results, ScoredEntry, Standings
from scoring.statistics.bootstrap import BootstrapResult, RankUncertainty
from scoring.statistics.similarity_report import SimilarityReport

PUBLIC_SPLITS = ("train", "valid")
PUBLISHED_SPLITS = (*PUBLIC_SPLITS, "test")


def list_visible_splits(viewer: Viewer) -> tuple[str, ...]:
    """An allowlist: results on any other split reach nobody."""
    is_published = viewer.challenge.published_at is not None
    return PUBLISHED_SPLITS if viewer.is_organizer or is_published else PUBLIC_SPLITS


@dataclass(frozen=True, slots=True)
class EntryScore:
    entry: int
    entrant: int
    kind: EntryKind
    complete: bool
    counted: bool
    results: Results
    error_bars: Results
    held_at: dict[str, int]  # by dataset: the earlier entry whose Ladder values these are
    rank_intervals: dict[str, RankUncertainty]  # by dataset or OVERALL, if there is a bootstrap


class VisibleResults:
    """One viewer's results, for one request or job."""

    def __init__(self, viewer: Viewer, stored: StoredResults | None = None) -> None:
        self.viewer = viewer
        self.challenge = challenge = viewer.challenge
        self._stored = stored or StoredResults(challenge)
        self._entrant_id = viewer.membership.entrant_id if viewer.membership else None
        self._visible_splits = list_visible_splits(viewer)
        self.can_view_test = "test" in self._visible_splits
        self.splits = [s for s in challenge.scheme.splits if s in self._visible_splits]
        self.default_split = challenge.scheme.splits[-1 if challenge.published_at else 0]

    def require_split(self, split: str) -> None:
        require_choice("split", split, list(self.challenge.scheme.splits))
        if split not in self.splits:
            raise ForbiddenError("Test results are secret until they are published.")

    def get_display_name(self, entrant: Entrant) -> str:
        return self.select_name(entrant.kind, entrant.name, entrant.pseudonym)

    def get_display_names(self, entrants: QuerySet[Entrant]) -> dict[int, str]:
        rows = entrants.values_list("pk", "kind", "name", "pseudonym")
        return {pk: self.select_name(*fields) for pk, *fields in rows}

    def select_name(self, kind: str, name: str, pseudonym: str) -> str:
        hidden = self.challenge.spec.access.pseudonyms and not self.viewer.is_organizer
        return pseudonym if hidden and kind in ("person", "team") else name

    # Stored results, for requests.

    @property
    def is_recomputing(self) -> bool:
        return self._stored.is_recomputing

    @property
    def built_revision(self) -> int:
        return self._stored.state.built_revision

    @property
    def hidden_revision(self) -> int:
        """Constant for anyone but an organizer, since it tells when a test run has ended."""
        return self._stored.state.hidden_revision if self.viewer.is_organizer else 0

    def get_scores(
        self, entry_ids: Collection[int], split: str = "", with_error_bars: bool = True
    ) -> dict[int, EntryScore]:
        """With `split`, only its values. An entry is absent until its score can be shown."""
        rows = list(self._stored.get_score_rows(entry_ids))
        return self._build_scores(rows, split, with_error_bars)

    def get_entrant_scores(
        self, entrant_id: int, entry_ids: Collection[int]
    ) -> dict[int, EntryScore]:
        """Like `get_scores` for one entrant's entries, but current during a rebuild too."""
        rows = self._stored.get_entrant_score_rows(entrant_id) if entry_ids else []
        return self._build_scores([row for row in rows if row.entry_id in entry_ids])

    def get_entrant_values(
        self, entrant_ids: Collection[int], split: str
    ) -> dict[int, dict[str, dict[str, float]]]:
        """The current values on `split`, by entry, dataset and metric."""
        self.require_split(split)
        return {
            row.entry_id: {
                dataset: splits[split]
                for dataset, splits in from_json(row.content)["results"].items()
                if split in splits
            }
            for row in chain.from_iterable(map(self._stored.get_entrant_score_rows, entrant_ids))
        }

    def get_totals(self, entrant_ids: Collection[int]) -> Iterable[EntrantTotals]:
        """An entrant without scored entries may be absent."""
        return self._stored.get_totals(entrant_ids)

    def get_ranking(self, split: str) -> Ranking:
        """The current ranking."""
        self.require_split(split)
        packed, rules = self._stored.get_packed_ranking(split), self.challenge.scheme
        ids = packed.listed[["entry", "entrant"]].tolist()
        return unpack_ranking(packed, ids, list(rules.metrics), rules.tracks)

    def compute_table(self, split: str, track: str, pool: Pool) -> np.ndarray:
        """Like `get_table` for the overall ranking, with ranks taken in `pool`."""
        self.require_split(split)
        packed = self._stored.get_packed_ranking(split, pool)
        return compute_table(packed, self.challenge.scheme, track)

    def get_table(self, split: str, track: str, dataset: str) -> np.ndarray:
        self.require_split(split)
        return self._stored.get_table(split, track, dataset, self._entrant_id)

    def get_history(self, track: str, dataset: str) -> LeaderboardHistory | None:
        """Of the validation split."""
        self.require_split("valid")
        return load_history(self.challenge, track, dataset)

    def get_serialized_page(self, split: str, track: str, entries: str) -> SerializedPage | None:
        """Stored pages have the names and the intervals that the public sees."""
        self.require_split(split)
        if self.viewer.is_organizer:
            return None
        return self._stored.get_page(split, track, entries, self._entrant_id)

    def get_bootstrap_summary(self) -> BootstrapSummary | None:
        return self._stored.bootstrap if self.can_view_test else None

    def get_milestone_rows(self, snapshot: Snapshot, track: str) -> QuerySet[MilestoneRow]:
        self._require_organizer("A milestone's values are for the organizers only.")
        return _filter_milestone_rows(snapshot, track)

    def get_milestone_ranks(self, snapshot: Snapshot, track: str) -> QuerySet:
        """Return (rank, entrant id) pairs without scores, if the ranks are published."""
        if not snapshot.ranks_published:
            self._require_organizer("The organizers have not published these ranks.")
        rows = _filter_milestone_rows(snapshot, track).exclude(rank=None)
        return rows.values_list("rank", "entrant_id")

    def get_similarity_report(self) -> tuple[datetime, SimilarityReport] | None:
        """Return the latest report for the current label version, with its time."""
        self._require_organizer("Only organizers can see how similar entries are.")
        return self._get_label_analysis(Analysis.Kind.SIMILARITY, SimilarityReport)

    def get_label_errors(self) -> tuple[datetime, list[SplitSuspects]] | None:
        """Return the latest search of the current label version, with its time."""
        self._require_organizer("Only organizers can see suspected label errors.")
        return self._get_label_analysis(Analysis.Kind.LABEL_ERRORS, list[SplitSuspects])

    # All results from scratch, for jobs and commands only.

    def iter_standings(self) -> Iterator[Standings]:
        """Yield each entrant's standings, in bounded memory."""
        return map(self._build_standings, scored_entries.iter_entrant_entries(self.challenge))

    def get_standings(self) -> Standings:
        return self._standings

    def get_snapshot_standings(self, snapshot: Snapshot) -> Standings:
        if not snapshot.is_final:
            self._require_organizer("A milestone's values are for the organizers only.")
        return Standings(scored_entries.load_snapshot_entries(snapshot), snapshot.scheme)

    def get_correction_standings(self, label_version: LabelVersion) -> tuple[Standings, Standings]:
        """Return the standings before and after a correction, of the entries rescored so far."""
        self._require_organizer("A correction is for the organizers only.")
        load_entries = scored_entries.load_scored_entries
        after = self._build_standings(load_entries(self.challenge, label_version.pk))
        before = [e for e in load_entries(self.challenge) if e.id in after.entries]
        return self._build_standings(before), after

    def get_bootstrap(self) -> BootstrapResult | None:
        """The stored bootstrap, unless the final ranking has changed since."""
        if not self.can_view_test or self.challenge.spec.grouped_datasets:
            return None
        stored = self.challenge.analyses.filter(kind=Analysis.Kind.BOOTSTRAP).first()
        if stored is None or stored.input_hash != self.compute_test_input_hash():
            return None
        return TypeAdapter(BootstrapResult).validate_python(stored.content)

    def compute_test_input_hash(self) -> str:
        """Hash the inputs of the final ranking. Unranked entries are not among them."""
        self.require_split(self.challenge.scheme.final_split)
        # A job that has loaded the standings needs the hash of those.
        parts = [self._standings] if "_standings" in vars(self) else self.iter_standings()
        return hash_ranking_inputs(self.challenge, parts)

    @cached_property
    def _standings(self) -> Standings:
        entries = scored_entries.iter_entrant_entries(self.challenge)
        return self._build_standings(chain.from_iterable(entries))

    def _get_label_analysis[T](self, kind: str, content_type: type[T]) -> tuple[datetime, T] | None:
        analyses = self.challenge.analyses.filter(input_hash=self.challenge.label_version_id)
        if stored := analyses.filter(kind=kind).first():
            return stored.at, TypeAdapter(content_type).validate_python(stored.content)
        return None

    def _build_scores(
        self, rows: Collection[ScoreRow], split: str = "", with_error_bars: bool = True
    ) -> dict[int, EntryScore]:
        splits = [each for each in self._visible_splits if each == split or not split]
        uncertainties, scores = self._get_uncertainties([row.entry_id for row in rows], splits), {}
        for row in rows:
            content: ScoreContent = from_json(row.content)
            values = _select_splits(content["results"], splits)
            uncertainty = uncertainties.get(row.entry_id)
            scores[row.entry_id] = EntryScore(
                entry=row.entry_id,
                entrant=row.entrant_id,
                kind=EntryKind(row.kind),
                complete=row.complete,
                counted=row.counted,
                results=values,
                error_bars=self._get_bars(values, splits, uncertainty, content.get("error_bars"))
                if with_error_bars
                else {},
                held_at=content["held_at"],
                rank_intervals=uncertainty["ranks"] if uncertainty else {},
            )
        return scores

    def _build_standings(self, entries: Iterable[ScoredEntry]) -> Standings:
        """Hidden results are removed before anything is computed."""
        splits = self._visible_splits
        visible = (replace(e, results=_select_splits(e.results, splits)) for e in entries)
        return Standings(visible, self.challenge.scheme)

    def _get_uncertainties(
        self, entry_ids: Collection[int], splits: Collection[str]
    ) -> dict[int, Uncertainty]:
        is_shown = self.can_view_test and self.challenge.scheme.final_split in splits
        return self._stored.get_uncertainties(entry_ids) if is_shown and entry_ids else {}

    def _get_bars(
        self,
        values: Results,
        splits: Collection[str],
        uncertainty: Uncertainty | None,
        formula_bars: Results | None = None,
    ) -> Results:
        if formula_bars is None:
            formula_bars = self._stored.error_bars.compute_bars(values)
        measured = uncertainty["error_bars"] if uncertainty else {}
        selected = _select_splits(formula_bars, splits).items()
        return {dataset: bars | measured.get(dataset, {}) for dataset, bars in selected if bars}

    def _require_organizer(self, message: str) -> None:
        if not self.viewer.is_organizer:
            raise ForbiddenError(message)


def _filter_milestone_rows(snapshot: Snapshot, track: str) -> QuerySet[MilestoneRow]:
    if not snapshot.is_materialized:
        raise RecomputingError
    return snapshot.milestone_rows.filter(track=track)


def _select_splits(results: Results, splits: Collection[str]) -> Results:
    return {
        dataset: {split: values for split, values in by_split.items() if split in splits}
        for dataset, by_split in results.items()
    }
