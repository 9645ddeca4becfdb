"""The ASGI application. It receives and sends in the event loop, and runs Django in threads.

Django's own ASGI handler is unsuitable: it reads a whole body before any limit applies, starts a
thread for every request, and buffers synchronous streams.
"""

import asyncio
import json
import logging
from contextlib import suppress
from dataclasses import asdict
from wsgiref.types import WSGIApplication, WSGIEnvironment

from django.utils import timezone
from uvicorn._types import ASGIReceiveCallable, ASGISendCallable, HTTPScope

from challenge.access import RECEIVED_AT_KEY
from challenge.errors import RequestTimeoutError, UnavailableError
from challenge.middleware import BODY_LIMIT_KEY, JSON_PATHS
from challenge.serving.bodies import Body, BodySpool, ClientDisconnectedError
from challenge.serving.pools import ThreadPool
from challenge.serving.protocol import get_arrival_time, limit_unsent_bytes
from challenge.serving.public_responses import PublicResponses
from challenge.serving.watermark import RequestTracker
from challenge.serving.wsgi import Response, ResponseStream, build_environ, call_application

logger = logging.getLogger(__name__)
LINGER_SECONDS = 30
MAX_UNAUTHORIZED_BYTES = 64 * 2**20  # of a body whose preflight has not finished


class Gateway:
    def __init__(self, application: WSGIApplication) -> None:
        self.application = application
        self.spool, self.tracker = BodySpool(), RequestTracker()
        # Separate pools, so that no kind of work waits for another's threads.
        self.pages = PublicResponses(application, ThreadPool("page", 8, stagger_seconds=0.004))
        self.form_pool = ThreadPool("form", 4)
        self.upload_pool = ThreadPool("upload", 4)
        self.preflight_pool = ThreadPool("preflight", 2)
        self.file_pool = ThreadPool("file", 4)
        self.generator_pool = ThreadPool("generator", 2)

    async def __call__(
        self, scope: HTTPScope, receive: ASGIReceiveCallable, send: ASGISendCallable
    ) -> None:
        environ, transport = build_environ(scope), scope["state"]["transport"]
        if scope["method"] in ("GET", "HEAD"):  # uvicorn discards a body, if there is one
            environ |= {RECEIVED_AT_KEY: timezone.now(), "CONTENT_LENGTH": ""}
            response = await self.pages.get_response(environ)
            return await self._send_response(response, send, transport)
        with self.spool.open_body() as body:
            try:
                rejection = await self._receive_body(body, environ, receive)
            except ClientDisconnectedError:
                return None
            except (RequestTimeoutError, UnavailableError) as error:
                rejection = _build_error_response(error, environ)
            response = rejection or await self._handle_received(body, environ, transport)
        if rejection:
            return await _send_rejection(rejection, receive, send, body.is_complete)
        return await self._send_response(response, send, transport)

    async def _receive_body(
        self, body: Body, environ: WSGIEnvironment, receive: ASGIReceiveCallable
    ) -> Response | None:
        """Fill `body`, or return Django's rejection as soon as it is known to exceed its limit."""
        declared_size = int(environ.get("CONTENT_LENGTH", 0))
        while not body.is_complete:
            if (size := max(declared_size, body.size)) <= body.size_limit:
                await body.receive_chunk(receive)
                continue
            preflight = asyncio.create_task(self._run_preflight(body, environ, size))
            try:
                await _receive_until_done(preflight, body, receive)
                if not body.is_complete and (rejection := await preflight):
                    return rejection
            finally:
                preflight.cancel()
        return None

    async def _run_preflight(
        self, body: Body, environ: WSGIEnvironment, size: int
    ) -> Response | None:
        """Raise `body.size_limit` to at least `size`, or return Django's rejection."""
        preflight: WSGIEnvironment = {**environ, "CONTENT_LENGTH": str(size), BODY_LIMIT_KEY: 0}
        response = await self.preflight_pool.run(call_application, self.application, preflight)
        if size > preflight[BODY_LIMIT_KEY]:
            return response
        body.size_limit = preflight[BODY_LIMIT_KEY]
        return None

    async def _handle_received(
        self, body: Body, environ: WSGIEnvironment, transport: asyncio.Transport
    ) -> Response:
        is_multipart = environ.get("CONTENT_TYPE", "").lower().startswith("multipart/")
        pool = self.upload_pool if is_multipart else self.form_pool
        with self.tracker.track_request(get_arrival_time(transport)) as received_at:
            environ[RECEIVED_AT_KEY] = received_at
            if body.size > body.size_limit and (
                rejection := await self._run_preflight(body, environ, body.size)
            ):
                return rejection
            environ |= {"CONTENT_LENGTH": str(body.size), "wsgi.input": body.file}
            return await pool.run(call_application, self.application, environ)

    async def _send_response(
        self, response: Response, send: ASGISendCallable, transport: asyncio.Transport
    ) -> None:
        await _send_start(response, send, has_more=response.stream is not None)
        if response.stream:
            response.content = b""
            await self._send_stream(response.stream, send, transport)

    async def _send_stream(
        self, stream: ResponseStream, send: ASGISendCallable, transport: asyncio.Transport
    ) -> None:
        pool = self.file_pool if stream.is_file else self.generator_pool
        limit_unsent_bytes(transport)
        try:
            while not (stream.is_closed or transport.is_closing()):
                await _send_block(b"", send)  # waits until the peer has read enough
                await _send_block(await pool.run(stream.read_block), send, not stream.is_closed)
        except Exception:
            logger.exception("A streamed response failed")
            transport.abort()  # so that the client does not take the body for complete
        finally:
            if not stream.is_closed:
                await pool.run(stream.close)


async def _receive_until_done(
    preflight: asyncio.Task, body: Body, receive: ASGIReceiveCallable
) -> None:
    """Keep reading while `preflight` is queued. Backpressure would delay the time of receipt."""
    while not (preflight.done() or body.is_complete or body.size > MAX_UNAUTHORIZED_BYTES):
        receiving = asyncio.create_task(body.receive_chunk(receive))
        await asyncio.wait([preflight, receiving], return_when=asyncio.FIRST_COMPLETED)
        if receiving.cancel():  # uvicorn keeps a chunk that has not been returned
            await asyncio.wait([receiving])
        if not receiving.cancelled():
            receiving.result()


async def _send_block(block: bytes, send: ASGISendCallable, has_more: bool = True) -> None:
    await send({"type": "http.response.body", "body": block, "more_body": has_more})


async def _send_start(response: Response, send: ASGISendCallable, has_more: bool) -> None:
    await send(
        {"type": "http.response.start", "status": response.status, "headers": response.headers}
    )
    await _send_block(response.content, send, has_more)


async def _send_rejection(
    response: Response, receive: ASGIReceiveCallable, send: ASGISendCallable, is_body_complete: bool
) -> None:
    """Respond at once, and discard the rest of the body before closing.

    Closing with unread data resets the connection, and most clients read only after sending.
    """
    if response.stream:
        response.stream.close()
    framing = (b"content-length", b"connection")
    response.headers = [
        *(header for header in response.headers if header[0].lower() not in framing),
        (b"content-length", b"%d" % len(response.content)),
        (b"connection", b"close"),
    ]
    await _send_start(response, send, has_more=True)
    with suppress(TimeoutError):
        async with asyncio.timeout(LINGER_SECONDS):
            while not is_body_complete:
                is_body_complete = not (await receive()).get("more_body")
    await _send_block(b"", send, has_more=False)


def _build_error_response(
    error: RequestTimeoutError | UnavailableError, environ: WSGIEnvironment
) -> Response:
    """Built without Django, whose threads may all be busy."""
    content_type, content = b"text/plain; charset=utf-8", str(error)
    if environ["PATH_INFO"].startswith(JSON_PATHS):
        content_type = b"application/json"
        content = json.dumps({"problems": [asdict(problem) for problem in error.problems]})
    return Response(error.http_status, [(b"content-type", content_type)], content.encode())
