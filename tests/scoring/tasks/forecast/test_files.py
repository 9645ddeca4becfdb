"""Wide and long tables, as solutions, training files and entries."""

import io

import polars as pl
import pytest

from client.errors import InputError
from scoring.entries import write_sample, write_targets
from scoring.tasks.forecast import TASK
from tests.support.samples_forecast import format_wide_table
from tests.support.table_entries import get_rejection, make_source, score_upload

TRAIN = '"V1","V2","V3","V4","V5"\n"b","10","20","14",\n"a","1","2","4","3"\n'
SOLUTION = "V1,V2,V3,V4\na,4,5,6\nb,12,18,\n"
ENTRY = "V1,V2,V3,V4\na,4,5,9.5\nb,13,15,\n"
LONG_SOLUTION = (
    "unique_id,ds,y\na,2027-01-10,6\na,2027-01-08,4\na,2027-01-09,5\nb,2027-01-08,12\n"
    "b,2027-01-09,18\n"
)
LONG_ENTRY = "id,step,forecast\nb,10,15\nb,9,13\na,1,4\na,2,5\na,3,9.5\n"
# With a season of 2 steps, the scales are 2 and 4.
EXPECTED = {"test": pytest.approx({"mae": (3.5 / 3 + 2) / 2, "mase": (3.5 / 6 + 0.5) / 2})}


@pytest.fixture
def make_forecast_source(tmp_path):
    def make(solution=SOLUTION, train=TRAIN, metrics=("mae", "mase"), options=None, **keys):
        (path := tmp_path / "train.csv").write_text(train or "")
        options = {"season_length": 2} | (options or {})
        public = {"train": path} if train else {}
        return make_source(
            "forecast", list(metrics), solution, options=options, public=public, **keys
        )

    return make


def to_parquet(text):
    pl.read_csv(text.encode()).write_parquet(content := io.BytesIO())
    return content.getvalue()


ENTRIES = {
    "M4 submission": '"id","F1","F2","F3","F4"\r\n"b",13,15,NA,NA\r\n"a",4,5,9.5,NA\r\n',
    "short rows": "V1,V2,V3,V4\na,4,5,9.5\n\nb, 13 ,15\n",
    "steps from V1": "id,V1,V2,V3\na,4,5,9.5\nb,13,15,\n",
    "sorted names": "id,F10,F8,F9\na,9.5,4,5\nb,,13,15\n",
    "pandas index as id": ",0,1,2\na,4,5,9.5\nb,13,15,\n",
    "pandas index before id": ",V1,V2,V3,V4\n0,a,4,5,9.5\n1,b,13,15,\n",
    "R's row names": '"V1","V2","V3","V4"\n"1","a",4,5,9.5\n"2","b",13,15,NA\n',
    "id last": "F1,F2,F3,id\n4,5,9.5,a\n13,15,,b\n",
    "decimal comma": ENTRY.replace(",", ";").replace(".", ","),
    "title": "Forecasts, by Ann\n" + ENTRY,
    "repeated header": ENTRY.replace("\nb", "\nV1,V2,V3,V4\nb"),
    "Parquet": to_parquet(ENTRY),
    "long": LONG_ENTRY,
}


@pytest.mark.parametrize("variant", ENTRIES)
def test_entry_variants_have_the_same_score(make_forecast_source, variant):
    assert score_upload(make_forecast_source(), ENTRIES[variant]) == EXPECTED


@pytest.mark.parametrize(
    "train",
    [
        "V1,V2,V3,V4,V5\nb,10,20,14\nother,7\na,1,2,4,3\n",
        "id;1;2;3;4;5\na;NA;1;2;4;3\nb;;;10;20;14\n",
        "id,step,price,y\na,4,0,3\na,1,0,1\na,2,0,2\na,3,0,4\nb,1,0,10\nb,2,0,20\nb,3,0,14\n",
        format_wide_table({"a": [1, 2, 4, 3], "b": [10, 20, 14], "c": range(9000)}).decode(),
    ],
    ids=["short rows", "late start", "long", "9,000 columns"],
)
def test_training_variants_have_the_same_scales(make_forecast_source, train):
    assert score_upload(make_forecast_source(train=train), ENTRY) == EXPECTED


def test_long_solution_takes_either_form_and_checks_times(make_forecast_source):
    source = make_forecast_source(LONG_SOLUTION)
    assert score_upload(source, ENTRY) == EXPECTED
    entry = LONG_SOLUTION.replace("-08,", "-08 00:00:00,")
    assert score_upload(source, entry)["test"]["mae"] == 0
    message = get_rejection(source, LONG_SOLUTION.replace("01-10", "01-11"))
    assert "series 'a' has the time '2027-01-11' where '2027-01-10' is expected" in message


@pytest.mark.parametrize(
    "solution", [SOLUTION, LONG_SOLUTION, "id,*,^.*$\na,1,2\n", "id,step,*\na,1,2\n"]
)
def test_written_files_are_read_back(make_forecast_source, solution):
    source = make_forecast_source(solution, metrics=["mae", "pinball"])
    schema, targets = source.get_schema(), source.get_targets("test")
    released = write_targets(schema, "test", targets)[1]
    assert make_forecast_source(released).get_targets("test").equals(targets)
    values = score_upload(source, write_sample(schema, "test"))["test"]
    assert values["pinball"] == pytest.approx(values["mae"] / 2)


@pytest.mark.parametrize(
    "entry",
    [
        "id,F1_q0.9,F2_q0.9,F1,F2,F1_q0.50,F2_q0.50\na,12,19,10,20,10,20\n",
        "id,F1_q0.5,F1_q0.9,F2_q0.5,F2_q0.9\na,10,12,20,19\n",
        "id,step,q0.5,q0.9,q0.99\na,2,20,19,30\na,1,10,12,30\n",
    ],
)
def test_quantile_columns_are_found_by_name(make_forecast_source, entry):
    options, metrics = {"quantiles": [0.9, 0.5]}, ["mae", "pinball"]
    source = make_forecast_source("id,F1,F2\na,10,22\n", None, metrics, options)
    pinball = (0 + 0.5 * 2 + 0.1 * 2 + 0.9 * 3) / 4
    assert score_upload(source, entry) == {"test": pytest.approx({"mae": 1, "pinball": pinball})}
    assert "quantile 0.5, such as 'F1_q0.5'" in get_rejection(source, "id,F1,F2\na,10,20\n")


def test_sample_lists_numbered_ids_in_numeric_order(make_forecast_source):
    source = make_forecast_source("id,F1,F2\nH10,1,2\nH9,1,\nD11,3,\n", None, ["mae"])
    sample = pl.read_csv(write_sample(source.get_schema(), "test"))
    assert sample.select("id", pl.col("F2").is_null()).rows() == [
        ("D11", True),
        ("H9", True),
        ("H10", False),
    ]


def test_huge_forecast_is_clipped_without_public_bounds(make_forecast_source):
    source = make_forecast_source(train=None, metrics=["mae"])
    first, second = (score_upload(source, ENTRY.replace("9.5", each)) for each in ("1e9", "1e12"))
    assert first == second


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (ENTRY.replace("9.5", ""), "line 2: The series 'a' has 2 forecasts, and its horizon is 3"),
        (ENTRY.replace("15,", "15,1"), "line 3: The series 'b' has 3 forecasts"),
        (ENTRY.replace("4,5", "4,NaN"), "line 2: Found 'a'. Step 2 of this series has no forecast"),
        (ENTRY.replace("13", "inf"), "line 3: Found 'inf'. Write a number"),
        (ENTRY.replace("13", "x"), "line 3: Found 'x'. Write a number"),
        (ENTRY.replace("9.5", "9,5"), "line 2: This row has 5 cells and the header has 4"),
        (ENTRY.replace("13", "1e9"), "line 3: Found 'b'. Keep this series' forecasts between"),
        (ENTRY.replace("\nb", "\nc"), "series id is unknown: 'c'"),
        (ENTRY.replace("\nb", "\na"), "line 3: Found 'a'. This id is repeated."),
        (ENTRY.replace("13,15", ","), "line 3: Found 'b'. This series has no forecasts."),
        (ENTRY.partition("\n")[2], "line 1: This row looks like data."),
        pytest.param("id" + ",F" * 100_001 + "\na,1\n", "at most 5,000 columns", id="too wide"),
        ("id,F1\n# a\n# b\t\nX", "line 1: The rows do not fit this header."),
        ("V1,V2\n", "no rows below the header"),
        (LONG_ENTRY.replace("a,3", "a,2"), "line 6: Found '2'. The series 'a' has this time twice"),
        ("id,date,y\na,01/02/2027,1\n", "Found '01/02/2027'. Write the step's number, or a time"),
    ],
)
def test_invalid_entry_is_rejected_with_its_cause(make_forecast_source, entry, message):
    assert message in get_rejection(make_forecast_source(), entry)


@pytest.mark.parametrize(
    ("train", "message"),
    [
        (None, "MASE needs each series' training values."),
        ("id,1,2,3\na,1,2,4\nb,7,7,7\n", "Found 'b'. This series' training values are constant"),
        ("id,1,2,3\na,1,2,4\nb,7,8,\n", "Found 'b'. MASE needs two training values that are 2"),
        ("id,1,2,3\na,1,2,4\n", "Found 'b'. train.csv has no values for this series."),
        ("id,step,y\na,1,1\na,3,4\nb,2,1\n", "Found 'a'. This series skips a time after '1'"),
    ],
)
def test_history_must_give_a_scale_for_mase_only(make_forecast_source, train, message):
    with pytest.raises(InputError) as caught:
        make_forecast_source(train=train)
    assert message in str(caught.value)
    source = make_forecast_source(train=train, metrics=["mae"])
    assert score_upload(source, SOLUTION) == {"test": {"mae": 0}}
    assert TASK.get_unmet_requirement("mase", source.get_targets("test"))


@pytest.mark.parametrize(
    ("solution", "message"),
    [
        ("F1,F2,F3\n4,5,6\n12,18,7\n", "Found no column of ids"),
        ("id,F1,F1\na,1,2\n", "its own name"),
        ("id,F1,F1_q0.1\na,1,2\n", "none that of a quantile"),
    ],
)
def test_solution_with_ambiguous_columns_is_rejected(make_forecast_source, solution, message):
    with pytest.raises(InputError, match=message):
        make_forecast_source(solution, None, ["mae"])


def test_bounds_cover_the_series_of_both_splits(make_forecast_source):
    solution = {"valid": "id,F1\na,4e6\n", "test": "id,F1\nb,4\n"}
    source = make_forecast_source(solution, "id,1,2,3\na,1e6,2e6,3e6\nb,1,2,3\n", ["mae"])
    assert score_upload(source, "id,F1\na,4e6\nb,5\n") == {"valid": {"mae": 0}, "test": {"mae": 1}}


def test_splits_may_have_different_forms(make_forecast_source):
    source = make_forecast_source({"valid": LONG_SOLUTION, "test": SOLUTION})
    samples = {f"{part}.csv": write_sample(source.get_schema(), part) for part in ("valid", "test")}
    assert list(score_upload(source, samples)) == ["valid", "test"]


def test_training_file_that_ends_with_the_targets_is_rejected(make_forecast_source):
    train = format_wide_table({row: [row, 1, 2, 3, row + 5, 9] for row in range(10)}).decode()
    solution = format_wide_table({row: [row + 5, 9] for row in range(10)})
    with pytest.raises(InputError, match="10 of these series end with the values to forecast"):
        make_forecast_source(solution, train)


@pytest.mark.parametrize(
    "solution",
    [
        "id,Usage,F1,F2\na,Public,4,5\nb,Private,12,18\n",
        "id,step,y,Usage\na,1,4,Public\na,2,5,Public\nb,1,12,Private\nb,2,18,Private\n",
    ],
)
def test_split_column_divides_the_series(make_forecast_source, solution):
    source = make_forecast_source(solution, metrics=["mae"], split_column="Usage")
    assert score_upload(source, "id,F1,F2\na,4,7\nb,2,18\n") == {
        "valid": {"mae": 1},
        "test": {"mae": 5},
    }


@pytest.mark.parametrize(
    ("head", "rating"),
    [(TRAIN, 1), (LONG_SOLUTION, 1), ("V1,V2,V3\n1,2,3\n", 0.5), ("id,age,label\n1,30,yes\n", 0)],
)
def test_wizard_recognizes_solution(head, rating):
    assert TASK.rate_solution("a.csv", head) == rating


def test_public_score_does_not_depend_on_private_targets(make_forecast_source):
    def score_public_split(private_target):
        solution = f"id,Usage,F1\na,Public,4\nb,Private,{private_target}\n"
        source = make_forecast_source(solution, None, ["mae"], split_column="Usage")
        return score_upload(source, "id,F1\na,1e12\nb,0\n")["valid"]

    assert score_public_split(5) == score_public_split(50_000)


def test_total_row_is_a_series_only_with_training_values(make_forecast_source):
    solution = f"{SOLUTION}Total,16,23,6\n"
    for train in (None, TRAIN):
        with pytest.raises(InputError, match="line 4: Found 'Total'"):
            make_forecast_source(solution, train, ["mae"])
    source = make_forecast_source(solution, f"{TRAIN}Total,11,22,18,3\n")
    assert source.get_schema().rows == {"test": 3}


def test_target_column_is_not_published_as_times(make_forecast_source):
    with pytest.raises(InputError, match="names the column of times"):
        make_forecast_source("id,time,lap\na,61.5,1\n", None, ["mae"], target_columns=["time"])
