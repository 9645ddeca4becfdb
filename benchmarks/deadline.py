"""Uploads just before the close, beside stalled transfers: `python -m benchmarks.deadline`.

It needs PostgreSQL and Redis. All load goes to loopback.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median

import httpx

from benchmarks.harness import Workspace, measure_seconds
from benchmarks.site import MODES
from benchmarks.site_fixture import Inputs, SeededSite
from tests.support.deadline import set_closing_time, stall_transfers, upload_at_once

UPLOAD_PATH = "/api/v1/challenges/alvspk/entries"
DOWNLOAD_PATH = "/api/v1/challenges/alvspk/data/agnostic/gina"
SECONDS_BEFORE_CLOSE = 5  # at which all uploads start
PAGE_TIMEOUT_SECONDS = 2


def measure_deadline(site: SeededSite, archives: list[bytes], stalled_count: int) -> dict[str, str]:
    stalled = stall_transfers(site, site.tokens[0], DOWNLOAD_PATH, UPLOAD_PATH, stalled_count)
    with ThreadPoolExecutor(1) as pool, stalled as peers, site.open_client("anonymous") as client:
        closes_at = set_closing_time(site, SECONDS_BEFORE_CLOSE)
        uploads = list(zip(site.tokens, archives, strict=True))
        burst = pool.submit(upload_at_once, site, UPLOAD_PATH, uploads)
        page_seconds, memory_mb = [], 0.0
        while not burst.done() or time.time() < closes_at:
            page_seconds.append(measure_seconds(lambda: _request_page(client)))
            if not memory_mb and time.time() > closes_at - 0.5:
                memory_mb = site.measure_memory_mb()
            if time.time() > closes_at + 1:
                peers.close()  # or release 0.1.0 would never respond
            time.sleep(0.2)
        results = [result for result in burst.result() if result.sent_at < closes_at]
    statuses = Counter(result.status for result in results)
    delays = [result.received_at - result.sent_at for result in results if result.received_at]
    return {
        "Uploads that finish before the close": f"{len(results)} of {len(archives)}",
        "Of those, accepted": str(statuses.pop(201, 0)),
        "Other statuses": ", ".join(f"{n} × {status}" for status, n in statuses.items()) or "none",
        "Time of receipt after the last byte, median": f"{median(delays):.3f} s" if delays else "",
        "The same, at worst": f"{max(delays):.3f} s" if delays else "",
        "Last response after the close": f"{time.time() - closes_at:.0f} s",
        "A page meanwhile, median": f"{median(page_seconds):.3f} s",
        f"The same, at worst (timeout {PAGE_TIMEOUT_SECONDS} s)": f"{max(page_seconds):.3f} s",
        "Memory at the close": f"{memory_mb:.0f} MB",
    }


def _request_page(client: httpx.Client) -> None:
    with suppress(httpx.TimeoutException):
        client.get("/c/alvspk/", timeout=PAGE_TIMEOUT_SECONDS).raise_for_status()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", action="append", choices=MODES, help="both unless given")
    parser.add_argument("--released", type=Path, help="a checkout of 0.1.0, with its .venv")
    parser.add_argument("--challenge", type=Path, help="a built alvspk; else a synthetic one")
    parser.add_argument("--uploads", type=int, default=1000)
    parser.add_argument("--complete", type=int, default=100, help="the others have one small file")
    parser.add_argument("--stalled", type=int, default=500, help="downloads, and as many uploads")
    options = parser.parse_args(arguments)
    for name in ("PYTHONDONTWRITEBYTECODE", "DATABASE_URL", "REDIS_URL", "HELDOUT_STORAGE"):
        os.environ.pop(name, None)  # bytecode as on an installed site, and never a real site
    columns = {}
    with tempfile.TemporaryDirectory() as temp_dir:
        source = options.challenge or Workspace(Path(temp_dir), None).directory
        inputs = Inputs(source.resolve(), Path(temp_dir))
        small = inputs.make_upload(["ada_valid"])
        archives = [
            inputs.complete_upload
            if index * options.complete % options.uploads < options.complete
            else small
            for index in range(options.uploads)
        ]
        for mode in options.mode or MODES:
            for checkout in [None, options.released.resolve()] if options.released else [None]:
                with SeededSite(
                    inputs, Path(temp_dir, "data"), mode, options.uploads, checkout
                ) as site:
                    site.set_up()
                    title = f"{'0.1.0' if checkout else 'This checkout'}, {mode}"
                    columns[title] = measure_deadline(site, archives, options.stalled)
                shutil.rmtree(site.data)
    print(f"| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for row in columns[title]:
        print(f"| {row} | {' | '.join(column[row] for column in columns.values())} |")


if __name__ == "__main__":
    main()
