"""Shares `Cache-Control: public` responses among anonymous GET requests, as a proxy would.

No response is stale: each is built or revalidated by Django after its request has arrived.
"""

import asyncio
from collections.abc import Callable, Hashable
from functools import partial
from http import HTTPStatus
from wsgiref.types import WSGIApplication, WSGIEnvironment

from challenge.serving.pools import ThreadPool
from challenge.serving.wsgi import Response, call_application

MAX_CACHED_BYTES = 16 * 2**20
MIN_CACHED_BYTES = 64 * 2**10  # a smaller response costs little more than its revalidation
MAX_DELAY_SECONDS = 0.02  # that a call waits for an identical one that is running
PRIVATE_KEYS = {"HTTP_AUTHORIZATION", "HTTP_COOKIE"}
CLIENT_KEYS = {"HTTP_USER_AGENT", "HTTP_X_FORWARDED_FOR"}  # no public response depends on them
KEY_PREFIXES = ("HTTP_", "REQUEST_METHOD", "PATH_INFO", "QUERY_STRING")


class PublicResponses:
    def __init__(self, application: WSGIApplication, pool: ThreadPool) -> None:
        self.application, self.pool = application, pool
        self.queued: dict[Hashable, asyncio.Future[Response | None]] = {}
        self.latest: dict[Hashable, asyncio.Future[Response | None]] = {}  # queued or running
        self.cached: dict[Hashable, Response] = {}  # least recently used first

    async def get_response(self, environ: WSGIEnvironment) -> Response:
        """Identical requests share a call that has not yet started."""
        call_alone = partial(self.pool.run, call_application, self.application, environ)
        if not PRIVATE_KEYS.isdisjoint(environ):
            return await call_alone()
        key = tuple(
            (name, value)
            for name, value in environ.items()
            if name.startswith(KEY_PREFIXES) and name not in CLIENT_KEYS
        )
        if key in self.queued:
            return await self.queued[key] or await call_alone()
        self.queued[key] = shared = asyncio.get_running_loop().create_future()
        previous, self.latest[key] = self.latest.get(key), shared
        response = None
        try:
            if previous:  # more requests can join meanwhile
                await asyncio.wait([previous], timeout=MAX_DELAY_SECONDS)
            response = await self._revalidate_response(key, environ, partial(self.queued.pop, key))
            return response
        finally:
            if self.latest.get(key) is shared:
                del self.latest[key]
            shared.set_result(response if response and _is_public(response) else None)

    async def _revalidate_response(
        self, key: Hashable, environ: WSGIEnvironment, on_start: Callable[[], object]
    ) -> Response:
        """Django checks access and the ETag every time, and skips only an unchanged body."""
        is_conditional = "HTTP_IF_NONE_MATCH" in environ  # the client has its own copy
        if cached := self.cached.get(key):
            environ["HTTP_IF_NONE_MATCH"] = cached.get_header(b"etag").decode("latin-1")
        response = await self.pool.run(
            call_application, self.application, environ, on_start=on_start
        )
        if cached and response.status == HTTPStatus.NOT_MODIFIED:
            response = cached
        self.cached.pop(key, None)
        if not is_conditional and _is_cacheable(response):
            self.cached[key] = response
            while sum(len(each.content) for each in self.cached.values()) > MAX_CACHED_BYTES:
                del self.cached[next(iter(self.cached))]
        return response


def _is_public(response: Response) -> bool:
    is_shareable = response.stream is None and not response.get_header(b"set-cookie")
    return is_shareable and b"public" in response.get_header(b"cache-control")


def _is_cacheable(response: Response) -> bool:
    is_large = response.status == HTTPStatus.OK and len(response.content) >= MIN_CACHED_BYTES
    return is_large and _is_public(response) and bool(response.get_header(b"etag"))
