"""Labels of one dataset in the public files of another dataset of the same phase."""

import shutil

import numpy as np
import polars as pl
import pytest

from datasets.label_leaks import find_label_leaks
from datasets.loader import open_directory
from datasets.spec import parse_spec, serialize_spec
from datasets.splitting import split_consecutively
from datasets.writer import Features, create_directory
from tests.support.zoo_challenge import write_zoo_directory

NAMES, TRAIN_ROW_COUNT, ROW_COUNT = ("ant", "bee"), 100, 300
OWNER = "That file belongs to the dataset ant."


def make_rows(seed=0):
    """The ids are 1..n, and each dataset's target is in the column with its name."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=ROW_COUNT).round(3)
    targets = {name: np.where(x + rng.normal(size=ROW_COUNT) > 0, 1, -1) for name in NAMES}
    return pl.DataFrame({"id": np.arange(ROW_COUNT) + 1, "x": x, **targets})


def write_tables(root, ant, bee, ant_columns=(), bee_directory="bee"):
    """The first rows of each frame are its training rows."""
    datasets = []
    for name, rows, extra in [("ant", ant, ant_columns), ("bee", bee, ())]:
        public = root / (directory := bee_directory if name == "bee" else name)
        public.mkdir(exist_ok=True)
        train, test = rows[:TRAIN_ROW_COUNT], rows[TRAIN_ROW_COUNT:]
        train.select("id", "x", *extra, target=name).write_csv(public / f"{name}_train.csv")
        test.select("id", "x", *extra).write_csv(public / "test.csv")
        test.select("id", target=name).write_csv(root / f"{name}.csv")
        keys = {"name": name, "metrics": ["accuracy"], "solution": f"{name}.csv"}
        datasets.append(keys | {"data_directory": directory})
    spec = parse_spec({"slug": "toy", "title": "Toy", "datasets": datasets})
    (root / "challenge.toml").write_text(serialize_spec(spec))


def write_2006_layout(root, kind, ant, bee, ant_columns=(), bee_seed=0):
    datasets = [{"name": name, "metrics": ["ber"]} for name in NAMES]
    spec = parse_spec({"slug": "toy", "title": "Toy", "datasets": datasets})
    with create_directory(root, spec) as writer:
        for name, rows, extra, seed in [("ant", ant, ant_columns, 0), ("bee", bee, (), bee_seed)]:
            table, splits = rows.select("id", "x", *extra), split_consecutively([100] * 3)
            features = Features(kind, table if kind == "table" else table.to_numpy(), "")
            rng = np.random.default_rng(seed)
            writer.add_view("main", name, features, rows[name].to_numpy(), splits, rng)


def find_leaks(root):
    with open_directory(root) as directory:
        return find_label_leaks(directory)


def test_features_must_not_hold_another_datasets_target(tmp_path):
    write_tables(tmp_path, make_rows(), make_rows(), ant_columns=["bee"])
    assert find_leaks(tmp_path) == [
        f"bee: The column 'bee' of test.csv reveals the labels. Remove it. {OWNER}"
    ]


def test_training_file_must_not_hold_another_datasets_test_rows(tmp_path):
    rows = make_rows().with_columns(ant="bee")
    write_tables(tmp_path, rows.reverse(), rows)
    leak = f"bee: The column 'target' of ant_train.csv reveals the labels. Remove it. {OWNER}"
    assert leak in find_leaks(tmp_path)


def test_solution_must_not_be_in_another_datasets_directory(tmp_path):
    write_tables(tmp_path, make_rows(), make_rows(1))
    shutil.copy(tmp_path / "bee.csv", tmp_path / "ant/extra.csv")
    assert find_leaks(tmp_path) == [
        f"bee: The public file extra.csv is a copy of the solution. Remove it. {OWNER}"
    ]


@pytest.mark.parametrize("bee_directory", ["ant", "bee"])
def test_tasks_may_share_features(tmp_path, bee_directory):
    write_tables(tmp_path, make_rows(), make_rows(), bee_directory=bee_directory)
    assert find_leaks(tmp_path) == []


def test_unrelated_datasets_may_share_ids(tmp_path):
    write_tables(tmp_path, make_rows().reverse(), make_rows(1), ant_columns=["bee"])
    assert find_leaks(tmp_path) == []


def test_file_name_is_reported_once(tmp_path):
    write_tables(tmp_path, make_rows(), make_rows(1))
    (tmp_path / "ant/solution.json").write_text("{}")
    [leak] = find_leaks(tmp_path)
    assert leak.startswith("ant: The public file solution.json is named like")


@pytest.mark.parametrize(("kind", "bee_seed"), [("dense", 0), ("table", 0), ("table", 1)])
@pytest.mark.parametrize("has_same_rows", [False, True])
def test_2006_features_must_not_hold_another_datasets_target(
    tmp_path, kind, bee_seed, has_same_rows
):
    bee = make_rows(0 if has_same_rows else 1)
    write_2006_layout(root := tmp_path / "toy", kind, make_rows(), bee, ["bee"], bee_seed)
    leaks = find_leaks(root)
    assert all(leak.startswith("bee: ") and leak.endswith(OWNER) for leak in leaks)
    assert any("ant_test.data" in leak for leak in leaks) == bool(leaks) == has_same_rows


def test_2006_training_labels_must_not_be_another_datasets_test_labels(tmp_path):
    rows = make_rows().with_columns(ant="bee")
    write_2006_layout(root := tmp_path / "toy", "table", rows.reverse(), rows)
    assert any(leak.startswith("bee: ") and "ant_train" in leak for leak in find_leaks(root))


def test_2006_labels_must_not_be_in_another_datasets_directory(tmp_path):
    write_2006_layout(root := tmp_path / "toy", "dense", make_rows(), make_rows(1))
    text = (root / "secret/main/bee_test.labels").read_text()
    (root / "public/main/ANT/extra.txt").write_text(f"label\n{text}")
    assert find_leaks(root) == [
        f"bee: The public file extra.txt holds validation or test labels. Remove it. {OWNER}"
    ]


@pytest.mark.full_size
def test_unrelated_datasets_of_every_kind_and_task_reveal_nothing_about_each_other(tmp_path):
    leaks = find_leaks(write_zoo_directory(tmp_path / "zoo"))
    assert [leak for leak in leaks if "belongs to the dataset" in leak] == []
