"""Entries for the 2006 layout that are keyed by a column of the data."""

import io

import numpy as np
import pytest

from scoring.entries import PredictionSchema, read_entry
from tests.support.entry_files import get_error_text, make_zip_bytes, parse_files

DATA = {
    "train": "id,code,age\n7,g,30\n8,h,30\n",
    "valid": "id,code,age\n3,a,30\n1,b,30\n2,c,40\n",
    "test": "id,code,age\n5,d,30\n4,e,50\n",
}
SCHEMAS = {
    "ada": PredictionSchema(
        "binary",
        ["ber", "auc"],
        {"train": 2, "valid": 3, "test": 2},
        np.array([1, -1]),
        list_columns=lambda: ["id", "code", "age"],
        read_data=lambda split: DATA[split].encode(),
    )
}
BY_ID = "id,prediction\n1,-1\n2,-1\n3,1\n"


def get_labels(parsed):
    return {
        split: frame["prediction"].to_list() for (_, split), frame in parsed.predictions.items()
    }


@pytest.mark.parametrize(
    "content",
    [
        BY_ID,
        "Code;churned\nb;0\nc;0\na;1\n",
        ",age,code,prediction,score\n0,40,c,-1,0.2\n1,30,a,1,0.9\n2,30,b,-1,0.1\n",
        "prediction\n1\n-1\n-1\n",
    ],
)
def test_rows_are_joined_on_a_unique_data_column(content):
    assert get_labels(parse_files({"ada_valid.csv": content}, SCHEMAS)) == {"valid": [1, -1, -1]}


@pytest.mark.parametrize("is_zipped", [False, True])
def test_one_file_of_any_name_covers_both_splits(is_zipped):
    files = {"submission.csv": BY_ID + "4,1\n5,-1\n"}
    files = {"a.zip": make_zip_bytes(files | {"model.py": ""})} if is_zipped else files
    assert get_labels(parse_files(files, SCHEMAS)) == {"valid": [1, -1, -1], "test": [-1, 1]}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"ada_valid.csv": BY_ID.replace("3,", "0,")}, "line 4: 1 id is unknown: '0'"),
        ({"ada_valid.csv": BY_ID.replace("2,-1", "2,x")}, "line 3: Found 'x'"),
        ({"ada_valid.csv": "age,prediction\n40,1\n30,1\n30,1\n"}, "'age' might identify the rows"),
        ({"ada_valid.csv": BY_ID, "ada_valid.conf": "1\n2\n3\n"}, "Move these to its `score`"),
        ({"submission.csv": "id,y\n4,1\n5,1\n"}, "These are the test ids only"),
        ({"submission.csv": "1\n1\n1\n"}, "Found no validation predictions"),
    ],
)
def test_invalid_keyed_entry_is_rejected(files, expected):
    assert expected in get_error_text(files, SCHEMAS)


@pytest.mark.parametrize(("version", "expected"), [(1, [-1, -1, 1]), (2, [1, -1, -1])])
def test_stored_entry_is_read_as_at_its_receipt(version, expected):
    upload = "ada_valid.csv", io.BytesIO(BY_ID.encode())
    parsed = read_entry([upload], SCHEMAS, is_stored=True, parser_version=version)
    assert get_labels(parsed) == {"valid": expected}


def test_zip_without_its_extension_is_not_read_as_a_table():
    files = {"entry": make_zip_bytes({"ada_valid.resu": "1\n-1\n-1\n"})}
    assert get_labels(parse_files(files, SCHEMAS)) == {"valid": [1, -1, -1]}
