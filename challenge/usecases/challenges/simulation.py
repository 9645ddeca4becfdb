"""A demonstration challenge with a simulated history. Never modifies an existing challenge."""

import io
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import timedelta

import numpy as np
from django.utils import timezone
from threadpoolctl import threadpool_limits

from baselines.registry import LEARNERS, VECTOR_KINDS, VECTOR_TASKS
from baselines.simulation import schedule as history
from baselines.simulation import subsampling
from baselines.simulation.subsampling import DatasetSubset, SubsampledRun, run_subsampled
from challenge.errors import InvalidRequestError
from challenge.models import Challenge, Entrant, LabelVersion
from challenge.models.queue import UNFINISHED
from challenge.usecases.challenges.deletion import delete_challenge
from challenge.usecases.challenges.editing import create_challenge, require_unused_slug
from challenge.usecases.entries import reference_entries
from challenge.usecases.entries.evaluations import score_entry
from challenge.usecases.entries.submission import Upload, submit_entry
from challenge.usecases.people.members import create_entrant
from challenge.usecases.publication import publishing
from client.data import load_dataset
from client.entry import write_entry
from client.progress import Progress, ignore_progress
from datasets.fingerprint import hash_labels
from datasets.loader import ChallengeDirectory
from datasets.rules import get_required_splits
from datasets.spec import ChallengeSpec, parse_spec

DURATION = timedelta(days=180)
REFERENCE_LEARNERS = ("logistic", "naive_bayes")
REFERENCE_STRENGTH = 0.5
SUMMARY = (
    "A simulation: its entrants and dates are made up, and its entries come from real learners."
)


def simulate_challenge(
    directory: ChallengeDirectory,
    slug: str,
    entrants: int,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> Challenge:
    """Create the challenge, submit its entries and publish. On failure, delete it."""
    directory = directory.split_phases()[0]
    spec, rng = _build_simulated_spec(directory.spec, slug), np.random.default_rng(seed)
    require_unused_slug(slug)
    if any(dataset.is_table for dataset in spec.datasets):
        raise InvalidRequestError("A simulation needs datasets in the 2006 layout.")
    _require_unique_labels(directory)
    data = {}
    for index, ((track, name), source) in enumerate(directory.track_datasets.items()):
        label = source.spec.label
        progress(f"Reading {label}, {track} track", 0.15 * index / len(directory.track_datasets))
        dataset = load_dataset(source.public_directory)
        if dataset.task not in VECTOR_TASKS or dataset.kind not in VECTOR_KINDS:
            raise InvalidRequestError(f"The learners of a simulation cannot learn {label}.")
        data[track, name] = subsampling.reduce_dataset(dataset)

    challenge = create_challenge(replace(directory, spec=spec))
    try:
        with threadpool_limits(1):  # on small matrices, thread overhead exceeds the gain
            _submit_history(challenge, data, entrants, rng, progress)
            progress("Entering the reference entries", 0.95)
            _submit_references(challenge, data, rng)
        while challenge.entries.filter(status__in=UNFINISHED).exists():
            time.sleep(0.1)  # a running site's worker has claimed it
        challenge.snapshots.all().delete()  # such a worker froze the milestone too early
        publishing.freeze_due_milestones()
        return publishing.publish_results(challenge, by=None)
    except BaseException:
        delete_challenge(challenge, None, challenge.entries.count())
        raise


def _build_simulated_spec(spec: ChallengeSpec, slug: str) -> ChallengeSpec:
    closes = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    schedule = {"opens": closes - DURATION, "milestones": [closes - DURATION / 2], "closes": closes}
    changes = {"slug": slug, "title": f"{spec.title[:180]} (simulated)", "summary": SUMMARY}
    access = {"private": spec.access.private or spec.access.draft}
    overrides = changes | {"schedule": schedule, "access": access}
    return parse_spec(spec.model_dump() | overrides, "--slug")


def _require_unique_labels(directory: ChallengeDirectory) -> None:
    if version := LabelVersion.objects.filter(labels_digest=hash_labels(directory)).first():
        raise InvalidRequestError(
            f"The challenge {version.challenge.slug!r} has the same secret labels, and a published "
            "simulation would let anyone test against them. Use a directory with other labels."
        )


def _submit_history(
    challenge: Challenge,
    data: Mapping[tuple[str, str], DatasetSubset],
    count: int,
    rng: np.random.Generator,
    progress: Progress,
) -> None:
    spec, opens = challenge.spec, challenge.spec.schedule.opens
    assert opens
    names = (f"Simulated {number + 1:02}" for number in range(count))
    entrants = [create_entrant(challenge, Entrant.Kind.PERSON, name) for name in names]
    steps = history.plan_entries(spec, count, rng)
    for index, simulated in enumerate(history.simulate_entries(steps, spec, data, rng)):
        progress(f"Entry {index + 1} of {len(steps)}", 0.15 + 0.8 * index / len(steps))
        step, entrant = simulated.step, entrants[simulated.step.entrant]
        upload = _build_upload(
            f"{simulated.learner.name} {entrant.entries.count() + 1}",
            step.track,
            simulated.attempts,
            get_required_splits(spec) if step.complete else ["valid"],
        )
        score_entry(submit_entry(challenge, entrant, None, upload, opens + DURATION * step.when).pk)


def _submit_references(
    challenge: Challenge, data: Mapping[tuple[str, str], DatasetSubset], rng: np.random.Generator
) -> None:
    spec = challenge.spec
    for learner in (LEARNERS[name] for name in REFERENCE_LEARNERS):
        for track in spec.tracks if {d.task for d in spec.datasets} <= learner.tasks else []:
            runs = {
                d.name: run_subsampled(
                    learner, data[track, d.name], d.metrics[0], REFERENCE_STRENGTH, rng
                )
                for d in spec.datasets
            }
            upload = _build_upload(learner.name, track, runs, get_required_splits(spec))
            score_entry(reference_entries.submit_baseline(challenge, learner.name, upload).pk)


def _build_upload(
    name: str, track: str, runs: Mapping[str, SubsampledRun], splits: Iterable[str]
) -> Upload:
    archive = io.BytesIO()
    write_entry(
        archive,
        {(d, split): each.predictions[split] for d, each in runs.items() for split in splits},
        {d: each.guess for d, each in runs.items() if each.guess is not None},
    )
    lines = (f"{dataset}: {each.method}." for dataset, each in runs.items())
    method = "\n".join(["Simulated.", *lines])
    return Upload([("entry.zip", archive)], track, name=name, method=method)
