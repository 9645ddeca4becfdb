"""Steps that run inside a benchmark's site, through its `shell` command."""

import random
from datetime import timedelta
from itertools import islice

import numpy as np
import polars as pl
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from benchmarks.harness import measure_seconds
from challenge.files.dataset_files import read_labels
from challenge.models import Challenge, Entry, Evaluation, LabelVersion, LeaderboardState, Status
from challenge.queue import jobs
from challenge.results.scored_entries import batch_entrant_ids
from challenge.storage import compute_sha256
from challenge.usecases import stored_scores
from challenge.usecases.analyses import similarity
from challenge.usecases.changes import lock_for_change
from challenge.usecases.corrections import rescoring
from challenge.usecases.people import accounts, members
from client.zips import build_zip


def create_entrants(count: int) -> None:
    """Prints a token for each new entrant."""
    for number in range(count):
        user = accounts.get_or_create_user(f"entrant{number}")
        members.add_participant(Challenge.objects.get(), user, None)
        print(accounts.create_token(user, "benchmark"))


def store_scores(part: int, part_count: int) -> None:
    """Derive the stored scores of one part of the entrants, after a bulk insertion."""
    state = LeaderboardState.objects.select_related("challenge").get()
    for entrant_ids in islice(batch_entrant_ids(state.challenge), part, None, part_count):
        rows = stored_scores.compute_rows(state.challenge, state, entrant_ids)
        with lock_for_change(state.pk) as challenge:
            stored_scores.save_rows(challenge, rows)


def copy_entry(entry: int, total: int) -> None:
    """Copy a scored entry until there are `total`, to fill a leaderboard without uploads."""
    with lock_for_change(Challenge.objects.get().pk) as challenge:
        results = Evaluation.objects.get(entry=entry).results
        entrants = list(challenge.entrants.filter(kind="person").order_by("pk"))
        fields = Entry.objects.values().get(pk=entry) | {"id": None}
        for time in ("received_at", "finished_at"):  # so that they use none of today's quota
            fields[time] -= timedelta(days=1)
        copies = Entry.objects.bulk_create(
            Entry(**fields | {"entrant_id": entrants[number % len(entrants)].pk})
            for number in range(challenge.entries.count(), total)
        )
        Evaluation.objects.bulk_create(
            Evaluation(
                entry=copy,
                label_version=challenge.label_version,
                results=_randomize_values(results),
            )
            for copy in copies
        )


def randomize_files() -> None:
    """Give each copy predictions of its own: the labels with noise, at some level of skill."""
    challenge, rng = Challenge.objects.get(), np.random.default_rng()
    file_sets = {(each.track, each.dataset): each for each in challenge.file_sets}
    entries = list(challenge.entries.all())
    for entry in entries:
        files, skill = {}, rng.uniform(0.5, 1.5)
        for dataset, splits in entry.splits.items():
            for split in splits:
                truth = read_labels(file_sets[entry.tracks[dataset], dataset], "binary", split)
                scores = skill * truth + rng.normal(size=len(truth))
                name = f"{dataset}_{split}"
                files[f"{name}.resu"] = _encode_lines(np.where(scores > 0, 1, -1))
                if len(splits) > 1:
                    files[f"{name}.conf"] = _encode_lines(np.abs(scores))
        content = ContentFile(build_zip(files.items()))
        entry.sha256 = compute_sha256(content)
        entry.file = default_storage.save(f"entries/varied-{entry.pk}", content)
    Entry.objects.bulk_update(entries, ["file", "sha256"], batch_size=500)
    Evaluation.objects.all().delete()


def time_jobs() -> None:
    """As a worker runs them. Every entry is scored again, as after a correction."""
    challenge = Challenge.objects.get()
    label_version = LabelVersion.objects.create(
        challenge=challenge, labels_digest=challenge.label_version.labels_digest
    )
    for file_set in challenge.file_sets:
        file_set.pk, file_set.label_version = None, label_version
        file_set.save()
    rescoring.start_rescoring(challenge, label_version, None)
    run_jobs()
    rescoring.apply_correction(challenge, None)
    similarity.request_comparison(challenge, None)
    run_jobs()


def run_jobs() -> None:
    for job in Challenge.objects.get().jobs.filter(status=Status.QUEUED).order_by("pk"):
        seconds = measure_seconds(lambda pk=job.pk: jobs.run_job(pk))
        job.refresh_from_db()
        assert job.status == Status.DONE, job.error
        print(f"{job}: {seconds:.1f} s")


def _randomize_values(node: dict | float) -> dict | float:
    return (
        {k: _randomize_values(v) for k, v in node.items()}
        if isinstance(node, dict)
        else random.random()
    )


def _encode_lines(values: np.ndarray) -> bytes:
    return pl.DataFrame([values]).write_csv(include_header=False, float_precision=6).encode()
