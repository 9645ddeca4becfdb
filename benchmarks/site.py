"""The running site beside release 0.1.0: `python -m benchmarks.site [ROW ...] [--released DIR]`.

It needs wrk, PostgreSQL and Redis. All load goes to loopback.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import httpx

from benchmarks import site_routes
from benchmarks.harness import Workspace, measure_seconds, submit_entry
from benchmarks.site_fixture import (
    LEADERBOARD_API,
    TIMEOUT_SECONDS,
    Inputs,
    SeededSite,
)
from tests.support.servers import wait_until, wait_until_scored

ROWS = ["burst", "jobs", "throughput", "restart", "new-score", "pages", "memory", "million"]
MODES = ["sqlite", "postgresql"]
SCALE_ROWS = ["restart", "throughput", "new-score", "pages", "memory"]
TARGET_SECONDS = 0.1
RELEASED_MAX_SECONDS = 5  # for its pages, and again for its forms


class SiteBenchmark:
    def __init__(
        self, inputs: Inputs, rows: Sequence[str], entry_count: int, cache: Path | None
    ) -> None:
        self.inputs, self.rows, self.entry_count, self.cache = inputs, rows, entry_count, cache
        self.table: dict[str, dict[str, str]] = defaultdict(dict)
        self.paths: list[str] = []
        self.column, self.started_at = "", time.monotonic()

    def record_value(self, row: str, value: str) -> None:
        self.table[row][self.column] = value
        print(f"  [{time.monotonic() - self.started_at:.0f} s] {row}: {value}", flush=True)

    def print_table(self) -> None:
        columns = list(dict.fromkeys(column for row in self.table.values() for column in row))
        print(f"\n| Work | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
        for title, row in self.table.items():
            print(f"| {title} | {' | '.join(row.get(column, '') for column in columns)} |")

    def run_column(self, mode: str, checkout: Path | None) -> None:
        self.column = f"{'0.1.0' if checkout else 'This checkout'}, {mode}"
        print(self.column, flush=True)
        if {"burst", "jobs"} & set(self.rows):
            with self._open_site(mode, checkout, 37) as site:
                self._measure_scoring(site)
        if rows := [row for row in SCALE_ROWS if row in self.rows]:
            with self._open_site(mode, checkout, 1000) as site:
                if "memory" in rows:
                    site.wait_until_idle()
                    self.record_value("Memory, idle", f"{site.measure_memory_mb():.0f} MB")
                site.submit_templates()
                if "throughput" in rows:
                    site.grow_history(1002, 1002)
                    self.record_value("Leaderboard API, 1,000 entries", _measure_throughput(site))
                site.grow_history(self.entry_count, self.entry_count)
                self._measure_scale(site, rows, self.entry_count)
        if "million" in self.rows and not checkout:
            with self._open_site(mode, None, 10_000, self.seed_million(mode)) as site:
                site.wait_until_idle()
                self._measure_scale(site, SCALE_ROWS, 10 * self.entry_count)

    def seed_million(self, mode: str) -> Path:
        """A tenth of the entries are complete, and the rest development entries with one file."""
        target = (self.cache or self.inputs.temp_dir) / f"{mode}-{10 * self.entry_count}"
        if not target.exists():
            with self._open_site(mode, None, 10_000) as site:
                site.submit_templates()
                site.grow_history(self.entry_count, 10 * self.entry_count)
                site.save_copy(target)
        return target

    @contextmanager
    def _open_site(
        self, mode: str, checkout: Path | None, entrant_count: int, saved_copy: Path | None = None
    ) -> Iterator[SeededSite]:
        data = self.inputs.temp_dir / "data"
        with SeededSite(self.inputs, data, mode, entrant_count, checkout) as site:
            site.callback(shutil.rmtree, data, ignore_errors=True)
            site.set_up(saved_copy)
            yield site

    def _measure_scoring(self, site: SeededSite) -> None:
        site.submit_templates()
        uploads = self.inputs.distinct_uploads

        def submit_upload(index: int) -> int:
            return submit_entry(api, site.tokens[index % site.entrant_count], uploads[index])

        with site.open_api() as api, ThreadPoolExecutor(30) as pool:
            start = time.perf_counter()
            entry_ids = sorted(pool.map(submit_upload, range(len(uploads))), reverse=True)
            wait = partial(wait_until_scored, api, timeout=TIMEOUT_SECONDS, interval=0.2)
            wait(entry_ids[0])
            wait_until(lambda: _count_scored_entries(api) == len(uploads) + 2, interval=0.2)
            seconds = time.perf_counter() - start
        self.record_value("300 complete entries, 30 at a time, all scored", f"{seconds:.1f} s")
        if "jobs" not in self.rows:
            return
        site.call_script("delete_entries", 258)  # as in 2006, 257 of 1,070 entries are complete
        site.grow_history(257, 1070)
        with site.open_client("organizer") as client:
            client.get("/c/alvspk/manage/")
            data = {"csrfmiddlewaretoken": client.cookies["csrftoken"]}
            assert client.post("/c/alvspk/manage/resample/", data=data).status_code == 302
        seconds = float(site.call_script("wait_for_job", "resampling"))
        self.record_value("Bootstrap of 1,070 entries", f"{seconds:.1f} s")
        site.run("load_challenge", self.inputs.corrected_directory)
        seconds = float(site.call_script("wait_for_job", "scoring"))
        self.record_value("Rescoring 1,070 entries", f"{seconds:.1f} s")

    def _measure_scale(self, site: SeededSite, rows: Sequence[str], entry_count: int) -> None:
        def record(row: str, value: str) -> None:
            self.record_value(f"{row}, {entry_count:,} entries", value)

        if "restart" in rows:
            site.restart()
            with site.open_client("anonymous") as client:
                seconds = measure_seconds(lambda: client.get(LEADERBOARD_API).raise_for_status())
            record("First view after a restart", _format_seconds(seconds))
        if "throughput" in rows:
            record("Leaderboard API", _measure_throughput(site))
        if "new-score" in rows:
            record("New score on the leaderboard", _format_seconds(_time_new_score(site)))
        if "memory" in rows:
            record("Memory serving leaderboards", f"{site.measure_memory_mb():.0f} MB")
        if "pages" in rows:
            if not site.is_released:
                site.seed_content()
                self.paths = site_routes.list_paths(site)
            max_seconds = RELEASED_MAX_SECONDS if site.is_released else TIMEOUT_SECONDS
            timings, peak_mb = [], 0.0
            for timing in site_routes.time_pages(site, self.paths, max_seconds):
                timings.append(timing)
                if len(timings) % 12 == 1:
                    peak_mb = max(peak_mb, site.measure_memory_mb())
            if not site.is_released and entry_count == self.entry_count:
                timings += site_routes.time_report(site, self.paths)
            _record_timings(record, "Pages and exports", timings)
            record("Peak memory meanwhile, with the report job", f"{peak_mb:.0f} MB")
            _record_timings(record, "Saves", list(site_routes.time_saves(site, max_seconds)))
            if not site.is_released and entry_count == self.entry_count:
                site.wait_until_idle()
                timings = list(site_routes.time_pages(site, self.paths, max_seconds, is_open=False))
                _record_timings(record, "Pages and exports after publication", timings)


def _record_timings(
    record: Callable[[str, str], None], title: str, timings: list[site_routes.Timing]
) -> None:
    slow = sorted((each for each in timings if each.seconds > TARGET_SECONDS), reverse=True)
    middle = _format_seconds(median(each.seconds for each in timings))
    summary = f"median {middle}, max {_format_seconds(max(timings).seconds)}, "
    record(title, summary + f"{len(slow)} of {len(timings)} over {_format_seconds(TARGET_SECONDS)}")
    for each in slow:
        print(f"    {_format_seconds(each.seconds)}: {each.description}")


def _count_scored_entries(api: httpx.Client) -> int:
    return api.get("/challenges/alvspk/entries", params={"limit": 1}).json()["count"]


def _measure_throughput(site: SeededSite) -> str:
    """The median of several runs with eight clients, once every process has responded."""
    url = site.url + LEADERBOARD_API
    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(lambda _: httpx.get(url, timeout=TIMEOUT_SECONDS), range(16)))
    assert {len(response.json()["items"]) for response in responses} == {1000}
    command = ["wrk", "-t1", "-c8", "-d1s", url]
    reports = [subprocess.check_output(command, text=True) for _ in range(5)]
    assert not any("Non-2xx" in report for report in reports), reports
    rates = [float(re.findall(r"Requests/sec: +([\d.]+)", report)[0]) for report in reports]
    return f"{median(rates):.0f} requests/s"


def _time_new_score(site: SeededSite) -> float:
    """The median time from an entry's score to its row. Its results are better than all others."""

    def is_listed(entry_id: int) -> bool:
        response = client.get("/api/v1/challenges/alvspk/leaderboard?entries=all&limit=20")
        return entry_id in {row["entry"] for row in response.json()["items"]}

    delays = []
    with site.open_client("anonymous") as client:
        for index in range(1, 4):
            is_listed(0)  # 0.1.0 refreshes only the leaderboards that were viewed
            time.sleep(min(max(delays, default=0.5), 3))
            entry_id = site.score_entry(site.inputs.perfect_upload, index)
            wait = partial(wait_until, partial(is_listed, entry_id), TIMEOUT_SECONDS)
            delays.append(measure_seconds(wait))
    return median(delays)


def _format_seconds(seconds: float) -> str:
    return f"{seconds * 1e3:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", choices=ROWS, help="all unless given")
    parser.add_argument("--mode", action="append", choices=MODES, help="both unless given")
    parser.add_argument("--released", type=Path, help="a checkout of 0.1.0, with its .venv")
    parser.add_argument("--challenge", type=Path, help="a built alvspk; else a synthetic one")
    parser.add_argument("--entries", type=int, default=100_000, help="million has ten times this")
    parser.add_argument("--cache", type=Path, help="keeps the seeded sites of the row million")
    parser.add_argument("--seed-only", action="store_true", help="only fill the cache")
    options = parser.parse_args(arguments)
    for name in ("PYTHONDONTWRITEBYTECODE", "DATABASE_URL", "REDIS_URL", "HELDOUT_STORAGE"):
        os.environ.pop(name, None)  # bytecode as on an installed site, and never a real site
    with tempfile.TemporaryDirectory() as temp_dir:
        source = options.challenge or Workspace(Path(temp_dir), None).directory
        inputs = Inputs(source.resolve(), Path(temp_dir))
        benchmark = SiteBenchmark(inputs, options.rows or ROWS, options.entries, options.cache)
        if options.seed_only:
            return print(*map(benchmark.seed_million, options.mode or MODES), sep="\n")
        try:
            for mode in options.mode or MODES:
                for checkout in [None, options.released.resolve()] if options.released else [None]:
                    benchmark.run_column(mode, checkout)
        finally:
            benchmark.print_table()


if __name__ == "__main__":
    main()
