import io
import re

import numpy as np
import pytest
from django.core.management import call_command
from sklearn.metrics import accuracy_score, average_precision_score

from baselines.registry import LEARNERS, Job, Learner
from baselines.runner import training
from baselines.runner.cross_validation import RowSubset, cross_validate
from baselines.vectors import dense_network
from client.errors import InputError
from client.formats.symbols import Sequences
from datasets.recipes.spice.problems import sample_prefixes
from datasets.recipes.sticky import strings
from scoring.entries import PredictionSchema, read_entry


def run_command(*arguments):
    out = io.StringIO()
    call_command(*map(str, arguments), stdout=out, stderr=io.StringIO())
    return out.getvalue()


def parse_row(output, label):
    return re.split(r"  +", re.search(rf"^{label}  +(.*)", output, re.MULTILINE)[1])


@pytest.mark.parametrize(("learner", "kind"), [("logistic", "table"), ("kmer", "letters")])
def test_saved_model_matches_in_memory_model(toy, tmp_path, monkeypatch, learner, kind):
    monkeypatch.setattr(training, "BATCH_ROWS", 64)
    (dataset, truth), model = toy(kind), tmp_path / "model"
    expected = training.run_learner(learner, [dataset], metrics={"toy": "apr"}).predictions[
        "toy", "test"
    ]
    run_command("train_model", learner, dataset.directory, model, "--metrics", "apr")

    upload = [
        ("toy_valid.csv", io.BytesIO(run_command("predict", model, dataset.directory).encode()))
    ]
    entry = read_entry(upload, {"toy": PredictionSchema("binary", ["ber"], {"valid": len(truth)})})
    assert entry.predictions["toy", "valid"]["score"].to_numpy() == pytest.approx(expected.scores)

    (tmp_path / "toy_test.labels").write_text("".join(f"{label}\n" for label in truth))
    options = ["--labels", tmp_path, "--metrics", "apr", "accuracy"]
    output = run_command("test_model", model, dataset.directory, *options)
    assert parse_row(output, "APR") == [f"{average_precision_score(truth, expected.scores):.4f}"]
    assert parse_row(output, "Accuracy") == [f"{accuracy_score(truth, expected.values):.4f}"]


def test_invalid_arguments_are_rejected_with_cause(toy, tmp_path):
    (dataset, _), (other, _), model = toy("dense"), toy("letters"), tmp_path / "model"
    run_command("train_model", "majority", dataset.directory, model)
    (truncated := tmp_path / "cut").write_bytes(model.read_bytes()[:-9])
    for arguments, message in [
        (("predict", model, other.directory), "data type is dense"),
        (("predict", truncated, dataset.directory), "not a complete model"),
        (("predict", dataset.path("train"), dataset.directory), "not a complete model"),
        (("test_model", model, dataset.directory), "--labels"),
        (("train_model", "majority", dataset.directory, dataset.path("train")), "not a model"),
        (("train_model", "kmer", dataset.directory, model), "cannot learn"),
        (
            ("cross_validate", "majority", dataset.directory, "--metrics", "rmse"),
            "no binary metric",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            run_command(*arguments)


def test_failed_training_keeps_existing_model_file(toy, tmp_path):
    (dataset, _), model = toy("letters"), tmp_path / "model"
    run_command("train_model", "kmer", dataset.directory, model)
    before = model.read_bytes(), sorted(tmp_path.iterdir())
    dataset.path("train").write_text("?")
    with pytest.raises(InputError, match="line 1"):
        run_command("train_model", "kmer", dataset.directory, model)
    assert (model.read_bytes(), sorted(tmp_path.iterdir())) == before


@pytest.mark.parametrize("kind", ["letters", "text", "table", "sparse-binary"])
def test_each_row_is_held_out_exactly_once(toy, kind):
    class RecordingModel:
        def fit(self, X, y):
            self.seen = y
            return self

        def predict(self, X):
            return np.full(len(X) if kind == "text" else X.shape[0], self.seen.sum())

    dataset, _ = toy(kind, "regression")
    learner = Learner("memory", "", "", lambda job: RecordingModel())
    folds = list(cross_validate(learner, Job(dataset, "rmse", 0)))
    assert sorted(np.concatenate([fold.rows for fold in folds])) == list(range(120))
    for fold in folds:
        assert fold.prediction.values.tolist() == [dataset.labels().sum() - fold.truth.sum()] * 24


def test_row_subset_streams_selected_rows_and_labels(toy):
    (dataset, _), rows = toy("letters"), np.array([0, 6, 7, 50, 119])
    X, y = map(np.concatenate, zip(*RowSubset.from_rows(dataset, rows).examples(7), strict=True))
    assert np.array_equal(X, dataset.features("train")[rows])
    assert (y == dataset.labels()[rows]).all()


def test_cross_validate_prints_folds_and_confusion_matrix(toy):
    dataset, _ = toy("letters", "multiclass")
    output = run_command("cross_validate", "majority", dataset.directory, "--metrics", "accuracy")
    names, counts = np.unique(dataset.labels(), return_counts=True)
    assert parse_row(output, "Mean") == [f"{counts.max() / 120:.4f}"]
    assert sum(map(int, parse_row(output, names[0]))) == counts[0]


def test_cross_validate_scores_prefixes_of_held_out_sequences(write_dataset):
    rows, splits = Sequences.from_rows([[0, 1, 2, 3]] * 60, 4), ("train", "valid", "test")
    labels = dict.fromkeys(splits, sample_prefixes(rows, np.random.default_rng(0))[1])
    dataset, _ = write_dataset(dict.fromkeys(splits, rows), labels, "symbols", "next_symbol")
    assert parse_row(run_command("cross_validate", "ngram", dataset.directory), "Mean") == [
        "1.0000"
    ]


@pytest.mark.full_size
def test_five_layers_learns_nonstick_class(write_dataset, monkeypatch):
    monkeypatch.setattr(dense_network, "STEP_COUNT", 2200)
    X, y = strings.generate_uniform(12_500, np.random.default_rng(0))
    splits = {"train": slice(500, None), "valid": slice(10), "test": slice(500)}
    features, labels = ({s: each[r] for s, r in splits.items()} for each in (X, y == "NONSTICK"))
    labels = {split: np.where(each, "no", "yes") for split, each in labels.items()}
    dataset, truth = write_dataset(features, labels, "letters", "multiclass")
    model = training.train_model(LEARNERS["five_layers"], Job(dataset, "accuracy", 0))
    assert len(model.network_.coefs_) == 5
    assert accuracy_score(truth, training.predict_split(model, dataset, "test").values) > 0.95


def test_sticky_study_prints_three_sections(monkeypatch):
    monkeypatch.setattr(dense_network, "MAX_EPOCHS", 2)
    output = run_command("sticky_study", "--rows", 640)
    assert re.findall(r"^(\d)\. ", output, re.MULTILINE) == ["1", "2", "3"]
    assert re.findall(r"^32,[\d,]+ +(\d+)", output, re.MULTILINE) == ["10", "40", "160", "640"]
    folds = [float(parse_row(output, f"Fold {number}")[0]) for number in range(1, 6)]
    assert float(parse_row(output, "Mean of the folds")[0]) == pytest.approx(
        np.mean(folds), abs=1e-4
    )
