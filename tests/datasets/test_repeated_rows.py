"""Rows that repeat training examples, against rows whose features match by chance."""

import numpy as np
import polars as pl
import pytest

from datasets.loader import open_directory
from datasets.repeated_rows import find_rows_in_train
from tests.support.table_datasets import TASK_METRICS

TRAIN_COUNT, TEST_COUNT = 1500, 500
SETTINGS = """slug = "toy"
title = "Toy"

[[datasets]]
name = "toy"
task = "{task}"
metrics = ["{metric}"]
solution = "secret/solution.csv"
data_directory = "public"
"""


def match_rows(root, levels, task="binary", copy_count=0, noise=1.0, threshold=0.0, seed=0):
    """Each feature has that many `levels`. The first test rows are copies of training rows."""
    rng, row_count = np.random.default_rng(seed), TRAIN_COUNT + TEST_COUNT
    features = {f"x{i}": rng.integers(count, size=row_count) for i, count in enumerate(levels)}
    signal = sum((x - x.mean()) / x.std() for x in features.values()) / len(levels) ** 0.5
    signal += noise * rng.normal(size=row_count)
    target = (signal > threshold).astype(int) if task == "binary" else signal
    indices = np.arange(row_count)
    indices[TRAIN_COUNT : TRAIN_COUNT + copy_count] = 1 + np.arange(copy_count)
    rows = pl.DataFrame(features | {"target": target})[indices].with_row_index("id")
    rows = rows.with_columns(pl.when(pl.col("id") > 0).then("target"))  # one row is unlabelled
    test = rows[TRAIN_COUNT:]
    for path, frame in [
        ("public/train.csv", rows[:TRAIN_COUNT]),
        ("public/test.csv", test.drop("target").reverse()),
        ("secret/solution.csv", test.select("id", "target")),
    ]:
        (root / path).parent.mkdir(exist_ok=True)
        frame.write_csv(root / path)
    (root / "challenge.toml").write_text(SETTINGS.format(task=task, metric=TASK_METRICS[task][0]))
    with open_directory(root) as directory:
        return find_rows_in_train(directory.track_datasets["main", "toy"])["test"]


@pytest.mark.parametrize("levels", [[2, 3], [60, 50, 4], [100, 100, 50]])
@pytest.mark.parametrize("settings", [{}, {"threshold": 2.5}, {"task": "regression"}])
def test_chance_matches_are_not_counted(tmp_path, levels, settings):
    assert match_rows(tmp_path, levels, **settings) is None


@pytest.mark.parametrize(
    ("levels", "copy_count", "settings"),
    [
        ([10**6] * 4, 1, {}),
        ([10**6] * 4, 40, {"threshold": 2.5}),
        ([10**6] * 4, 3, {"task": "regression"}),
        ([10**9], 40, {}),
        ([10**9], 40, {"task": "regression"}),
        ([2] * 40, 5, {}),
    ],
)
def test_copies_are_counted(tmp_path, levels, copy_count, settings):
    assert match_rows(tmp_path, levels, copy_count=copy_count, **settings) == (copy_count, True)


def test_coarse_features_that_determine_the_label_are_counted(tmp_path):
    assert match_rows(tmp_path, [3, 4], noise=0) == (TEST_COUNT, True)


def test_copies_among_chance_matches_are_reported_without_a_verdict(tmp_path):
    matches = match_rows(tmp_path, [8] * 6, copy_count=50, threshold=3.5)
    assert matches.row_count >= 50
    assert not matches.reveals_labels
