"""Freezing the inputs of a final-split ranking, and storing what pages show of it."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from archive.format import Receipt, compute_entries_fingerprint
from challenge.models import Challenge, Entry, Job, MilestoneRow, Snapshot, Status
from challenge.queue.jobs import filter_jobs, register_job, start_job_once
from challenge.results import scored_entries
from challenge.results.entrant_scores import merge_inputs, pack_standings
from challenge.results.stored_results import is_small
from challenge.results.tables import compute_table, select_best_rows
from challenge.usecases.changes import lock_challenge
from challenge.usecases.publication.freezing import build_frozen_rows, store_frozen_rows
from client.progress import Progress
from scoring.ranking import Role
from scoring.standings import Results, Standings

FAILURE_BACKOFF = timedelta(minutes=10)


def create_snapshot(challenge: Challenge, at: datetime, is_final: bool) -> Snapshot:
    """Hold the challenge's lock. A job freezes a large challenge, so that the lock stays short."""
    snapshot = challenge.snapshots.create(
        at=at,
        is_final=is_final,
        settings=challenge.settings,
        label_version_id=challenge.label_version_id,
    )
    _request_materialization(challenge)
    return snapshot


def recover_snapshots() -> None:
    """Materialize the snapshots that an upgrade or a failed job has left."""
    pending = Snapshot.objects.filter(is_materialized=False).values("challenge")
    for challenge in Challenge.objects.filter(pk__in=pending):
        has_just_failed = Q(status=Status.FAILED, finished_at__gt=timezone.now() - FAILURE_BACKOFF)
        jobs = filter_jobs(challenge, run_materialization)
        if not jobs.filter(Q(finished_at=None) | has_just_failed).exists():
            with lock_challenge(challenge.pk) as challenge:
                _request_materialization(challenge)


def materialize_snapshots(challenge: Challenge) -> None:
    """Idempotent, and safe to run in several processes at once."""
    while snapshot := challenge.snapshots.filter(is_materialized=False).first():
        if snapshot.is_frozen:
            _materialize_snapshot(snapshot)
        else:
            _freeze_entries(snapshot)


@register_job("materialize_snapshots")
def run_materialization(job: Job, progress: Progress) -> None:
    assert job.challenge
    materialize_snapshots(job.challenge)


def _request_materialization(challenge: Challenge) -> None:
    if is_small(challenge):
        materialize_snapshots(challenge)
    else:
        start_job_once(run_materialization, "Freezing the ranking", challenge, None)


def _freeze_entries(snapshot: Snapshot) -> None:
    unfrozen = Snapshot.objects.filter(pk=snapshot.pk, is_frozen=False)
    for entrant_ids in scored_entries.batch_entrant_ids(snapshot.challenge):
        rows = build_frozen_rows(snapshot, entrant_ids)
        with lock_challenge(snapshot.challenge_id):
            if not unfrozen.exists():
                return
            store_frozen_rows(rows)
    unfrozen.update(is_frozen=True)


def _materialize_snapshot(snapshot: Snapshot) -> None:
    fingerprint, rows = "", []
    if snapshot.is_final:
        fingerprint = compute_entries_fingerprint(_iter_receipts(snapshot))
    else:
        rows = _build_milestone_rows(snapshot)
    with lock_challenge(snapshot.challenge_id) as challenge:
        pending = challenge.snapshots.filter(pk=snapshot.pk, is_materialized=False)
        if pending.update(is_materialized=True, entries_fingerprint=fingerprint):
            snapshot.milestone_rows.all().delete()
            MilestoneRow.objects.bulk_create(rows)


def _iter_receipts(snapshot: Snapshot) -> Iterator[Receipt]:
    for entries in scored_entries.iter_snapshot_entries(snapshot):
        hashes = dict(Entry.objects.filter(entrant=entries[0].entrant).values_list("pk", "sha256"))
        yield from (Receipt(entry, hashes[entry.id]) for entry in entries if entry.id in hashes)


def _build_milestone_rows(snapshot: Snapshot) -> list[MilestoneRow]:
    rules, split, inputs = snapshot.scheme, snapshot.scheme.final_split, []
    results: dict[int, Results] = {}
    for entries in scored_entries.iter_snapshot_entries(snapshot):
        standings = Standings(entries, rules)
        inputs.append(pack_standings(standings, split))
        for candidate in standings.list_candidates(split):
            if candidate.role is not Role.UNCOUNTED:
                values = standings.results[candidate.entry].items()
                results[candidate.entry] = {name: {split: each[split]} for name, each in values}
    ranking = merge_inputs(inputs, rules, split)
    return [
        MilestoneRow(
            snapshot=snapshot,
            track=track,
            index=index,
            rank=rank or None,
            entrant_id=entrant_id,
            entry_id=entry_id,
            score=None if math.isnan(score) else score,
            results=results[entry_id],
        )
        for track in rules.tracks
        for index, (entry_id, entrant_id, rank, score) in enumerate(
            select_best_rows(compute_table(ranking, rules, track)).tolist()
        )
    ]
