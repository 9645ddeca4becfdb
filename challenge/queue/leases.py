"""Leased execution of tasks, which survives lost messages and dead workers."""

import logging
import math
import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.db import connection, transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from challenge.celery import app
from challenge.errors import is_outage
from challenge.files.stored_files import report_unreadable_file
from challenge.models import Job, LeasedTask, Status
from challenge.models.queue import UNFINISHED
from challenge.storage import UnreadableFileError
from client.errors import InputError

logger = logging.getLogger(__name__)

RESEND_DELAY = timedelta(seconds=10)
LEASE_DURATION = timedelta(seconds=20)
# On busy cores, one LAPACK call can hold the GIL, and so delay the renewal, for minutes.
TRAINING_LEASE_DURATION = timedelta(minutes=5)
MESSAGE_TTL_SECONDS = 120  # so that duplicates do not accumulate behind a long job
BROKER_BACKOFF_SECONDS = 2  # no sends after a failed one, so that uploads do not wait for each
MAX_ATTEMPTS = 3
FAILURE_MESSAGE = f"An internal error occurred in {MAX_ATTEMPTS} attempts. See the server log."
_broker_failed_at = -math.inf


def enqueue_task(task: LeasedTask) -> None:
    """Save `task`, and send its message when the transaction commits."""
    task.due_at = timezone.now() + RESEND_DELAY
    task.save()
    transaction.on_commit(lambda: send_message(task.task_name, task.pk))


def attempt_task[T: LeasedTask](model: type[T], pk: int, perform: Callable[[T], None]) -> None:
    """Claim the row, and run `perform` under a lease. `perform` must call `finish_task`."""
    queued = model.filter_ready(timezone.now()).filter(pk=pk)
    task = queued.first()
    if not task or not queued.filter(attempts=task.attempts).update(
        status=Status.RUNNING, attempts=F("attempts") + 1, due_at=_get_lease_expiry(task)
    ):
        return  # a duplicate message
    task.attempts += 1
    stop_event = threading.Event()
    threading.Thread(target=_renew_lease, args=(task, stop_event), daemon=True).start()
    try:
        perform(task)
        logger.log(model.LOG_LEVEL, "Finished %s %d", model.__name__.lower(), pk)
    except InputError as error:
        finish_task(task, status=Status.FAILED, error=str(error))
    except UnreadableFileError as error:
        finish_task(task, status=Status.FAILED, error=str(report_unreadable_file(error)))
    except Exception as error:
        logger.exception("Attempt %d at %s %d failed", task.attempts, model.__name__, pk)
        if not connection.in_atomic_block:
            connection.close()  # the connection may be broken
        if is_outage(error) and model.RETRIES_DURING_OUTAGES:
            requeue_task(task, due_at=timezone.now() + RESEND_DELAY)
        else:
            filter_current_attempt(task).update(due_at=timezone.now())  # the sweep retries it
    finally:
        stop_event.set()


def filter_current_attempt(task: LeasedTask) -> QuerySet:
    """The row of `task`, or no row if the sweep has ended this attempt."""
    rows = type(task)._default_manager
    return rows.filter(pk=task.pk, status=Status.RUNNING, attempts=task.attempts)


def finish_task(task: LeasedTask, status: Status = Status.DONE, **fields: Any) -> bool:
    row = filter_current_attempt(task)
    return bool(row.update(status=status, finished_at=timezone.now(), **fields))


def requeue_task(task: LeasedTask, due_at: datetime, **fields: Any) -> None:
    """End the current attempt without counting it. The sweep re-sends the row at `due_at`."""
    row = filter_current_attempt(task)
    row.update(status=Status.QUEUED, attempts=task.attempts - 1, due_at=due_at, **fields)


def recover_overdue_tasks(model: type[LeasedTask]) -> None:
    """Re-send tasks that lost their message or worker, and fail those at MAX_ATTEMPTS."""
    now = timezone.now()
    overdue = model._default_manager.filter(status__in=UNFINISHED, due_at__lte=now)
    for task in list(overdue.order_by("pk")):
        row = overdue.filter(pk=task.pk, attempts=task.attempts)
        if task.attempts >= MAX_ATTEMPTS:
            row.update(status=Status.FAILED, finished_at=now, error=FAILURE_MESSAGE)
            continue
        is_requeued = row.update(status=Status.QUEUED, due_at=now + RESEND_DELAY)
        if is_requeued and not send_message(task.task_name, task.pk):
            return  # the broker is down, so the remaining sends would fail too


def is_queue_stalled(model: type[LeasedTask], since: datetime, *conditions: Q) -> bool:
    """Whether a row that meets `conditions` has been ready since `since`, and none has run."""
    rows = model._default_manager.filter(*conditions)
    return (
        model.filter_ready(since).filter(*conditions, **{f"{model.CREATED}__lt": since}).exists()
        and not rows.filter(Q(status=Status.RUNNING) | Q(finished_at__gt=since)).exists()
    )


def send_message(task_name: str, pk: int) -> bool:
    """Ask a worker to run `task_name` on row `pk`. Returns False if the broker is down."""
    global _broker_failed_at
    if time.monotonic() < _broker_failed_at + BROKER_BACKOFF_SECONDS:
        return False
    try:
        app.send_task(task_name, args=[pk], ignore_result=True, expires=MESSAGE_TTL_SECONDS)
    except Exception as error:  # the row is saved, and the sweep re-sends it
        _broker_failed_at = time.monotonic()
        logger.warning("Could not send the message for %s %d: %s", task_name, pk, error)
        return False
    return True


def _get_lease_expiry(task: LeasedTask) -> datetime:
    is_training = task.task_name == Job.TRAINING_TASK
    return timezone.now() + (TRAINING_LEASE_DURATION if is_training else LEASE_DURATION)


def _renew_lease(task: LeasedTask, stop_event: threading.Event) -> None:
    while not stop_event.wait(LEASE_DURATION.total_seconds() / 6):
        try:
            filter_current_attempt(task).update(due_at=_get_lease_expiry(task))
        except Exception:
            logger.exception("Could not renew a lease")
        finally:
            connection.close()
