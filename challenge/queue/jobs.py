"""Long-running jobs: registration, enqueueing and execution with progress reports."""

import time
from collections.abc import Callable
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from challenge.models import Challenge, Job, User
from challenge.queue import leases
from challenge.queue.cancellation import CANCELLABLE_KINDS, COMMIT_PROGRESS, JobCancelledError
from client.errors import InputError

JobFunction = Callable[..., str | None]
"""Takes the job, a Progress and the job's arguments; may return the URL of its result."""
_JOB_FUNCTIONS: dict[str, JobFunction] = {}


class RetryLaterError(Exception):
    """Raised by a job function to be run again after `delay`. The job's page shows `reason`."""

    def __init__(self, reason: str, delay: timedelta) -> None:
        super().__init__(reason, delay)
        self.reason, self.delay = reason, delay


def register_job[F: JobFunction](name: str) -> Callable[[F], F]:
    """`name` is stored in `Job.kind`, so changing it needs a migration."""

    def register(function: F) -> F:
        _JOB_FUNCTIONS[name] = function
        return function

    return register


def _get_job_name(function: JobFunction) -> str:
    return next(name for name, each in _JOB_FUNCTIONS.items() if each is function)


def start_job(
    function: JobFunction,
    title: str,
    challenge: Challenge | None = None,
    user: User | None = None,
    back_url: str = "",
    **arguments: Any,
) -> Job:
    """`back_url` is the page that started the job, and will show its error if it fails."""
    job = Job(
        title=title[:200],
        kind=_get_job_name(function),
        arguments=arguments,
        challenge=challenge,
        user=user,
        next_url=back_url,
    )
    leases.enqueue_task(job)
    return job


def start_job_once(function: JobFunction, title: str, challenge: Challenge, by: User | None) -> Job:
    """Return the challenge's unfinished job of this kind, or else start one."""
    return get_unfinished_job(challenge, function) or start_job(function, title, challenge, by)


def filter_jobs(challenge: Challenge, *functions: JobFunction) -> QuerySet[Job]:
    return challenge.jobs.filter(kind__in=map(_get_job_name, functions)).order_by("pk")


def get_unfinished_job(challenge: Challenge, *functions: JobFunction) -> Job | None:
    return filter_jobs(challenge, *functions).filter(finished_at=None).first()


def store_result(job: Job, result: dict[str, Any]) -> None:
    leases.filter_current_attempt(job).update(result=result)


def wait_for_job(job: Job, timeout_seconds: float) -> None:
    """Reload `job` until a worker has finished it, or the timeout has passed."""
    started_at = time.monotonic()
    while job.is_unfinished and (elapsed := time.monotonic() - started_at) < timeout_seconds:
        time.sleep(min(0.05 + elapsed / 20, 1))
        job.refresh_from_db()


def run_job(job_id: int, register_functions: Callable[[], None] = lambda: None) -> None:
    """`register_functions` runs under the lease, so that slow imports do not count as a stall."""

    def perform(job: Job) -> None:
        register_functions()
        _execute_job(job)

    leases.attempt_task(Job, job_id, perform)


def _execute_job(job: Job) -> None:
    reported_at, reported_fraction = 0.0, 0.0

    def report_progress(step: str, fraction: float) -> None:
        nonlocal reported_at, reported_fraction
        if time.monotonic() - reported_at > 0.5 or reported_fraction < COMMIT_PROGRESS <= fraction:
            reported_at, reported_fraction = time.monotonic(), fraction
            row = leases.filter_current_attempt(job)
            if not row.update(step=step[:200], progress=fraction) and job.kind in CANCELLABLE_KINDS:
                raise JobCancelledError

    try:
        next_url = _JOB_FUNCTIONS[job.kind](job, report_progress, **job.arguments)
    except JobCancelledError:
        return
    except InputError as error:
        problems = [asdict(problem) for problem in error.problems]
        store_result(job, {"problems": problems, "http_status": getattr(error, "http_status", 422)})
        raise
    except RetryLaterError as error:
        retry_at = timezone.now() + error.delay
        leases.requeue_task(job, due_at=retry_at, retry_at=retry_at, step=error.reason)
    else:
        leases.finish_task(job, progress=1, next_url=next_url or "")
