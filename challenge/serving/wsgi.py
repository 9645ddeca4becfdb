"""Calling a WSGI application for an ASGI request, and reading its response block by block."""

import io
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote_to_bytes
from wsgiref.types import WSGIApplication, WSGIEnvironment

from django.db import close_old_connections
from django.http import FileResponse, StreamingHttpResponse
from uvicorn._types import HTTPScope

BLOCK_BYTES = 128 * 2**10
MAX_BLOCK_SECONDS = 0.02  # after which a generator's output is sent, however little it is


class ResponseStream:
    """A streamed body. Its methods block, and may be called on any thread, one at a time."""

    def __init__(self, response: StreamingHttpResponse) -> None:
        self.response, self.is_closed = response, False
        self.is_file = isinstance(response, FileResponse)
        if isinstance(response, FileResponse):
            response.block_size = BLOCK_BYTES
        self.chunks: Iterator[bytes] = iter(response)

    def read_block(self) -> bytes:
        """Closes the stream at its end."""
        chunks, size, deadline = [], 0, time.monotonic() + MAX_BLOCK_SECONDS
        try:
            for chunk in self.chunks:
                chunks.append(chunk)
                size += len(chunk)
                if size >= BLOCK_BYTES or time.monotonic() > deadline:
                    break
            else:
                self.close()
        finally:
            close_old_connections()  # returns a pooled connection
        return b"".join(chunks)

    def close(self) -> None:
        self.is_closed = True
        self.response.close()


@dataclass
class Response:
    status: int
    headers: list[tuple[bytes, bytes]]
    content: bytes = b""
    stream: ResponseStream | None = None  # what follows `content`

    def get_header(self, lowercase_name: bytes) -> bytes:
        return next((value for name, value in self.headers if name.lower() == lowercase_name), b"")


def build_environ(scope: HTTPScope) -> WSGIEnvironment:
    server, client = scope["server"] or ("localhost", 80), scope["client"] or ("", 0)
    environ: WSGIEnvironment = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote_to_bytes(scope["raw_path"]).decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": server[0],
        "SERVER_PORT": str(server[1]),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": client[0],
        "wsgi.url_scheme": "http",
        "wsgi.input": io.BytesIO(),
        "wsgi.errors": sys.stderr,
    }
    for name, raw_value in scope["headers"]:
        if b"_" in name:  # it could pass for the hyphenated header that a proxy sets
            continue
        key, value = name.decode("latin-1").upper().replace("-", "_"), raw_value.decode("latin-1")
        if key not in ("CONTENT_LENGTH", "CONTENT_TYPE"):
            key = f"HTTP_{key}"
        if key in environ:
            value = f"{environ[key]}{'; ' if key == 'HTTP_COOKIE' else ','}{value}"
        environ[key] = value
    if environ.get("HTTP_X_FORWARDED_PROTO") == "https" and client[0] in ("127.0.0.1", "::1"):
        environ["wsgi.url_scheme"] = "https"
    return environ


def call_application(application: WSGIApplication, environ: WSGIEnvironment) -> Response:
    response = Response(500, [])

    def start_response(status: str, headers: list[tuple[str, str]], *_: object) -> Any:
        response.status = int(status[:3])
        response.headers = [(k.encode(), v.strip().encode("latin-1")) for k, v in headers]

    result: Iterable[bytes] = application(environ, start_response)
    if isinstance(result, StreamingHttpResponse):
        _open_stream(response, ResponseStream(result), environ["REQUEST_METHOD"])
    else:
        response.content = b"".join(result)
        if close := getattr(result, "close", None):
            close()
    return response


def _open_stream(response: Response, stream: ResponseStream, method: str) -> None:
    try:
        if stream.is_file and method != "HEAD":
            response.content = stream.read_block()  # all of a small file
        if method != "HEAD" and not stream.is_closed:
            response.stream = stream
    finally:
        if not (response.stream or stream.is_closed):
            stream.close()
        close_old_connections()
