"""Leak detection on real tables."""

import gzip

import polars as pl
import pytest
from sklearn import datasets

from datasets.tables import read_table
from datasets.tables.columns import Columns
from datasets.tables.plan import Examples, TablePlan
from datasets.tables.target import Target, suggest_target
from scoring.tables import NO_HEADER


def find_group_and_leaks(content, header_line=None):
    table = read_table(content, "t.csv", header_line)
    target = suggest_target(table)
    examples = Examples(TablePlan("t", table, [target], Target(table, target).suggest_task(), ()))
    return examples.group, [(leak.column, leak.is_withheld) for leak in Columns(examples).leaks]


def test_activity_is_withheld_from_hiv(shared):
    content = (shared / "sources/hiv/HIV.csv").read_bytes()
    assert find_group_and_leaks(content) == (None, [("activity", True)])


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_bundled_dataset_has_no_findings(name):
    data = getattr(datasets, f"load_{name}")()
    frame = pl.DataFrame(data.data, list(data.feature_names)).with_columns(target=data.target)
    assert find_group_and_leaks(frame.write_csv().encode()) == (None, [])


@pytest.mark.parametrize(
    ("path", "open_file"), [("adult/adult.data", open), ("covertype/covtype.data.gz", gzip.open)]
)
def test_uci_dataset_has_no_findings(shared, path, open_file):
    with open_file(shared / "sources" / path, "rb") as file:
        content = b"".join(file.readlines(1_500_000))
    assert find_group_and_leaks(content, NO_HEADER) == (None, [])
