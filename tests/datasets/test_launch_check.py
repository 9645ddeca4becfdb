from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from client.formats.param import Param, write_param
from datasets.launch_check import LaunchReport, check_launch
from datasets.loader import open_directory
from datasets.recipes import build_recipe
from datasets.spec import parse_spec
from datasets.splitting import split_consecutively
from datasets.writer import Features, create_directory
from scoring.metrics import get_metrics
from scoring.statistics.bootstrap_bars import estimate_standard_errors
from scoring.tasks import TASKS
from tests.support.table_datasets import write_table_challenge

CLASSES = {"binary": [-1, 1], "multiclass": ["a", "b", "c"], "regression": np.arange(100.0)}


def run_launch_check(tmp_path, task, test_labels=None, rows=600, copied=0):
    """Check a directory whose test split has these labels, and `copied` rows from train."""
    rng = np.random.default_rng(0)
    datasets = [{"name": "toy", "task": task, "metrics": TASKS[task].default_metrics}]
    spec = parse_spec({"slug": "toy", "title": "Toy", "datasets": datasets})
    numbers = np.arange(400 + rows)
    splits = dict(
        zip(["train", "valid", "test"], np.split(numbers.copy(), [200, 400]), strict=True)
    )
    numbers[400 : 400 + copied] = numbers[:copied]
    with create_directory(tmp_path / "toy", spec) as directory:
        features = Features("dense", numbers[:, None], "")
        directory.add_view(
            "main", "toy", features, np.resize(CLASSES[task], 400 + rows), splits, rng
        )
    if test_labels is not None:
        (tmp_path / "toy/secret/main/toy_test.labels").write_text("\n".join(map(str, test_labels)))
    with open_directory(tmp_path / "toy") as directory:
        checked = LaunchReport.model_validate_json(check_launch(directory).model_dump_json())
    [report] = checked.views
    report.warnings += checked.leaks
    return report, {row.label: row.values for row in report.rows if row.split == "test"}


@pytest.mark.parametrize(
    ("task", "metric", "perfect", "constant", "random"),
    [
        ("binary", "ber", 0, 0.5, 0.5),
        ("multiclass", "accuracy", 1, 1 / 3, 1 / 3),
        ("regression", "rmse", 0, 28.87, 28.87 * 2**0.5),
    ],
)
def test_baseline_scores_match_theory(tmp_path, task, metric, perfect, constant, random):
    report, scores = run_launch_check(tmp_path, task)
    assert scores["Perfect entry"][metric] == perfect
    assert scores["Constant entry"][metric] == pytest.approx(constant, rel=0.001)
    assert scores["Random entry"][metric] == pytest.approx(random, rel=0.15)
    assert report.warnings == []
    assert all(len(row.cells) == len(report.columns) for row in report.rows)


@pytest.mark.parametrize("rows", [600, 20_000])
def test_error_bar_matches_binomial_estimate(tmp_path, rows):
    _, scores = run_launch_check(tmp_path, "binary", rows=rows)
    standard_error = (0.25 * 0.75 / rows) ** 0.5
    assert scores["Error bar"]["ber"] == pytest.approx(1.96 * standard_error, rel=0.15)


@pytest.mark.parametrize("task", CLASSES)
@pytest.mark.parametrize("pattern", ["sorted", "cycling", "drifting"])
def test_predictive_row_order_is_reported(tmp_path, task, pattern):
    labels = np.resize(CLASSES[task], 600)
    if pattern != "cycling":
        noise = np.random.default_rng(0).normal(0, 400 * (pattern == "drifting"), 600)
        labels = np.sort(labels)[np.argsort(np.arange(600) + noise)]
    [warning] = run_launch_check(tmp_path, task, labels)[0].warnings
    assert "position in the test split" in warning


def test_rows_shared_with_train_are_counted(tmp_path):
    [warning] = run_launch_check(tmp_path, "binary", copied=30)[0].warnings
    assert warning.startswith("30 of the 600 test rows (5.0%)")


def test_shared_table_rows_are_matched_by_value_across_column_types(tmp_path):
    spec = parse_spec(
        {"slug": "toy", "title": "Toy", "datasets": [{"name": "toy", "metrics": ["ber"]}]}
    )
    table, labels = pl.DataFrame({"a": range(90), "b": "x"}), np.resize([1, -1], 90)
    with create_directory(tmp_path / "toy", spec) as directory:
        splits, rng = split_consecutively([30, 30, 30]), np.random.default_rng(0)
        directory.add_view("main", "toy", Features("table", table, ""), labels, splits, rng)
    public, rows = tmp_path / "toy/public/main/TOY", [f"{number},\n" for number in range(30)]
    (public / "toy.param").write_bytes(write_param(Param("table", 2, dict.fromkeys(splits, 30))))
    (public / "toy_train.data").write_text("".join(["a,b\n0.5,x\n", *rows[1:]]))
    (public / "toy_valid.data").write_text("".join(["A,B\n", *rows]))
    (public / "toy_test.data").write_text("".join(["a,b\n", *rows]).replace(",\n", ",y\n"))
    for path in (public / "toy_train.labels", tmp_path / "toy/secret/main/toy_valid.labels"):
        path.write_text("1\n-1\n" * 15)
    with open_directory(tmp_path / "toy") as directory:
        [report] = check_launch(directory).views
    [warning] = [each for each in report.warnings if "training split too" in each]
    assert warning.startswith("29 of the 30 validation rows")


def test_constant_entry_has_an_r2_of_zero(tmp_path):
    write_table_challenge(tmp_path, "regression", "test", dataset={"metrics": ["r2"]})
    for path, shift in [("public/train.csv", 1e-4), ("secret/solution.csv", 0)]:
        rows = pl.read_csv(tmp_path / path)
        rows.with_columns(rows["target"] - rows["target"].mean() + shift).write_csv(tmp_path / path)
    with open_directory(tmp_path) as directory:
        rows = {row.label: row for row in check_launch(directory).views[0].rows}
    assert -1e-7 < rows["Constant entry"].values["r2"] < 0
    assert rows["Constant entry"].cells == ["0.000"]


def test_class_missing_from_train_is_reported(tmp_path):
    labels = np.random.default_rng(0).permutation(["a", "b", "c"] * 199 + ["z"] * 3)
    unseen, rare = run_launch_check(tmp_path, "multiclass", labels)[0].warnings
    assert "'z', which the training split lacks" in unseen
    assert "'z' has only 3" in rare


def test_error_bars_skip_resamples_with_one_class():
    def compute_recall(truth, predicted):
        return (predicted[truth == 1] == 1).sum().item() / (truth == 1).sum().item()

    metric = replace(get_metrics("binary")["accuracy"], function=compute_recall, weighted=None)
    frames = pl.DataFrame({"target": [1, 1, -1, -1]}), pl.DataFrame({"prediction": [1, -1, -1, -1]})
    assert estimate_standard_errors([metric], *frames)["accuracy"] > 0


@pytest.mark.full_size
def test_repeated_rows_of_a_recipe_cause_no_warning(tmp_path):
    """The 6-bit multiplexer has 64 distinct rows."""
    build_recipe("multiplexer", tmp_path / "multiplexer", seed=1)
    with open_directory(tmp_path / "multiplexer") as directory:
        report = check_launch(directory)
    assert [view.warnings for view in report.views] == [[]] * 4
