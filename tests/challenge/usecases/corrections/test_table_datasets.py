"""Corrections of a table dataset, by id and by a whole solution file."""

import gzip
import io
import re

import polars as pl
import pytest

from archive.verification import verify_archive
from challenge.usecases.publication.exports import export_challenge
from client.errors import InputError
from client.progress import ignore_progress
from datasets.label_corrections import relabel_examples
from datasets.loader import open_directory
from tests.support.challenges import make_client
from tests.support.html_forms import Form, get_page_text, make_upload
from tests.support.table_datasets import NAME, make_csv_upload, write_table_challenge
from tests.support.table_site import TableFixture
from tests.support.wizard import follow_job_redirect

URL = "/c/tables/manage/correction/"
SETTINGS = 'slug = "t"\ntitle = "T"\n[[datasets]]\nname = "churn"\n'


@pytest.fixture
def site(db, tmp_path):
    site = TableFixture.create(tmp_path / "tables")
    site.submit_frame(site.add_participant("ann"), site.tables.make_submission(test=5))
    return site


def apply_and_get_accuracies(site, client, preview):
    Form(client, preview, "apply").submit("apply")
    detail = client.get(f"/api/v1/entries/{site.challenge.entries.get().pk}").json()
    return [detail["results"][NAME][split]["accuracy"] for split in ("valid", "test")]


def correct_targets(root, text):
    """Return the corrected test targets by id."""
    with open_directory(root) as directory:
        relabel_examples(directory, NAME, text)
    with open_directory(root) as directory:
        targets = directory.track_datasets["main", NAME].get_targets("test")
    return dict(targets["id", "target"].iter_rows())


def test_ids_are_previewed_applied_and_verified_on_both_versions(site, tmp_path):
    client, rows = make_client(site.organizer), site.tables.get_solution("test").head(3)
    sent = Form.fetch(client, URL, "rows").submit(rows="\n".join(rows["id"]))
    preview = follow_job_redirect(client, sent)
    shown = re.findall(r'<tr><th scope="row".*?</tr>', preview.text)
    assert [re.findall(r">([^<]*)</t[hd]>", row) for row in shown] == [
        [key, old, "no" if old == "yes" else "yes", str(x1), str(x2)]
        for key, old, x1, x2 in rows["id", "target", "x1", "x2"].sort("id").iter_rows()
    ]
    assert apply_and_get_accuracies(site, client, preview) == [1, 0.98]
    with (tmp_path / "archive.zip").open("wb") as file:
        export_challenge(site.challenge, file, None, ignore_progress)
    assert verify_archive(tmp_path / "archive.zip").is_valid


def test_solution_file_may_have_any_name_and_order_and_move_rows_between_splits(site):
    solution = site.tables.get_solution()
    wrong, right = (site.tables.get_solution(split)["id"][0] for split in ("test", "valid"))
    usage = pl.col("id").replace_strict(
        {wrong: "Public", right: "Private"}, default=pl.col("Usage")
    )
    upload = make_csv_upload(solution.select("id", "target", Usage=usage).reverse(), "v2.csv")
    client = make_client(site.organizer)
    preview = follow_job_redirect(client, client.post(URL, {"file": upload}))
    assert preview.text.count("in another split") == 2
    assert apply_and_get_accuracies(site, client, preview) == [round(59 / 60, 4), 0.96]


def test_solution_that_would_invalidate_entries_or_changes_nothing_is_rejected(site):
    client, solution = (
        make_client(site.organizer),
        site.tables.get_solution()["id", "target", "Usage"],
    )
    uploads = {
        "same as those in use": make_csv_upload(solution.reverse()),
        "ids": make_csv_upload(solution.with_columns(solution["id"].clone().scatter(0, "new"))),
        "line 2: Found 'maybe'": make_csv_upload(
            solution.with_columns(solution["target"].clone().scatter(0, "maybe"))
        ),
        "churn_solution.csv: ": make_upload("churn_solution.csv", ""),
    }
    for message, upload in uploads.items():
        text = get_page_text(follow_job_redirect(client, client.post(URL, {"file": upload})))
        assert message in text.partition("was rejected")[2]
    assert site.challenge.label_versions.count() == 1


def write_parquet(content):
    pl.read_csv(content).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "typed"),
    [
        ("s.csv", b"id;y\r\n1.0;0,5\r\n2.0;1,5\r\n3.0;2\r\n", "2, 7.5"),
        ("s.csv.gz", gzip.compress(b"id,y,source_row\n1,.5,2\n2,1.5,1\n3,2,9\n"), "row 1\t7.5"),
        ("s.parquet", write_parquet(b"id,y\n1,0.5\n2,1.5\n3,2\n"), "2;7.5"),
        (
            "s.jsonl",
            pl.DataFrame({"id": [1, 2, 3], "y": [0.5, 1.5, 2]}, strict=False)
            .write_ndjson()
            .encode(),
            "2,7.5",
        ),
        ("s.txt", b"0.5\n1.5\n2\n", "2, 7.5"),
    ],
    ids=range(5),
)
def test_correction_by_id_keeps_the_other_rows_in_every_format(tmp_path, name, content, typed):
    (tmp_path / "secret").mkdir()
    (tmp_path / "secret" / name).write_bytes(content)
    keys = f'task = "regression"\nmetrics = ["mae"]\nsolution = "secret/{name}"\n'
    keys += 'target_columns = ["y"]'
    (tmp_path / "challenge.toml").write_text(SETTINGS + keys)
    assert list(correct_targets(tmp_path, typed).values()) == [0.5, 7.5, 2]


def test_id_in_both_splits_needs_its_split(tmp_path):
    (tmp_path / "secret").mkdir()
    for split in ("valid", "test"):
        (tmp_path / f"secret/{split}.txt").write_text("cat\ndog\nowl\n")
    keys = 'task = "multiclass"\nmetrics = ["accuracy"]\n'
    keys += 'solution = { valid = "secret/valid.txt", test = "secret/test.txt" }'
    (tmp_path / "challenge.toml").write_text(SETTINGS + keys)
    with pytest.raises(InputError) as error:
        correct_targets(
            tmp_path, "2, cat\ntest 9, cat\n\ntest 1, cow\ntest 1, cat\ntest 3, dog\ntest 3, cat"
        )
    expected = {1: "test 2", 2: "No validation", 4: "no class", 5: "already", 7: "twice"}
    assert [problem.line for problem in error.value.problems] == list(expected)
    assert all(expected[problem.line] in problem.message for problem in error.value.problems)
    assert correct_targets(tmp_path, "test 2, CAT") == {1: "cat", 2: "cat", 3: "owl"}


def test_row_with_several_targets_needs_a_value_for_each(tmp_path):
    tables = write_table_challenge(tmp_path, "multilabel", "test")
    row = tables.get_solution().filter(pl.col("red") == 0).row(0, named=True)
    with pytest.raises(InputError, match="id, red, green, blue"):
        correct_targets(tmp_path, f"{row['id']}, 1")
    corrected = correct_targets(tmp_path, f"{row['id']}, 1, 0, 1")[row["id"]]
    assert corrected == {"red": True, "green": False, "blue": True}
