"""Read and score an entry, against numpy.loadtxt with scikit-learn's metrics."""

import io
import zipfile
from collections.abc import Callable, Mapping
from functools import partial
from timeit import timeit

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from scoring.entries import PredictionSchema, read_entry
from scoring.metrics import evaluate_metrics, get_reported_metrics

Labels = Mapping[tuple[str, str], np.ndarray]
Results = dict[tuple[str, str], tuple[float, float]]

METRICS = ["ber", "auc"]
# Rows of train, valid and test, and the share of positives.
DATASETS = {
    "ada": (4147, 415, 41471, 0.248),
    "gina": (3153, 315, 31532, 0.492),
    "hiva": (3704, 370, 37046, 0.035),
    "nova": (1754, 175, 17537, 0.284),
    "sylva": (13086, 1309, 130857, 0.062),
}


def main() -> None:
    """Both methods start from the zip in memory."""
    rng = np.random.default_rng(0)
    labels = {
        (name, split): np.where(rng.random(rows) < share, 1, -1).astype(np.int8)
        for name, (*sizes, share) in DATASETS.items()
        for split, rows in zip(("train", "valid", "test"), sizes, strict=True)
    }
    expected = {
        name: PredictionSchema(
            "binary",
            METRICS,
            {split: len(truth) for (owner, split), truth in labels.items() if owner == name},
            labels[name, "train"],
            {"other": rng.permutation(labels[name, "train"])},
        )
        for name in DATASETS
    }
    entries = {
        "complete entry, 30 files": make_entry(labels, "%.6f", rng),
        "the same at numpy.savetxt's 19 digits": make_entry(labels, "%.18e", rng),
        "one file of 415 rows": make_entry({("ada", "valid"): labels["ada", "valid"]}, None, rng),
    }
    for title, entry in entries.items():
        compare_speed(
            title,
            partial(_score_with_heldout, entry, labels, expected),
            partial(_score_with_sklearn, entry, labels),
        )


def make_entry(labels: Labels, confidence_format: str | None, rng: np.random.Generator) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for (name, split), truth in labels.items():
            scores = truth + rng.normal(size=len(truth))
            with archive.open(f"{name}_{split}.resu", "w") as file:
                np.savetxt(file, np.sign(scores), "%d")
            if confidence_format:
                with archive.open(f"{name}_{split}.conf", "w") as file:
                    np.savetxt(file, abs(scores), confidence_format)
    return content.getvalue()


def _score_with_heldout(
    entry: bytes, labels: Labels, expected: Mapping[str, PredictionSchema]
) -> Results:
    results = {}
    for key, prediction in read_entry([("e.zip", io.BytesIO(entry))], expected).predictions.items():
        metrics = get_reported_metrics("binary", METRICS, key[1])
        values = evaluate_metrics("binary", metrics, labels[key], prediction)
        results[key] = values["ber"], values["auc"]
    return results


def _score_with_sklearn(entry: bytes, labels: Labels) -> Results:
    with zipfile.ZipFile(io.BytesIO(entry)) as archive:
        columns = {file: np.loadtxt(io.BytesIO(archive.read(file))) for file in archive.namelist()}
    results = {}
    for (name, split), truth in labels.items():
        if (values := columns.get(f"{name}_{split}.resu")) is not None:
            scores = values * columns.get(f"{name}_{split}.conf", 1)
            ber = 1 - balanced_accuracy_score(truth, values)
            results[name, split] = ber, roc_auc_score(truth, scores)
    return results


def compare_speed(
    title: str,
    ours: Callable[[], dict],
    reference: Callable[[], dict],
    rounds: int = 30,
    tolerance: float = 1e-9,
) -> None:
    """They take turns, so that a busy machine slows both alike."""
    actual, expected = ours(), reference()
    for key in actual | expected:
        np.testing.assert_allclose(actual[key], expected[key], tolerance)
    times = [[timeit(method, number=1) for method in (ours, reference)] for _ in range(rounds)]
    own, other = np.median(times, axis=0) * 1e3
    print(f"{title}: {own:.2f} ms against {other:.2f} ms ({other / own:.1f}x)", flush=True)
