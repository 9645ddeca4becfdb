"""Starting analysis jobs and storing their results."""

from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python

from challenge.models import Analysis, Challenge, Job, User
from challenge.queue.jobs import JobFunction, get_unfinished_job, start_job
from challenge.usecases.changes import lock_challenge, lock_for_change, log_action
from client.progress import Progress


def request_analysis(
    challenge: Challenge, by: User | None, function: JobFunction, title: str
) -> Job:
    """Start the job, or return the unfinished one."""
    with lock_challenge(challenge.pk) as challenge:
        if job := get_unfinished_job(challenge, function):
            return job
        log_action(challenge, by, f"Started: {title.lower()}.")
        return start_job(function, title, challenge, by)


def store_analysis(
    challenge: Challenge, kind: Analysis.Kind, started_at: datetime, input_hash: str, result: Any
) -> None:
    """Replace the stored analysis, unless that one started after `started_at`."""
    fields = {"at": started_at, "input_hash": input_hash, "content": to_jsonable_python(result)}
    with lock_for_change(challenge.pk) as challenge:
        if not challenge.analyses.filter(kind=kind, at__gt=started_at).exists():
            challenge.analyses.update_or_create(
                kind=kind, defaults=fields | {"is_materialized": False}
            )


def scale_progress(progress: Progress, start: float, end: float) -> Progress:
    """Map fractions from 0 to 1 onto the range from `start` to `end`."""
    return lambda step, fraction: progress(step, start + (end - start) * fraction)
