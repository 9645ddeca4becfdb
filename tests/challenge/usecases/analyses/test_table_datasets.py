"""Rank intervals, error bars, similar entries and diagnostics on table datasets."""

import polars as pl
import pytest

from tests.support.challenges import make_client, run_queued_tasks
from tests.support.table_datasets import TASK_METRICS, write_table_challenge
from tests.support.table_site import TableFixture
from tests.support.task_challenges import get_loaded_page

pytestmark = pytest.mark.django_db
ROW_COUNTS = {"train": 60, "valid": 150, "test": 150}


@pytest.mark.parametrize(
    ("task", "layout", "has_train"),
    [
        ("binary", "valid", True),
        ("multiclass", "test", False),
        ("regression", "usage", True),
        ("multilabel", "files", True),
    ],
)
def test_every_analysis_runs_on_final_split(tmp_path, task, layout, has_train):
    site = TableFixture.create(
        tmp_path / "tables", task, layout, row_counts=ROW_COUNTS, has_train=has_train
    )
    ann, bob, cy = map(site.add_participant, ("ann", "bob", "cy"))
    entry = site.submit_frame(ann, site.tables.make_submission(valid=10, test=10))
    for seed, user in enumerate((bob, cy)):
        site.submit_frame(user, site.tables.make_submission(valid=50, test=50, seed=seed))
    organizer = make_client(site.organizer)
    organizer.post("/c/tables/manage/similar-entries/")
    organizer.post("/c/tables/manage/resample/")
    run_queued_tasks()
    assert len(organizer.get("/c/tables/manage/similar-entries/").context["groups"]) == 1
    url = entry.get_absolute_url()
    assert ("True " in get_loaded_page(site.organizer, url)) == (task in ("binary", "multiclass"))
    assert not make_client(ann).get(f"{url}charts/").context["panels"]
    if layout != "test":
        assert [row["place_interval"] for row in site.get_leaderboard(ann)] == [None] * 3

    site.publish_results()
    split = site.challenge.scheme.final_split
    rows = site.get_leaderboard(split=split)
    assert [row["place_interval"] for row in rows] == [[1, 1], [2, 3], [2, 3]]
    assert TASK_METRICS[task][1] in rows[1]["error_bars"]["churn"][split]
    assert make_client(ann).get(url).status_code == 200


def test_confusion_matrix_has_organizers_labels(tmp_path):
    site = TableFixture.create(tmp_path / "tables")
    entry = site.submit_frame(site.add_participant("ann"), site.tables.make_probabilities())
    page = get_loaded_page(site.organizer, entry.get_absolute_url())
    assert "True yes" in page
    assert "ROC curves" in page


def test_group_column_widens_bar_and_removes_formulas(tmp_path):
    """The first 120 rows are wrong, so a group of 4 consecutive rows is all right or all wrong."""
    row_counts = ROW_COUNTS | {"test": 600}
    dataset = {"metrics": ["accuracy"], "group_column": "household"}
    tables = write_table_challenge(tmp_path, row_counts=row_counts, dataset=dataset)
    path = tables.root / "secret/solution.csv"
    household = pl.format("{}{}", "Usage", pl.int_range(pl.len()).over("Usage") // 4)
    pl.read_csv(path).with_columns(household=household).write_csv(path)
    site = TableFixture(tables)
    site.submit_frame(site.add_participant("ann"), site.tables.make_submission(valid=9, test=120))
    assert site.get_leaderboard()[0]["error_bars"] == {"churn": {"valid": {}}}
    site.publish_results()
    [row] = site.get_leaderboard(split="test")
    assert row["place_interval"] == [1, 1]
    group_bar = 1.96 * (0.2 * 0.8 / 150) ** 0.5
    assert group_bar < row["error_bars"]["churn"]["test"]["accuracy"] < 1.4 * group_bar


def test_grouped_ber_is_reported_without_sigma(tmp_path):
    dataset = {"metrics": ["ber"], "group_column": "household"}
    site = TableFixture.create(tmp_path / "tables", dataset=dataset)
    entry = site.submit_frame(site.add_participant("ann"), site.tables.make_submission(test=20))
    site.publish_results()
    assert list(entry.evaluations.get().results["churn"]["test"]) == ["ber"]
    assert "Sigma" not in make_client(None).get("/c/tables/ranking/").text


def test_few_groups_give_no_interval(tmp_path):
    site = TableFixture.create(tmp_path / "tables", dataset={"group_column": "household"})
    site.submit_frame(site.add_participant("ann"), site.tables.make_submission(test=20))
    site.publish_results()
    [row] = site.get_leaderboard(split="test")
    assert (row["place_interval"], row["error_bars"]) == (None, {"churn": {"test": {}}})
    for url in ("/c/tables/ranking/", "/c/tables/report/"):
        assert make_client(None).get(url).status_code == 200
