import pytest

from client.errors import InputError
from datasets.spec import read_spec, serialize_spec

TOML = """\
slug = "cafe"
title = "Café \\"one\\""
tracks = ["a", "b"]

[schedule]
opens = 2027-01-01T00:00:00Z
milestones = [2027-03-01T00:00:00Z]
closes = 2027-11-01T00:00:00-12:00

[rules]
overall = "mean"

[[datasets]]
name = "ada"
metrics = ["ber", "auc"]

[[datasets]]
name = "iris"
task = "multiclass"
metrics = ["ber"]
"""


def test_spec_round_trips_through_toml():
    spec = read_spec(TOML.encode())
    assert spec.schedule.closes.isoformat() == "2027-11-01T00:00:00-12:00"
    assert read_spec(serialize_spec(spec).encode()) == spec


def test_bom_and_crlf_are_accepted():
    assert read_spec(TOML.replace("\n", "\r\n").encode("utf-8-sig")) == read_spec(TOML.encode())


@pytest.mark.parametrize(
    ("old", "new", "line", "expected"),
    [
        ("overall", "overal", 11, "nearest known one is 'overall'"),
        ("[rules]", "[rule]", 10, "nearest known one is 'rules'"),
        ('task = "multiclass"', 'tsak = "multiclass"', 19, "nearest known one is 'task'"),
        ('overall = "mean"', 'summary = "x"', 11, "Move it to the top"),
        ('"multiclass"', '"multi-class"', 19, "nearest known one is 'multiclass'"),
        ('"auc"', '"AUC"', 15, "nearest known one is 'auc'"),
        ('["ber", "auc"]', '["dber"]', 15, "cannot rank"),
        ('["ber", "auc"]', '["prediction_score"]', 15, "test split only"),
        ('["ber", "auc"]', '["ber", "ber"]', 15, "twice"),
        ('"iris"', '"ada"', 18, "twice"),
        ('"b"]', '"a"]', 3, "twice"),
        ("2027-11-01", "2026-11-01", 8, "closes before it opens"),
        ("2027-03-01", "2027-12-01", 7, "between the opening and the closing"),
        ("2027-11-01T00", "9999-12-31T23", 8, "outside the years 1 to 9999"),
        ("00-12:00", "00", 8, "no time zone"),
        ("2027-01-01T00:00:00Z", "20270101", 6, "a date with a time and a time zone"),
        ("2027-01-01T00:00:00Z", '"20270101"', 6, "a date with a time and a time zone"),
        ("2027-01-01T00:00:00Z", "2027.01", 6, "a date with a time and a time zone"),
        ("2027-01-01T00:00:00Z", '"1 Jan 2027"', 6, "a date with a time and a time zone"),
        ("2027-01-01T00:00:00Z", "2027-01-01", 6, "no time zone"),
        ('["ber"]', '["accuracy"]', 11, "cannot mix"),
        ('["ber", "auc"]', '["prediction_score", "auc"]', 11, "cannot mix"),
        ('"cafe"', '"../cafe"', 1, "lower-case letters"),
        ('"cafe"', "cafe", 1, "not valid TOML"),
        ('name = "iris"\n', "", 17, "datasets[2].name: This setting is missing"),
    ],
)
def test_error_is_reported_with_line_number(old, new, line, expected):
    with pytest.raises(InputError) as caught:
        read_spec(TOML.replace(old, new).encode())
    [problem] = caught.value.problems
    assert (problem.file, problem.line) == ("challenge.toml", line)
    assert expected in problem.message


def test_compact_date_is_not_parsed_as_unix_timestamp(shared):
    content = (shared / "cases/inputs/settings/compact-date/challenge.toml").read_bytes()
    with pytest.raises(InputError, match=r"line 4: schedule.closes: Found '20270601'.*time zone"):
        read_spec(content)
