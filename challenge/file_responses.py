"""Responses for stored files: conditional and range requests, and redirects to signed URLs."""

import io
import re
from contextlib import ExitStack
from typing import IO, cast

from django.core.files.storage import Storage
from django.http import (
    FileResponse,
    HttpRequest,
    HttpResponse,
    HttpResponseBase,
    HttpResponseRedirect,
)
from django.utils.cache import get_conditional_response, patch_cache_control

from challenge.storage import StorageBackend

_SINGLE_RANGE = re.compile(r"bytes=(?=.*\d)(\d{0,19})-(\d{0,19})", re.ASCII | re.IGNORECASE)


def serve_stored_file(
    request: HttpRequest,
    storage: Storage,
    name: str,
    filename: str,
    content_type: str | None = None,
    sha256: str = "",
) -> HttpResponseBase:
    """Serve the file `name` as the attachment `filename`. The caller checks access.

    `sha256`, where known, is the ETag, which then survives a restore.
    """
    backend = cast(StorageBackend, storage)
    with ExitStack() as stack:
        stored = backend.open_seekable(name)
        stack.enter_context(stored.file)
        etag = f'"{sha256}"' if sha256 else stored.etag
        if conditional := get_conditional_response(request, etag):
            conditional["ETag"] = etag
            return conditional
        # S3 ignores If-Range, so a file that has changed is sent from here, in full.
        is_unchanged = request.headers.get("If-Range", etag) in (etag, stored.etag)
        may_redirect = is_unchanged and _accepts_redirect(request)
        if may_redirect and (url := backend.get_signed_url(name, filename)):
            return HttpResponseRedirect(url, headers={"Cache-Control": "no-store"})
        requested = _parse_range(request, stored.size) if is_unchanged else None
        if requested is not None and not requested:
            return HttpResponse(status=416, headers={"Content-Range": f"bytes */{stored.size}"})
        offsets = requested or range(stored.size)
        stored.file.seek(offsets.start)
        response = FileResponse(
            _LimitedReader(stored.file, len(offsets)),
            as_attachment=True,
            filename=filename,
            content_type=content_type,
            headers={"ETag": etag, "Accept-Ranges": "bytes", "Content-Length": len(offsets)},
        )
        # A proxy that compressed the file would change its ETag, and so prevent resuming.
        patch_cache_control(response, private=True, no_cache=True, no_transform=True)
        if requested:
            response.status_code = 206
            response["Content-Range"] = f"bytes {offsets[0]}-{offsets[-1]}/{stored.size}"
        stack.pop_all()  # the response closes the file
        return response


def _accepts_redirect(request: HttpRequest) -> bool:
    """API clients opt in, since curl follows no redirect by default. A URL is signed for GET."""
    is_page = not request.path.startswith("/api/")
    return request.method == "GET" and (is_page or request.GET.get("redirect") == "true")


def _parse_range(request: HttpRequest, size: int) -> range | None:
    """The offsets that the Range header selects, or None unless it is one valid byte range."""
    match = _SINGLE_RANGE.fullmatch(request.headers.get("Range", ""))
    if not match or request.method != "GET":
        return None
    first, last = match.groups()
    if not first:
        return range(max(0, size - int(last)), size)
    if last and int(last) < int(first):
        return None
    return range(int(first), min(int(last) + 1, size) if last else size)


class _LimitedReader:
    """Reads at most `remaining_bytes`. It has no `tell`, so FileResponse keeps Content-Length."""

    def __init__(self, file: IO[bytes], remaining_bytes: int) -> None:
        self.file, self.remaining_bytes = file, remaining_bytes

    def read(self, size: int = io.DEFAULT_BUFFER_SIZE) -> bytes:
        block = self.file.read(min(size, self.remaining_bytes))
        self.remaining_bytes -= len(block)
        return block

    def close(self) -> None:
        self.file.close()
