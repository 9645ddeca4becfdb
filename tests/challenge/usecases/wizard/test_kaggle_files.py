"""A dataset that comes as several files, loose or zipped."""

import numpy as np
import polars as pl
import pytest

from challenge.models import Challenge, StagedFile
from tests.support.html_forms import Form, get_page_text, make_upload
from tests.support.wizard import (
    Wizard,
    follow_job_redirect,
    make_uploads,
    make_zip,
    read_written_tables,
)

pytestmark = pytest.mark.full_size

RNG = np.random.default_rng(0)
ROWS = pl.DataFrame(
    {
        "Id": np.arange(400),
        "kind": RNG.choice(["cat", "dog"], 400),  # the target is not the last column
        "x": RNG.permutation(400) / 8,
        "size": RNG.choice(["1.50", "NA", "2"], 400),
    }
)
TRAIN, HELD_OUT = ROWS[:200], ROWS[200:]
USAGES = pl.Series("Usage", RNG.choice(["Public", "Private", "Private", "Ignored"], 200))
SOLUTION = HELD_OUT.select("Id", Expected="kind").with_columns(USAGES).reverse()
FILES = {
    "train.csv": TRAIN,
    "test.csv": HELD_OUT.drop("kind"),
    "sample_submission.csv": HELD_OUT.select("Id", kind=pl.lit("cat")),
    "gold.csv": SOLUTION,
}


@pytest.fixture
def create(tmp_path):
    def create(wizard):
        wizard.create()
        return Challenge.objects.get().spec.datasets[0], read_written_tables(tmp_path / "written")

    return create


def upload_files(creator, files):
    return Wizard(creator, *make_uploads({k: v for k, v in files.items() if v is not None}))


@pytest.mark.parametrize("is_zipped", [False, True])
def test_own_files_are_served_unchanged_and_solution_is_not(creator, create, tmp_path, is_zipped):
    public = {name: frame.write_csv() for name, frame in FILES.items() if name != "gold.csv"}
    public |= {
        "shops.csv": "shop;city\n1;Köln\n",
        "README.md": "# Pets",
        "scans/1.bin" if is_zipped else "1.bin": "\0",
    }
    files = public | {"gold.csv": SOLUTION, "y_test.npy": "\0", "all.csv": ROWS}
    if is_zipped:
        files = {
            "pets.zip": make_zip(
                {f"pets/{name}": file for name, file in files.items()} | {"__MACOSX/._x": ""}
            )
        }
    dataset, tables = create(upload_files(creator, files))

    directory = tmp_path / "written" / dataset.data_directory
    paths = filter(lambda path: path.is_file(), directory.rglob("*"))
    assert {path.relative_to(directory).as_posix(): path.read_text() for path in paths} == public
    assert (dataset.task, dataset.id_column, dataset.target_columns) == ("binary", "Id", ["kind"])
    assert tables["solution"].rows() == SOLUTION.reverse().cast(pl.String).rows()


@pytest.mark.parametrize(
    ("method", "splits", "public_count"),
    [(None, ("valid", "test"), 60), ("test_only", ("test",), 0), ("valid_only", ("valid",), 0)],
)
def test_solution_without_usage_is_offered_a_drawn_split(
    creator, create, method, splits, public_count
):
    wizard = upload_files(creator, FILES | {"gold.csv": SOLUTION.drop("Usage")}).open_step("splits")
    dataset, tables = create(wizard.change(split_method=method) if method else wizard)
    assert dataset.scored_splits == splits
    assert sum("Public" in row for row in tables["solution"].rows()) == public_count
    assert tables["test"].equals(FILES["test.csv"].cast(pl.String))


def test_ids_in_label_order_are_replaced_everywhere(creator, create):
    rows = HELD_OUT.with_columns(pl.col("kind").sort())
    dataset, tables = create(upload_files(creator, FILES | {"gold.csv": rows.select("Id", "kind")}))
    assert (dataset.id_column, tables["test"].columns) == ("id", ["id", "x", "size"])
    assert "Id" not in tables["train"].columns
    labels = dict(
        zip(tables["test"]["x"].cast(pl.Float64), tables["solution"]["kind"], strict=True)
    )
    assert labels == dict(rows.select("x", "kind").rows())
    assert not tables["solution"]["kind"].is_sorted()


def test_order_and_sample_that_reveal_secrets_are_not_published(creator, create):
    rows = HELD_OUT.with_columns(USAGES).sample(fraction=1, shuffle=True, seed=0).sort("Usage")
    files = {
        "test.csv": rows.drop("kind", "Usage"),
        "sample_submission.csv": rows.select("Id", "kind"),
    }
    _, tables = create(upload_files(creator, FILES | files))
    assert sorted(tables["test"]["Id"]) == sorted(rows["Id"].cast(pl.String))
    assert tables["solution"]["Usage"].rle().len() > 80
    assert "sample_submission" not in tables or tables["sample_submission"]["kind"].n_unique() == 1


def test_files_per_split_become_one_test_file_that_hides_the_split(creator, create):
    rows = ROWS.rename({"kind": "label"})
    files = {"a.csv": rows[:200], "a_dev.csv": rows[200:280], "a_test.csv": rows[280:]}
    dataset, tables = create(upload_files(creator, files))
    is_public = tables["solution"]["Usage"] == "Public"
    assert set(tables["test"].filter(is_public)["x"].cast(pl.Float64)) == set(HELD_OUT[:80]["x"])
    assert (dataset.name, tables["test"].columns) == ("a", ["id", "x", "size"])
    assert is_public.rle().len() > 60


@pytest.mark.parametrize(
    "files",
    [
        {
            "X_train.csv": TRAIN.select("x", "size"),
            "y_train.csv": TRAIN.select("kind"),
            "X_test.csv": HELD_OUT.select("x", "size"),
            "y_test.csv": HELD_OUT.select("kind"),
        },
        {
            "train.csv": TRAIN.drop("Id"),
            "test.csv": HELD_OUT.select("x", "size"),
            "solution.csv": HELD_OUT.select(ImageId=pl.col("Id") - 199, Kind="kind").reverse(),
        },
        {
            "test.csv": HELD_OUT.drop("kind"),
            "solution.csv": HELD_OUT.select("Id", "kind").reverse(),
        },
        FILES
        | {
            "gold.csv": SOLUTION.to_dummies("Expected").rename(
                lambda n: n.removeprefix("Expected_")
            )
        },
        FILES
        | {
            "test.csv": HELD_OUT.with_columns(kind=None),
            "gold.csv": SOLUTION.cast({"Id": pl.Float64}),
        },
        FILES
        | {"test.csv": HELD_OUT.with_columns(kind=0), "gold.csv": HELD_OUT.select("Id", "kind")},
    ],
    ids=[
        "by position",
        "by row number",
        "no training data",
        "column per class",
        "empty target",
        "dummy target",
    ],
)
def test_each_test_row_gets_its_label(creator, create, files):
    dataset, tables = create(upload_files(creator, files))
    labels = dict(
        zip(tables["test"]["x"].cast(pl.Float64), tables["solution"]["kind"], strict=True)
    )
    assert labels == dict(HELD_OUT.select("x", "kind").rows())
    assert (dataset.target_columns, "kind" in tables["test"].columns) == (["kind"], False)


def test_misspelled_usage_is_reported_and_not_redrawn(creator):
    solution = SOLUTION.with_columns(pl.col("Usage").replace("Private", "Privat"))
    wizard = upload_files(creator, FILES | {"gold.csv": solution}).open_step("details")
    assert "This row names no split" in wizard.text


def test_role_can_be_corrected(creator, create):
    wizard = upload_files(creator, FILES | {"gold.csv": None, "submission_2.csv": SOLUTION})
    assert "Every dataset has such a file already" in wizard.advance().text
    _, tables = create(wizard.change("submission_2.csv", role="solution"))
    assert tables["solution"]["kind"].equals(HELD_OUT["kind"])


@pytest.mark.parametrize(
    ("solution", "message"),
    [
        (SOLUTION[1:], "test.csv, line 201: Id '399' has no row in gold.csv"),
        (SOLUTION[[0, *range(200)]], "gold.csv, line 3: Id '399' is listed twice"),
        (SOLUTION.drop("Id")[1:], "gold.csv: This file needs a column that identifies each row"),
    ],
)
def test_solution_must_list_each_identifier_once(creator, solution, message):
    wizard = upload_files(creator, FILES | {"gold.csv": solution}).open_step("details")
    assert (wizard.get_value("step"), message in wizard.text) == (["files"], True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_zip({"train.csv": TRAIN})[:-30], "corrupt or truncated"),
        (make_zip({"train.csv": TRAIN, "../x.txt": "x"}), "reaches outside the zip"),
        (make_zip({"a/challenge.toml": "", "a/train.csv": TRAIN}), "is a challenge directory"),
        (make_zip({}), "This zip is empty"),
    ],
    ids=["truncated", "traversal", "directory", "empty"],
)
def test_unusable_zip_is_rejected_and_other_uploads_are_kept(creator, content, message):
    wizard = Wizard(creator, make_upload("a.zip", content), *make_uploads({"b.csv": TRAIN}))
    assert "a.zip: " in wizard.text
    assert message in wizard.text
    assert [staged.name for staged in StagedFile.objects.all()] == ["b.csv"]


PUBLIC_FIRST = HELD_OUT.select("Id", "kind").with_columns(
    Usage=pl.Series(["Public"] * 40 + ["Private"] * 120 + ["Ignored"] * 40)
)


def test_public_rows_in_id_order_are_drawn_again_from_the_launch_page(creator, tmp_path):
    page = upload_files(creator, FILES | {"gold.csv": PUBLIC_FIRST}).create()
    text = get_page_text(page)
    assert "Not ready. Participants can tell which rows are public." in text
    assert ("Shuffle" in text, "read these labels" in text) == (False, False)

    page = follow_job_redirect(creator, Form(creator, page, "draw").submit("draw"))
    assert "Ready. Entries are scored" in get_page_text(page)
    tables = read_written_tables(tmp_path)
    assert tables["test"].equals(FILES["test.csv"].cast(pl.String))
    usages = tables["solution"]["Usage"]
    assert (usages == "Public").sum() == pytest.approx(40, abs=1)
    assert set(usages[:40]) == {"Public", "Private"}
    assert set(usages[160:]) == {"Ignored"}


def test_ids_in_split_order_are_not_published_beside_generated_ids(creator, create):
    wizard = upload_files(creator, FILES | {"gold.csv": PUBLIC_FIRST}).open_step("columns")
    _, tables = create(wizard.change(id_column="*"))
    assert tables["test"].columns == ["id", "x", "size"]


def test_row_numbers_in_split_order_are_not_published_beside_random_ids(creator, create):
    ids = pl.Series("Id", np.random.default_rng(1).permutation(400))
    rows = ROWS.with_columns(ids, index=pl.int_range(400))
    files = {
        "train.csv": rows[:200],
        "test.csv": rows[200:].drop("kind"),
        "solution.csv": PUBLIC_FIRST.with_columns(ids[200:]),
    }
    _, tables = create(upload_files(creator, files))
    assert tables["test"].columns == ["Id", "x", "size"]


@pytest.mark.parametrize(("metric", "constant"), [("log_loss", "cat"), ("accuracy", "?")])
def test_sample_that_would_be_rejected_is_replaced(creator, metric, constant):
    sample = HELD_OUT.select("Id", kind=pl.lit(constant))
    wizard = upload_files(creator, FILES | {"sample_submission.csv": sample}).open_step("target")
    assert "Ready. Entries are scored" in get_page_text(wizard.change(metric=metric).create())
