"""NDCG@5, time and memory of `auto` on a spice directory, and of every model inside it.

python -m benchmarks.spice DIR [--splits valid test] [--datasets p1 p4]
"""

import argparse
import resource
from collections import defaultdict
from pathlib import Path

import numpy as np

from baselines.registry import LEARNERS, Job
from baselines.runner.stopwatch import Stopwatch
from baselines.runner.training import predict_split, train_model
from baselines.sequences.base import iter_batches, rank_symbols
from baselines.sequences.mixtures import WeightedMixture
from client.data import load_dataset
from client.formats.symbols import Sequences, read_next_symbols
from datasets.loader import open_directory
from scoring.metrics.next_symbol import compute_ndcg5

SUMS = {"spectral_ngram": ("spectral", "ngram"), "xgboost_lstm": ("xgboost", "lstm")}


def rank_by_member(blend: WeightedMixture, prefixes: Sequences) -> dict[str, np.ndarray]:
    parts = defaultdict(list)
    for rows in iter_batches(prefixes):
        probabilities = {
            name: m.predict_proba(prefixes[rows]) for name, m in blend.members_.items()
        }
        probabilities |= {
            name: probabilities[a] + probabilities[b] for name, (a, b) in SUMS.items()
        }
        for name, own in probabilities.items():
            parts[name].append(rank_symbols(own))
    return {name: np.concatenate(own) for name, own in parts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--splits", nargs="+", choices=["valid", "test"], default=["valid"])
    parser.add_argument("--datasets", nargs="+")
    options = parser.parse_args()
    scores: dict[tuple[str, str], list[float]] = defaultdict(list)
    watch = Stopwatch()
    with open_directory(options.directory) as directory:
        track_datasets = {
            name: track_dataset for (_, name), track_dataset in directory.track_datasets.items()
        }
        names = options.datasets or list(track_datasets)
        for name in names:
            dataset = load_dataset(track_datasets[name].public_directory)
            with watch:
                blend = train_model(LEARNERS["auto"], Job(dataset, "ndcg5", seed=0))
                entry = {
                    split: predict_split(blend, dataset, split).values for split in options.splits
                }
            for split, values in entry.items():
                path = track_datasets[name].label_paths[split]
                truth = read_next_symbols(path.read_bytes(), path.name)
                ranked = rank_by_member(blend, dataset.features(split)) | {"auto": values}
                for learner, own in ranked.items():
                    scores[split, learner].append(compute_ndcg5(truth, own))
            own_scores = ", ".join(f"{split} {scores[split, 'auto'][-1]:.4f}" for split in entry)
            print(f"{name}: {own_scores}; {blend.settings_}; {watch} so far", flush=True)

    print("\n| Learner | Split |", *(f"{name.upper()} |" for name in names), "Sum |")
    print("|---|---|" + "--:|" * (len(names) + 1))
    for (split, learner), values in scores.items():
        cells = (f"{value:.4f} |" for value in values)
        print(f"| `{learner}` | {split} |", *cells, f"{sum(values):.3f} |")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"\nauto: {watch}, {peak:.2f} GB at the peak")


if __name__ == "__main__":
    main()
