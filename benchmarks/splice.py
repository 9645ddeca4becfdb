"""The splice learners: average precision on a built challenge, or speed and memory by size.

python -m benchmarks.splice quality DIR
python -m benchmarks.splice scale 500000 5000000

A million rows take 0.2 GB of temporary disk, and twice that while they are shuffled.
"""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from baselines.registry import LEARNERS, Job
from baselines.runner.stopwatch import Stopwatch
from baselines.runner.training import predict_batches, predict_split, train_model
from client.data import load_dataset
from client.formats.labels import read_binary
from datasets.loader import SECRET_SPLITS, get_public_path, get_secret_path
from datasets.recipes import RECIPES
from datasets.recipes.splice import sources
from datasets.recipes.splice.synthetic import generate_windows
from datasets.streaming_writer import add_streamed_dataset
from datasets.writer import create_directory
from scoring.metrics.binary_scores import compute_apr, compute_auc


def measure_quality(root: Path) -> None:
    dataset = load_dataset(get_public_path(root, "main", "dna"))
    paths = [get_secret_path(root, "main", "dna", split, "labels") for split in SECRET_SPLITS]
    truth = np.concatenate([read_binary(path.read_bytes(), path.name) for path in paths])
    for name in ("vw_linear", "vw_network", "kmer"):
        job = Job(dataset, "apr", seed=0)
        LEARNERS[name].build(job)  # so that importing is not timed
        with Stopwatch() as training:
            model = train_model(LEARNERS[name], job)
        with Stopwatch() as predicting:
            parts = [predict_split(model, dataset, split).scores for split in SECRET_SPLITS]
        scores = np.hstack([part for part in parts if part is not None])
        print(
            f"{name}: APR {compute_apr(truth, scores):.4f}, AUC {compute_auc(truth, scores):.4f}; "
            f"training {training}; predicting {predicting}"
        )


def measure_step(name: str, root: Path, rows: int) -> str:
    """Build, or train and predict, in a process of its own so that the peak is this step's."""
    watches = {}
    if name == "build":
        rng, sizes = np.random.default_rng(0), {"train": rows, "valid": 1000, "test": 1000}
        splits = {split: generate_windows(size, rng) for split, size in sizes.items()}
        with (
            Stopwatch() as watches["building"],
            create_directory(root, RECIPES["splice"].spec) as directory,
        ):
            add_streamed_dataset(
                directory,
                "dna",
                splits,
                rng,
                alphabet=sources.BASES,
                length=sources.LENGTH,
                card="",
            )
    else:
        dataset = load_dataset(get_public_path(root, "main", "dna"))
        model = LEARNERS[name].build(Job(dataset, "apr", seed=0))
        with Stopwatch() as watches["training"]:
            model.fit_batches(dataset.examples)
        with Stopwatch() as watches["predicting"]:
            for _ in predict_batches(model, dataset, "train"):
                pass
    own, child = (
        resource.getrusage(who).ru_maxrss >> 10
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    times = (f"  {what} {w}, {rows / w.cpu:,.0f} rows a CPU second" for what, w in watches.items())
    return "\n".join([f"{rows:,} rows, {name}: peak {own} MB, and {child} MB in a child", *times])


def measure_scaling(sizes: list[int], learners: list[str]) -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for rows in sizes:
            with TemporaryDirectory() as directory:
                for name in ["build", *learners]:
                    print(
                        fresh.submit(measure_step, name, Path(directory), rows).result(), flush=True
                    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("quality").add_argument("directory", type=Path)
    by_size = commands.add_parser("scale")
    by_size.add_argument("sizes", type=int, nargs="+")
    by_size.add_argument("--learners", nargs="*", default=["vw_linear"])
    options = parser.parse_args()
    if options.command == "quality":
        measure_quality(options.directory)
    else:
        measure_scaling(options.sizes, options.learners)
