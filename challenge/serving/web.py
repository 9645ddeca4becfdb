"""The web server: one uvicorn event loop in each of several forked processes."""

import asyncio
import gc
import ipaddress
import os
import resource
import secrets
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from wsgiref.types import WSGIApplication

import uvicorn
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.template.loader import get_template
from django.urls import reverse

from challenge.errors import InvalidRequestError
from challenge.serving.allocator import configure_allocator, release_free_memory
from challenge.serving.gateway import Gateway
from challenge.serving.hosts import restrict_hosts
from challenge.serving.protocol import IDLE_TIMEOUT_SECONDS, HttpProtocol, abort_idle_connections
from challenge.serving.supervisor import ChildSpec

POOL_OPTIONS = {"min_size": 1, "max_size": 16, "timeout": 15}
MAX_CONNECTIONS = 4096  # of each process; further ones get 503
IDLE_CONNECTION_SHARE = 0.75  # of that limit, above which idle connections are aborted
BACKLOG = 4096
SHUTDOWN_GRACE_SECONDS = 2  # for transfers
SHUTDOWN_TIMEOUT_SECONDS = 80  # for received requests; below systemd's default of 90
PRELOADED_MODULES = ["bs4.dammit", "uvloop"]


class WebServer(uvicorn.Server):
    def __init__(self, gateway: Gateway, process_name: str) -> None:
        config = uvicorn.Config(
            gateway,
            interface="asgi3",
            http=HttpProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=BACKLOG,
            limit_concurrency=_reserve_descriptors(),
            timeout_keep_alive=IDLE_TIMEOUT_SECONDS,
        )
        super().__init__(config)
        self.gateway, self.process_name = gateway, process_name

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        assert sockets
        reporting = self.gateway.tracker.report_watermarks(self.process_name, sockets[0])
        self.reporter = asyncio.create_task(reporting)
        await super().startup(sockets)

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:  # once a second
            assert self.config.limit_concurrency
            max_count = int(IDLE_CONNECTION_SHARE * self.config.limit_concurrency)
            abort_idle_connections(self._list_connections(), max_count)
        if counter % 50 == 0:
            release_free_memory()
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Stop accepting, finish the received requests, and drop the transfers that remain."""
        await self._close_listeners(sockets or [])
        closing = asyncio.create_task(super().shutdown(sockets))
        await asyncio.wait([closing], timeout=SHUTDOWN_GRACE_SECONDS)
        while not closing.done():
            is_idle = not self.gateway.tracker.pending
            await asyncio.wait([closing], timeout=0.2)  # in which the last responses are sent
            if is_idle and not self.gateway.tracker.pending:
                for peer in self._list_connections():
                    peer.transport.abort()
        self.reporter.cancel()
        with suppress(asyncio.CancelledError):
            await self.reporter

    async def _close_listeners(self, listeners: list[socket.socket]) -> None:
        """Closing a listener resets its backlog, which may hold complete uploads."""
        peers = [peer for listener in listeners for peer in _accept_backlog(listener)]
        for server in self.servers:
            server.close()
        for listener in listeners:
            listener.close()
        create_protocol = partial(HttpProtocol, self.config, self.server_state, {})
        adopt = partial(asyncio.get_running_loop().connect_accepted_socket, create_protocol)
        await asyncio.gather(*map(adopt, peers), return_exceptions=True)

    def _list_connections(self) -> list[HttpProtocol]:
        return [each for each in self.server_state.connections if isinstance(each, HttpProtocol)]


def list_web_specs(listeners: list[socket.socket]) -> list[ChildSpec]:
    _preload_site()
    allow_any_address = is_on_all_interfaces(listeners[0]) and not settings.SITE_URL
    application = restrict_hosts(get_wsgi_application(), allow_any_address)
    # A restarted process takes over the name, and so the watermark, of the one that died.
    prefix = f"{socket.gethostname()[:200]}:{secrets.token_hex(4)}"
    return [
        ChildSpec(
            f"web server {number}",
            partial(_run_server, application, listener, f"{prefix}:{number}"),
            listener=listener,
            stop_timeout_seconds=SHUTDOWN_TIMEOUT_SECONDS,
        )
        for number, listener in enumerate(listeners, 1)
    ]


def create_listeners(host: str, port: int) -> list[socket.socket]:
    """One for each web process. The supervisor holds them, so a restart refuses no connection."""
    bind = partial(
        socket.create_server,
        family=socket.AF_INET6 if ":" in host else socket.AF_INET,
        backlog=BACKLOG,
        dualstack_ipv6=host == "::",
    )
    process_count = min(os.process_cpu_count() or 1, 4)
    try:
        exclusive = bind((host, port))  # fails if another site has the port
        if sys.platform != "linux":
            return [exclusive] * process_count
        # Linux spreads connections evenly over SO_REUSEPORT sockets, and not over processes that
        # share one socket.
        with exclusive:
            address = host, exclusive.getsockname()[1]
        return [bind(address, reuse_port=True) for _ in range(process_count)]
    except (OSError, OverflowError, ValueError) as error:
        message = f"Cannot listen on {host} port {port}: {error}. Choose another with --port."
        raise InvalidRequestError(message) from None


def is_on_all_interfaces(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_unspecified


def _accept_backlog(listener: socket.socket) -> Iterator[socket.socket]:
    listener.setblocking(False)
    for _ in range(BACKLOG):
        try:
            yield listener.accept()[0]
        except ConnectionError:
            continue
        except OSError:  # the backlog is empty, or no descriptor is left
            return


def _preload_site() -> None:
    """Before the fork, so that the processes share this memory and no request waits for it."""
    for module in PRELOADED_MODULES:
        import_module(module)
    reverse("api:api-root")  # compiles the URL patterns
    directory = settings.ROOT / "templates"
    for path in directory.rglob("*.html"):
        get_template(str(path.relative_to(directory)))


def _run_server(application: WSGIApplication, listener: socket.socket, process_name: str) -> None:
    if connection.vendor == "postgresql":
        # Only here: Celery would open and close a whole pool around each task.
        connection.settings_dict["OPTIONS"]["pool"] = POOL_OPTIONS
        connection.settings_dict["CONN_MAX_AGE"] = 0  # back to the pool after each request
    configure_allocator()
    gc.set_threshold(20_000, 20, 20)
    sys.setswitchinterval(0.001)  # bounds the event loop's wait for the GIL
    server = WebServer(Gateway(application), process_name)
    signal.signal(signal.SIGTERM, server.handle_exit)  # uvicorn raises it again after shutdown
    server.run([listener])


def _reserve_descriptors() -> int:
    """Raise the limit on open files, and return the number of connections that it allows."""
    spare_count = 256
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = 2 * MAX_CONNECTIONS + spare_count  # a socket and a file for each
    if hard_limit != resource.RLIM_INFINITY:
        needed = min(needed, hard_limit)
    if 0 <= soft_limit < needed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard_limit))
    return max(needed - spare_count, spare_count) // 2
