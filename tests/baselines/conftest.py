from functools import wraps

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

from baselines.vectors.logitboost import LogitBoostClassifier
from client.data import load_dataset
from client.formats import FORMATS
from client.formats.letters import decode_letters, get_alphabet
from client.formats.param import Param, write_param

ROWS = {"train": 120, "valid": 20, "test": 200}
WORDS = np.array([f"word{number}" for number in range(30)])


@pytest.fixture(autouse=True)
def limit_threads():
    """Threads only slow down work this small."""
    import sklearn.ensemble  # noqa: F401  the limit reaches loaded libraries only

    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def limit_boosting_rounds(monkeypatch):
    """Cross-validating 500 rounds takes seconds, and data this small is learned in far fewer."""
    fit = LogitBoostClassifier.fit

    @wraps(fit)
    def fit_with_fewer_rounds(self, X, y):
        return fit(self.set_params(max_rounds=min(self.max_rounds, 60)), X, y)

    monkeypatch.setattr(LogitBoostClassifier, "fit", fit_with_fewer_rounds)


def make_features(kind, level, rng):
    """Rows that reveal `level`, which is 0, 1 or 2, among noise."""
    rows = len(level)
    counts = rng.poisson(0.1 + 2 * (np.arange(30) // 10 == level[:, None]))
    texts = [" ".join(np.repeat(WORDS, row)) for row in counts]
    match kind:
        case "dense":
            return counts
        case "sparse-binary":
            return sparse.csr_matrix(np.minimum(counts, 1))
        case "sparse-integer":
            return sparse.csr_matrix(counts)
        case "text":
            return texts
        case "letters":
            return decode_letters(np.minimum(counts, 3), "ACGT")
        case "smiles":
            ends = np.array(["O", "N(C)C", "c1ccccc1Cl"])[level]
            return ["C" * rng.integers(1, 9) + end for end in ends]
    gaps = pl.Series(rng.random(rows) < 0.2)
    table = pl.DataFrame({"size": rng.normal(size=rows), "colour": rng.choice(WORDS[:4], rows)})
    return table.select(pl.when(~gaps).then(pl.all()).name.keep()).with_columns(
        note=pl.Series(texts), nothing=pl.lit(None, pl.Float64)
    )


def make_labels(task, level):
    return {
        "binary": np.where(level == 2, 1, -1),
        "multiclass": np.array(["low", "middle", "high"])[level],
        "regression": 1000.0 + 50 * level,
    }[task]


@pytest.fixture
def write_dataset(tmp_path):
    """Write public files, with labels for training only; return the dataset and test labels."""

    def write(features, labels, kind, task="binary", name="toy"):
        directory = tmp_path / f"{kind}-{task}" / name.upper()
        directory.mkdir(parents=True)
        for split, rows in features.items():
            (directory / f"{name}_{split}.data").write_bytes(FORMATS[kind].write(rows))
        (directory / f"{name}_train.labels").write_text("".join(f"{y}\n" for y in labels["train"]))
        train, types = features["train"], ()
        if kind == "table":
            types = tuple("number" if each.is_numeric() else "text" for each in train.dtypes)
        width = None if isinstance(train, list) else train.shape[1]
        rows = {split: len(each) for split, each in labels.items()}
        alphabet = get_alphabet(train) if kind == "letters" else ""
        param = Param(kind, width, rows, task, column_types=types, alphabet=alphabet)
        (directory / f"{name}.param").write_bytes(write_param(param))
        return load_dataset(directory), labels["test"]

    return write


@pytest.fixture
def toy(write_dataset):
    def make(kind="dense", task="binary"):
        rng = np.random.default_rng(0)
        levels = {split: rng.integers(3, size=rows) for split, rows in ROWS.items()}
        features = {split: make_features(kind, level, rng) for split, level in levels.items()}
        labels = {split: make_labels(task, level) for split, level in levels.items()}
        return write_dataset(features, labels, kind, task)

    return make
