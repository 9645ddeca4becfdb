"""What follows from a scoring program's failure: the entry's state, and the organizers' choices."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db.models import QuerySet

from challenge.errors import InvalidRequestError
from challenge.models import Challenge, Entry, ProgramRun, Status, User
from challenge.models.entries import FREE_FAILURES_PER_DAY, ProgramFailure
from challenge.models.queue import UNFINISHED
from challenge.queue import leases
from challenge.results.program_runs import describe_public_failure
from challenge.timeline import get_day_start, require_unpublished
from challenge.usecases.changes import lock_challenge, log_action
from scoring.programs.results import FailureKind


def fail_entry(entry: Entry, run: ProgramRun) -> None:
    """End the attempt at `entry` with its failed validation `run`. Hold the challenge's lock."""
    has_started = any(f["failure_kind"] != FailureKind.REQUIREMENTS for f in run.failures)
    program_failure = _decide_quota_use(entry) if has_started else ""
    error = describe_public_failure(run)
    if leases.finish_task(entry, Status.FAILED, error=error, program_failure=program_failure):
        run.save()


def filter_failed_runs(challenge: Challenge) -> QuerySet[ProgramRun]:
    """The failures that left a scored entry without results on a split, excluded or not."""
    return ProgramRun.objects.filter(
        label_version=challenge.label_version_id, status=Status.FAILED, entry__status=Status.DONE
    )


def count_unfinished_runs(challenge: Challenge, received_before: datetime | None = None) -> int:
    runs = ProgramRun.objects.filter(label_version=challenge.label_version_id)
    if received_before:
        runs = runs.filter(entry__received_at__lt=received_before)
    return runs.filter(status__in=UNFINISHED).count()


def list_program_blockers(challenge: Challenge) -> list[str]:
    """Why the results cannot be published."""
    blockers = []
    if count := count_unfinished_runs(challenge):
        blockers.append(f"Runs of the scoring program still to finish: {count}. Try again later.")
    if count := filter_failed_runs(challenge).filter(is_excluded=False).count():
        blockers.append(f"Failed runs of the scoring program: {count}. Rescore or exclude each.")
    return blockers


def rescore_runs(challenge: Challenge, run_ids: Collection[int] | None, by: User | None) -> int:
    """Enqueue failed runs again, which also undoes an exclusion. Return their number.

    A `run_ids` of None selects all that are not excluded.
    """
    with lock_challenge(challenge.pk) as challenge:
        runs = _select_failed_runs(challenge, run_ids)
        for run in runs:
            run.status, run.attempts, run.finished_at = Status.QUEUED, 0, None
            run.error, run.outcomes, run.is_excluded = "", [], False
            leases.enqueue_task(run)
            log_action(challenge, by, f"Sent {run} to be scored again.")
        return len(runs)


def exclude_runs(challenge: Challenge, run_ids: Collection[int], by: User | None) -> int:
    """Leave the entries out of the rankings on which their runs failed. Return their number.

    Each keeps its position in its entrant's window. Otherwise a participant could see the failure,
    or make a poor entry fail so that an earlier one counts.
    """
    with lock_challenge(challenge.pk) as challenge:
        runs = _select_failed_runs(challenge, run_ids)
        for run in (each for each in runs if not each.is_excluded):
            run.is_excluded = True
            run.save(update_fields=["is_excluded"])
            log_action(challenge, by, f"Excluded {run}, where the scoring program failed.")
        return len(runs)


def _select_failed_runs(challenge: Challenge, run_ids: Collection[int] | None) -> list[ProgramRun]:
    require_unpublished(challenge)
    failed = filter_failed_runs(challenge).order_by("pk")
    if run_ids is None:
        return list(failed.filter(is_excluded=False))
    runs = list(failed.filter(pk__in=run_ids))
    if missing := set(run_ids) - {run.pk for run in runs}:
        message = f"Run {min(missing)} is not among the failed runs, so nothing was changed."
        raise InvalidRequestError(f"{message} Reload their list.")
    return runs


def _decide_quota_use(entry: Entry) -> ProgramFailure:
    """A failure is a query on the validation labels, so only a few a day are free."""
    start = get_day_start(entry.received_at)
    free_failures = Entry.objects.filter(
        entrant__entries=entry,  # the entry may have moved to a team
        program_failure=ProgramFailure.FREE,
        received_at__gte=start,
        received_at__lt=start + timedelta(days=1),
    )
    is_free = free_failures.count() < FREE_FAILURES_PER_DAY
    return ProgramFailure.FREE if is_free else ProgramFailure.CHARGED
