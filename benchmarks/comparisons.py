"""The comparison pages' CPU time, and their job's: `python -m benchmarks.comparisons`."""

import argparse
import io
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

SLICE_COLUMNS = {"region": 8, "store": 192}  # and their numbers of values, 200 in all
ROW_COUNT = 10_000
REQUEST_COUNT = 9
UPLOAD_COUNT = 40
PATHS = [
    "/c/large/compare/",
    "/c/large/compare/?limit=30",
    "/c/large/compare/heat-map.tex?limit=30",
    "/c/large/compare/pair/",
    "/api/v1/challenges/large/comparison?first=1&second=2",
    "/api/v1/challenges/large/significance?limit=30",
]
SETTINGS = f"""
slug = "large"
title = "Large"

[[datasets]]
name = "churn"
task = "binary"
metrics = ["accuracy"]
solution = "secret/solution.csv"
target_columns = ["target"]
slice_columns = {list(SLICE_COLUMNS)}
"""


def create_challenge(root: Path, entrant_count: int) -> Any:
    """With one entry for each entrant. Beyond `UPLOAD_COUNT`, these are copies of the worst."""
    from challenge.access import build_viewer
    from challenge.usecases.challenges import editing
    from challenge.usecases.entries import evaluations, submission
    from challenge.usecases.people import accounts, members
    from datasets.loader import open_directory

    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=ROW_COUNT)
    slices = {name: rng.integers(count, size=ROW_COUNT) for name, count in SLICE_COLUMNS.items()}
    solution = pl.DataFrame({"target": labels, **slices}).with_row_index("id")
    (root / "secret").mkdir(parents=True)
    solution.write_csv(root / "secret/solution.csv")
    (root / "challenge.toml").write_text(SETTINGS)
    with open_directory(root) as directory:
        challenge = editing.create_challenge(directory)
    for number in range(min(entrant_count, UPLOAD_COUNT)):
        user = accounts.get_or_create_user(f"entrant{number}")
        members.add_participant(challenge, user, by=None)
        is_wrong = rng.random(ROW_COUNT) < 0.1 + 0.003 * number
        text = solution.select("id", target=pl.Series(labels ^ is_wrong)).write_csv()
        upload = submission.Upload([("entry.csv", io.BytesIO(text.encode()))], "")
        entry = submission.submit_as_viewer(build_viewer(challenge, user), upload)
        evaluations.score_entry(entry.pk)
    copy_entry(entry.pk, entrant_count - UPLOAD_COUNT)
    return challenge


def copy_entry(entry_id: int, count: int) -> None:
    """Each copy has a new entrant."""
    from django.db import transaction

    from challenge.models import Entrant, Entry, Evaluation
    from challenge.usecases.leaderboards import recompute_leaderboards

    entry, evaluation = Entry.objects.get(pk=entry_id), Evaluation.objects.get(entry=entry_id)
    with transaction.atomic():
        for name in (f"copy{number}" for number in range(count)):
            entry.entrant = Entrant.objects.create(
                challenge=entry.challenge, kind="person", name=name, pseudonym=name
            )
            entry.pk = evaluation.pk = None
            entry.save()
            evaluation.entry = entry
            evaluation.save()
    recompute_leaderboards(entry.challenge)


def publish_challenge(challenge: Any) -> None:
    from challenge.queue import jobs
    from challenge.usecases.leaderboards import update_leaderboards
    from challenge.usecases.publication import publishing

    publishing.publish_results(challenge, None)
    for job in challenge.jobs.order_by("pk"):
        started_at = time.process_time()
        jobs.run_job(job.pk)
        print(f"{job}: {time.process_time() - started_at:.1f} s")
    update_leaderboards(challenge)
    sizes = [len(row.whole) + len(row.slices) for row in challenge.jackknives.all()]
    print(f"Stored for each entry: {statistics.mean(sizes) / 1000:.1f} kB")


def time_pages() -> None:
    from django.test import Client

    client = Client(headers={"Host": "localhost"})
    for path in PATHS:
        durations = []
        for _ in range(REQUEST_COUNT):
            started_at = time.process_time()
            assert client.get(path).status_code == 200
            durations.append(time.process_time() - started_at)
        print(f"{path}: {1000 * statistics.median(durations):.0f} ms")


def main() -> None:
    import django
    from django.core.management import call_command

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entrants", type=int, default=1000)
    entrant_count = parser.parse_args().entrants
    with tempfile.TemporaryDirectory() as data_directory:
        for name in ("DATABASE_URL", "REDIS_URL"):  # never a real site
            os.environ.pop(name, None)
        os.environ.update(HELDOUT_DATA=data_directory, DJANGO_SETTINGS_MODULE="challenge.settings")
        django.setup()
        call_command("migrate", verbosity=0)
        call_command("createcachetable")
        publish_challenge(create_challenge(Path(data_directory, "directory"), entrant_count))
        time_pages()


if __name__ == "__main__":
    main()
