"""Waiting for requests that a web process has received and not yet handled.

Each web process reports a watermark: it has handled every state-changing request that it received
before that time. Publication and milestones wait until all watermarks pass their deadline.
"""

import time
from collections.abc import Callable
from contextvars import ContextVar
from datetime import datetime, timedelta

from django.utils import timezone

from challenge.models import WebProcess

HEARTBEAT_TIMEOUT = timedelta(seconds=30)  # after which a process counts as dead
WAIT_TIMEOUT_SECONDS = 10

release_current_request: ContextVar[Callable[[], object]] = ContextVar(
    "release_current_request", default=lambda: None
)
"""Set by the web server. Stops the calling request from holding back its process's watermark."""


def has_pending_requests(before: datetime) -> bool:
    """Whether a live web process may still handle a request that it received before `before`."""
    live_processes = WebProcess.objects.filter(reported_at__gt=timezone.now() - HEARTBEAT_TIMEOUT)
    return live_processes.filter(watermark__lt=before).exists()


def wait_for_pending_requests(before: datetime) -> None:
    """Wait for at most WAIT_TIMEOUT_SECONDS. Call outside a transaction, which holds locks."""
    if before > timezone.now():
        return
    release_current_request.get()()
    deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
    while has_pending_requests(before) and time.monotonic() < deadline:
        time.sleep(0.05)


def report_watermark(process_name: str, watermark: datetime) -> None:
    fields = {"watermark": watermark, "reported_at": timezone.now()}
    if not WebProcess.objects.filter(name=process_name).update(**fields):
        WebProcess.objects.create(name=process_name, **fields)


def delete_watermark(process_name: str) -> None:
    """Delete the row of `process_name`, and those of dead processes."""
    WebProcess.objects.filter(name=process_name).delete()
    WebProcess.objects.filter(reported_at__lte=timezone.now() - HEARTBEAT_TIMEOUT).delete()
