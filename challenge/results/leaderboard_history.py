"""The past of the public leaderboard: its order at the start of the day, and its records.

Both are derived from the displayed validation values of the entries that are listed now.
"""

from dataclasses import dataclass
from datetime import datetime
from itertools import product

import numpy as np

from challenge.models import Challenge, HistoryInput, RankingInput, StoredHistory
from challenge.results.entrant_scores import PackedInput, merge_inputs
from challenge.results.score_records import RECORD_DTYPE, select_records
from challenge.results.tables import TABLE_DTYPE, compute_table
from challenge.timeline import get_day_start
from scoring.packed_ranking import PackedRanking


@dataclass(frozen=True)
class LeaderboardHistory:
    last_received_at: datetime  # of the challenge's competing entries
    previous_table: np.ndarray  # of the entries received before `since`
    records: np.ndarray

    @property
    def since(self) -> datetime:
        return get_day_start(self.last_received_at)


def load_history(challenge: Challenge, track: str, dataset: str) -> LeaderboardHistory | None:
    """None without competing entries, and from a change that may hide data until its rebuild."""
    rows = StoredHistory.objects.filter(
        challenge=challenge, track=track, dataset=dataset, revision__gte=challenge.generation
    )
    for last_received_at, table, records in rows.values_list(
        "last_received_at", "previous_rows", "records"
    ):
        arrays = np.frombuffer(table, TABLE_DTYPE), np.frombuffer(records, RECORD_DTYPE)
        return LeaderboardHistory(last_received_at, *arrays)
    return None


def build_stored_histories(challenge: Challenge) -> list[StoredHistory]:
    rules, inputs = challenge.scheme, HistoryInput.objects.filter(challenge=challenge)
    times = inputs.exclude(last_received_at=None).values_list("last_received_at", flat=True)
    if "valid" not in rules.splits or not (last := times.order_by("last_received_at").last()):
        return []
    previous = _rank_entries_before(challenge, get_day_start(last))
    content = b"".join(inputs.values_list("records", flat=True))
    records, histories = select_records(np.frombuffer(content, RECORD_DTYPE)), []
    # The overall leaderboard has the index -1, and the records of every dataset.
    for (track_index, track), (index, dataset) in product(
        enumerate(rules.tracks), enumerate(["", *rules.metrics], -1)
    ):
        in_dataset = (records["dataset"] == index) | (not dataset)
        is_selected = (records["track"] == track_index) & in_dataset
        histories.append(
            StoredHistory(
                challenge=challenge,
                track=track,
                dataset=dataset,
                revision=challenge.revision,
                last_received_at=last,
                previous_rows=compute_table(previous, rules, track, dataset).tobytes(),
                records=records[is_selected].tobytes(),
            )
        )
    return histories


def _rank_entries_before(challenge: Challenge, since: datetime) -> PackedRanking:
    """`since` is the start of the last day with a competing entry."""
    active = HistoryInput.objects.filter(challenge=challenge, last_received_at__gte=since)
    current = RankingInput.objects.filter(challenge=challenge, split="valid")
    columns = PackedInput._fields if challenge.scheme.pool == "all" else ["listed"]
    rows = {entrant: row for entrant, *row in current.values_list("entrant", *columns)}
    rows |= {entrant: row for entrant, *row in active.values_list("entrant", *columns)}
    return merge_inputs((PackedInput(*row) for row in rows.values()), challenge.scheme, "valid")
