import io
from dataclasses import replace

import polars as pl
import pytest

from datasets.tables.native_roles import (
    FileProfile,
    NativeRole,
    decode_head,
    group_native_parts,
    has_native_truth,
    infer_native_roles,
    rate_file,
)

PROSE = "".join(f"This is the sentence with the number {n}, and it ends here.\n" for n in range(30))
LABELS, NUMBERS = "cat\ndog\nowl\n" * 10, "".join(f"{n / 7}\n" for n in range(30))
TAGS, QRELS = "Ann B-PER\nmet O\n\n" * 10, "1 0 a 1\n1 0 b 0\n2 0 a 1\n2 0 b 1\n"


def make_profiles(files):
    return {
        key: FileProfile(name, rate_file(name, text), text.count("\n"))
        for key, (name, text, *_) in enumerate(files)
    }


@pytest.mark.parametrize(
    "files",
    [
        [
            ("en-de.refA.txt", PROSE, "test_truth"),
            ("en-de.refB.txt", PROSE, "reference"),
            ("en-zh.refA.txt", PROSE, "test_truth"),
            ("en-de.source.txt", PROSE, "data"),
            ("systems/best.txt", PROSE, "unused"),
            ("text.txt", PROSE, "unused"),
            ("documents.tsv", "news\ta\n" * 30, "metadata"),
        ],
        [
            ("corpus/test.de", PROSE, "test_truth"),
            ("corpus/test.en", PROSE, "unused"),
            ("corpus/dev.de", PROSE, "valid_truth"),
            ("corpus/train.de", PROSE, "public_train"),
            ("source/train_and_test.de", PROSE, "unused"),
        ],
        [
            ("newstest2027.de-en.de", PROSE, "data"),
            ("newstest2027.de-en.en", PROSE, "test_truth"),
            ("newstest2027.de-en.docs", "news\ta\n" * 30, "metadata"),
            ("newsdev2027.de-en.de", PROSE, "data"),
            ("newsdev2027.de-en.en", PROSE, "valid_truth"),
            ("train.de-en.en", PROSE, "public_train"),
        ],
        [
            ("test.de-en.de", PROSE, "unused"),
            ("test.de-en.en", PROSE, "test_truth"),
            ("test.en-de.de", PROSE, "test_truth"),
            ("test.en-de.en", PROSE, "unused"),
        ],
        [
            ("train.txt", TAGS, "public_train"),
            ("dev.txt", TAGS, "valid_truth"),
            ("test.txt", TAGS, "test_truth"),
            ("input.txt", TAGS, "unused"),
        ],
        [
            ("qrels.txt", QRELS, "test_truth"),
            ("qrels.train.txt", QRELS, "public_train"),
            ("topics.txt", PROSE, "data"),
            ("documents.tsv", "a\tSome text\n" * 30, "data"),
        ],
    ],
)
def test_only_files_that_cannot_be_ground_truth_are_public(files):
    roles = infer_native_roles(make_profiles(files))
    assert [(file[0], roles[key]) for key, file in enumerate(files)] == [f[::2] for f in files]


def test_source_side_is_not_public_once_chosen_as_ground_truth():
    names = ["test.de-en.de", "test.de-en.en", "dev.de-en.de", "dev.de-en.en"]
    profiles = make_profiles([(name, PROSE) for name in names])
    profiles[0] = replace(profiles[0], fixed_role=NativeRole.TEST_TRUTH)
    assert NativeRole.DATA not in infer_native_roles(profiles).values()


def test_files_join_the_dataset_of_their_directory():
    names = ["test_labels.txt", "val_labels.txt", "train_labels.txt"]
    profiles = make_profiles([(f"{d}/{n}", LABELS) for d in ("irony", "hate") for n in names])
    assert group_native_parts(profiles, infer_native_roles(profiles), {}) == {
        start: {"test_truth": [start], "valid_truth": [start + 1], "public_train": [start + 2]}
        for start in (0, 3)
    }


@pytest.mark.parametrize(
    ("text", "task"),
    [(LABELS, "multiclass"), ("0\n1\n" * 9, "binary"), (NUMBERS, "regression"), (PROSE, "text")],
)
def test_task_of_lines_is_recognized(text, task):
    assert make_profiles([("gold.txt", text)])[0].task == task


@pytest.mark.parametrize(
    "files",
    [
        [("data.csv", "a,b,label\n1,2,0\n"), ("notes.txt", PROSE)],
        [("solution.csv", "id,label\n1,0\n"), ("labels.txt", LABELS)],
        [("data.csv", "a,b,label\n1,2,0\n"), ("labels.txt", "cat\ndog\nowl\n")],
        [("data.csv", "a,b,label\n1,2,0\n"), ("references.txt", PROSE)],
    ],
)
def test_text_files_beside_tables_are_no_ground_truth(files):
    assert not has_native_truth(make_profiles(files), has_tables=True)


def test_parquet_table_is_recognized_by_its_header():
    pl.DataFrame({"qid": [1, 1], "docno": ["a", "b"], "rel": [0, 1]}).write_parquet(
        content := io.BytesIO()
    )
    head = decode_head(content.getvalue(), "truth.parquet")
    assert rate_file("truth.parquet", head) == {"retrieval": 1}
