import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt

from client.errors import InputError
from datasets.launch_check import check_launch
from datasets.loader import open_directory
from datasets.spec import read_spec
from datasets.tables import read_table
from datasets.tables.plan import TablePlan
from datasets.tables.writer import PlannedDataset, write_table_challenge
from scoring.tasks import TASKS

ROWS = 600
BY_TIME = {"split_method": "time", "time_column": "t"}
X = np.random.default_rng(0).normal(size=ROWS).round(6)
SERIALS = np.random.default_rng(1).choice(10**6, ROWS, replace=False)
IS_ILL = np.arange(ROWS) < 150
TARGETS = {  # sorted, as tables often are
    "binary": np.repeat(["ill", "well"], [150, 450]),
    "multiclass": np.repeat(["red", "green", "blue"], [100, 200, 300]),
    "regression": np.arange(ROWS) ** 2 / 4,
}


def read_dataset_spec(root):
    return read_spec((root / "challenge.toml").read_bytes()).datasets[0]


@pytest.fixture
def write_challenge(tmp_path):
    """Return a function that writes a challenge and returns its notes and labelled splits."""

    def write_challenge(task, columns=(), shares=(50, 20, 30), seed=0, name="out", **choices):
        frame = pl.DataFrame({"x": X, "y": TARGETS[task], **dict(columns)})
        table, root = read_table(frame.write_csv().encode(), "t.csv"), tmp_path / name
        metrics = TASKS[task].default_metrics
        plan = TablePlan("data", table, ["y"], task, metrics, shares=shares, **choices)
        settings = {"slug": "t", "title": "T"}
        notes = write_table_challenge(root, settings, [PlannedDataset(plan, seed=seed)])
        spec, solution = read_dataset_spec(root), pl.read_csv(root / "secret/data/solution.csv")
        test = pl.read_csv(root / "public/data/test.csv")
        assert test[spec.id_column].equals(solution[spec.id_column])
        test = test.with_columns(label=solution["y"])
        splits = {}
        if (path := root / "public/data/train.csv").exists():
            splits["train"] = pl.read_csv(path).rename({"y": "label"}).select(test.columns)
        for split, usage in [("valid", "Public"), ("test", "Private")]:
            if split in spec.scored_splits:
                splits[split] = (
                    test.filter(solution["Usage"] == usage) if spec.split_column else test
                )
        return notes, splits

    return write_challenge


@pytest.mark.parametrize("task", TARGETS)
def test_rows_keep_labels_and_launch_check_passes(write_challenge, tmp_path, task):
    notes, splits = write_challenge(task)
    assert notes == []
    assert [rows.shape for rows in splits.values()] == [(300, 3), (120, 3), (180, 3)]
    assert dict(pl.concat(splits.values()).drop("id").rows()) == dict(
        zip(X, TARGETS[task], strict=True)
    )
    with open_directory(tmp_path / "out") as directory:
        report = check_launch(directory)
    assert (report.leaks, [each.warnings for each in report.views]) == ([], [[]])


def test_generated_ids_reveal_neither_label_nor_split(write_challenge, tmp_path):
    write_challenge("regression")
    solution = pl.read_csv(tmp_path / "out/secret/data/solution.csv")
    assert solution["id"].to_list() == list(range(301, 601))
    assert abs(np.corrcoef(solution["id"], solution["y"])[0, 1]) < 0.2
    assert abs(np.corrcoef(solution["id"], solution["Usage"] == "Public")[0, 1]) < 0.2
    assert solution["y"].to_list() == TARGETS["regression"][solution["source_row"] - 2].tolist()


def test_chosen_positive_class_is_an_option_and_classes_are_stratified(write_challenge, tmp_path):
    _, splits = write_challenge("binary", positive=" WELL")
    assert [(rows["label"] == "well").mean() for rows in splits.values()] == [0.75] * 3
    assert read_dataset_spec(tmp_path / "out").options == {"positive_class": "well"}


def test_column_names_are_escaped_in_card(write_challenge, tmp_path):
    write_challenge("binary", {"<b>[a](b)|*c*": X[::-1]})
    card = (tmp_path / "out/pages/data.md").read_text()
    assert "<td>&lt;b&gt;[a](b)|*c*</td>" in MarkdownIt().enable("table").render(card)


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        ((70, 0, 30), {"train": 420, "test": 180}),
        ((70, 30, 0), {"train": 420, "valid": 180}),
        ((0, 40, 60), {"valid": 240, "test": 360}),
    ],
)
def test_share_of_zero_leaves_the_split_out(write_challenge, shares, expected):
    _, splits = write_challenge("multiclass", shares=shares)
    assert {split: len(rows) for split, rows in splits.items()} == expected


@pytest.mark.parametrize("date_format", ["%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y", "%-m/%-d/%Y %I:%M %p"])
def test_time_split_trains_on_earliest_rows_and_mixes_the_others(write_challenge, date_format):
    days = np.random.default_rng(2).permutation(ROWS) // 4
    dates = pl.Series(np.datetime64("2026-11-01T00:00", "ms") + days * np.timedelta64(1, "D"))
    columns = {"when": dates.dt.strftime(date_format)}
    _, splits = write_challenge("binary", columns, split_method="time", time_column="when")
    day_by_x = dict(zip(X, days, strict=True))
    train, valid, test = ([day_by_x[x] for x in rows["x"]] for rows in splits.values())
    assert train == sorted(days)[:300]
    assert min(test) < np.median(valid) < max(test)


def test_splits_differ_without_seed(write_challenge):
    first, second = (write_challenge("binary", seed=None, name=name)[1]["test"] for name in "ab")
    assert set(first["x"]) != set(second["x"])


def test_rows_without_target_are_dropped_and_counted(write_challenge):
    notes, splits = write_challenge("binary", {"y": ["", "N/A", *TARGETS["binary"][2:]]})
    assert sum(map(len, splits.values())) == ROWS - 2
    assert "2, the first on line 2" in notes[0]


def test_groups_ignore_letter_case(write_challenge):
    names = [f"{'pP'[row % 2]}{row // 2 * 37 % 60}" for row in range(ROWS)]
    _, splits = write_challenge("multiclass", {"patient": names}, group="patient", kept=["patient"])
    assert sum(rows["patient"].str.to_lowercase().n_unique() for rows in splits.values()) == 60


@pytest.mark.parametrize(
    ("task", "name", "column", "reason"),
    [
        ("binary", "code", (TARGETS["binary"] == "ill").astype(int), "another form"),
        ("multiclass", "shade", [None, *np.char.upper(TARGETS["multiclass"])[1:]], "another form"),
        ("regression", "log", -np.log1p(TARGETS["regression"]), "another form"),
        ("binary", "n", np.arange(ROWS) * 7, "its order"),
        ("multiclass", "file", [f"img{row}.png" for row in range(ROWS)], "its order"),
        ("regression", "visit_id", np.arange(ROWS) // 3, "its order"),
        ("binary", "sample", [f"Sample no {row} of 600" for row in range(ROWS)], "its order"),
        ("binary", "stage", np.where(IS_ILL, 2 * (SERIALS % 2), 1), "value determines"),
        ("binary", "typos", np.where(IS_ILL ^ (np.arange(ROWS) == 9), "a", "b"), "determines"),
        (
            "multiclass",
            "kind",
            [f"{'ABC'[r // 20 % 3]}{'abcdefghij'[r // 60]}" for r in range(ROWS)],
            "determines",
        ),
        ("binary", "score", np.where(IS_ILL, 50, 0) + SERIALS % 5000 / 100, "a threshold"),
        ("binary", "fee", [x if x0 else None for x, x0 in zip(X, IS_ILL, strict=True)], "is empty"),
        ("regression", "band", np.arange(ROWS) // 200, "ranges"),
        (
            "binary",
            "path",
            [f"{s:x}{y}{s % 97:x}.png" for s, y in zip(SERIALS, TARGETS["binary"], strict=True)],
            "its text",
        ),
        (
            "binary",
            "scan",
            [f"{s:x}_{int(y)}_{s}.png" for s, y in zip(SERIALS, IS_ILL, strict=True)],
            "its text",
        ),
    ],
)
def test_leaking_column_is_withheld(write_challenge, task, name, column, reason):
    [*_, note], splits = write_challenge(task, {name: column})
    assert splits["test"].columns == ["id", "x", "label"]
    assert name in note
    assert reason in note
    assert (
        name in write_challenge(task, {name: column}, name="kept", kept=[name])[1]["test"].columns
    )


def test_harmless_identifier_is_the_id_and_dropped_column_is_removed(write_challenge):
    columns = {"id": np.random.default_rng(1).permutation(ROWS), "phone": X[::-1]}
    notes, splits = write_challenge("binary", columns, dropped=["phone"])
    assert (notes, splits["test"].columns) == ([], ["x", "id", "label"])


def test_strong_feature_is_published_with_a_warning(write_challenge):
    score = np.where(IS_ILL, 4.5, 0) + X[::-1]
    [note], splits = write_challenge("binary", {"score": score})
    assert "'score' is published, but it alone predicts the target" in note
    assert splits["test"].columns == ["id", "x", "score", "label"]


@pytest.mark.parametrize(
    ("name", "subjects"),
    [
        ("subject", SERIALS[np.arange(ROWS) // 5]),
        ("code", [f"p{serial}" for serial in SERIALS[np.arange(ROWS) // 5]]),
        ("birth weight", X[np.arange(ROWS) // 5]),
    ],
)
@pytest.mark.parametrize("task", ["binary", "regression"])
def test_subject_column_is_grouped_by_default_and_withheld_without_groups(
    write_challenge, tmp_path, task, name, subjects
):
    columns = {name: subjects, "y": TARGETS[task][np.arange(ROWS) // 5 * 5]}
    _, splits = write_challenge(task, columns)
    assert sum(rows[name].n_unique() for rows in splits.values()) == ROWS // 5
    assert read_dataset_spec(tmp_path / "out").group_column == name
    [note], splits = write_challenge(task, columns, name="ungrouped", group="")
    assert "would be in different splits" in note
    assert splits["test"].columns == ["id", "x", "label"]


@pytest.mark.parametrize(
    ("name", "values", "group", "expected"),
    [
        ("Usage", ["Training", "Public", "Private"], None, ["Training", "Public", "Private"]),
        (
            "part",
            ["Train", "PublicTest", "PrivateTest"],
            "part",
            ["Train", "PublicTest", "PrivateTest"],
        ),
        ("Usage", ["Public", "Private", "Ignored"], "Usage", ["Public", "Private"]),
        ("Usage", ["Train", "Private"], "Usage", ["Train", "Private"]),
        ("split", ["train", "test"], None, ["train", "test", "test"]),
    ],
)
def test_split_column_assigns_the_splits(write_challenge, name, values, group, expected):
    usages = np.resize(values, ROWS)
    _, splits = write_challenge("binary", {name: usages}, group=group)
    usage_by_x = dict(zip(X, usages, strict=True))
    assert [{usage_by_x[x] for x in rows["x"]} for rows in splits.values()] == [
        {e} for e in expected
    ]
    assert sum(map(len, splits.values())) == (usages != "Ignored").sum()
    assert splits["test"].columns == ["id", "x", "label"]


def test_public_and_private_under_another_name_are_a_feature(write_challenge):
    notes, splits = write_challenge("binary", {"school": np.resize(["Public", "Private"], ROWS)})
    assert (notes, set(splits["test"]["school"])) == ([], {"Public", "Private"})


def test_feature_cells_are_published_as_typed(write_challenge, tmp_path):
    typed = {
        "rate": ["12%", "0.12"],
        "alley": ["NA", "Pave"],
        "code": ["250.10", "250.1"],
        "mass": ["1.250,5", "NA"],
    }
    write_challenge("binary", {name: cells * (ROWS // 2) for name, cells in typed.items()})
    published = pl.read_csv(tmp_path / "out/public/data/test.csv", infer_schema=False)
    assert set(published.select(*typed).rows()) == {
        ("12%", "NA", "250.10", "1250.5"),
        ("0.12", "Pave", "250.1", None),
    }


@pytest.mark.parametrize(
    ("task", "changes", "expected"),
    [
        ("binary", {"columns": {"y": [*TARGETS["binary"][:-1], "wel"]}}, "line 601: Found 'wel'"),
        ("binary", {"columns": {"y": ["a"] * ROWS}}, "fewer than two values"),
        ("binary", {"columns": {"y": ["a"] + ["b"] * (ROWS - 1)}}, "fewer than two different"),
        (
            "binary",
            {"columns": {"part": ["Public LB", "Private LB", "Other"] * 200}, "group": "part"},
            "line 4: This row names no split",
        ),
        ("binary", {"positive": "sick"}, "no class 'sick'"),
        ("binary", {"dropped": ["x"]}, "No column is left"),
        ("binary", {"group": "z"}, "no column 'z'"),
        ("binary", {"group": "y"}, "cannot be the group"),
        ("binary", {"shares": (1, 0, 0)}, "share above 0"),
        ("binary", {"columns": {"k": [1, 2] * 300}, "id_column": "k"}, "empty or repeated"),
        ("binary", {"split_method": "group"}, "each row's group"),
        ("binary", {"columns": {"t": ["1/2/2026", "2/1/2026"] * 300}, **BY_TIME}, "day or with"),
        ("binary", {"columns": {"t": ["2026-01-02", "soon"] * 300}, **BY_TIME}, "3: Found 'soon'"),
        ("regression", {"columns": {"y": [1.0, 1e300] * 300}}, "line 3: .* too large"),
        ("regression", {"columns": {"y": ["1", "2", "many"] * 200}}, "line 4: Found 'many'"),
        (
            "multiclass",
            {"columns": {"y": ["odd", *TARGETS["multiclass"][1:]]}, "shares": (1, 1, 2)},
            "'odd' has too few rows",
        ),
    ],
)
def test_invalid_plan_is_rejected_and_nothing_is_written(
    write_challenge, tmp_path, task, changes, expected
):
    with pytest.raises(InputError, match=expected):
        write_challenge(task, **changes)
    assert list(tmp_path.iterdir()) == []
