"""A challenge with every kind of data under every task type, each easy to learn."""

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from client.formats import FORMATS
from client.formats.symbols import Sequences
from datasets.spec import parse_spec
from datasets.writer import Features, create_directory

TASKS = {
    "binary": (["log_loss", "ber", "prediction_score"], np.int8([1, -1])),
    "multiclass": (["ber", "accuracy"], np.array(["red", "dark, blue", "7"])),
    "regression": (["r2", "rmse"], np.array([-2.5, 0.0, 4000.0])),
    "next_symbol": (["ndcg5"], np.array(["1.0 3 1.0", "1.0 4 1.0"])),
}
DATASETS = {
    f"{kind}-{task}": (kind, task)
    for kind in FORMATS
    for task in TASKS
    if (kind == "symbols") == (task == "next_symbol")
}
SPLITS = dict(zip(["train", "valid", "test"], np.split(np.arange(150), [90, 120]), strict=True))


def _make_examples(kind, groups, rng):
    one_hot = np.eye(4, dtype=int)[groups]
    match kind:
        case "dense":
            return 50 * one_hot + rng.integers(0, 10, one_hot.shape)
        case "sparse-binary":
            return csr_matrix(one_hot)
        case "sparse-integer":
            return csr_matrix(9 * one_hot)
        case "letters":
            return np.frombuffer(b"ACGT", np.uint8)[one_hot]
        case "symbols":  # whole sequences to train on, then prefixes
            whole = [[group, group + 3] for group in groups[SPLITS["train"]]]
            return Sequences.from_rows([*whole, *groups[len(whole) :, None]], alphabet=5)
        case "smiles":
            return np.array(["CCO", "c1ccccc1", "N#N"])[groups]
        case "text":
            return np.array(["a b\nc", "größer d", "e"])[groups]
    rows = range(len(groups))
    return pl.DataFrame(
        {
            "colour": np.array(["x", "y", "z"])[groups],
            "nullable number": [None if row % 7 == 0 else rng.random() for row in rows],
            "nullable count": [None if row % 5 == 0 else row % 11 for row in rows],
            "nullable text": [None if row % 5 == 0 else f"note {row}" for row in rows],
            "empty": pl.Series([None] * len(rows), dtype=pl.Float64),
        }
    )


def write_zoo_directory(target):
    """It has one track, and its validation labels are released."""
    datasets = [{"name": n, "task": t, "metrics": TASKS[t][0]} for n, (_, t) in DATASETS.items()]
    schedule = {"validation_labels": "2020-01-01T00:00:00Z"}
    spec = parse_spec({"slug": "zoo", "title": "Zoo", "datasets": datasets, "schedule": schedule})
    rng = np.random.default_rng(0)
    with create_directory(target, spec) as directory:
        for name, (kind, task) in DATASETS.items():
            values = TASKS[task][1]
            groups = np.arange(150) % len(values)
            features = Features(kind, _make_examples(kind, groups, rng), "Synthetic.")
            directory.add_view("main", name, features, values[groups], SPLITS, rng)
    return target
