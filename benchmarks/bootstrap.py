"""The bootstrap's speed and coverage, and the search for similar entries, at full size.

Run it with `python -m benchmarks.bootstrap [speed] [job] [coverage] [copies]`.
"""

import io
import os
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from typing import Any

import numpy as np

from client.entry import Prediction, write_entry
from scoring.metrics import get_metrics
from scoring.statistics.bootstrap import bootstrap
from scoring.statistics.resampling import ROUNDS
from scoring.statistics.similarity_report import build_similarity_report
from tests.support import simulated_entries
from tests.support.simulated_entries import FULL_SIZE, SplitProfile

ENTRY_COUNT = 100
TIMED_ROUNDS = 1  # of scikit-learn's loop, which is then scaled to all rounds
SIMULATED_ROUNDS = 200
# Entries, entries per entrant, the gap between their error rates, and trials.
COVERAGE_CASES = [(2, 1, 0.0001, 1000), (20, 5, 0.0001, 200), (20, 5, 0.05, 200)]


def measure_speed() -> None:
    from sklearn.metrics import balanced_accuracy_score, roc_auc_score

    rng = np.random.default_rng(0)
    examples = {name: profile.build_examples() for name, profile in FULL_SIZE.items()}
    factors = np.linspace(1, 1.5, ENTRY_COUNT)
    scores = {n: simulated_entries.simulate_scores(s, factors, rng) for n, s in FULL_SIZE.items()}
    labels = {name: np.where(each > 0, np.int8(1), np.int8(-1)) for name, each in scores.items()}
    truth = {name: profile.build_labels() for name, profile in FULL_SIZE.items()}
    for metric, inputs, reference in [
        ("ber", labels, balanced_accuracy_score),
        ("auc", scores, roc_auc_score),
    ]:
        ours = get_metrics("binary")[metric].function
        values = [
            {name: ours(each, inputs[name][entry]) for name, each in truth.items()}
            for entry in range(ENTRY_COUNT)
        ]
        entries = [
            {
                name: (simulated_entries.build_predictions(inputs[name][entry]), None)
                for name in truth
            }
            for entry in range(ENTRY_COUNT)
        ]
        run = partial(
            bootstrap,
            simulated_entries.build_candidates(values, entries_per_entrant=5),
            simulated_entries.build_ranking_rules(list(examples), metric),
            examples,
            entries.__getitem__,
        )
        seconds, start = _measure_seconds(run), time.perf_counter()
        for name, each in list(truth.items()) * TIMED_ROUNDS:
            rows = rng.integers(len(each), size=len(each))
            for own in inputs[name]:
                reference(each[rows], own[rows])
        loop = (time.perf_counter() - start) * ROUNDS / TIMED_ROUNDS
        peak = _measure_peak_mb(run)
        print(
            f"{metric}: {seconds:.1f} s and {peak:.0f} MB; scikit-learn {loop:.0f} s, "
            f"scaled from {TIMED_ROUNDS} of {ROUNDS} rounds ({loop / seconds:.0f}x)"
        )


def time_jobs() -> None:
    """Both jobs as a worker runs them, on stored entries with scores. Run it alone for memory."""
    with tempfile.TemporaryDirectory() as temp_dir:
        for name in ("DATABASE_URL", "REDIS_URL"):  # never a real site
            os.environ.pop(name, None)
        os.environ.update(HELDOUT_DATA=temp_dir, DJANGO_SETTINGS_MODULE="challenge.settings")
        challenge = _create_challenge(Path(temp_dir, "directory"))
        from challenge.queue import jobs
        from challenge.usecases.analyses import similarity
        from challenge.usecases.publication import publishing

        publishing.publish_results(challenge, None)
        similarity.request_comparison(challenge, None)
        for each in challenge.jobs.order_by("pk"):
            seconds = _measure_seconds(partial(jobs.run_job, each.pk))
            each.refresh_from_db()
            peak = getrusage(RUSAGE_SELF).ru_maxrss / 1024
            print(f"{each}: {each.status} in {seconds:.1f} s; the process peaked at {peak:.0f} MB")


def measure_coverage() -> None:
    rng = np.random.default_rng(0)
    # A rank's coverage depends on the gaps in standard errors, so a tenth of the rows will do.
    profiles = {
        n: SplitProfile(s.negatives // 10, s.positives // 10, s.rates) for n, s in FULL_SIZE.items()
    }
    for entries, each, gap, trials in COVERAGE_CASES:
        factors = 1 + gap * np.arange(entries)
        result = simulated_entries.measure_rank_coverage(
            profiles, factors, each, trials, SIMULATED_ROUNDS, rng
        )
        covered, widths = np.concatenate(list(result.values()), axis=1)
        print(
            f"{entries} entries, each {gap:.2%} worse than the last: ranks covered "
            f"{covered.mean():.1%}, the worst row {covered.min():.1%}; "
            f"mean width {widths.mean():.1f}",
            flush=True,
        )


def measure_copy_detection() -> None:
    for seed in range(10):
        parts, pair = simulated_entries.simulate_copied_entry(
            FULL_SIZE, 300, 5, np.random.default_rng(seed)
        )
        result = build_similarity_report(parts)
        strengths = {each.entrants: each.evidence[0].overlap.strength for each in result.pairs}
        print(
            f"seed {seed}: the copy is number {simulated_entries.find_pair_rank(pair, result)}, at "
            f"{strengths.pop(pair, 0):.2f}; honest pairs reach {max(strengths.values()):.2f}",
            flush=True,
        )
    run = partial(build_similarity_report, parts)
    kept = sum(vector.errors.nbytes for part in parts for vector in part.vectors) / 2**20
    print(f"1,500 entries: {_measure_seconds(run):.1f} s and {kept + _measure_peak_mb(run):.0f} MB")


def _create_challenge(target: Path) -> Any:
    import django
    from django.core.management import call_command

    django.setup()
    call_command("migrate", verbosity=0)
    call_command("createcachetable")
    from challenge.access import build_viewer
    from challenge.usecases.challenges import editing
    from challenge.usecases.entries import evaluations, submission
    from challenge.usecases.people import accounts, members
    from datasets.loader import open_directory
    from datasets.recipes import build_recipe

    rng = np.random.default_rng(0)
    build_recipe("alvspk", target, synthetic=True, seed=0)
    with open_directory(target) as directory:
        challenge = editing.create_challenge(directory)
        truth = {
            (track, name, split): np.loadtxt(path)
            for (track, name), dataset in directory.track_datasets.items()
            for split, path in dataset.label_paths.items()
        }
    for number in range(ENTRY_COUNT):
        user = accounts.get_or_create_user(f"entrant{number // 5}")
        members.add_participant(challenge, user, by=None)
        track, archive, predictions = challenge.spec.tracks[number % 2], io.BytesIO(), {}
        for key in (key for key in truth if key[0] == track):
            scores = (truth[key] + rng.normal(size=len(truth[key]))).round(6)
            predictions[key[1:]] = Prediction(np.where(scores > 0, 1, -1), scores)
        write_entry(archive, predictions)
        upload = submission.Upload([("entry.zip", archive)], track)
        evaluations.score_entry(
            submission.submit_as_viewer(build_viewer(challenge, user), upload).pk
        )
    return challenge


def _measure_seconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def _measure_peak_mb(run: Callable[[], object]) -> float:
    """The peak of a run of its own, since tracing slows it."""
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


if __name__ == "__main__":
    parts = {
        "job": time_jobs,
        "speed": measure_speed,
        "coverage": measure_coverage,
        "copies": measure_copy_detection,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
