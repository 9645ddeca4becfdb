"""uvicorn's HTTP protocol with the limits that it lacks, and the kernel's time of receipt."""

import asyncio
import select
import socket
import struct
import sys
import time
from contextlib import suppress
from datetime import datetime, timedelta

from django.utils import timezone
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# Longer than Caddy's 120 s, so that the proxy never reuses a connection that is being closed.
IDLE_TIMEOUT_SECONDS = 180
MIN_IDLE_SECONDS = 5  # before a connection is aborted to admit others
MAX_HEADER_BYTES = 64 * 2**10
MAX_PIPELINED_REQUESTS = 16
MAX_UNSENT_BYTES = 256 * 2**10
_TCP_NOTSENT_LOWAT = 25 if sys.platform == "linux" else 0x201  # some Python builds lack the name
_LAST_DATA_RECEIVED = struct.Struct("52xI")  # tcpi_last_data_recv in Linux's tcp_info, in ms


class HttpProtocol(HttpToolsProtocol):
    """Passes its transport to the application as `scope["state"]["transport"]`."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {"transport": transport}
        self.header_bytes = self.buffered_bytes = 0
        self.idle_since = time.monotonic()

    def data_received(self, data: bytes | memoryview) -> None:
        self.header_bytes += len(data)  # reset by the end of the headers, and by body data
        super().data_received(data)
        if self.header_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request's headers exceed {MAX_HEADER_BYTES} bytes.")

    def on_headers_complete(self) -> None:
        self.header_bytes, self.idle_since = 0, time.monotonic()
        if len(self.pipeline) >= MAX_PIPELINED_REQUESTS:
            raise ValueError("Too many pipelined requests.")  # uvicorn responds with 400
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self.header_bytes, self.idle_since = 0, time.monotonic()
        super().on_body(body)

    def on_response_complete(self) -> None:
        self.idle_since = time.monotonic()
        super().on_response_complete()

    def eof_received(self) -> bool:  # type: ignore[override]
        """A client may half-close after its last byte. True keeps the transport open to respond."""
        if not self.cycle or self.cycle.more_body or self.cycle.response_complete:
            return False
        self.cycle.keep_alive = False
        return True

    def shutdown(self) -> None:
        """uvicorn would close a connection whose request is still in the kernel."""
        is_between_requests = not self.cycle or self.cycle.response_complete
        if not (is_between_requests and _has_unread_data(self.transport)):
            super().shutdown()

    def resume_writing(self) -> None:
        self.idle_since = time.monotonic()
        super().resume_writing()

    @property
    def is_receiving_body(self) -> bool:
        return bool(self.cycle and self.cycle.more_body and not self.flow.read_paused)

    def measure_idle_seconds(self) -> float:
        """Call periodically. How long the peer has not completed its headers, sent or read."""
        now, buffered_bytes = time.monotonic(), self.transport.get_write_buffer_size()
        has_request = self.cycle and not self.cycle.response_complete
        is_waiting_for_peer = buffered_bytes or not has_request or self.is_receiving_body
        if not is_waiting_for_peer or buffered_bytes != self.buffered_bytes:
            self.idle_since, self.buffered_bytes = now, buffered_bytes
        return now - self.idle_since


def abort_idle_connections(connections: list[HttpProtocol], max_count: int) -> None:
    """Abort those that have timed out, and idle ones in excess of `max_count`, uploads last."""
    excess_count = len(connections) - max_count
    idle_seconds = {peer: peer.measure_idle_seconds() for peer in connections}
    idle = [peer for peer in connections if idle_seconds[peer] > MIN_IDLE_SECONDS]
    idle.sort(key=lambda peer: (peer.is_receiving_body, -idle_seconds[peer]))
    for index, peer in enumerate(idle):
        if index < excess_count or idle_seconds[peer] > IDLE_TIMEOUT_SECONDS:
            peer.transport.abort()


def get_arrival_time(transport: asyncio.Transport) -> datetime:
    """When the connection's latest byte reached the kernel, or now where that is unknown.

    Unlike the time at which Python reads the byte, it excludes any wait for a core or the GIL.
    """
    age_ms = 0
    if sys.platform == "linux" and not transport.is_closing():
        with suppress(OSError, struct.error):
            info = transport.get_extra_info("socket").getsockopt(
                socket.IPPROTO_TCP, socket.TCP_INFO, _LAST_DATA_RECEIVED.size
            )
            [age_ms] = _LAST_DATA_RECEIVED.unpack(info)
    return timezone.now() - timedelta(milliseconds=age_ms)


def limit_unsent_bytes(transport: asyncio.Transport) -> None:
    """By default, the kernel buffers megabytes for each stalled download."""
    if not transport.is_closing():
        with suppress(OSError):
            transport.get_extra_info("socket").setsockopt(
                socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, MAX_UNSENT_BYTES
            )


def _has_unread_data(transport: asyncio.Transport) -> bool:
    if transport.is_closing():
        return False
    poller = select.poll()  # `select.select` fails on descriptors above 1,023
    poller.register(transport.get_extra_info("socket").fileno(), select.POLLIN)
    return bool(poller.poll(0))
