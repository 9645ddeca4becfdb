"""Measure the reference learners on real builds, and print the table in docs/benchmarks.md.

python -m benchmarks.baselines [--sources DIR]
"""

import argparse
import resource
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from baselines.registry import LEARNERS
from baselines.runner.training import list_unsupported_reasons, run_learner
from benchmarks.lssvm_selection import compare_selection
from client.data import load_dataset
from datasets.loader import TrackDataset, open_directory
from datasets.recipes import build_recipe
from scoring.metrics import evaluate_metrics, get_metrics

NAMES = ("ADA", "GINA", "HIVA", "NOVA", "SYLVA")
METRICS = ("ber", "auc", "dber")
MEASURED_ON_EVERY_BUILD = {("agnostic", "auto"), ("agnostic", "logistic"), ("prior", "prior")}
"""The rest are measured on the first build only."""


@dataclass(frozen=True)
class Measurement:
    values: np.ndarray
    """A row a dataset: the metrics, then seconds."""
    cpu_seconds: float
    peak_gb: float


def measure_learner(learner: str, track_datasets: list[TrackDataset]) -> Measurement:
    metrics, rows = [get_metrics("binary")[name] for name in METRICS], []
    for track_dataset in track_datasets:
        dataset = load_dataset(track_dataset.public_directory)
        run = run_learner(learner, [dataset])
        truth = np.loadtxt(track_dataset.label_paths["test"], np.int8)
        prediction, guess = run.predictions[dataset.name, "test"], run.guesses[dataset.name]
        rows.append(
            [*evaluate_metrics("binary", metrics, truth, prediction, guess).values(), run.seconds]
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Measurement(np.array(rows), time.process_time(), peak / 2**20)


def run_in_subprocess(function: Any, *arguments: Any, **options: Any) -> Any:
    """In a process of its own, so that the peak memory and the CPU time are the call's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **options).result()


def format_row(track: str, learner: str, builds: list[Measurement]) -> str:
    values = np.mean([each.values for each in builds], axis=0)
    overall = [*values[:, :3].mean(axis=0), values[:, 3].sum()]
    cells = [
        f"{ber:.4f} {auc:.3f} {dber:.4f} {seconds:.0f}s".replace("0.", ".")
        for ber, auc, dber, seconds in [overall, *values]
    ]
    cpu = np.mean([each.cpu_seconds for each in builds])
    costs = [f"{cpu:.0f}", f"{max(each.peak_gb for each in builds):.1f}", str(len(builds))]
    return "| " + " | ".join([track, f"`{learner}`", *cells, *costs]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=Path, help="a directory of sources; else they download")
    parser.add_argument("--seeds", type=int, nargs="+", default=[201, 202, 203])
    parser.add_argument("--learners", nargs="+", default=list(LEARNERS), choices=list(LEARNERS))
    options = parser.parse_args()
    results = defaultdict(list)
    for seed in options.seeds:
        first = seed == options.seeds[0]
        with tempfile.TemporaryDirectory() as temp_dir:
            root = Path(temp_dir, "alvspk")
            run_in_subprocess(build_recipe, "alvspk", root, sources=options.sources, seed=seed)
            with open_directory(root) as directory:
                for track in ("agnostic", "prior"):
                    track_datasets = [
                        directory.track_datasets[track, name.lower()] for name in NAMES
                    ]
                    datasets = [
                        load_dataset(track_dataset.public_directory)
                        for track_dataset in track_datasets
                    ]
                    for learner in options.learners:
                        is_selected = first or (track, learner) in MEASURED_ON_EVERY_BUILD
                        if is_selected and not list_unsupported_reasons(learner, datasets):
                            results[track, learner].append(
                                run_in_subprocess(measure_learner, learner, track_datasets)
                            )
                            row = format_row(track, learner, results[track, learner][-1:])
                            print(f"seed {seed} {row}", file=sys.stderr)
                if first:
                    selection = run_in_subprocess(
                        compare_selection,
                        directory.track_datasets["agnostic", "gina"].public_directory,
                    )
    header = ["Track", "Learner", "All five", *NAMES, "CPU s", "Peak GB", "Builds"]
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for (track, learner), builds in results.items():
        print(format_row(track, learner, builds))
    print(f"\n{selection}")


if __name__ == "__main__":
    main()
