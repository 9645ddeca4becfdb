"""Cancelling a job. Its row is marked as failed, and its worker stops when it sees that."""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from django.db import DatabaseError, connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from challenge.models import Job, Status

CANCELLABLE_KINDS = frozenset(
    {
        Job.TRAINING_KIND,
        "check_launch",
        "compare_entries",
        "compute_bootstrap",
        "create_challenge",
        "export_archive",
        "find_label_errors",
        "send_mail",
    }
)
"""The other kinds are steps of a label correction, or are started again by the site."""
COMMIT_PROGRESS = 0.9
"""From this `progress` on, a running job may be storing its result, and cannot be cancelled."""
POLL_SECONDS = 2


class JobCancelledError(Exception):
    """Raised in a job function whose row is no longer that of the current attempt."""


def filter_cancellable(job: Job) -> QuerySet[Job]:
    is_early = Q(status=Status.QUEUED) | Q(status=Status.RUNNING, progress__lt=COMMIT_PROGRESS)
    return Job.objects.filter(is_early, pk=job.pk, kind__in=CANCELLABLE_KINDS)


def mark_cancelled(job: Job, message: str) -> bool:
    """Returns False if it is too late. The arguments are cleared, since they may hold addresses."""
    fields = {"finished_at": timezone.now(), "error": message, "arguments": {}}
    return bool(filter_cancellable(job).update(status=Status.FAILED, **fields))


@contextmanager
def interrupt_on_cancel(job: Job) -> Iterator[None]:
    """Raise JobCancelledError at any point of the block, for code that rarely reports progress."""
    if threading.current_thread() is not threading.main_thread():  # it can receive no signal
        yield
        return
    stop_event = threading.Event()
    watcher = threading.Thread(target=_watch_job, args=(job.pk, stop_event), daemon=True)
    previous_handler = signal.signal(signal.SIGUSR2, _raise_cancelled)
    watcher.start()
    try:
        yield
    finally:
        stop_event.set()
        try:
            watcher.join()
        finally:
            signal.signal(signal.SIGUSR2, previous_handler)


def _watch_job(job_id: int, stop_event: threading.Event) -> None:
    while not stop_event.wait(POLL_SECONDS):
        with suppress(DatabaseError):
            if Job.objects.filter(pk=job_id, status=Status.FAILED).exists():
                _thread.interrupt_main(signal.SIGUSR2)
        connection.close()


def _raise_cancelled(*_: object) -> NoReturn:
    raise JobCancelledError
