"""A seeded site of one checkout in one mode, and the inputs that all such sites share."""

import io
import json
import os
import shutil
import subprocess
import time
import tomllib
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import tomli_w

from benchmarks.harness import measure_cpu_seconds, measure_memory_mb, run_in_site, submit_entry
from tests.support.servers import MANAGE_COMMAND, Site, wait_until, wait_until_scored
from tests.support.services import PostgreSQL, Redis

SEEDING_SCRIPT = Path(__file__).with_name("site_seeding.py")
LEADERBOARD_API = "/api/v1/challenges/alvspk/leaderboard?limit=1000"
KEYS_AFTER_RELEASE = ("grouped", "title", "validation_slices", "forum")  # which 0.1.0 rejects
COMPLETE_ENTRY_ID, DEVELOPMENT_ENTRY_ID = 1, 2
TIMEOUT_SECONDS, POST_COUNT, EXTRA_ENTRY_COUNT = 900, 10_000, 1000


@dataclass
class Inputs:
    source: Path  # a built alvspk directory, which is not modified
    temp_dir: Path

    @cached_property
    def directory(self) -> Path:
        """`source` with teams, a milestone early in the seeded history, and a large quota."""
        target = self._copy_directory(self.source, "challenge")
        settings = tomllib.loads((target / "challenge.toml").read_text())
        for section in [settings["rules"], settings["access"], *settings["datasets"]]:
            for key in KEYS_AFTER_RELEASE:
                section.pop(key, None)
        settings["rules"] |= {"entries_per_day": 1000, "team_size": 2}
        settings["schedule"]["milestones"] = [datetime.now(UTC) - timedelta(days=91)]
        (target / "challenge.toml").write_text(tomli_w.dumps(settings))
        return target

    @cached_property
    def corrected_directory(self) -> Path:
        """One label is inverted in every secret split, so that every entry must be rescored."""
        target = self._copy_directory(self.directory, "corrected")
        for path in target.glob("secret/*/*.labels"):
            labels = np.loadtxt(path, dtype=np.int8)
            labels[np.loadtxt(path.with_suffix(".order")).argmin()] *= -1
            np.savetxt(path, labels, "%d")
        return target

    @cached_property
    def labels(self) -> dict[str, np.ndarray]:
        paths = self.source.glob("*/agnostic/**/*.labels")
        return {path.stem: np.loadtxt(path, dtype=np.int8) for path in sorted(paths)}

    @cached_property
    def complete_upload(self) -> bytes:
        return self.make_upload(list(self.labels))

    @cached_property
    def perfect_upload(self) -> bytes:
        return self.make_upload(list(self.labels), skill=100)

    @cached_property
    def distinct_uploads(self) -> list[bytes]:
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(self.make_upload, [list(self.labels)] * 300))

    def make_upload(self, names: list[str], skill: float | None = None) -> bytes:
        """Noisy labels with confidences, for the files `names`."""
        content, rng = io.BytesIO(), np.random.default_rng()
        skill = skill or rng.uniform(0.5, 1.5)
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name in names:
                scores = skill * self.labels[name] + rng.normal(size=len(self.labels[name]))
                for suffix, values in [
                    ("resu", np.where(scores > 0, 1, -1)),
                    ("conf", abs(scores)),
                ]:
                    text = pl.DataFrame([values]).write_csv(include_header=False, float_precision=6)
                    archive.writestr(f"{name}.{suffix}", text)
        return content.getvalue()

    def _copy_directory(self, source: Path, name: str) -> Path:
        def copy_file(old: str, new: str) -> None:
            """Data files are large and never rewritten, so they are linked where possible."""
            if old.endswith(".data") and Path(old).stat().st_dev == self.temp_dir.stat().st_dev:
                os.link(old, new)
            else:
                shutil.copyfile(old, new)

        return Path(shutil.copytree(source, self.temp_dir / name, copy_function=copy_file))


class SeededSite(Site, ExitStack):
    """alvspk with an organizer and `entrant_count` entrants, and one more who has no entries."""

    def __init__(
        self, inputs: Inputs, data: Path, mode: str, entrant_count: int, checkout: Path | None
    ) -> None:
        command = [checkout / ".venv/bin/python", checkout / "manage.py"] if checkout else None
        Site.__init__(self, data, command or MANAGE_COMMAND)
        ExitStack.__init__(self)
        self.inputs, self.mode, self.entrant_count = inputs, mode, entrant_count
        self.is_released, self.server = checkout is not None, ExitStack()

    def set_up(self, saved_copy: Path | None = None) -> None:
        if self.mode == "postgresql":
            self.postgresql = self.enter_context(PostgreSQL())
            self.environment["DATABASE_URL"] = self.postgresql.url
            self.environment["REDIS_URL"] = self.enter_context(Redis()).url
        self.push(self.server)
        if saved_copy:
            self._restore_copy(saved_copy)
        else:
            self.run("load_challenge", self.inputs.directory)
            self.credentials = json.loads(self.call_script("create_users", self.entrant_count + 1))
        self.tokens = self.credentials["tokens"][1:-1]
        self.restart()

    def _restore_copy(self, source: Path) -> None:
        shutil.copytree(source, self.data, ignore=shutil.ignore_patterns("postgresql"))
        self.credentials = json.loads((source / "credentials.json").read_text())
        if self.mode == "postgresql":
            self.postgresql.stop()
            shutil.rmtree(cluster := Path(self.postgresql.directory, "data"))
            _copy_with_owner(source / "postgresql", cluster)
            self.postgresql.start()

    def submit_templates(self) -> None:
        """Submit the entries COMPLETE_ENTRY_ID and DEVELOPMENT_ENTRY_ID, which seeding copies."""
        for upload in (self.inputs.complete_upload, self.inputs.make_upload(["ada_valid"])):
            self.score_entry(upload)

    def restart(self) -> None:
        self.server.close()
        self.server.enter_context(self.serve())

    def call_script(self, function: str, *arguments: object) -> str:
        script = (
            f"import runpy; runpy.run_path({str(SEEDING_SCRIPT)!r})[{function!r}](*{arguments})"
        )
        return self.run("shell", "-v0", "-c", script).stdout

    def score_entry(self, upload: bytes | None = None, entrant_index: int = 0) -> int:
        with self.open_api(token := self.tokens[entrant_index]) as api:
            entry_id = submit_entry(api, token, upload or self.inputs.complete_upload)
            entry = wait_until_scored(api, entry_id, timeout=TIMEOUT_SECONDS)
        assert entry["status"] == "scored", entry
        return entry_id

    def grow_history(self, complete_count: int, entry_count: int) -> None:
        """Insert entries while the site is stopped, and wait until it has processed them."""
        self.server.close()
        totals = [(COMPLETE_ENTRY_ID, complete_count), (DEVELOPMENT_ENTRY_ID, entry_count)]
        self.call_script("copy_entries", totals, self.entrant_count)
        if not self.is_released:
            with ThreadPoolExecutor(2) as pool:
                list(
                    pool.map(partial(run_in_site, self), [f"store_scores({n}, 2)" for n in (0, 1)])
                )
            if self.mode == "postgresql":
                self.call_script("update_statistics")
        self.restart()
        self.wait_until_idle()

    def seed_content(self) -> None:
        """Add what 0.1.0 lacks, and EXTRA_ENTRY_COUNT entries of the role "entrant"."""
        self.call_script("add_entrant_entries", COMPLETE_ENTRY_ID, EXTRA_ENTRY_COUNT)
        [sessions] = run_in_site(self, f"seed_content({POST_COUNT})", "site_content")
        self.credentials["sessions"] |= json.loads(sessions)
        self.wait_until_idle()

    def save_copy(self, target: Path) -> None:
        """Stop the site, and copy its state to the directory `target`, for `set_up`."""
        self.server.close()
        shutil.copytree(self.data, target)
        (target / "credentials.json").write_text(json.dumps(self.credentials))
        if self.mode == "postgresql":
            self.postgresql.stop()
            _copy_with_owner(Path(self.postgresql.directory, "data"), target / "postgresql")
            self.postgresql.start()

    def wait_until_idle(self) -> None:
        """Wait until the site has used under a fifth of a core for longer than a sweep's period."""

        def is_idle() -> bool:
            before = measure_cpu_seconds(self.process.pid)
            time.sleep(2.5)
            return measure_cpu_seconds(self.process.pid) - before < 0.5

        wait_until(is_idle, TIMEOUT_SECONDS)

    def measure_memory_mb(self) -> float:
        return measure_memory_mb(self.process.pid)

    @contextmanager
    def open_client(self, role: str) -> Iterator[httpx.Client]:
        """`role` is one of `site_routes.ROLES`, or "newcomer": a member with no entries."""
        with httpx.Client(base_url=self.url, timeout=TIMEOUT_SECONDS) as client:
            if role in ("operator", "nonmember"):
                client.cookies["sessionid"] = self.credentials["sessions"].get(role, "")
            elif role != "anonymous":
                index = {"organizer": 0, "entrant": 1, "newcomer": self.entrant_count + 1}[role]
                client.headers["Authorization"] = f"Bearer {self.credentials['tokens'][index]}"
                client.cookies["sessionid"] = self.credentials["sessions"][str(index)]
            yield client


def _copy_with_owner(source: Path, target: Path) -> None:
    subprocess.run(["cp", "-a", source, target], check=True)
