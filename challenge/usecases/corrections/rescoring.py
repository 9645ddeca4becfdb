"""Rescoring entries against a pending label version, and applying it atomically."""

from itertools import batched

from django.db.models import Exists, Max, OuterRef
from django.urls import reverse
from django.utils import timezone

from challenge.access import build_operator_viewer
from challenge.errors import InvalidRequestError
from challenge.files.dataset_files import delete_unused_files
from challenge.models import (
    Challenge,
    CorrectionPreview,
    Entry,
    Evaluation,
    Job,
    LabelVersion,
    Status,
    User,
)
from challenge.models.queue import UNFINISHED
from challenge.queue.jobs import get_unfinished_job, register_job, start_job
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.label_changes import summarize_label_changes
from challenge.results.program_changes import describe_correction, list_changed_files
from challenge.results.rank_changes import COMPARISONS_ADAPTER, compare_tables
from challenge.timeline import has_opened, require_unpublished
from challenge.usecases.changes import add_fingerprint, lock_challenge, lock_for_change, log_action
from challenge.usecases.entries.evaluations import EntryEvaluator, get_pending_version
from challenge.usecases.programs import rescoring as program_rescoring
from client.progress import Progress
from scoring.threads import map_in_threads

BATCH_SIZE = 100  # entries per commit, each of which waits for an fsync
DELETION_BATCH_SIZE = 10_000
JOB_TITLE = "Scoring with the correction"


def start_rescoring(challenge: Challenge, version: LabelVersion, by: User | None) -> None:
    """Only organizers can see the results until the correction is applied."""
    require_unpublished(challenge)
    log_action(challenge, by, "Uploaded a correction.")
    start_job(rescore_entries, JOB_TITLE, challenge, by)


def restart_rescoring(challenge: Challenge, by: User | None) -> None:
    """Score the entries that an earlier job left out, and compute the preview again."""
    with lock_challenge(challenge.pk) as challenge:
        _require_no_job(challenge)
        if version := get_pending_version(challenge):
            program_rescoring.delete_failed_evaluations(version)
        start_job(rescore_entries, JOB_TITLE, challenge, by)


@register_job("rescore_entries")
def rescore_entries(job: Job, progress: Progress) -> str:
    assert job.challenge
    if version := get_pending_version(job.challenge):
        if job.challenge.spec.runs_programs:
            program_rescoring.enqueue_remaining_entries(job.challenge, version, progress)
        else:
            _score_remaining_entries(job.challenge, version, progress)
        progress("Comparing the ranks", 1)
        _store_preview(job.challenge, version)
    return reverse("correction", args=[job.challenge.slug])


def apply_correction(challenge: Challenge, by: User | None) -> None:
    """One pointer update: `score_entry` has scored later entries on both label versions."""
    previewed = get_pending_version(challenge)
    summary = summarize_label_changes(challenge, previewed) if previewed else ""  # reads files
    with lock_for_change(challenge.pk) as challenge:
        require_unpublished(challenge)
        if not (version := get_pending_version(challenge)) or version != previewed:
            raise InvalidRequestError("There is no correction to apply.")
        is_running = version.program_runs.filter(split="valid", status__in=UNFINISHED).exists()
        if is_running or not CorrectionPreview.objects.filter(pk=version.pk).delete()[0]:
            raise InvalidRequestError("Not every entry is scored with the correction yet.")
        if files := list_changed_files(challenge, version):
            summary += f" Changed files of the scoring program and its data: {len(files)}."
        activate_version(challenge, version)
        log_action(challenge, by, f"Applied the correction. {summary}")
        add_fingerprint(challenge, describe_correction(files), has_opened(challenge))


def discard_correction(challenge: Challenge, by: User | None) -> Job | None:
    """Return the job that deletes the results, if they are too many for one transaction."""
    with lock_challenge(challenge.pk) as challenge:
        if not (version := get_pending_version(challenge)):
            return None
        if version.evaluations.order_by()[DELETION_BATCH_SIZE:].exists():
            _require_no_job(challenge)
            CorrectionPreview.objects.filter(pk=version.pk).delete()
            return start_job(
                delete_version, "Discarding the correction", challenge, by, version_id=version.pk
            )
    _delete_pending_version(challenge, version.pk, by)
    return None


@register_job("discard_correction")
def delete_version(job: Job, progress: Progress, version_id: int) -> str:
    assert job.challenge
    evaluations = Evaluation.objects.filter(
        label_version=version_id, label_version__applied_at=None
    )
    while ids := list(evaluations.values_list("pk", flat=True)[:DELETION_BATCH_SIZE]):
        Evaluation.objects.filter(pk__in=ids).delete()
    _delete_pending_version(job.challenge, version_id, job.user)
    return reverse("manage", args=[job.challenge.slug])


def activate_version(challenge: Challenge, version: LabelVersion) -> None:
    version.applied_at, challenge.label_version = timezone.now(), version
    version.save()
    challenge.save(update_fields=["label_version"])


def _require_no_job(challenge: Challenge) -> None:
    """Rescoring and deleting must not overlap, or a preview could lack results."""
    if job := get_unfinished_job(challenge, rescore_entries, delete_version):
        raise InvalidRequestError(f"Wait until this has finished: {job.title}.")


def _delete_pending_version(challenge: Challenge, version_id: int, by: User | None) -> None:
    with lock_challenge(challenge.pk) as challenge:
        version = get_pending_version(challenge)
        if not version or version.pk != version_id:
            return
        file_sets = list(version.file_sets.all())
        version.delete()
        log_action(challenge, by, "Discarded the correction.")
    delete_unused_files(file_sets)


def _score_remaining_entries(
    challenge: Challenge, version: LabelVersion, progress: Progress
) -> None:
    is_scored = Exists(version.evaluations.filter(entry=OuterRef("pk")))
    unscored = challenge.entries.filter(~is_scored, status=Status.DONE)
    ids, evaluator = list(unscored.values_list("pk", flat=True)), EntryEvaluator(challenge)
    for index, batch in enumerate(batched(ids, BATCH_SIZE, strict=False)):
        done_count = index * BATCH_SIZE
        progress(f"Entry {done_count + 1:,} of {len(ids):,}", done_count / len(ids))
        entries = list(Entry.objects.filter(pk__in=batch))
        evaluations = map_in_threads(lambda entry: evaluator.evaluate(entry, version), entries)
        Evaluation.objects.bulk_create(list(evaluations), ignore_conflicts=True)


def _store_preview(challenge: Challenge, version: LabelVersion) -> None:
    started_at = timezone.now()
    last_id = version.evaluations.aggregate(last_id=Max("pk", default=0))["last_id"]
    tables = list(compare_tables(VisibleResults(build_operator_viewer(challenge)), version))
    fields = {
        "created_at": started_at,
        "last_evaluation_id": last_id,
        "tables": COMPARISONS_ADAPTER.dump_python(tables, mode="json"),
    }
    with lock_challenge(challenge.pk) as challenge:
        if get_pending_version(challenge) == version:
            CorrectionPreview.objects.update_or_create(label_version=version, defaults=fields)
