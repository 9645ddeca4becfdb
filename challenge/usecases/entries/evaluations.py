"""Scoring an entry against the secret labels."""

from collections.abc import Mapping

from django.db.models import Q

from challenge.files.entry_files import StoredEntryReader
from challenge.files.stored_statistics import attach_statistics
from challenge.models import Challenge, Entry, Evaluation, LabelVersion, Status
from challenge.queue import leases
from challenge.usecases.changes import lock_for_delta
from challenge.usecases.programs import failures, runs
from datasets.evaluation import compute_results, has_wrong_row_order
from datasets.slices import compute_slice_results
from scoring.entries import ParsedEntry


class EntryEvaluator:
    """Only the constructor queries, so the methods are thread-safe."""

    def __init__(self, challenge: Challenge) -> None:
        self.spec, self.reader = challenge.spec, StoredEntryReader(challenge)
        self.active_version_id = challenge.label_version_id

    def evaluate(
        self, entry: Entry, version: LabelVersion, parsed: ParsedEntry | None = None
    ) -> Evaluation:
        """Score all splits, so that publication changes only their visibility. Runs no program."""
        parsed = parsed or self.reader.read_entry(entry)
        sources, is_active = self.reader.sources[version.pk], version.pk == self.active_version_id
        parsed = attach_statistics(entry, parsed, sources, is_active_version=is_active)
        inputs = self.spec, sources, entry.tracks, parsed
        results, slices = compute_results(*inputs), compute_slice_results(*inputs)
        return Evaluation(entry=entry, label_version=version, results=results, slices=slices)


def score_entry(entry_id: int) -> None:
    runs.attempt_with_sandbox(Entry, entry_id, _score_claimed_entry)


def get_pending_version(challenge: Challenge) -> LabelVersion | None:
    """The corrected labels that await review."""
    return challenge.label_versions.filter(applied_at=None).first()


def _score_claimed_entry(entry: Entry) -> None:
    challenge = entry.challenge
    # Repeats only if a correction was uploaded, applied or discarded during scoring.
    while versions := _list_scored_versions(challenge):
        evaluator = EntryEvaluator(challenge)
        parsed = evaluator.reader.read_entry(entry)
        sources = evaluator.reader.sources[versions[0].pk]
        is_misordered = has_wrong_row_order(challenge.spec, sources, entry.tracks, parsed)
        evaluations = [evaluator.evaluate(entry, v, parsed) for v in versions if not is_misordered]
        planned = [run for each in evaluations for run in runs.plan_runs(challenge.spec, each)]
        failed_run = planned and runs.execute_public_runs(
            challenge, evaluator.reader, evaluations[0], planned
        )
        with lock_for_delta(challenge.pk, entry) as challenge:
            if _list_scored_versions(challenge) != versions:
                continue
            if is_misordered:
                error = _describe_wrong_row_order(entry.tracks)
                leases.finish_task(entry, Status.FAILED, error=error, has_wrong_row_order=True)
            elif failed_run:
                failures.fail_entry(entry, failed_run)
            elif leases.finish_task(entry):
                Evaluation.objects.bulk_create(evaluations)
                runs.save_runs(planned)
            return


def _list_scored_versions(challenge: Challenge) -> list[LabelVersion]:
    """The active label version, followed by the pending one if there is one."""
    is_scored = Q(pk=challenge.label_version_id) | Q(applied_at=None)
    return list(challenge.label_versions.filter(is_scored).order_by("pk"))


def _describe_wrong_row_order(tracks: Mapping[str, str]) -> str:
    """Uses only the declared `tracks`: naming the dataset would reveal more about its labels."""
    declared = ", ".join(f"{name}: {track}" for name, track in sorted(tracks.items()))
    return (
        "On at least one dataset, the validation predictions follow the row order of another "
        f"track than the one declared ({declared}). Each track orders its rows differently. "
        "Submit again, and declare for each dataset the track whose files you predicted from."
    )
