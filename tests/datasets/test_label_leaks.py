import gzip
import zipfile

import numpy as np
import polars as pl
import pytest

from datasets.label_leaks import find_label_leaks
from datasets.loader import open_directory
from datasets.spec import parse_spec
from datasets.splitting import split_consecutively
from datasets.writer import Features, create_directory
from scoring.tasks import TASKS

ROW_COUNTS = [200, 100, 300]
TEST_ROWS = slice(300, 600)


def make_table(task):
    """`x` predicts `target` well, but not perfectly."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=sum(ROW_COUNTS)).round(3)
    noisy = x + rng.normal(0, 0.5, len(x))
    target = {
        "binary": np.where(noisy > 0.4, 1, -1),
        "multiclass": np.array(["low", "middle", "high"])[np.digitize(noisy, [-0.5, 0.8])],
        "regression": (100 * noisy).round(2),
    }[task]
    return pl.DataFrame({"id": rng.permutation(len(x)), "x": x, "target": target})


def write_directory(path, task, columns=("id", "x"), kind="table"):
    table = make_table(task)
    datasets = [{"name": "toy", "task": task, "metrics": TASKS[task].default_metrics}]
    with create_directory(
        path, parse_spec({"slug": "toy", "title": "T", "datasets": datasets})
    ) as writer:
        rows = table.select(columns)
        features = Features(kind, rows if kind == "table" else rows.to_numpy(), "")
        labels, splits = np.array(table["target"].to_list()), split_consecutively(ROW_COUNTS)
        writer.add_view("main", "toy", features, labels, splits, np.random.default_rng(1))
    return table, path / "public/main/TOY"


def find_leaks(path):
    with open_directory(path) as directory:
        return find_label_leaks(directory)


def write_zip(table, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("notes.txt", "Read me.")
        archive.writestr("inner/key.csv", table.write_csv())


ANSWER_FILES = {
    "solution.csv": lambda table, path: table[TEST_ROWS, ["id", "target"]].write_csv(path),
    "one_column.txt": lambda table, path: table[TEST_ROWS, ["target"]].write_csv(path),
    "renamed.tsv": lambda table, path: (
        table[200:, ["id", "target"]].rename({"id": "row"}).write_csv(path, separator="\t")
    ),
    "source.csv.gz": lambda table, path: path.write_bytes(
        gzip.compress(table.write_csv().encode())
    ),
    "part.parquet": lambda table, path: table[250:450, ["id", "target"]].write_parquet(path),
    "sheet.xlsx": lambda table, path: table[TEST_ROWS].write_excel(path),
    "more.zip": lambda table, path: write_zip(table[TEST_ROWS], path),
    "y_test.npy": lambda table, path: np.save(path, np.array(table["target"][TEST_ROWS].to_list())),
}


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_only_answer_files_are_reported(tmp_path, task):
    table, public = write_directory(tmp_path / "toy", task)
    rng, test = np.random.default_rng(2), table[TEST_ROWS]
    sample = test.select("id", target=pl.Series(rng.choice(table["target"].to_list(), len(test))))
    sample.write_csv(public / "sample_submission.csv")
    table[:200].write_csv(public / "train.csv")
    test.select("id", more=pl.col("x") + rng.normal(size=len(test))).write_csv(public / "more.csv")
    (public / "questions-and-answers.md").write_text("None yet.")
    (public / "logo.png").write_bytes(rng.bytes(1000))
    assert find_leaks(tmp_path / "toy") == []

    for name, write_answers in ANSWER_FILES.items():
        write_answers(table, public / name)
    found = {leak.split()[4].partition("/")[0] for leak in find_leaks(tmp_path / "toy")}
    assert found == set(ANSWER_FILES)


@pytest.mark.parametrize(
    ("task", "kind", "column"),
    [
        ("multiclass", "table", "target"),
        ("regression", "table", "target"),
        ("binary", "dense", "3"),
        ("regression", "dense", "3"),
    ],
)
def test_target_among_features_is_reported(tmp_path, task, kind, column):
    write_directory(tmp_path / "toy", task, ["id", "x", "target"], kind)
    assert [leak.partition(" reveals")[0] for leak in find_leaks(tmp_path / "toy")] == [
        f"toy: The column '{column}' of toy_{split}.data" for split in ("valid", "test")
    ]


def test_rows_sorted_by_class_are_reported(tmp_path):
    write_directory(tmp_path / "toy", "binary")
    path = tmp_path / "toy/secret/main/toy_test.labels"
    path.write_text("\n".join(sorted(path.read_text().split())))
    [leak] = find_leaks(tmp_path / "toy")
    assert "position in the test split" in leak
