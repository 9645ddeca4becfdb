"""A stream of uploads, and one fault after another. No acknowledged entry may be lost."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest
import redis as redis_client

from tests.support import crashing_metric
from tests.support.faults import KillableSite, fill_disk, mount_small_disk
from tests.support.servers import wait_until, wait_until_scored
from tests.support.services import PostgreSQL, Redis, serve_s3_bucket
from tests.support.toy_challenge import make_entry_zip, read_ground_truth, write_toy_directory

UPLOADS = int(os.environ.get("UPLOADS", 1000))
FAULT_SECONDS, QUOTA = 3, 100_000
RESEND_MESSAGES = """
from challenge.celery import app
for pk in Entry.objects.values_list("pk", flat=True):
    app.send_task("score_entry", [pk], expires=60 if pk % 2 else 0.001)
"""
CLEAN_UP_AND_COUNT = """
from datetime import timedelta
from django.core.files.storage import default_storage
from challenge.usecases import cleanup
cleanup.MIN_ORPHAN_AGE = timedelta(0)
cleanup.delete_expired_data()
print(len(default_storage.listdir("entries")[1]), Evaluation.objects.count())
"""


class FaultScenario:
    """A site in one mode, with the faults to inject into it."""

    def __init__(self, stack, mode, root):
        disk = stack.enter_context(
            mount_small_disk(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        )
        settings = {}
        self.faults = {
            "kill -9 the scoring worker": lambda: self.kill_child("scoring worker"),
            "kill -9 the sweep": lambda: self.kill_child("sweep"),
            "kill -9 the web server": lambda: self.kill_child("web server"),
            "kill -9 the whole site": self.kill_site,
            "deliver every message twice": self.duplicate_messages,
            "fill the disk": lambda: fill_disk(disk),
        }
        directories = [disk / "data"]
        if mode == "production":  # two machines; the small disk is the database's
            database, redis = stack.enter_context(PostgreSQL(disk)), stack.enter_context(Redis())
            settings |= stack.enter_context(serve_s3_bucket())
            settings |= {"DATABASE_URL": database.url, "REDIS_URL": redis.url}
            directories = [root / "one", root / "two"]
            self.faults |= {
                "stop Redis": lambda: stop_service(redis),
                "freeze Redis": redis.suspend,
                "flush Redis": lambda: flush_redis(redis),
                "crash PostgreSQL": lambda: stop_service(database),
            }
        self.sites = [KillableSite(f, root / f"{f.name}.log", **settings) for f in directories]
        datasets = [{"name": "ant", "metrics": ["ber", "crash"]}]
        toy = write_toy_directory(root / "toy", datasets=datasets, rules={"entries_per_day": QUOTA})
        self.truth, self.first_site = read_ground_truth(toy), self.sites[0]
        self.first_site.run("load_challenge", toy)
        token = self.first_site.create_token("ann", "--join=toy")
        self.organizer = stack.enter_context(
            self.first_site.open_api(
                self.first_site.create_token("org", "--join=toy", "--organizer")
            )
        )
        self.apis = [stack.enter_context(site.open_api(token)) for site in self.sites]
        for site in self.sites:
            site.start()
            stack.callback(site.kill)

    def upload_entry(self, number, truth=None):
        """Retry with one idempotency key until acknowledged. Return (id, attempts, seconds)."""
        archive = make_entry_zip(truth or self.truth, valid=number % 41, test=number % 101).read()
        started = time.monotonic()
        for attempt in range(1, 300):
            with suppress(httpx.TransportError):
                response = self.apis[(number + attempt) % len(self.apis)].post(
                    "/challenges/toy/entries",
                    files={"file": ("entry.zip", archive)},
                    data={"track": "agnostic", "name": str(number)},
                    headers={"Idempotency-Key": str(number)},
                )
                if response.status_code == 201:
                    return response.json()["id"], attempt, time.monotonic() - started
                assert response.status_code >= 500, response.text
            time.sleep(0.2)
        pytest.fail(f"upload {number} was never acknowledged")

    def get_entries(self):
        with suppress(httpx.HTTPError):
            listed = self.organizer.get("/challenges/toy/entries", params={"limit": 10_000})
            return {item["id"]: item for item in listed.raise_for_status().json()["items"]}
        return {}

    def are_scored(self, ids):
        time.sleep(0.3)
        entries = self.get_entries()
        return all(entries.get(pk, {}).get("status") == "scored" for pk in ids)

    @contextmanager
    def kill_child(self, name):
        for site in self.sites:
            site.kill_child(name)
        yield

    @contextmanager
    def kill_site(self):
        for site in self.sites:
            site.kill()
        yield
        for site in self.sites:
            site.start()

    @contextmanager
    def duplicate_messages(self):
        self.first_site.run("shell", "-c", RESEND_MESSAGES)
        yield


@contextmanager
def stop_service(service):
    service.stop()
    yield
    service.start()


@contextmanager
def flush_redis(redis):
    with redis_client.from_url(redis.url) as client:
        client.flushall()
    yield


@pytest.mark.parametrize("mode", ["embedded", "production"])
def test_every_acknowledged_entry_is_scored_once(mode, tmp_path, monkeypatch):
    monkeypatch.setenv("HELDOUT_PLUGINS", crashing_metric.__file__)
    with ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        scenario = FaultScenario(stack, mode, tmp_path)
        all_wrong = {key: -labels for key, labels in scenario.truth.items()}
        crashing_id, *_ = scenario.upload_entry(UPLOADS, all_wrong)
        print(f"\n{mode}: fault | uploads | retried | slowest upload | all scored after recovery")

        def upload_after_delay(number, delay):
            time.sleep(delay)
            return scenario.upload_entry(number)

        for index, (name, fault) in enumerate(scenario.faults.items()):
            numbers = range(index, UPLOADS, len(scenario.faults))
            delay = min(8 * (FAULT_SECONDS + 1) / len(numbers), 1.5)
            batch = [
                pool.submit(upload_after_delay, number, delay * (0.5 + number % 7 / 7))
                for number in numbers
            ]
            batch[0].result()
            with fault():
                time.sleep(FAULT_SECONDS)
            recovered = time.monotonic()
            ids, attempts, seconds = zip(*(upload.result() for upload in batch), strict=True)
            wait_until(lambda ids=ids: scenario.are_scored(ids), timeout=60)
            recovery_seconds, retried = time.monotonic() - recovered, sum(n > 1 for n in attempts)
            print(
                f"{name} | {len(ids)} | {retried} | {max(seconds):.1f} s | {recovery_seconds:.1f} s"
            )
            assert recovery_seconds < 60
            if "Redis" in name:
                assert retried == 0

        wait_until(
            lambda: scenario.apis[0].get(f"/entries/{crashing_id}").json()["status"] == "failed", 90
        )
        entries = scenario.get_entries()
        assert wait_until_scored(scenario.apis[0], entries.pop(crashing_id)["id"])["results"] == {}
        assert sorted(int(entry["name"]) for entry in entries.values()) == list(range(UPLOADS))
        for entry in entries.values():
            number, results = int(entry["name"]), entry["results"]["ant"]
            assert results["valid"]["ber"] == pytest.approx(number % 41 / 40)
            assert results["test"]["ber"] == pytest.approx(number % 101 / 100)
        assert scenario.apis[0].get("/challenges/toy").json()["tries"]["left"] == QUOTA - UPLOADS
        counts = scenario.first_site.run("shell", "-v0", "-c", CLEAN_UP_AND_COUNT).stdout.split()
        # An upload and its parsed predictions for each entry, and then the evaluations.
        assert counts == [str(2 * (UPLOADS + 1)), str(UPLOADS)]
