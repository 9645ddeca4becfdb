import shutil
import zipfile

import polars as pl
import pytest
from sklearn.metrics import accuracy_score

from datasets import public_tables
from datasets.launch_check import check_launch
from datasets.loader import open_directory
from tests.support.table_datasets import TASK_METRICS, write_table_challenge


def run_check(root):
    with open_directory(root) as directory:
        return check_launch(directory)


def get_blocker(root):
    [blocker] = run_check(root).blockers
    return blocker


def edit_table(path, edit):
    edit(pl.read_csv(path)).write_csv(path)


@pytest.fixture
def challenge(tmp_path):
    return write_table_challenge(tmp_path)


@pytest.mark.parametrize(
    ("task", "layout"),
    [("binary", "files"), ("multiclass", "usage"), ("regression", "valid"), ("multilabel", "test")],
)
@pytest.mark.parametrize("has_train", [True, False])
def test_clean_challenge_is_ready(tmp_path, task, layout, has_train):
    keys = {
        "has_train": has_train,
        "has_sample": has_train,
        "dataset": {"group_column": "household"},
    }
    write_table_challenge(tmp_path, task, layout, **keys)
    report = run_check(tmp_path)
    [view], metric = report.views, TASK_METRICS[task][0]
    assert (report.blockers, view.warnings) == ([], [])
    scores = {row.label: row.values[metric] for row in view.rows}
    assert scores["Perfect entry"] == (task != "regression")
    assert scores["Random entry"] != scores["Perfect entry"]
    assert scores["Error bar"] > 0


def test_constant_entry_has_scikit_learns_value(challenge):
    [view] = run_check(challenge.root).views
    commonest = challenge.get_solution("train")["target"].mode()[0]
    for row in (row for row in view.rows if row.label == "Constant entry"):
        truth = challenge.get_solution(row.split)["target"]
        assert row.values["accuracy"] == pytest.approx(
            accuracy_score(truth, [commonest] * len(truth))
        )


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pl.col("target"), "'target' of test.csv reveals the labels"),
        (
            (pl.col("target") == "yes").cast(int).alias("left"),
            "'left' of test.csv reveals the labels",
        ),
        (pl.col("Usage"), "'Usage' of test.csv reveals which rows are public"),
        ((pl.col("Usage") == "Public").alias("fold"), "'fold' of test.csv reveals which rows"),
    ],
)
def test_secret_column_in_test_table_is_a_leak(challenge, column, expected):
    challenge.get_solution().select("id", "x1", column).write_csv(
        challenge.root / "public/test.csv"
    )
    assert expected in get_blocker(challenge.root)


@pytest.mark.parametrize("task", TASK_METRICS)
def test_sample_submission_equal_to_solution_is_a_leak(tmp_path, task):
    challenge = write_table_challenge(tmp_path, task)
    challenge.make_submission().write_csv(tmp_path / "public/sample_submission.csv")
    assert "sample submission sample_submission.csv holds the labels" in get_blocker(tmp_path)


def test_sample_submission_with_perfect_class_probabilities_is_a_leak(tmp_path):
    challenge = write_table_challenge(tmp_path, "multiclass", dataset={"metrics": ["log_loss"]})
    columns = ((pl.col("target") == name).cast(float).alias(name) for name in ("cat", "dog", "owl"))
    sample = challenge.get_solution().select("id", *columns)
    sample.write_csv(tmp_path / "public/sample_submission.csv")
    assert "holds the labels" in get_blocker(tmp_path)


def test_undefined_ranking_metric_is_an_error(tmp_path):
    write_table_challenge(tmp_path, dataset={"metrics": ["auc"]})
    path = tmp_path / "secret/solution.csv"
    path.write_text(path.read_text().replace("yes,Public", "no,Public"))
    assert "AUC is undefined on the validation split" in get_blocker(tmp_path)


def test_copy_of_solution_is_a_leak(challenge):
    shutil.copy(challenge.root / "secret/solution.csv", challenge.root / "public/notes.bak")
    assert "notes.bak is a copy of the solution" in get_blocker(challenge.root)


def test_hidden_rows_past_the_head_of_the_training_table_are_a_leak(challenge, monkeypatch):
    monkeypatch.setattr(public_tables, "HEAD_BYTES", 500)
    hidden = challenge.get_solution("test")[:30].select("id", "x1", "x2", "target")
    edit_table(challenge.root / "public/train.csv", lambda train: pl.concat([train, hidden]))
    assert "'target' of train.csv reveals the labels" in get_blocker(challenge.root)


def test_training_ids_that_equal_hidden_ids_by_coincidence_are_no_leak(challenge):
    ids = challenge.get_solution()["id"][:120]
    edit_table(challenge.root / "public/train.csv", lambda train: train.with_columns(ids))
    assert run_check(challenge.root).blockers == []


@pytest.mark.parametrize("columns", [{"id": "key", "target": "y"}, {"target": "y"}])
def test_labels_inside_a_zip_are_a_leak(challenge, columns):
    with zipfile.ZipFile(challenge.root / "public/extra.zip", "w") as archive:
        labels = challenge.get_solution().select(list(columns)).rename(columns)
        archive.writestr("old/y.csv", labels.write_csv())
    assert "'y' of extra.zip/old/y.csv reveals the labels" in get_blocker(challenge.root)


@pytest.mark.parametrize(("column", "secret"), [("target", "the labels"), ("Usage", "which rows")])
class TestOrder:
    def test_of_rows(self, challenge, column, secret):
        challenge.get_solution().sort(column, maintain_order=True).select("id", "x1").write_csv(
            challenge.root / "public/test.csv"
        )
        assert f"position in test.csv predicts {secret}" in get_blocker(challenge.root)

    def test_of_ids(self, challenge, column, secret):
        ids = challenge.get_solution().sort(column, maintain_order=True)["id"]
        for name in ("secret/solution.csv", "public/test.csv", "public/sample_submission.csv"):
            renumbered = pl.col("id").replace_strict(ids, list(range(len(ids))))
            edit_table(challenge.root / name, lambda table, ids=renumbered: table.with_columns(ids))
        assert f"order of the ids predicts {secret}" in get_blocker(challenge.root)

    def test_of_directories(self, challenge, column, secret):
        with zipfile.ZipFile(challenge.root / "public/images.zip", "w") as archive:
            for name, directory in challenge.get_solution().select("id", column).rows():
                archive.writestr(f"{directory}/{name}.png", b"")
        assert f"reveal {secret}" in get_blocker(challenge.root)


def test_table_with_the_ids_of_one_split_is_a_leak(challenge):
    challenge.get_solution("valid").select("id").write_csv(
        challenge.root / "public/leaderboard.csv"
    )
    assert "leaderboard.csv has the ids of one split only" in get_blocker(challenge.root)


@pytest.mark.parametrize(
    ("name", "edit", "expected"),
    [
        ("test", lambda table: table[2:], "test.csv lacks 2 ids ('c0"),
        (
            "test",
            lambda table: pl.concat([table, table[0].with_columns(id=pl.lit("new"))]),
            "The solution lacks 1 id ('new') of test.csv",
        ),
        ("sample_submission", lambda table: table[2:], "sample_submission.csv is rejected"),
    ],
)
def test_ids_that_differ_from_the_solution_are_an_error(challenge, name, edit, expected):
    edit_table(challenge.root / f"public/{name}.csv", edit)
    report = run_check(challenge.root)
    assert report.leaks == []
    [error] = report.errors
    assert expected in error


def test_rows_repeated_from_the_training_table_are_counted(challenge):
    repeated = challenge.get_solution("test")[:7].select(pl.col("id") + "t", "x1", "x2", "target")
    edit_table(challenge.root / "public/train.csv", lambda train: pl.concat([train, repeated]))
    [warning] = run_check(challenge.root).views[0].warnings
    assert warning.startswith("7 of the 100 test rows")


def test_training_table_without_the_target_is_reported(challenge):
    edit_table(challenge.root / "public/train.csv", lambda train: train.drop("target"))
    [warning] = run_check(challenge.root).views[0].warnings
    assert warning.startswith("Found no targets in train.csv")
