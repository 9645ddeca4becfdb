"""A burst of uploads just before a challenge closes, beside stalled transfers, on loopback."""

import asyncio
import json
import resource
import socket
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime

import httpx

SET_CLOSING_TIME = """
from datetime import UTC, datetime, timedelta
challenge, closes = Challenge.objects.get(), datetime.now(UTC) + timedelta(seconds={seconds})
challenge.settings["schedule"]["closes"] = closes.isoformat()
challenge.save()
print(closes.timestamp())
"""
RESPONSE_TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class UploadResult:
    sent_at: float  # when the client's kernel took the last byte
    status: int  # 0 if the connection failed
    received_at: float | None  # as the site recorded it


def set_closing_time(site, seconds):
    """Close the site's only challenge in `seconds`, and return that time."""
    return float(site.run("shell", "-v0", "-c", SET_CLOSING_TIME.format(seconds=seconds)).stdout)


def build_request_head(method, path, token, **headers):
    fields = {"Host": "127.0.0.1", "Authorization": f"Bearer {token}"} | headers
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in fields.items()]
    return "\r\n".join([f"{method} {path} HTTP/1.1", *lines, "", ""]).encode()


def encode_upload(archive):
    """Return the multipart body, and the headers that describe it."""
    fields = {"files": {"file": ("entry.zip", archive)}, "data": {"track": "agnostic"}}
    request = httpx.Request("POST", "/", **fields)
    body = request.read()
    return body, {"Content_Type": request.headers["Content-Type"], "Content_Length": len(body)}


@contextmanager
def stall_transfers(site, token, download_path, upload_path, count):
    """Hold `count` downloads that read nothing, and `count` uploads that stop after 100 kB."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit % 2**63, 10_000), hard_limit))
    body, headers = encode_upload(bytes(10**6))
    requests = [
        build_request_head("GET", download_path, token),
        build_request_head("POST", upload_path, token, **headers) + body[:100_000],
    ]
    with ExitStack() as stack:
        for request in requests * count:
            peer = stack.enter_context(socket.socket())
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
            peer.settimeout(30)
            peer.connect(("127.0.0.1", httpx.URL(site.url).port))
            peer.sendall(request)
        yield stack


def upload_at_once(site, path, uploads):
    """Send each (token, archive) on its own connection, and return the results in that order."""
    port = httpx.URL(site.url).port
    encoded = {archive: encode_upload(archive) for archive in {each for _, each in uploads}}

    async def send_upload(token, archive):
        body, headers = encoded[archive]
        head = build_request_head("POST", path, token, Connection="close", **headers)
        loop, response, sent_at = asyncio.get_running_loop(), b"", float("inf")
        with socket.socket() as peer:
            peer.setblocking(False)
            try:
                async with asyncio.timeout(RESPONSE_TIMEOUT_SECONDS):
                    await loop.sock_connect(peer, ("127.0.0.1", port))
                    await loop.sock_sendall(peer, head)
                    await loop.sock_sendall(peer, body)
                    sent_at = time.time()
                    while block := await loop.sock_recv(peer, 2**16):
                        response += block
            except OSError:
                return UploadResult(sent_at, 0, None)
        if (status := int(response[9:12] or 0)) != 201:
            return UploadResult(sent_at, status, None)
        received = json.loads(response.partition(b"\r\n\r\n")[2])["received"]
        return UploadResult(sent_at, status, datetime.fromisoformat(received).timestamp())

    async def send_uploads():
        return await asyncio.gather(*(send_upload(*upload) for upload in uploads))

    return asyncio.run(send_uploads())
