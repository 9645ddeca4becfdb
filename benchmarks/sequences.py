"""Tagging and forecast, from bytes to scores: `python -m benchmarks.sequences [DIRECTORY]`.

DIRECTORY holds conll2000/output.txt and m4/Hourly-{train,test}.csv. Larger inputs repeat their
sentences and series. The forecast's reference is pandas, reading the same file.
"""

import argparse
import io
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.detection import measure_call
from scoring.metrics import get_metrics
from scoring.statistics.resampling import ROUNDS, draw_weights
from tests.support.table_entries import MemorySource, make_source, parse_upload, score_upload

TAGGING_COPY_COUNTS = (1, 10, 1041)  # the last gives a million tokens
FORECAST_COPY_COUNTS = (1, 10, 242)  # the last gives 100,000 series
LARGE_HISTORY_LENGTH = 240  # the mean of all M4's series


def report_time[T](label: str, action: Callable[[], T], repeat_count: int = 1) -> T:
    result, cpu, wall = measure_call(action, repeat_count)
    print(f"  {label}: {cpu:.3f} s CPU, {wall:.3f} s wall", flush=True)
    return result


def time_entry(source: MemorySource, content: bytes, name: str) -> dict[str, float]:
    values = report_time("entry to scores", lambda: score_upload(source, content, name), 2)["test"]
    [predictions] = parse_upload(source, content, name)[1].predictions.values()
    targets, known = source.get_targets("test"), get_metrics(source.dataset.task)
    weights = draw_weights(targets, "")
    report_time(
        f"{ROUNDS:,} rounds of each metric",
        lambda: [known[each].resample(targets, [(predictions, None)], weights) for each in values],
    )
    print("  " + ", ".join(f"{each} {value:.4f}" for each, value in values.items()))
    return values


def time_tagging(output: bytes, copy_count: int) -> None:
    content, metrics = (output + b"\n") * copy_count, list(get_metrics("tagging"))
    print(f"{len(content.split()) // 4:,} tokens")
    source = report_time(
        "load",
        lambda: make_source("tagging", metrics, content, suffix="txt", options={"tag_column": 3}),
    )
    time_entry(source, content, "output.txt")


def repeat_series(table: bytes, copy_count: int, max_length: int | None = None) -> bytes:
    """Each copy has new ids, and the last `max_length` values."""
    header, *lines = table.splitlines()
    if max_length:
        rows = (line.rstrip(b",").split(b",") for line in lines)
        lines = [b",".join([row[0], *row[1:][-max_length:]]) for row in rows]
    copies = (b'"%d%b' % (copy, line[1:]) for copy in range(copy_count) for line in lines)
    return b"\n".join([header, *copies, b""])


def time_forecast(directory: Path, copy_count: int, train: Path) -> None:
    max_length = LARGE_HISTORY_LENGTH if copy_count > 10 else None
    history = (directory / "Hourly-train.csv").read_bytes()
    train.write_bytes(repeat_series(history, copy_count, max_length))
    solution = repeat_series((directory / "Hourly-test.csv").read_bytes(), copy_count)
    truth = pd.read_csv(io.BytesIO(solution), index_col=0)
    entry = (truth * np.random.default_rng(0).uniform(0.8, 1.2, truth.shape)).round(3)
    content, metrics = entry.to_csv().encode(), ["smape", "mase", "rmse", "mae"]
    print(f"{len(truth):,} series, {train.stat().st_size >> 20} MB of training values")
    keys = {"options": {"season_length": 24}, "public": {"train": train}}
    source = report_time("load", lambda: make_source("forecast", metrics, solution, **keys))
    values = time_entry(source, content, "forecasts.csv")

    def compute_smape() -> float:
        forecast = pd.read_csv(io.BytesIO(content), index_col=0)
        return float((200 * abs(truth - forecast) / (abs(truth) + abs(forecast))).mean(axis=None))

    if abs((expected := report_time("pandas, sMAPE only", compute_smape)) - values["smape"]) > 1e-8:
        raise SystemExit(f"Got sMAPE {values['smape']}, and pandas gives {expected}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, default=Path("../shared/cases/real"))
    directory = parser.parse_args().directory
    for copy_count in TAGGING_COPY_COUNTS:
        time_tagging((directory / "conll2000/output.txt").read_bytes(), copy_count)
    with tempfile.TemporaryDirectory() as temporary:
        for copy_count in FORECAST_COPY_COUNTS:
            time_forecast(directory / "m4", copy_count, Path(temporary, "train.csv"))


if __name__ == "__main__":
    main()
