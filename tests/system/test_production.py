"""A site made on SQLite moves to PostgreSQL, Redis and S3, on separate machines."""

import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.live_site import get_valid_ber, load_toy, upload_entry
from tests.support.servers import Site, find_free_port, wait_until
from tests.support.services import PostgreSQL, Redis, is_responding, serve_s3_bucket

READ_IN_FORKED_PROCESSES = """
import multiprocessing
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage as storage

def read(name):
    assert all(storage.open(name).read() == name.encode() for _ in range(50))

names = [storage.save(name, ContentFile(name.encode())) for name in "abcd"]
fork = multiprocessing.get_context("fork")
readers = [fork.Process(target=read, args=[name], daemon=True) for name in names]
for reader in readers:
    reader.start()
for reader in readers:
    reader.join(20)
print(*(reader.exitcode for reader in readers))
"""


@contextmanager
def run_in_background(site, *arguments):
    with subprocess.Popen([*site.command, *arguments], env=site.environment) as process:
        try:
            yield
        finally:
            process.terminate()


@pytest.fixture
def production():
    with PostgreSQL() as database, Redis() as redis, serve_s3_bucket() as storage:
        yield storage | {"DATABASE_URL": database.url, "REDIS_URL": redis.url}


def test_backup_taken_during_uploads_restores_into_production(site, production, tmp_path):
    token, archive = load_toy(site)
    backup = tmp_path / "backup.zip"
    with site.serve(), site.open_api(token) as api, ThreadPoolExecutor(1) as pool:
        first = upload_entry(api, archive)
        get_valid_ber(api, first)
        before = api.get(f"/entries/{first}").json()
        backup_future = pool.submit(site.run, "backup", backup)
        while not backup_future.done():
            upload_entry(api, archive)
        backup_future.result()
    assert "overwrites nothing" in site.run("restore", backup, check=False).stderr

    web, worker = (Site(tmp_path / name, **production) for name in ("web", "worker"))
    web.run("restore", backup)
    port = find_free_port()
    web.url = f"http://127.0.0.1:{port}"
    with (
        run_in_background(web, "web", f"--port={port}"),
        run_in_background(worker, "worker"),
        web.open_api(token) as api,
    ):
        wait_until(lambda: is_responding(f"{web.url}/healthz"))
        after = api.get(f"/entries/{first}").json()
        for key in ("name", "received", "sha256", "results"):
            assert after[key] == before[key]
        restored = api.get("/challenges/toy/entries", params={"mine": True}).json()["items"]
        assert {get_valid_ber(api, entry["id"]) for entry in restored} == {0.1}
        assert api.get(f"/entries/{restored[0]['id']}/file").content == archive
        new = upload_entry(api, archive)
        assert (new, get_valid_ber(api, new)) == (restored[0]["id"] + 1, 0.1)
        assert api.get("/challenges/toy/data/prior/ant").content[:2] == b"PK"
        worker.run("backup", tmp_path / "again.zip")
    with zipfile.ZipFile(backup) as old, zipfile.ZipFile(tmp_path / "again.zip") as again:
        assert set(old.namelist()) < set(again.namelist())
        assert old.read("rows/challenge.auditlogentry.jsonl") == again.read(
            "rows/challenge.auditlogentry.jsonl"
        )
    for machine in (web, worker):
        assert {"files", "secret", "broker"}.isdisjoint(p.name for p in machine.data.iterdir())


def test_forked_processes_do_not_share_an_s3_connection(tmp_path):
    with serve_s3_bucket() as storage:
        site = Site(tmp_path / "data", **storage)
        script = f"exec({READ_IN_FORKED_PROCESSES!r}, {{}})"
        assert site.run("shell", "-v0", "-c", script).stdout.split() == ["0"] * 4
