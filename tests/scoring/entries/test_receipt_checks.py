"""Files that would be misread are rejected at receipt. Stored entries keep their values."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from client.entry import Prediction, write_entry
from client.errors import InputError
from scoring.entries import PredictionSchema, read_entry
from scoring.offline import score_entry
from scoring.tasks.frames import to_prediction
from tests.support.entry_files import (
    BINARY,
    LABELS,
    REGRESSION,
    RESU,
    ROWS,
    SCORES,
    format_lines,
    get_error_text,
    parse_valid_split,
)
from tests.support.table_challenge import write_table_directory

IDS = [963, 608, 1108, 398, 412, 17]
TEXT_IDS = [f"c{number}" for number in IDS]
PRICES = [181400, 115300, 252400, 110300, 150500, 99000]
HOUSES = {"ada": PredictionSchema("regression", ["rmse"], ROWS, np.array(PRICES, float))}
RANKED = {"ada": PredictionSchema("binary", ["auc"], ROWS)}
FRAME = pd.DataFrame({"prediction": LABELS, "score": SCORES})
SHUFFLE = [4, 0, 5, 2, 1, 3]


def make_schemas(*names):
    return {"ada": replace(BINARY["ada"], list_columns=lambda: names)}


def read_stored(content, expected=BINARY):
    upload = ("ada_valid.csv", io.BytesIO(content.encode()))
    return to_prediction(read_entry([upload], expected, is_stored=True).predictions["ada", "valid"])


@pytest.mark.parametrize(
    ("case", "task", "causes"),
    [
        ("id-and-integer", "regression", ["'963,181400'", "'HouseId' and 'Price'"]),
        ("id-and-label", "binary", ["'963,1'", "'PassengerId'"]),
        ("text-id-column", "binary", ["'customer_id' might identify the rows"]),
        ("predicted-class-probability", "binary", ["probability of the predicted class"]),
        ("class-names", "binary", ["Found 'yes'. Write a label, 1 or -1, as in the training"]),
    ],
)
def test_shared_case_is_rejected_with_cause(shared, case, task, causes):
    directory = shared / "cases/inputs/entries" / case
    with pytest.raises(InputError) as error:
        score_entry(directory / "toy_valid.csv", directory, task)
    assert all(cause in error.value.problems[0].message for cause in causes)


def test_shared_case_with_thousands_separators_has_no_error(shared):
    directory = shared / "cases/inputs/entries/thousands-separator"
    results, _ = score_entry(directory / "toy_valid.csv", directory, "regression")
    assert results["toy"]["valid"]["rmse"] == 0


@pytest.mark.parametrize("header", ["", "Price\n", "prediction\n"])
@pytest.mark.parametrize("marks", [",.", ".,"])
def test_thousands_separators_are_read_where_one_cell_determines_them(header, marks):
    cells = ["1,234,567.5", "1,250", "-2,000.25", "950", "0.125", "12,000"]
    cells = [cell.translate(str.maketrans(",.", marks)) for cell in cells]
    values, _ = parse_valid_split(
        {"ada_valid.csv": header + format_lines(cells, form='"{}"')}, HOUSES
    )
    assert values == [1234567.5, 1250, -2000.25, 950, 0.125, 12000]


def test_one_long_class_name_does_not_widen_every_row():
    names = ["x" * 190] + ["a"] * 5
    expected = {"ada": PredictionSchema("multiclass", [], ROWS, np.array(names, dtype=object))}
    values = read_stored(format_lines(names), expected).values
    assert (values.tolist(), values.itemsize) == (names, 8)


def test_unknown_classes_throughout_are_rejected_without_training_labels():
    expected = {
        "ada": PredictionSchema("multiclass", [], ROWS, sample_labels=np.array(["cat", "dog"]))
    }
    assert "line 1: Found 'ant'" in get_error_text({"ada_valid.csv": "ant\n" * 6}, expected)


def test_class_names_that_look_like_grouped_numbers_are_kept():
    names = ["1,400.00", "1400"] * 3
    expected = {"ada": PredictionSchema("multiclass", [], ROWS, np.array(names))}
    assert (
        parse_valid_split({"ada_valid.csv": format_lines(names, form='"{}"')}, expected)[0] == names
    )


@pytest.mark.parametrize(
    ("expected", "content", "cause"),
    [
        (HOUSES, "HouseId,Price\n" + format_lines(IDS, PRICES), "'HouseId' and 'Price'"),
        (
            HOUSES,
            "HouseId,Price\n963,\n" + format_lines(IDS[1:], PRICES[1:]),
            "'HouseId' and 'Price'",
        ),
        (
            HOUSES,
            "HouseId;Price\n" + format_lines(IDS, PRICES, sep=";"),
            "'HouseId' might identify",
        ),
        (HOUSES, format_lines(IDS, PRICES), "Found '963,181400'. Each line fits as an id and a"),
        (HOUSES, "Price\n" + format_lines(IDS, PRICES), "fits as an id and a prediction"),
        (RANKED, format_lines(IDS, [1, 0, 0, 1, 1, 0]), "fits as an id and a prediction"),
        (
            BINARY,
            "PassengerId,Survived\n" + format_lines(range(892, 898), LABELS),
            "'PassengerId' might",
        ),
        (BINARY, format_lines(range(892, 898), LABELS), "A column with no name might identify"),
        (BINARY, "Customer,label\n" + format_lines(TEXT_IDS, LABELS), "'Customer' might identify"),
        (BINARY, FRAME.assign(Customer=TEXT_IDS).to_csv(), "'Customer' might identify"),
        (BINARY, FRAME.assign(Customer=IDS).to_csv(), "'Customer' might identify"),
        (BINARY, FRAME.assign(id=range(6), Customer=IDS).to_csv(), "'Customer' might identify"),
        (BINARY, FRAME.assign(id=range(6)).set_axis(IDS).to_csv(), "no name might identify"),
        (BINARY, FRAME.assign(store=list("aaabbb"), day=list("xyzxyz")).to_csv(), "'store' and"),
        (make_schemas("Patient"), FRAME.assign(patient=list("aaabbb")).to_csv(), "'patient' might"),
        (
            make_schemas("Row"),
            "row,label\n" + format_lines(range(6), LABELS),
            "'row' might identify",
        ),
        (make_schemas("Id"), FRAME.to_csv(index_label="ID"), "its own `id` column, so 'ID'"),
        (make_schemas("id"), "id,prediction\n" + format_lines(IDS, LABELS), "its own `id` column"),
        (make_schemas("id"), format_lines(range(1, 7), LABELS), "no name might identify"),
        (BINARY, format_lines(["1,5", *LABELS[1:]], form='"{}"'), "Found '1,5'"),
        (HOUSES, format_lines(["1,400.00", "1,5"] * 3, form='"{}"'), "Found '1,5'"),
        (BINARY, "yes\nno\n" * 3, "line 1: Found 'yes'. Write a label"),
        (BINARY, "label\n" + "yes\nno\n" * 3, "line 2: Found 'yes'. Write a label"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_error_names_cause_and_quotes_file(expected, content, cause):
    assert cause in get_error_text({"ada_valid.csv": content}, expected)


def test_confidences_with_id_column_are_rejected():
    confidences = "Customer,confidence\n" + format_lines(IDS, [3] * 6)
    assert "'Customer'" in get_error_text({"ada_valid.resu": RESU, "ada_valid.conf": confidences})


@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_csv(),
        FRAME.set_axis(range(8, 14)).reset_index().to_csv(index=False),
        "ImageId,Label\n" + format_lines(range(1, 7), [1, 0, 0, 1, 1, 0]),
        FRAME.assign(model="forest").to_csv(),
    ],
)
def test_row_numbers_and_constants_are_accepted_beside_data_with_ids(content):
    assert parse_valid_split({"ada_valid.csv": content}, make_schemas("id", ""))[0] == LABELS


def test_header_of_two_columns_determines_comma_after_row_numbers():
    content = "row,count\n" + format_lines(range(6), [5, 3, 7, 1, 2, 9])
    assert parse_valid_split({"ada_valid.csv": content}, REGRESSION)[0] == [5, 3, 7, 1, 2, 9]
    assert read_stored(content, REGRESSION).values.tolist() == [5, 3, 7, 1, 2, 9]


def test_decimal_commas_after_distinct_integers_are_accepted():
    values, _ = parse_valid_split({"ada_valid.csv": format_lines(PRICES, [25] * 6)}, HOUSES)
    assert values == [price + 0.25 for price in PRICES]


def test_stored_entries_keep_values_that_they_were_scored_with():
    merged = read_stored("HouseId,Price\n" + format_lines(IDS, PRICES), HOUSES)
    assert merged.values.tolist() == [963.1814, 608.1153, 1108.2524, 398.1103, 412.1505, 17.99]
    assert read_stored(FRAME.assign(customer=TEXT_IDS).to_csv()).values.tolist() == LABELS
    by_id = FRAME.iloc[SHUFFLE].to_csv(index_label="id")
    assert read_stored(by_id, make_schemas("id")).values.tolist() == LABELS
    inverted = FRAME.assign(score=-FRAME.score)
    assert read_stored(inverted.to_csv()).scores.tolist() == inverted.score.tolist()


@pytest.mark.parametrize("labels_directory", ["secret/main", "public/main/HOMES"])
def test_offline_scoring_finds_id_column_of_data(tmp_path, labels_directory):
    directory = write_table_directory(tmp_path / "challenge")
    entry = tmp_path / f"homes_{'valid' if 'secret' in labels_directory else 'train'}.csv"
    entry.write_text("id,prediction\n" + format_lines(range(1001, 1021), [1] * 20))
    with pytest.raises(InputError, match="20 ids are unknown"):
        score_entry(entry, directory / labels_directory, "binary")


PROBABILITIES = np.random.default_rng(0).beta(0.5, 0.8, 500)
NOISY = PROBABILITIES + np.random.default_rng(1).normal(0, 0.1, 500)


def read_scores(is_positive, scores):
    content = pd.DataFrame({"prediction": is_positive, "score": scores}).to_csv(index=False)
    expected = {"ada": PredictionSchema("binary", ["ber", "auc"], {"valid": 500})}
    return parse_valid_split({"ada_valid.csv": content}, expected)[1]


@pytest.mark.parametrize(
    ("is_positive", "scores"),
    [
        (PROBABILITIES > 0.5, np.maximum(PROBABILITIES, 1 - PROBABILITIES)),
        (PROBABILITIES > 0.5, np.ones(500)),  # the same, from a decision tree
        (PROBABILITIES > 1, 1 - PROBABILITIES / 3),  # the same, with no positive prediction
        (PROBABILITIES > 0.5, 1 - PROBABILITIES),
        (PROBABILITIES > 0.5, 10 * abs(PROBABILITIES - 0.5)),
        (PROBABILITIES > 0.5, PROBABILITIES[::-1]),
    ],
)
def test_score_that_contradicts_prediction_is_rejected(is_positive, scores):
    with pytest.raises(InputError, match="`score` column contradicts `prediction`"):
        read_scores(is_positive, scores)


@pytest.mark.parametrize(
    ("is_positive", "scores"),
    [
        *((threshold < PROBABILITIES, PROBABILITIES) for threshold in (-1, 0.02, 0.5, 0.9, 1)),
        (PROBABILITIES > 0.6, 0.5 + PROBABILITIES / 2),
        (PROBABILITIES > 0.02, PROBABILITIES.round()),
        (NOISY > 0.5, PROBABILITIES),  # a majority vote beside a mean probability
    ],
)
def test_score_with_any_threshold_is_accepted(is_positive, scores):
    assert read_scores(is_positive, scores) == scores.tolist()


def write_and_read(prediction):
    write_entry(archive := io.BytesIO(), {("ada", "valid"): prediction})
    return parse_valid_split({"entry.zip": archive.getvalue()})


@pytest.mark.parametrize(
    ("prediction", "cause"),
    [
        (Prediction(FRAME.prediction.iloc[SHUFFLE]), r"by one: it starts with \[4, 0, 5\]"),
        (Prediction(FRAME.prediction[::-1]), "does not count up by one"),
        (Prediction(LABELS, FRAME.score.sort_values()), "does not count up by one"),
        (Prediction(pd.Series(LABELS, TEXT_IDS)), "starts with .'c963'"),
        (Prediction(FRAME.prediction.rename_axis("id")), "index 'id' might identify the rows"),
        (Prediction(FRAME.set_index([IDS, TEXT_IDS]).prediction), "does not count up by one"),
        (Prediction(FRAME.iloc[SHUFFLE]), "does not count up by one"),
        (Prediction(pl.DataFrame({"key": IDS, "y": LABELS})), r"columns \['key', 'y'\]"),
    ],
)
def test_client_rejects_row_labels(prediction, cause):
    with pytest.raises(InputError, match=cause):
        write_and_read(prediction)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.iloc[SHUFFLE].sort_index(),
        FRAME.set_axis(range(8, 14)),
        pl.DataFrame({"prediction": LABELS, "score": SCORES}),
    ],
)
def test_client_accepts_positional_index(frame):
    assert write_and_read(Prediction(frame["prediction"], frame["score"])) == (LABELS, SCORES)
