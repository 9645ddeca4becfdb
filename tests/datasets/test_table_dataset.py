import polars as pl
import pytest

from client.errors import InputError
from datasets.fingerprint import hash_labels
from datasets.loader import open_directory
from datasets.public_files import select_listed_files
from tests.support.table_datasets import LAYOUT_SPLITS, ROW_COUNTS, write_table_challenge


def load_dataset(root):
    with open_directory(root) as directory:
        return directory.track_datasets["main", "churn"]


@pytest.mark.parametrize("layout", LAYOUT_SPLITS)
def test_targets_and_public_files_are_found(tmp_path, layout):
    challenge = write_table_challenge(tmp_path, "regression", layout)
    dataset, splits = load_dataset(tmp_path), LAYOUT_SPLITS[layout]
    assert dataset.row_counts == {split: ROW_COUNTS[split] for split in ("train", *splits)}
    for split in splits:
        expected = challenge.get_solution(split).select("id", "target")
        assert sorted(dataset.get_targets(split).select("id", "target").rows()) == sorted(
            expected.rows()
        )
    assert dataset.train_file == "train.csv"
    for part in dataset.get_schema().rows:
        assert dataset.find_data_file(part) == ("test.csv" if part == "all" else f"{part}.csv")
        assert dataset.find_sample_file(part) == "sample_submission.csv"


def test_public_files_are_optional(tmp_path):
    write_table_challenge(tmp_path, layout="test", dataset={"data_directory": None})
    dataset = load_dataset(tmp_path)
    assert (dataset.row_counts, dataset.file_sizes) == ({"test": 100}, {})


def test_training_file_is_the_one_with_the_targets(tmp_path):
    write_table_challenge(tmp_path)
    train = pl.read_csv(tmp_path / "public/train.csv")
    train.drop("target").write_csv(tmp_path / "public/train.csv")
    train.select("id", "target").write_parquet(tmp_path / "public/trainingOutcomes.parquet")
    assert load_dataset(tmp_path).train_file == "trainingOutcomes.parquet"


@pytest.mark.parametrize(
    ("dataset", "expected"),
    [
        ({"solution": "secret/other.csv"}, "secret/other.csv: This file is missing"),
        ({"data_directory": "data"}, "data: This directory is missing"),
        ({"id_column": "customer"}, "secret/solution.csv, line 1: .*'customer'"),
        ({"solution": "linked/solution.csv"}, "linked: This is a link"),
        ({"data_directory": "linked"}, "linked: This is a link"),
    ],
)
def test_error_names_the_file(tmp_path, dataset, expected):
    write_table_challenge(tmp_path, dataset=dataset)
    (tmp_path / "linked").symlink_to(tmp_path / "secret")
    with pytest.raises(InputError, match=expected):
        load_dataset(tmp_path)


def test_file_name_that_no_client_can_save_is_rejected(tmp_path):
    write_table_challenge(tmp_path)
    (tmp_path / "public/a\nb.png").touch()
    with pytest.raises(InputError, match="control character"):
        load_dataset(tmp_path)


def test_label_hash_covers_the_split(tmp_path):
    def get_hash():
        with open_directory(tmp_path) as directory:
            return hash_labels(directory)

    write_table_challenge(tmp_path)
    before, path = get_hash(), tmp_path / "secret/solution.csv"
    path.write_text(path.read_text().replace("Public", "Private", 1))
    assert get_hash() != before


@pytest.mark.parametrize(
    ("others", "listed_count"),
    [
        (["images/1.png"], 4),
        ([f"images/{n}.png" for n in range(60)], 3),
        ([f"{n}.png" for n in range(60)], 3),
    ],
)
def test_large_tree_is_not_listed_file_by_file(others, listed_count):
    tables = ["sample_submission.csv", "test.csv", "train.csv"]
    listed = select_listed_files(dict.fromkeys(tables + others, 1))
    assert (listed[:3], len(listed)) == (tables, listed_count)
