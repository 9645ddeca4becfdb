import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, r2_score

from baselines.registry import LEARNERS, VECTOR_KINDS
from baselines.runner.training import run_learner

GENERAL = sorted(set(LEARNERS) - {"majority", "prior"})
# Preprocessing is shared, so one learner meets every kind and the rest a dense and a sparse one.
CASES = (
    [("logistic", kind, "binary") for kind in sorted(VECTOR_KINDS)]
    + [
        (name, kind, task)
        for name in GENERAL
        for kind, task in [
            ("table", "multiclass"),
            ("sparse-binary", "binary"),
            ("text", "regression"),
        ]
        if task in LEARNERS[name].tasks and kind in LEARNERS[name].kinds
    ]
    + [("auto", "table", "binary"), ("auto", "table", "regression"), ("auto", "smiles", "binary")]
)


@pytest.mark.parametrize(("name", "kind", "task"), CASES)
@pytest.mark.full_size
def test_learner_fits_strong_signal(toy, name, kind, task):
    dataset, truth = toy(kind, task)
    values = run_learner(name, [dataset]).predictions["toy", "test"].values
    score = r2_score if task == "regression" else balanced_accuracy_score
    assert score(truth, values) > 0.85


def test_majority_predicts_most_frequent_class_and_guesses_chance_ber(toy):
    dataset, _ = toy("table")
    run = run_learner("majority", [dataset])
    prediction = run.predictions["toy", "test"]
    assert set(prediction.values) == {-1}
    assert prediction.scores == pytest.approx(np.mean(dataset.labels() == 1))
    assert run.guesses == {"toy": 0.5}


def test_majority_predicts_mean_for_regression(toy):
    dataset, _ = toy("text", "regression")
    values = run_learner("majority", [dataset]).predictions["toy", "valid"].values
    assert values == pytest.approx(dataset.labels().mean())


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.full_size
def test_auto_finds_interaction_among_noisy_columns(write_dataset, task):
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(400, 2))
    X = np.hstack([causes.repeat(10, axis=1), np.zeros((400, 390))])
    X += rng.normal(scale=0.3, size=X.shape)
    radius = np.hypot(*causes.T)
    y = radius if task == "regression" else np.where(radius > 1.2, 1, -1)
    splits = {"train": slice(150), "valid": slice(150, 160), "test": slice(160, None)}
    features, labels = ({split: each[rows] for split, rows in splits.items()} for each in (X, y))
    dataset, truth = write_dataset(features, labels, "dense", task)
    values = run_learner("auto", [dataset]).predictions["toy", "test"].values
    score = r2_score if task == "regression" else balanced_accuracy_score
    assert score(truth, values) > 0.8
