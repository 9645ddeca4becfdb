"""Changed targets are written into the solution files, and all else is kept."""

import polars as pl
import pytest

from client.errors import InputError
from datasets.loader import open_directory
from datasets.target_writing import replace_targets
from tests.support.table_datasets import TASK_METRICS, write_table_challenge
from tests.support.task_samples import load_samples, make_examples, write_sample_challenge

SAMPLES = load_samples()


def load_dataset(root):
    with open_directory(root) as directory:
        [dataset] = directory.track_datasets.values()
    return dataset


def assert_reversed_targets_are_written(root):
    dataset = load_dataset(root)
    expected = dataset.get_targets("test").with_columns(pl.col("target").reverse())
    assert not expected.equals(dataset.get_targets("test"))
    replace_targets(dataset, {"test": expected})
    reloaded = load_dataset(root)
    assert reloaded.get_targets("test").equals(expected)
    for split in set(dataset.spec.scored_splits) - {"test"}:
        assert reloaded.get_targets(split).equals(dataset.get_targets(split))
    assert all(
        ids.equals(reloaded.get_schema().ids[p]) for p, ids in dataset.get_schema().ids.items()
    )


@pytest.mark.parametrize("task", TASK_METRICS)
@pytest.mark.parametrize("layout", ["usage", "files"])
def test_tabular_targets(tmp_path, task, layout):
    write_table_challenge(tmp_path, task, layout, dataset={"slice_columns": ["region"]})
    assert_reversed_targets_are_written(tmp_path)


@pytest.mark.parametrize("task", SAMPLES)
def test_native_targets(tmp_path, task):
    usages, regions = ["Public", "Private", "Ignored"] * 4, "ab" * 6
    write_sample_challenge(
        tmp_path, SAMPLES[task], make_examples(12), usages=usages, regions=regions
    )
    assert_reversed_targets_are_written(tmp_path)


def write_text_challenge(root, files, keys):
    (root / "secret").mkdir()
    for name, text in files.items():
        (root / "secret" / name).write_text(text)
    settings = (
        'slug = "t"\ntitle = "T"\n[[datasets]]\nname = "t"\ntask = "text"\nmetrics = ["bleu"]'
    )
    (root / "challenge.toml").write_text(f"{settings}\n{keys}")


def test_each_reference_file_gets_its_own_item(tmp_path):
    files = {"a.txt": "one\ntwo\n", "b.txt": "eins\nzwei\n"}
    write_text_challenge(tmp_path, files, 'solution = ["secret/a.txt", "secret/b.txt"]')
    assert_reversed_targets_are_written(tmp_path)
    assert (tmp_path / "secret/b.txt").read_text() == "zwei\neins\n"


def test_native_table_whose_other_columns_would_be_lost_is_rejected(tmp_path):
    files = {"a.csv": "id,target,domain\n1,one,news\n2,two,law\n"}
    write_text_challenge(tmp_path, files, 'solution = "secret/a.csv"\nslice_columns = ["domain"]')
    with pytest.raises(InputError, match="correct them and upload them"):
        assert_reversed_targets_are_written(tmp_path)
