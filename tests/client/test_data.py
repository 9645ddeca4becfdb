import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_matrix

from client.data import load_dataset
from client.errors import InputError
from client.formats import FORMATS
from client.formats.labels import LABEL_READERS
from client.formats.param import Param, read_param, write_param

ROWS = {"train": 2, "valid": 2, "test": 2}


def make_param(kind, features=3, **fields):
    return Param(kind, features, ROWS, **fields)


def get_problem(read, *arguments):
    with pytest.raises(InputError) as caught:
        read(*arguments)
    [problem] = caught.value.problems
    return problem


@pytest.mark.parametrize(
    ("name", "split", "shape", "positives", "checksum"),
    [
        ("ADA", "train", (4147, 48), 1029, 6_798_109),
        ("ADA", "valid", (415, 48), 103, 681_151),
        ("SYLVA", "train", (13086, 216), 805, 238_271_607),
    ],
)
def test_original_files_give_their_checksums(shared, name, split, shape, positives, checksum):
    dataset = load_dataset(shared / "cases/original" / name)
    features = dataset.features(split)
    assert (dataset.kind, dataset.task, features.shape) == ("dense", "binary", shape)
    assert features.sum() == dataset.param.checksums[split] == checksum
    assert (dataset.labels(split) == 1).sum() == positives
    assert dataset.mlabels() is None


def test_original_param_is_written_back_byte_for_byte(shared):
    content = (shared / "cases/original/SYLVA/sylva.param").read_bytes()
    assert write_param(read_param(content, "sylva.param")) == content


@pytest.mark.parametrize("kind", ["dense", "sparse-binary", "sparse-integer"])
@given(
    matrix=arrays(np.int64, st.tuples(st.integers(1, 6), st.just(3)), elements=st.integers(-2, 2))
)
def test_matrix_round_trip(kind, matrix):
    matrix = (matrix > 0).astype(int) if kind == "sparse-binary" else matrix
    content = FORMATS[kind].write(matrix if kind == "dense" else csr_matrix(matrix))
    read = FORMATS[kind].read(content, "f", make_param(kind))
    assert (read if kind == "dense" else read.toarray()).tolist() == matrix.tolist()
    assert FORMATS[kind].count_rows(content, "f", make_param(kind)) == len(matrix)


@given(st.lists(st.text("0123456789+-.eE", min_size=1, max_size=4), min_size=3, max_size=3))
def test_dense_numbers_are_read_as_numpy_reads_them(words):
    line = "  ".join(words)
    try:
        expected = np.loadtxt([line], ndmin=2)
    except ValueError:
        expected = np.array(np.nan)
    if np.isfinite(expected).all():
        assert (
            FORMATS["dense"].read(line.encode(), "f", make_param("dense")).tolist()
            == expected.tolist()
        )
    else:
        assert get_problem(FORMATS["dense"].read, line.encode(), "f", make_param("dense")).line == 1


@given(st.lists(st.text()))
def test_text_round_trip(texts):
    assert FORMATS["text"].read(FORMATS["text"].write(texts), "f", make_param("text")) == texts


def test_table_column_types_follow_param():
    types = make_param("table", column_types=("text", "number", "integer"))
    table = FORMATS["table"].read(b'code,x,n\n007,1,\n"a\nb",2,\n', "f", types)
    assert table.dtypes == [pl.String, pl.Float64, pl.Int64]
    assert table.rows() == [("007", 1.0, None), ("a\nb", 2.0, None)]


def test_table_of_one_column_keeps_its_missing_last_row():
    content = FORMATS["table"].write(pl.DataFrame({"x": [None, 1, None]}))
    table = FORMATS["table"].read(content, "f", make_param("table", 1, column_types=("integer",)))
    assert table["x"].to_list() == [None, 1, None]


@pytest.mark.parametrize(
    "content",
    [
        b"1 2 3 \n4 5 6 \n",
        b"\xef\xbb\xbf1 2 3\r\n4 5 6\r\n\r\n",
        b" 1\t2   3\r4 5.0 +6e0",
        "1 2 3\n4 5 6\n".encode("utf-16"),
    ],
)
def test_dense_file_variants_are_equivalent(content):
    assert FORMATS["dense"].read(content, "f", make_param("dense")).tolist() == [
        [1, 2, 3],
        [4, 5, 6],
    ]
    assert FORMATS["dense"].count_rows(content, "f", make_param("dense")) == 2


@pytest.mark.parametrize(
    ("kind", "content", "line", "words"),
    [
        ("dense", b"1 2 3\n4 5\n", 2, "Found 2 values"),
        ("dense", b"1 2 3 4\n5 6\n", 1, "Found 4 values"),
        ("dense", b"1 2\n4 5\n", 1, "3 features"),
        ("dense", b"1 2 3\n" * 300 + b"4 nan 6\n", 301, "'nan'"),
        ("dense", b"1,2,3\n", 1, "separated by spaces"),
        ("dense", b"1 2 3\n\n4 5 6\n", 2, "empty"),
        ("dense", b"1 2 3\n4 \x81 6\n", 2, "Found"),
        ("sparse-binary", b"1\n\n0 2\n", 3, "Feature 0"),
        ("sparse-binary", b"1\n2 4\n", 2, "Feature 4"),
        ("sparse-binary", b"3\n2 2\n", 2, "Feature 2"),
        ("sparse-binary", b"1\n2:1\n", 2, "'2:1'"),
        ("sparse-integer", b"1:5\n2\n", 2, "index:value"),
        ("table", b"a,b,c\n1,2,3\n1,2,3,4\n", 3, "as many cells"),
        ("table", b"a;b;c\n1;2;3\n", 1, "commas"),
        ("smiles", b"C\n\nCC\n", 2, "empty"),
        ("text", b'"fine"\n[1]\n', 2, "JSON string"),
    ],
)
def test_invalid_data_is_rejected_with_line(kind, content, line, words):
    for read in (FORMATS[kind].read, FORMATS[kind].count_rows):
        problem = get_problem(read, content, "x.data", make_param(kind))
        assert (problem.file, problem.line) == ("x.data", line)
        assert words in problem.message


def test_huge_feature_count_is_rejected_without_allocation():
    claim = make_param("dense", features=999_999_999)
    problem = get_problem(FORMATS["dense"].read, b"1 2\n" * 100_000, "f", claim)
    assert (problem.line, problem.message[:14]) == (1, "Found 2 values")


@pytest.mark.parametrize(
    ("task", "content", "labels"),
    [
        ("binary", b"+1\r\n-1.0 \r\n1\r\n\r\n", [1, -1, 1]),
        ("multiclass", "\ufeffcafé\n red wine \n".encode(), ["café", "red wine"]),
        ("regression", b"1.5\n-2e3", [1.5, -2000]),
    ],
)
def test_labels_are_read_by_task(task, content, labels):
    assert LABEL_READERS[task](content, "f").tolist() == labels


@pytest.mark.parametrize(
    ("task", "content"),
    [
        ("binary", b"1\n0\n"),
        ("binary", b"1\n \n1\n"),
        ("regression", b"1\nnan\n"),
        ("multiclass", b"a\n\nb\n"),
    ],
)
def test_invalid_label_is_rejected_with_line(task, content):
    assert get_problem(LABEL_READERS[task], content, "f").line == 2


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"non-sparse", b"wavy", "one of dense"),
        (b"features: 3", b"features: many", "whole number"),
        (b"Test\t    2", b"Test\ttwo", "'two'"),
        (b"Valid", b"Other", "counts for Valid"),
    ],
)
def test_invalid_param_error_gives_advice(old, new, words):
    content = write_param(make_param("dense")).replace(old, new)
    assert words in get_problem(read_param, content, "f").message


def test_dataset_errors_state_their_cause(tmp_path):
    assert "0 .param files" in get_problem(load_dataset, tmp_path).message
    (tmp_path / "toy.param").write_bytes(write_param(make_param("dense")))
    (tmp_path / "toy_train.data").write_text("1 2 3\n")
    dataset = load_dataset(str(tmp_path))
    assert "Found 1 rows" in get_problem(dataset.features, "train").message
    assert "secret" in get_problem(dataset.labels, "test").message
    assert "train, valid, test" in get_problem(dataset.features, "validation").message
