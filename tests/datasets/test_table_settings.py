import pytest

from client.errors import InputError
from datasets.fingerprint import serialize_rules
from datasets.spec import read_spec, serialize_spec
from datasets.three_way_merge import build_state, merge_states, split_state

TOML = """\
slug = "churn"
title = "Churn"

[[datasets]]
name = "churn"
metrics = ["auc"]
solution = "secret/solution.csv"
data_directory = "data"
id_column = "customer"
target_columns = ["churned"]
split_column = "Usage"
group_column = "household"
slice_columns = ["region"]
options = { positive_class = "yes" }

[[datasets]]
name = "spend"
task = "regression"
metrics = ["rmse"]
solution = { valid = "secret/dev.txt", test = "secret/test.txt" }
"""
BY_SPLIT = '{ valid = "secret/dev.txt", test = "secret/test.txt" }'


def read_changed(old="", new="", text=TOML):
    assert old in text
    return read_spec(text.replace(old, new, 1).encode())


def test_table_keys_round_trip_through_toml():
    spec = read_changed()
    assert read_spec(serialize_spec(spec).encode()) == spec
    assert spec.datasets[0].options == {"positive_class": "yes"}


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("secret/solution", "../solution", 7, "inside the challenge directory"),
        ("secret/solution", "/etc/solution", 7, "inside the challenge directory"),
        ('"secret/solution.csv"', r"'secret\solution.csv'", 7, "with slashes"),
        ("secret/solution", "public/solution", 7, "could download"),
        ("secret/solution", "./Data/solution", 7, "could download"),
        ("secret/dev", "data/dev", 20, "could download"),
        ("slice_columns", 'metadata = "data/m.csv"\nslice_columns', 13, "could download"),
        ('"data"', '"."', 8, "inside the challenge directory"),
        ('"data"', '"secret/images"', 8, "Move the data"),
        ('"secret/solution.csv"', "3", 7, "a path for each split"),
        ("valid = ", "dev = ", 20, "a path for each split"),
        (BY_SPLIT, "{}", 20, "a path for each split"),
        ("secret/dev", "secret/test", 20, "Both splits name one file"),
        (BY_SPLIT, '"secret/test.txt"', 20, "the same splits"),
        (BY_SPLIT, f'{BY_SPLIT}\nsplit_column = "Usage"', 21, "its own solution file"),
        (BY_SPLIT, f'{BY_SPLIT}\nmetadata = "secret/m.csv"', 21, "No key names a column"),
        (f"solution = {BY_SPLIT}", 'id_column = "id"', 20, "Add a solution key"),
        ('["churned"]', '["customer"]', 10, "in id_column too"),
        ('["churned"]', "[]", 10, "at least one column"),
        ('["region"]', '["region", "region"]', 13, "listed twice"),
        ('["region"]', '["Usage"]', 13, "in split_column too"),
        ("group_column", "grouped = true\ngroup_column", 12, "resample by group_column"),
        ("positive_class", "positive", 14, "nearest known one is 'positive_class'"),
        ('options = { positive_class = "yes" }', "[datasets.options]\nthreshold = 7", 15, "7"),
        ('"Churn"', '"Churn"\n[rules]\ntrain_predictions = true', 4, "not predicted"),
    ],
)
def test_invalid_table_key_is_reported_with_its_line(old, new, line, message):
    with pytest.raises(InputError) as caught:
        read_changed(old, new)
    [problem] = caught.value.problems
    assert problem.line == line
    assert message in problem.message


@pytest.mark.parametrize(
    ("split", "setting"),
    [
        ("test", "rules.ladder_step = 0.01"),
        ("test", "schedule.validation_labels = 2027-03-01T00:00:00Z"),
        ("valid", "schedule.validation_labels = 2027-03-01T00:00:00Z"),
        ("valid", "schedule.milestones = [2027-03-01T00:00:00Z]"),
    ],
)
def test_key_that_needs_both_splits_is_rejected(split, setting):
    dataset = f'[[datasets]]\nname = "a"\nmetrics = ["auc"]\nsolution = {{ {split} = "s.csv" }}'
    text = f'slug = "a"\ntitle = "A"\n{dataset}'
    assert read_spec(text.encode()).datasets[0].scored_splits == (split,)
    with pytest.raises(InputError, match=f"line 1: {setting.split()[0]}: .*emove this key"):
        read_spec(f"{setting}\n{text}".encode())


@pytest.mark.parametrize(
    ("old", "new", "changes_rules"),
    [
        ('"yes"', '"no"', True),
        ('"churned"', '"left"', True),
        ('"Usage"', '"Fold"', True),
        ('"household"', '"street"', True),
        ('"customer"', '"account"', True),
        ('"region"', '"age"', False),
        ('"data"', '"public"', False),
    ],
)
def test_rules_fingerprint_covers_keys_that_change_a_value(old, new, changes_rules):
    before, after = (serialize_rules(spec, {}) for spec in (read_changed(), read_changed(old, new)))
    assert (before != after) == changes_rules


def test_merge_combines_directory_options_with_site_edits():
    base, site = read_changed(), read_changed('["auc"]', '["log_loss"]')
    directory = read_changed('positive_class = "yes"', "threshold = 0.3")
    merge = merge_states(*(build_state(spec, {}, "data") for spec in (base, site, directory)))
    merged = split_state(merge.state)[0].datasets
    assert (merged[0].metrics, merged[0].options) == (["log_loss"], {"threshold": 0.3})
    assert (merged[1], merge.conflicts) == (base.datasets[1], [])
