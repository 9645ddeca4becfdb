"""Slow and oversized uploads against a real site, whose every process has its memory capped."""

import gzip
import io
import socket
import time
import zipfile
from contextlib import ExitStack
from statistics import median

import httpx
import pytest

from tests.support.faults import KillableSite
from tests.support.live_site import get_valid_ber, load_toy, upload_entry
from tests.support.services import PostgreSQL

GIB = 2**30


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("resource_limits")
    with PostgreSQL() as database:  # whose pool of connections slow uploads could use up
        site = KillableSite(root / "data", root / "log", DATABASE_URL=database.url)
        site.token, site.archive = load_toy(site)
        site.start("prlimit", f"--data={3 * GIB // 2}")
        yield site
        site.kill()


def begin_upload(site, length):
    connection = socket.create_connection(("127.0.0.1", site.port), timeout=10)
    connection.sendall(
        f"POST /api/v1/challenges/toy/entries HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        f"Authorization: Bearer {site.token}\r\nContent-Length: {length}\r\n"
        f"Content-Type: multipart/form-data; boundary=b\r\n\r\n--b\r\n".encode()
    )
    return connection


def test_50_slow_uploads_do_not_stall_pages(site):
    with ExitStack() as stack, site.open_api(site.token) as api:
        for _ in range(50):
            stack.enter_context(begin_upload(site, 10**7))
        time.sleep(1)
        pages = [httpx.get(f"{site.url}/c/toy/ranking/") for _ in range(50)]
        assert {page.status_code for page in pages} == {200}
        assert get_valid_ber(api, upload_entry(api, site.archive)) == 0.1
    seconds = [page.elapsed.total_seconds() for page in pages]
    print(f"\nbeside 50 slow uploads: median {median(seconds):.3f} s, worst {max(seconds):.3f} s")


def test_oversized_body_is_rejected_before_it_is_sent(site):
    with begin_upload(site, 100 * GIB) as connection:
        assert connection.recv(12).endswith(b"413")


def build_zip(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, chunks in members:
            with archive.open(name, "w", force_zip64=True) as member:
                member.writelines(chunks)
    return content.getvalue()


ONES = b"1\n" * 2**22
BOMBS = {
    "a zip that unpacks to 2 GiB": lambda: ("a.zip", build_zip([("ant_valid.resu", [ONES] * 256)])),
    "a gzip that unpacks to 8 GiB": lambda: ("ant_valid.resu.gz", gzip.compress(ONES) * 1024),
    "a zip of 100,000 files": lambda: ("a.zip", build_zip((str(n), []) for n in range(100_000))),
    "a table of 25 million rows": lambda: (
        "ant_valid.csv",
        b"prediction,score\n" + b"1,1\n" * 25 * 10**6,
    ),
    "one line of 100 MB": lambda: ("ant_valid.resu", b"1" * 10**8),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_resource_exhausting_upload_is_rejected(site, bomb):
    with site.open_api(site.token) as api:
        files = {"file": BOMBS[bomb]()}
        response = api.post("/challenges/toy/entries", files=files, data={"track": "agnostic"})
    assert response.status_code == 422
    print(f"\n{bomb}: rejected in {response.elapsed.total_seconds():.2f} s, upload included")
