"""Derives one entrant's stored rows, which depend on no other entrant's entries."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np
from pydantic_core import to_json

from challenge.models import Challenge, EntrantTotals
from challenge.results.error_bars import ErrorBars
from challenge.results.score_records import compute_records, to_microseconds
from challenge.timeline import get_day_start
from scoring.packed_ranking import PackedRanking, get_candidate_dtype
from scoring.ranking import Role, pack_candidates
from scoring.standings import UNRANKED_KINDS, EntryKind, RankingRules, Results, Standings


class ScoreContent(TypedDict):
    results: Results
    held_at: dict[str, int]  # by dataset: the earlier entry whose Ladder values these are
    error_bars: NotRequired[Results]  # stored only for the entries that leaderboards list


class ScoreRow(NamedTuple):
    """The columns of a `Score`, which is slow to instantiate."""

    entry_id: int
    entrant_id: int
    kind: str
    complete: bool
    counted: bool
    content: str


class PackedInput(NamedTuple):
    """The columns of a `RankingInput`."""

    listed: bytes
    uncounted_losses: bytes = b""


class PackedHistory(NamedTuple):
    """The columns of a `HistoryInput`."""

    last_received_at: datetime | None
    listed: bytes = b""
    uncounted_losses: bytes = b""
    records: bytes = b""


class EntrantRows(NamedTuple):
    entrant_id: int
    scores: list[ScoreRow]
    inputs: dict[str, PackedInput]  # by split
    history: PackedHistory

    def build_totals(self, challenge: Challenge) -> EntrantTotals:
        competing = Counter(s.complete for s in self.scores if s.kind == EntryKind.COMPETING)
        return EntrantTotals(
            entrant_id=self.entrant_id,
            challenge=challenge,
            revision=challenge.revision,
            scored_count=len(self.scores),
            competing_count=competing.total(),
            complete_count=competing[True],
            counted_count=sum(score.counted for score in self.scores),
        )


def compute_entrant_rows(
    entrant_id: int, standings: Standings, error_bars: ErrorBars | None
) -> EntrantRows:
    """`standings` has all entries of `entrant_id`. Readers compute absent error bars."""
    inputs = {split: pack_standings(standings, split) for split in standings.rules.splits}
    scores = compute_score_rows(standings, error_bars)
    return EntrantRows(entrant_id, scores, inputs, pack_history(standings))


def compute_score_rows(standings: Standings, error_bars: ErrorBars | None) -> list[ScoreRow]:
    scores = []
    for entry in standings.entries.values():
        holders = {d: standings.ladder_best_entries.get((entry.id, d)) for d in entry.results}
        content = ScoreContent(
            results=standings.results[entry.id],
            held_at={dataset: holder for dataset, holder in holders.items() if holder},
        )
        is_counted = entry.id in standings.counted
        if error_bars and (is_counted or entry.kind in UNRANKED_KINDS):
            content["error_bars"] = error_bars.compute_bars(content["results"])
        text = to_json(content).decode()
        scores.append(
            ScoreRow(entry.id, entry.entrant, entry.kind, entry.complete, is_counted, text)
        )
    return scores


def pack_standings(standings: Standings, split: str) -> PackedInput:
    rules, candidates = standings.rules, standings.list_candidates(split)
    listed, losses = pack_candidates(candidates, rules.get_directions(split), rules.tracks)
    entries = [standings.entries[c.entry] for c in candidates if c.role is not Role.UNCOUNTED]
    listed["entry"] = [entry.id for entry in entries]
    listed["entrant"] = [entry.entrant for entry in entries]
    listed["received"] = [to_microseconds(entry.received) for entry in entries]
    return PackedInput(listed.tobytes(), losses.tobytes())


def pack_history(standings: Standings) -> PackedHistory:
    competing = (e for e in standings.entries.values() if e.kind is EntryKind.COMPETING)
    last = max((entry.received for entry in competing), default=None)
    if "valid" not in standings.rules.splits:
        return PackedHistory(last)
    previous = PackedInput(b"")
    if last:
        previous = pack_standings(standings.select_received_before(get_day_start(last)), "valid")
    return PackedHistory(last, *previous, compute_records(standings).tobytes())


def merge_inputs(inputs: Iterable[PackedInput], rules: RankingRules, split: str) -> PackedRanking:
    """Rank the entries of all entrants together."""
    listed_bytes, loss_bytes = bytearray(), bytearray()
    for each in inputs:
        listed_bytes += each.listed
        loss_bytes += each.uncounted_losses if rules.pool == "all" else b""
    listed = np.frombuffer(listed_bytes, get_candidate_dtype(len(rules.metrics)))
    return PackedRanking(
        listed.take(np.lexsort((listed["entry"], listed["received"]))),
        np.frombuffer(loss_bytes, "<f8").reshape(-1, len(rules.metrics)),
        list(rules.get_directions(split).values()),
        rules.overall,
    )
