"""The bootstrap of the final ranking and of its values, and the jackknives of its entries."""

from dataclasses import replace
from functools import partial

from django.urls import reverse
from django.utils import timezone
from threadpoolctl import threadpool_limits

from challenge.access import build_viewer
from challenge.files.aligned_predictions import PredictionAligner
from challenge.models import Analysis, Challenge, Job, User
from challenge.queue.jobs import register_job, start_job
from challenge.results.hidden_test_results import VisibleResults
from challenge.usecases.analyses.common import request_analysis, scale_progress, store_analysis
from challenge.usecases.analyses.jackknives import list_missing_jackknives, store_jackknives
from client.progress import Progress
from scoring.ranking import filter_pool
from scoring.standings import EntryKind, Standings
from scoring.statistics.bootstrap import bootstrap
from scoring.statistics.bootstrap_bars import compute_bootstrap_bars
from scoring.statistics.resampling import EntryPredictions

JOB_TITLE = "Resampling the test ranking"


def request_bootstrap(challenge: Challenge, by: User | None) -> Job:
    return request_analysis(challenge, by, resample_ranking, JOB_TITLE)


def start_bootstrap(challenge: Challenge, by: User | None) -> Job:
    """Always start a new job: an unfinished one may predate the last entry."""
    return start_job(resample_ranking, JOB_TITLE, challenge, by)


@register_job("compute_bootstrap")
def resample_ranking(job: Job, progress: Progress) -> str:
    challenge, started_at = job.challenge, timezone.now()
    assert challenge
    results = VisibleResults(build_viewer(challenge, job.user))
    rules = challenge.scheme
    split = rules.final_split
    results.require_split(split)
    ranking_url = reverse("ranking", args=[challenge.slug], query={"split": split})
    # The Ladder shows a rounded best so far, which no resample of an entry describes.
    if challenge.spec.grouped_datasets or (split == "valid" and rules.ladder_step):
        return ranking_url
    standings, stored = results.get_standings(), results.get_bootstrap()
    values = _get_values_with_bars(standings)
    has_bars = stored and stored.error_bars.keys() >= values.keys()
    missing_ids = list_missing_jackknives(challenge, values)
    if has_bars and not missing_ids:
        return ranking_url

    candidates = filter_pool(standings.list_candidates(split), rules.pool)
    entries = challenge.entries.in_bulk([*values, *(c.entry for c in candidates if c.values)])
    aligner = PredictionAligner(challenge, split)
    input_hash = results.compute_test_input_hash()
    store = partial(store_analysis, challenge, Analysis.Kind.BOOTSTRAP, started_at, input_hash)

    def read_entry(entry_id: int) -> dict[str, EntryPredictions]:
        return aligner.read_predictions(entries[entry_id])

    metrics = {dataset: splits[split] for dataset, splits in rules.metrics.items()}
    examples = aligner.examples
    stages = [scale_progress(progress, index / 3, (index + 1) / 3) for index in range(3)]
    with threadpool_limits(1, "blas"):  # the batches already use every core
        if stored is None:
            stored = bootstrap(candidates, rules, examples, read_entry, progress=stages[0])
            store(stored)  # at once, since a plug-in that does not rank may yet be slow or fail
        if not has_bars:
            bars = compute_bootstrap_bars(metrics, examples, values, read_entry, stages[1])
            store(replace(stored, error_bars=bars))
        if missing_ids:
            store_jackknives(challenge, missing_ids, examples, read_entry, stages[2])
    return ranking_url


def _get_values_with_bars(standings: Standings) -> dict[int, dict[str, dict[str, float]]]:
    """The final values of the counted and the reference entries, by entry, dataset and metric.

    Never of a post-challenge entry: its sender could design it to read labels from its bars.
    """
    split = standings.rules.final_split
    return {
        entry.id: {d: splits.get(split, {}) for d, splits in standings.results[entry.id].items()}
        for entry in standings.entries.values()
        if entry.id in standings.counted or entry.kind is EntryKind.REFERENCE
    }
