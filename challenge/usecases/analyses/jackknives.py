"""Computes and stores the jackknives from which pages compare entries."""

from collections.abc import Collection, Mapping
from itertools import batched
from typing import Any

from challenge.models import Challenge, EntryJackknife
from challenge.results.stored_jackknives import (
    build_jackknife_row,
    hash_jackknife_inputs,
    list_compared_metrics,
)
from challenge.usecases.changes import lock_challenge, record_change
from client.progress import Progress
from scoring.statistics.examples import Examples
from scoring.statistics.jackknife import JackknifePlan
from scoring.statistics.resampling import EntryPredictions, PredictionReader, map_batches

BATCHES_PER_TRANSACTION = 8


def list_missing_jackknives(challenge: Challenge, entry_ids: Collection[int]) -> list[int]:
    """Those of `entry_ids` that lack a current jackknife of some dataset."""
    current = challenge.jackknives.filter(input_hash=hash_jackknife_inputs(challenge))
    stored, datasets = set(current.values_list("entry", "dataset")), challenge.scheme.metrics
    return [e for e in entry_ids if any((e, dataset) not in stored for dataset in datasets)]


def store_jackknives(
    challenge: Challenge,
    entry_ids: list[int],
    examples: Mapping[str, Examples],
    read: PredictionReader,
    progress: Progress,
) -> None:
    """`examples` and `read` are of the final split, for the label version of `challenge`."""
    input_hash = hash_jackknife_inputs(challenge)
    plans = {
        name: JackknifePlan(list_compared_metrics(challenge, name), each)
        for name, each in examples.items()
    }

    def build_rows(name: str, batch: dict[Any, EntryPredictions]) -> list[EntryJackknife]:
        return [
            build_jackknife_row(challenge, entry_id, name, input_hash, jackknives)
            for entry_id, jackknives in plans[name].compute_entries(batch).items()
        ]

    results = map_batches(build_rows, entry_ids, examples, read, progress)
    for batches in batched(results, BATCHES_PER_TRANSACTION, strict=False):
        rows = [row for _, batch in batches for row in batch]
        with lock_challenge(challenge.pk) as current:
            if hash_jackknife_inputs(current) != input_hash:
                return
            existing = current.entries.filter(pk__in={row.entry_id for row in rows})
            existing_ids = set(existing.values_list("pk", flat=True))
            EntryJackknife.objects.bulk_create(
                [row for row in rows if row.entry_id in existing_ids],
                update_conflicts=True,
                unique_fields=["entry", "dataset"],
                update_fields=["input_hash", "whole", "slices"],
            )
    with lock_challenge(challenge.pk):
        record_change(challenge.pk, may_hide=False)  # so that the report is computed again
