"""Tracks a web process's state-changing requests from receipt until they have been handled."""

import asyncio
import logging
import select
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from django.db import DatabaseError, InterfaceError, close_old_connections
from django.utils import timezone

from challenge.queue import receipts
from challenge.serving.pools import ThreadPool

logger = logging.getLogger(__name__)
REPORT_INTERVAL_SECONDS = 0.8
READ_DELAY = timedelta(seconds=0.2)  # in which a responsive event loop reads all buffered data
MAX_BACKDATING = timedelta(seconds=30)


class RequestTracker:
    def __init__(self) -> None:
        self.pending: dict[object, datetime] = {}
        self.read_until = timezone.now() - MAX_BACKDATING  # no new request is stamped earlier

    @contextmanager
    def track_request(self, arrived_at: datetime) -> Iterator[datetime]:
        """Yield the request's time of receipt, which never precedes a reported watermark."""
        key = object()
        self.pending[key] = received_at = max(arrived_at, self.read_until)
        receipts.release_current_request.set(lambda: self.pending.pop(key, None))
        try:
            yield received_at
        finally:
            self.pending.pop(key, None)

    def get_watermark(self) -> datetime:
        return min([self.read_until, *self.pending.copy().values()])

    async def report_watermarks(self, process_name: str, listener: socket.socket) -> None:
        """Run until cancelled, and then delete the process's row."""
        pool = ThreadPool("watermark", 1)
        try:
            while True:
                await pool.run(
                    _write_row, receipts.report_watermark, process_name, self.get_watermark()
                )
                await asyncio.sleep(REPORT_INTERVAL_SECONDS)
                await self._advance_read_time(listener)
        finally:
            await pool.run(_write_row, receipts.delete_watermark, process_name)

    async def _advance_read_time(self, listener: socket.socket) -> None:
        """Requests may still be in the kernel if the loop lags or connections await `accept`."""
        started_at = timezone.now()
        await asyncio.sleep(READ_DELAY.total_seconds())
        now = timezone.now()
        is_behind = now - started_at > 1.5 * READ_DELAY or _has_backlog(listener)
        self.read_until = max(self.read_until, now - MAX_BACKDATING) if is_behind else started_at


def _has_backlog(listener: socket.socket) -> bool:
    with suppress(ValueError):  # the listener is closed during shutdown
        return bool(select.select([listener], [], [], 0)[0])
    return False


def _write_row(write: Callable[..., None], *arguments: object) -> None:
    try:
        write(*arguments)
    except (DatabaseError, InterfaceError) as error:
        logger.warning("Could not update the web process's watermark: %s", error)
    finally:
        close_old_connections()
