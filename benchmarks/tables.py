"""Read, join and score a submission.csv, against pandas with pyarrow and scikit-learn.

Usage: python -m benchmarks.tables
"""

import io
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from datasets.spec import DatasetSpec
from scoring.entries import (
    PredictionSchema,
    deserialize_schema,
    parse_solution,
    read_entry,
    serialize_schema,
)
from scoring.metrics import evaluate_metrics, get_metrics
from scoring.tables import InputFile

SETTINGS = DatasetSpec(name="churn", metrics=["auc"], solution="solution.csv")


def main(temp_dir: Path) -> None:
    _compare_with_pandas(1_000_000)
    # A new process for each step, so that its peak is its own.
    context = multiprocessing.get_context("spawn")
    for step in (_write_large_files, _load_large_solution, _score_large_entry):
        with ProcessPoolExecutor(1, context) as pool:
            pool.submit(step, temp_dir).result()


def _compare_with_pandas(row_count: int) -> None:
    """Both methods start from the parsed solution and the entry's bytes, in memory."""
    import pandas as pd
    from sklearn.metrics import roc_auc_score

    from benchmarks.entries import compare_speed

    solution_text, entry = _generate_files(row_count)
    solution = parse_solution(SETTINGS, {"test": InputFile("solution.csv", solution_text)})
    truth = pd.read_csv(io.BytesIO(solution_text), engine="pyarrow")

    def score_with_pandas() -> dict:
        predictions = pd.read_csv(io.BytesIO(entry), engine="pyarrow")
        joined = truth.merge(predictions, on="id", suffixes=("", "_predicted"))
        assert len(joined) == len(truth) == len(predictions)
        return {"auc": roc_auc_score(joined["target"], joined["target_predicted"])}

    compare_speed(
        f"{row_count:,} rows with shuffled string ids",
        lambda: _score_entry(io.BytesIO(entry), solution.schema, solution.targets["test"]),
        score_with_pandas,
        rounds=7,
    )


def _score_entry(entry: io.BufferedIOBase, schema: PredictionSchema, targets: pl.DataFrame) -> dict:
    parsed = read_entry([("submission.csv", entry)], {"churn": schema})  # type: ignore[list-item]
    metrics = [get_metrics("binary")["auc"]]
    return evaluate_metrics("binary", metrics, targets, parsed.predictions["churn", "test"])


def _generate_files(row_count: int) -> tuple[bytes, bytes]:
    """The solution and an entry, in different orders, with ids of 16 characters."""
    rng = np.random.default_rng(0)
    ids = "user" + pl.Series(rng.choice(10**12, row_count, replace=False)).cast(str).str.zfill(12)
    labels = rng.integers(2, size=row_count)
    scores = 1 / (1 + np.exp(0.5 - labels + rng.normal(size=row_count)))
    files = io.BytesIO(), io.BytesIO()
    pl.DataFrame({"id": ids, "target": labels}).write_csv(files[0])
    pl.DataFrame({"id": ids, "target": scores})[rng.permutation(row_count)].write_csv(files[1])
    return files[0].getvalue(), files[1].getvalue()


def _write_large_files(directory: Path) -> None:
    for name, content in zip(("solution", "entry"), _generate_files(10_000_000), strict=True):
        (directory / f"{name}.csv").write_bytes(content)


def _load_large_solution(directory: Path) -> None:
    start = time.perf_counter()
    file = InputFile("solution.csv", (directory / "solution.csv").read_bytes())
    solution = parse_solution(SETTINGS, {"test": file})
    (directory / "schema.parquet").write_bytes(serialize_schema(solution.schema))
    solution.targets["test"].write_parquet(directory / "targets.parquet")
    _print_cost("Loading a solution of 10 million rows", start)


def _score_large_entry(directory: Path) -> None:
    """As a site's process does: from the stored schema and targets."""
    start = time.perf_counter()
    schema = deserialize_schema((directory / "schema.parquet").read_bytes())
    targets = pl.read_parquet(directory / "targets.parquet")
    with (directory / "entry.csv").open("rb") as entry:
        assert _score_entry(entry, schema, targets)["auc"] > 0.7
    size = (directory / "entry.csv").stat().st_size
    _print_cost(f"Scoring its entry of {size / 2**20:.0f} MB", start)


def _print_cost(title: str, start: float) -> None:
    seconds = time.perf_counter() - start
    status = Path(f"/proc/{os.getpid()}/status").read_text()
    peak_mb = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    print(f"{title}: {seconds:.1f} s, and a peak of {peak_mb:.0f} MB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory_name:
        main(Path(directory_name))
