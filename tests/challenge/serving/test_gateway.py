"""The web server over real sockets, with a small WSGI application in place of the site."""

import http.client
import io
import itertools
import select
import socket
import sys
import threading
import time
from datetime import datetime

import httpx
import pytest
from django.http import FileResponse, HttpResponse, StreamingHttpResponse
from django.utils import timezone

from challenge.access import RECEIVED_AT_KEY
from challenge.middleware import BODY_LIMIT_KEY, MAX_FORM_BYTES
from challenge.serving import bodies, protocol
from tests.support.servers import wait_until

UPLOAD_LIMIT = 2 * MAX_FORM_BYTES
FILE_CONTENT = bytes(range(256)) * 2000


class Application:
    def __init__(self):
        self.unblocked = threading.Event()
        self.started_streams, self.closed_streams = [], []
        self.counter = itertools.count()

    def __call__(self, environ, start_response):
        response = self.build_response(environ)
        start_response(f"{response.status_code} -", list(response.items()))
        return response

    def build_response(self, environ):
        path = environ["PATH_INFO"]
        if BODY_LIMIT_KEY in environ:
            assert path != "/blocked" or self.unblocked.wait(20)
            environ[BODY_LIMIT_KEY] = UPLOAD_LIMIT
            return HttpResponse(status=413)
        if path == "/file":
            return FileResponse(io.BytesIO(FILE_CONTENT))
        if path in ("/endless", "/broken"):
            return StreamingHttpResponse(self.iter_chunks(is_broken=path == "/broken"))
        if path == "/blocked":
            assert self.unblocked.wait(20)
        if path == "/counter":
            headers = {"Cache-Control": environ["QUERY_STRING"]}
            return HttpResponse(str(next(self.counter)), headers=headers)
        headers = {"Received": environ[RECEIVED_AT_KEY].isoformat()}
        headers["Forwarded"] = environ.get("HTTP_X_FORWARDED_FOR", "")
        return HttpResponse(environ["wsgi.input"].read(), headers=headers)

    def iter_chunks(self, is_broken):
        self.started_streams.append(None)
        try:
            yield from itertools.repeat(bytes(2**16), 5 if is_broken else 10**5)
            raise OSError("The storage failed.")
        finally:
            self.closed_streams.append(None)


@pytest.fixture
def application():
    return Application()


@pytest.fixture
def server(serve, application):
    yield serve(application)
    application.unblocked.set()


@pytest.fixture
def client(server):
    with httpx.Client(base_url=server.url, verify=False, timeout=20) as client:
        yield client


def build_post(path="/", body=b"", length=None):
    head = f"POST {path} HTTP/1.1\r\nHost: a\r\nContent-Type: multipart/form-data\r\n"
    return f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body


def build_get(path="/", headers=""):
    return f"GET {path} HTTP/1.1\r\nHost: a\r\n{headers}\r\n".encode()


def read_response(peer):
    with http.client.HTTPResponse(peer) as response:
        response.begin()
        response.content = response.read()
    return response


def get_received_at(response):
    return datetime.fromisoformat(response.headers["Received"])


def test_time_of_receipt_is_last_byte_and_excludes_queue(server, application, client, watermarks):
    peers = [server.connect(build_post("/blocked", b"x", length=2)) for _ in range(20)]
    time.sleep(0.1)
    last_byte_at = time.time()
    for peer in peers:
        peer.sendall(b"y")
    wait_until(lambda: len(server.gateway.tracker.pending) == len(peers))
    closes_at, report_count = timezone.now(), len(watermarks)
    assert client.get("/").status_code == client.post("/").status_code == 200  # other pools
    wait_until(lambda: len(watermarks) > report_count + 1)
    held_watermark = watermarks[-1]

    application.unblocked.set()
    stamps = [get_received_at(read_response(peer)) for peer in peers]
    assert last_byte_at - 0.02 < min(stamps).timestamp() <= max(stamps).timestamp()
    assert held_watermark <= min(stamps) <= max(stamps) <= closes_at
    wait_until(lambda: watermarks[-1] > closes_at)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the time from tcp_info")
def test_time_of_receipt_excludes_wait_for_event_loop(server):
    is_blocked, unblocked = threading.Event(), threading.Event()
    loop = server.reporter.get_loop()
    loop.call_soon_threadsafe(lambda: (is_blocked.set(), unblocked.wait(20)))
    is_blocked.wait(20)
    peer = server.connect(build_post(body=b"x"))
    time.sleep(0.4)
    closes_at = timezone.now()
    unblocked.set()
    assert get_received_at(read_response(peer)) < closes_at


def test_time_of_receipt_excludes_wait_for_preflight(server, application, watermarks):
    sizes = [UPLOAD_LIMIT] * 3 + [UPLOAD_LIMIT + 1]  # more than the threads
    peers = [server.connect(build_post("/blocked", bytes(size))) for size in sizes]
    wait_until(lambda: len(server.gateway.tracker.pending) == len(peers))
    closes_at, report_count = timezone.now(), len(watermarks)
    wait_until(lambda: len(watermarks) > report_count + 1)
    assert watermarks[-1] < closes_at

    application.unblocked.set()
    *accepted, rejected = map(read_response, peers)
    assert max(map(get_received_at, accepted)) < closes_at
    assert ({len(each.content) for each in accepted}, rejected.status) == ({UPLOAD_LIMIT}, 413)


def test_idle_connections_are_aborted_near_connection_limit(server, application, monkeypatch):
    monkeypatch.setattr(protocol, "MIN_IDLE_SECONDS", 0.01)
    server.config.limit_concurrency = 12
    upload = server.connect(build_post(body=b"x", length=2))
    received = server.connect(build_post("/blocked", b"entry"))
    wait_until(lambda: server.gateway.tracker.pending)
    idle = [server.connect(request) for request in [b"", b"GET / HTTP/1.1\r\n"] * 6]
    wait_until(lambda: len(select.select(idle, [], [], 0)[0]) == 5)  # 9 connections remain
    assert read_response(server.connect(build_post(body=b"entry"))).status == 200
    upload.sendall(b"y")
    application.unblocked.set()
    assert [read_response(peer).content for peer in (upload, received)] == [b"xy", b"entry"]


def test_stalled_peers_hold_no_thread(server, application, client):
    requests = [
        build_get("/endless"),
        build_post(length=9),
        build_get("/", "Connection: close\r\n"),
    ]
    peers = [server.connect(request) for request in requests * 20]
    wait_until(lambda: len(application.started_streams) == 20)
    assert client.get("/file").content == FILE_CONTENT
    assert client.post("/", files={"file": b"x"}).status_code == 200
    for peer in peers:
        peer.close()
    wait_until(lambda: len(application.closed_streams) == 20 and not server.gateway.spool.bodies)


@pytest.mark.parametrize("is_chunked", [False, True])
def test_size_limit_is_enforced_while_receiving(server, client, is_chunked):
    for size, expected in [(UPLOAD_LIMIT, (200, UPLOAD_LIMIT)), (5 * UPLOAD_LIMIT, (413, 0))]:
        response = client.post("/", content=iter([bytes(size)]) if is_chunked else bytes(size))
        assert (response.status_code, len(response.content)) == expected
    assert read_response(server.connect(build_post(length=UPLOAD_LIMIT + 1))).status == 413
    assert server.gateway.spool.spooled_bytes == 0


def test_full_spool_evicts_stalled_body_and_then_rejects_new_ones(server, client, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_SPOOLED_BYTES", 100)
    stalled = server.connect(build_post(body=bytes(200), length=300))
    wait_until(lambda: server.gateway.spool.spooled_bytes == 200)
    assert client.post("/", content=b"entry").content == b"entry"
    assert read_response(stalled).status == 503

    server.connect(build_post("/blocked", bytes(200)))
    wait_until(lambda: server.gateway.tracker.pending)
    response = client.post("/api/v1/", content=b"entry")
    assert (response.status_code, len(response.json()["problems"])) == (503, 1)


def test_idle_peers_time_out(server, application, monkeypatch):
    monkeypatch.setattr(bodies, "RECEIVE_TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(protocol, "MIN_IDLE_SECONDS", 0)
    monkeypatch.setattr(protocol, "IDLE_TIMEOUT_SECONDS", 0.05)
    server.connect(build_get("/endless"))
    without_headers = server.connect(b"GET / HTTP/1.1\r\n")
    assert read_response(server.connect(build_post(length=9))).status == 408
    assert without_headers.recv(1) == b""
    wait_until(lambda: application.closed_streams)


@pytest.mark.parametrize(
    ("cache_control", "headers", "expected_count"),
    [
        ("public", "", 1),
        ("private", "", 5),
        ("public", "Cookie: a=b\r\n", 5),
        ("public", "Authorization: Bearer a\r\n", 5),
    ],
)
def test_queued_requests_share_only_anonymous_public_response(
    server, application, cache_control, headers, expected_count
):
    for index in range(10):  # more than the threads
        server.connect(build_get(f"/blocked?{index}"))
    wait_until(server.gateway.pages.pool.semaphore.locked)
    request = build_get(f"/counter?{cache_control}", headers)
    peers = [server.connect(request) for _ in range(5)]
    wait_until(lambda: len(server.server_state.tasks) == 15)
    application.unblocked.set()
    assert len({read_response(peer).content for peer in peers}) == expected_count
    assert int(read_response(server.connect(request)).content) == expected_count


def test_oversized_headers_are_rejected(server):
    peer = server.connect(b"GET / HTTP/1.1\r\nHost: a\r\nA: " + b"a" * protocol.MAX_HEADER_BYTES)
    assert read_response(peer).status == 400


def test_header_with_underscore_is_dropped(client):
    response = client.get("/", headers={"X-Forwarded-For": "proxy", "X_Forwarded_For": "client"})
    assert response.headers["Forwarded"] == "proxy"


def test_head_reads_no_stream_and_failed_stream_is_not_complete(client):
    assert client.head("/file").headers["Content-Length"] == str(len(FILE_CONTENT))
    assert client.head("/endless").content == b""
    with pytest.raises(httpx.TransportError):
        client.get("/broken")


def test_shutdown_finishes_received_requests_and_drops_stalled_peers(server, application):
    server.connect(build_get("/endless"))
    server.connect(build_post(length=9))
    peers = [server.connect(build_post("/blocked", b"entry")) for _ in range(10)]
    wait_until(lambda: len(server.gateway.tracker.pending) == len(peers))
    server.should_exit = True
    time.sleep(0.5)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(server.address)
    application.unblocked.set()
    assert {read_response(peer).content for peer in peers} == {b"entry"}
    server.stop()


@pytest.mark.parametrize("path", ["/", "/blocked"])
def test_upload_is_answered_after_client_half_closes(server, application, path):
    peers = [server.connect(build_post(path, b"entry")) for _ in range(10)]
    for peer in peers:
        peer.shutdown(socket.SHUT_WR)
    time.sleep(0.1)
    application.unblocked.set()
    assert {read_response(peer).content for peer in peers} == {b"entry"}
    assert {peer.recv(1) for peer in peers} == {b""}


def test_half_close_before_last_byte_discards_upload(server):
    peer = server.connect(build_post(body=b"ent", length=5))
    peer.shutdown(socket.SHUT_WR)
    assert peer.recv(1) == b""


def test_shutdown_handles_uploads_that_are_still_in_kernel(server):
    """The event loop is blocked, so it has neither accepted nor read them."""
    reused, idle = server.connect(build_get()), server.connect()
    read_response(reused)
    is_blocked, unblocked = threading.Event(), threading.Event()
    loop = server.reporter.get_loop()
    loop.call_soon_threadsafe(lambda: (is_blocked.set(), unblocked.wait(20)))
    is_blocked.wait(20)
    reused.sendall(build_post(body=b"entry"))
    peers = [reused, *(server.connect(build_post(body=b"entry")) for _ in range(100))]
    server.should_exit = True
    time.sleep(0.15)  # longer than the server's tick
    unblocked.set()
    assert {read_response(peer).content for peer in peers} == {b"entry"}
    assert idle.recv(1) == b""
    server.stop()
