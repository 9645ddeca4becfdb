"""A large submission.csv on the running site: `python -m benchmarks.table_upload [--rows N]`."""

import argparse
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import httpx
import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.harness import measure_cpu_seconds, measure_memory_mb, measure_peak_mb
from tests.support.servers import Site, wait_until
from tests.support.services import PostgreSQL, Redis

UPLOAD_COUNT = 5
SETTINGS = """slug = "large"
title = "Large"

[[datasets]]
name = "clicks"
metrics = ["auc"]
solution = "secret/solution.csv"
split_column = "Usage"
"""


def main(temp_dir: Path, row_count: int = 1_000_000, production: bool = False) -> None:
    rng = np.random.default_rng(0)
    solution = _write_challenge(temp_dir / "large", row_count, rng)
    with ExitStack() as stack:
        site = Site(temp_dir / "large-site")
        if production:
            site.environment["DATABASE_URL"] = stack.enter_context(PostgreSQL()).url
            site.environment["REDIS_URL"] = stack.enter_context(Redis()).url
        site.run("load_challenge", temp_dir / "large")
        token = site.create_token("ann", "--join=large")
        stack.enter_context(site.serve())
        api, pid, timings = stack.enter_context(site.open_api(token)), site.process.pid, []
        for index in range(UPLOAD_COUNT):
            # Each is better than the last, so that it becomes the entrant's row.
            content, expected = _make_submission(solution, 1 + index / 4, rng)
            cpu_start, start = measure_cpu_seconds(pid), time.perf_counter()
            score = _submit_and_wait(api, content)
            timings.append((time.perf_counter() - start, measure_cpu_seconds(pid) - cpu_start))
            assert score == round(expected, 4), (score, expected)
        seconds, cpu_seconds = zip(*timings, strict=True)
        print(
            f"{row_count:,} rows, {len(content) / 2**20:.0f} MB, from the first byte sent to the "
            f"leaderboard: {seconds[0]:.2f} s after a restart, then {median(seconds[1:]):.2f} s "
            f"(CPU {cpu_seconds[0]:.2f} s, then {median(cpu_seconds[1:]):.2f} s). "
            f"The site holds {measure_memory_mb(pid):.0f} MB, and its largest process peaked at "
            f"{measure_peak_mb(pid):.0f} MB."
        )


def _write_challenge(root: Path, row_count: int, rng: np.random.Generator) -> pl.DataFrame:
    columns = {
        "id": "user_" + pl.Series(rng.permutation(row_count) * 7919).cast(pl.String),
        "target": rng.integers(0, 2, row_count),
        "is_public": rng.random(row_count) < 0.3,
    }
    usage = pl.col("is_public").replace_strict({True: "Public", False: "Private"})
    solution = pl.DataFrame(columns)
    (root / "secret").mkdir(parents=True)
    solution.select("id", "target", Usage=usage).write_csv(root / "secret/solution.csv")
    (root / "challenge.toml").write_text(SETTINGS)
    return solution


def _make_submission(
    solution: pl.DataFrame, skill: float, rng: np.random.Generator
) -> tuple[bytes, float]:
    """A shuffled file, and scikit-learn's AUC on its public rows."""
    logits = skill * solution["target"].to_numpy() + rng.normal(size=len(solution))
    rows = solution.with_columns(probability=(1 / (1 + np.exp(-logits))).round(6))
    public = rows.filter("is_public")
    table = rows.select("id", target="probability").sample(fraction=1, shuffle=True, seed=0)
    return table.write_csv().encode(), roc_auc_score(public["target"], public["probability"])


def _submit_and_wait(api: httpx.Client, content: bytes) -> float:
    """Return the entry's score once it is on the leaderboard."""
    response = api.post("/challenges/large/entries", files={"file": ("submission.csv", content)})
    entry_id = response.raise_for_status().json()["id"]

    def list_scores() -> list[float]:
        rows = api.get("/challenges/large/leaderboard").raise_for_status().json()["items"]
        own = (row for row in rows if row["entry"] == entry_id)
        return [row["results"]["clicks"]["valid"]["auc"] for row in own]

    return wait_until(list_scores, timeout=300, interval=0.05)[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--production", action="store_true", help="on PostgreSQL and Redis")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory), options.rows, options.production)
