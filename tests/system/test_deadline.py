"""The close of a challenge on a real site, beside stalled and idle peers."""

import http.client
import os
import signal
import socket
import sqlite3
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from io import BytesIO

import httpx
import psutil
import pytest

from tests.support.deadline import set_closing_time, stall_transfers, upload_at_once
from tests.support.faults import KillableSite
from tests.support.live_site import load_toy, upload_entry

UPLOAD_PATH = "/api/v1/challenges/toy/entries"
UPLOAD_COUNT = 60


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.delenv("DATABASE_URL", raising=False)
    site = KillableSite(tmp_path / "data", tmp_path / "log")
    site.token, site.archive = load_toy(site)
    site.start()
    yield site
    site.kill()


@contextmanager
def hold_write_lock(site):
    """Uploads then queue behind their first write, as they do behind busy cores."""
    with closing(sqlite3.connect(site.data / "heldout.sqlite3", timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


def pad_archive(archive, size):
    content = BytesIO(archive)
    with zipfile.ZipFile(content, "a") as padded:
        padded.writestr("model.bin", os.urandom(size))
    return content.getvalue()


def test_uploads_received_before_close_count_and_are_published(site):
    with site.open_api(site.token) as api, ThreadPoolExecutor(1) as pool:
        large_archive = pad_archive(site.archive, 8 * 2**20)
        download_path = f"/api/v1/entries/{upload_entry(api, large_archive)}/file"
        with stall_transfers(site, site.token, download_path, UPLOAD_PATH, 150):
            closes_at = set_closing_time(site, 4)
            with hold_write_lock(site):
                uploads = [(site.token, site.archive)] * UPLOAD_COUNT
                burst = pool.submit(upload_at_once, site, UPLOAD_PATH, uploads)
                time.sleep(closes_at - time.time() + 0.1)
                assert httpx.get(f"{site.url}/c/toy/").status_code == 200
            [late] = upload_at_once(site, UPLOAD_PATH, uploads[:1])
            while site.run("publish_results", "toy", check=False).returncode:
                assert time.time() < closes_at + 60
            assert {result.status for result in burst.result()} == {201}
        assert max(result.received_at for result in burst.result()) < closes_at
        assert late.status == 403
        resumed = httpx.get(site.url + download_path, headers={**api.headers, "Range": "bytes=9-"})
        assert (resumed.status_code, resumed.content) == (206, large_archive[9:])


def test_shutdown_finishes_received_uploads(site):
    with ThreadPoolExecutor(1) as pool:
        with hold_write_lock(site):
            uploads = [(site.token, site.archive)] * UPLOAD_COUNT
            burst = pool.submit(upload_at_once, site, UPLOAD_PATH, uploads)
            time.sleep(2)
            site.process.send_signal(signal.SIGTERM)
            time.sleep(4)
        assert {result.status for result in burst.result()} == {201}
    assert site.process.wait(60) == 0


def test_idle_connections_stay_open_and_are_spread_over_processes(site):
    with ExitStack() as stack:
        for _ in range(20):  # these ask for the connection's close, and leave their end open
            peer = stack.enter_context(socket.create_connection(("127.0.0.1", site.port)))
            peer.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        clients = [http.client.HTTPConnection("127.0.0.1", site.port, timeout=5) for _ in range(60)]
        for client in clients:
            stack.callback(client.close)
            client.request("GET", "/healthz")
            assert client.getresponse().read()
        time.sleep(6)  # past the default keep-alive timeouts of common servers
        for pid in site.list_child_pids("web server"):
            connections = psutil.Process(pid).net_connections()
            assert sum(each.status == psutil.CONN_ESTABLISHED for each in connections) > 1
        for client in clients:  # http.client does not reconnect, as a proxy does not for a POST
            client.request("POST", UPLOAD_PATH, b"x")
            assert client.getresponse().status == 401

    large_body = {"files": {"file": bytes(3 * 2**20)}}
    assert httpx.post(site.url + UPLOAD_PATH, **large_body).status_code == 401
    assert httpx.post(f"{site.url}/account/login/", **large_body).status_code == 413
