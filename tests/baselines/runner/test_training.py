import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score

from baselines.runner.training import list_unsupported_reasons, run_learner
from client.entry import write_entry
from client.errors import InputError


def make_splits(values, train, test):
    return {"train": values[:train], "valid": values[:10], "test": values[train : train + test]}


def remove_data_files(dataset, **params):
    for path in dataset.directory.glob("*.data"):
        path.unlink()
    return replace(dataset, param=replace(dataset.param, **params))


@pytest.fixture
def overlapping(write_dataset):
    """One row in ten is positive, and lies 1.5 standard deviations from the rest."""
    rng = np.random.default_rng(0)
    y = np.where(rng.random(8000) < 0.1, 1, -1)
    X = rng.normal(size=(8000, 3)) + [1.5, 0, 0] * (y[:, None] > 0)
    return write_dataset(make_splits(X, 3000, 5000), make_splits(y, 3000, 5000), "dense")


def test_threshold_optimizes_ranking_metric(overlapping):
    dataset, truth = overlapping
    scorers = {"ber": balanced_accuracy_score, "accuracy": accuracy_score, "f1": f1_score}
    runs = {name: run_learner("logistic", [dataset], metrics={"TOY": name}) for name in scorers}
    for name, score in scorers.items():
        scores = {key: score(truth, r.predictions["toy", "test"].values) for key, r in runs.items()}
        assert scores.pop(name) > max(scores.values())


def test_scores_are_calibrated_and_guess_is_near_bayes_error(overlapping):
    dataset, _ = overlapping
    run = run_learner("logistic", [dataset])
    exact = 1 / (1 + 9 * np.exp(1.5**2 / 2 - 1.5 * dataset.features("test")[:, 0]))
    assert np.abs(run.predictions["toy", "test"].scores - exact).mean() < 0.015
    assert run.guesses["toy"] == pytest.approx(0.2266, abs=0.03)  # the normal tail beyond 0.75


def test_seed_makes_entry_byte_identical(toy):
    dataset, _ = toy("table")

    def build_entry(seed):
        run, archive = run_learner("forest", [dataset], seed=seed), io.BytesIO()
        write_entry(archive, run.predictions, run.guesses)
        return archive.getvalue()

    assert build_entry(1) == build_entry(1) != build_entry(2)


def test_run_predicts_every_split_and_reports_settings_and_progress(toy):
    steps = []
    run = run_learner("lssvm", [toy()[0]], seed=3, progress=lambda *step: steps.append(step))
    rows = {split: len(each.values) for (_, split), each in run.predictions.items()}
    assert rows == {"train": 120, "valid": 20, "test": 200}
    assert steps == [("TOY: training", 0), ("TOY: predicting", 0.7), ("Done", 1)]
    for part in ["TOY: LS-SVM (", "ridge", "Seed 3", f"Running time {run.seconds:.1f} s"]:
        assert part in run.method


def test_regression_is_clipped_to_training_range(write_dataset):
    x = np.arange(100.0)
    dataset, _ = write_dataset(
        make_splits(x[:, None], 50, 50), make_splits(x, 50, 50), "dense", "regression"
    )
    assert run_learner("logistic", [dataset]).predictions["toy", "test"].values.max() == 49


@pytest.mark.parametrize(
    ("learner", "params", "reason"),
    [
        ("naive_bayes", {"task": "regression"}, "its task is regression, not binary or multiclass"),
        ("prior", {"kind": "sparse-binary"}, "its data is sparse-binary, not dense or smiles"),
        ("prior", {}, "it knows only ADA, GINA, HIVA, NOVA, SYLVA"),
        ("auto", {"rows": {"train": 10**11, "valid": 1, "test": 1}}, "GB of memory, and there is"),
        ("auto", {"rows": {"train": 4, "valid": 1, "test": 1}}, "it has 4 training rows"),
        ("oracle", {}, "There is no learner named 'oracle'. Choose from auto, "),
    ],
)
def test_unsupported_dataset_is_rejected_without_reading_rows(toy, learner, params, reason):
    dataset = remove_data_files(toy()[0], **params)
    [message] = list_unsupported_reasons(learner, [dataset])
    assert reason in message
    with pytest.raises(InputError) as error:
        run_learner(learner, [dataset])
    assert str(error.value) == message


@pytest.mark.parametrize(
    ("labels", "reason"),
    [(["a"] * 299 + ["b"], "more than one class"), (list(range(150)) * 2, "it has 150 classes")],
)
def test_unlearnable_labels_raise_input_error(write_dataset, labels, reason):
    X = np.ones((310, 1))
    dataset, _ = write_dataset(
        make_splits(X, 300, 10), make_splits(labels * 2, 300, 10), "dense", "multiclass"
    )
    with pytest.raises(InputError, match=f"logistic cannot learn TOY: .*{reason}"):
        run_learner("logistic", [dataset])


def test_singleton_class_does_not_prevent_training(write_dataset):
    y = np.array(["alone"] + ["left", "right"] * 30)
    X = (y[:, None] == ["left", "right"]).astype(int)
    dataset, truth = write_dataset(
        make_splits(X, 41, 20), make_splits(y, 41, 20), "dense", "multiclass"
    )
    for learner in ("logistic", "logitboost"):
        values = run_learner(learner, [dataset]).predictions["toy", "test"].values
        assert values.tolist() == truth.tolist()


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("dense", np.full((20, 2), 7)),
        ("sparse-binary", sparse.csr_matrix((20, 5), dtype=int)),
        ("text", [""] * 20),
        ("smiles", ["not-a-molecule"] * 20),
        (
            "table",
            pl.DataFrame({"a": [None] * 20, "b": ["x"] * 20}, {"a": pl.Float64, "b": pl.String}),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_uninformative_features_give_even_odds(write_dataset, kind, rows):
    dataset, _ = write_dataset(make_splits(rows, 10, 10), make_splits([1, -1] * 10, 10, 10), kind)
    scores = run_learner("lssvm", [dataset]).predictions["toy", "test"].scores
    assert scores == pytest.approx(0.5, abs=0.05)


def test_support_check_imports_no_ml_library(toy):
    script = (
        "import sys; from baselines.runner.training import LEARNERS, list_unsupported_reasons;"
        "from client.data import load_dataset;"
        "[list_unsupported_reasons(name, [load_dataset(sys.argv[1])]) for name in LEARNERS];"
        "print({'sklearn', 'scipy', 'rdkit'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, toy()[0].directory]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[3], text=True) == "set()\n"
