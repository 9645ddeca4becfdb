"""Request bodies, spooled to temporary files within a per-process budget."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import SpooledTemporaryFile
from typing import IO

from uvicorn._types import ASGIReceiveCallable

from challenge.errors import RequestTimeoutError, UnavailableError
from challenge.middleware import MAX_FORM_BYTES

MAX_MEMORY_BYTES = 64 * 2**10  # of each body
MAX_SPOOLED_BYTES = 4 * 2**30  # of all bodies but the one being written
RECEIVE_TIMEOUT_SECONDS = 60  # between two chunks
BUSY_MESSAGE = "The site has no room for this upload just now. Send it again in a minute."


class ClientDisconnectedError(Exception):
    """The client closed the connection before the end of the body."""


class Body:
    def __init__(self, spool: BodySpool, file: IO[bytes]) -> None:
        self.spool, self.file = spool, file
        self.size = 0
        self.size_limit = MAX_FORM_BYTES  # until a preflight raises it
        self.is_complete = self.is_evicted = False
        self.started_at = time.monotonic()
        self.timeout: asyncio.Timeout | None = None  # set while waiting for a chunk

    async def receive_chunk(self, receive: ASGIReceiveCallable) -> None:
        if self.is_evicted:
            raise UnavailableError(BUSY_MESSAGE)
        try:
            async with asyncio.timeout(RECEIVE_TIMEOUT_SECONDS) as self.timeout:
                message = await receive()
        except TimeoutError:
            if self.is_evicted:
                raise UnavailableError(BUSY_MESSAGE) from None
            cause = f"No data arrived for {RECEIVE_TIMEOUT_SECONDS} seconds. Send the upload again."
            raise RequestTimeoutError(cause) from None
        finally:
            self.timeout = None
        if message["type"] != "http.request":
            raise ClientDisconnectedError
        self._write_chunk(message["body"], is_last=not message["more_body"])

    def evict(self) -> None:
        """Return this incomplete body's bytes to the budget, and make its receiver fail."""
        self.spool.spooled_bytes -= self.size
        self.size, self.is_evicted = 0, True
        if self.timeout and not self.timeout.expired():
            self.timeout.reschedule(0)

    def _write_chunk(self, chunk: bytes, is_last: bool) -> None:
        self.spool.make_room(self)
        if self.is_evicted:
            raise UnavailableError(BUSY_MESSAGE)
        try:
            self.file.write(chunk)
            if is_last:
                self.file.seek(0)  # which flushes
        except OSError as error:
            raise UnavailableError(BUSY_MESSAGE) from error
        self.size += len(chunk)
        self.spool.spooled_bytes += len(chunk)
        self.is_complete = is_last


class BodySpool:
    def __init__(self) -> None:
        self.bodies: set[Body] = set()
        self.spooled_bytes = 0

    @contextmanager
    def open_body(self) -> Iterator[Body]:
        body = Body(self, SpooledTemporaryFile(MAX_MEMORY_BYTES))  # noqa: SIM115
        self.bodies.add(body)
        try:
            yield body
        finally:
            self.bodies.remove(body)
            self.spooled_bytes -= body.size
            with suppress(OSError):  # closing flushes, which fails on a full disk
                body.file.close()

    def make_room(self, writer: Body) -> None:
        """Evict incomplete bodies, slowest first, so that stalled uploads block no others."""
        if self.spooled_bytes - writer.size <= MAX_SPOOLED_BYTES:
            return
        now = time.monotonic()
        candidates = [body for body in self.bodies if body.size and not body.is_complete]
        candidates.sort(key=lambda body: (now - body.started_at) / body.size, reverse=True)
        for body in [*candidates, writer]:
            body.evict()
            if writer.is_evicted or self.spooled_bytes - writer.size <= MAX_SPOOLED_BYTES:
                return
