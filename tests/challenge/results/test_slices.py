import pytest
from sklearn.metrics import accuracy_score

from challenge.usecases.publication import publishing
from client.errors import InputError
from datasets.loader import open_directory
from tests.support.challenges import make_client, refresh_report
from tests.support.table_datasets import write_table_challenge
from tests.support.table_site import TableFixture

ROW_COUNTS = {"train": 20, "valid": 140, "test": 140}
DATASET = {"metrics": ["accuracy"], "slice_columns": ["region", "household"]}


@pytest.fixture
def site(db, tmp_path):
    """Each split has 2 regions of over 50 rows, and 20 households of about 7."""
    site = TableFixture.create(tmp_path / "tables", row_counts=ROW_COUNTS, dataset=DATASET)
    site.ann, site.submission = (
        site.add_participant("ann"),
        site.tables.make_submission(valid=9, test=30),
    )
    site.entry = site.submit_frame(site.ann, site.submission)
    return site


def get_slices(user, entry):
    return (
        make_client(user)
        .get(f"/api/v1/entries/{entry.pk}/slices")
        .json()["slices"]
        .get("churn", {})
    )


def count_slices(user, entry):
    return {split: len(scores) for split, scores in get_slices(user, entry).items()}


def compute_accuracy(site, split, region):
    rows = site.tables.get_solution(split).filter(region=region).join(site.submission, on="id")
    return len(rows), accuracy_score(rows["target"], rows["target_right"])


def test_only_organizers_see_slices_before_publication(site):
    for split, (north, *others) in get_slices(site.organizer, site.entry).items():
        row_count, accuracy = compute_accuracy(site, split, "north")
        expected = {"row_count": row_count, "results": {"accuracy": accuracy}}
        assert (north, len(others)) == ({"column": "region", "value": "north", **expected}, 21)
    assert count_slices(site.organizer, site.entry) == {"valid": 22, "test": 22}
    assert get_slices(site.ann, site.entry) == get_slices(None, site.entry) == {}
    url = site.entry.get_absolute_url()
    assert make_client(site.organizer).get(url).text.count(">north<") == 2
    assert "north" not in make_client(site.ann).get(url).text


def test_organizer_can_show_large_validation_slices_but_not_under_ladder(site):
    site.update_settings(rules={"validation_slices": True})
    assert get_slices(site.ann, site.entry) == {
        "valid": [
            {
                "column": "region",
                "value": region,
                "row_count": None,
                "results": {"accuracy": round(compute_accuracy(site, "valid", region)[1], 4)},
            }
            for region in ("north", "south")
        ]
    }
    site.update_settings(rules={"ladder_step": 0.01})
    assert get_slices(site.ann, site.entry) == {}
    site.publish_results()
    assert list(get_slices(site.ann, site.entry)) == ["test"]


def test_publication_shows_slices_that_cannot_reveal_labels(site):
    site.publish_results()
    scores = get_slices(None, site.entry)["test"]
    assert min(score["row_count"] for score in scores) >= 10
    late = site.submit_frame(site.ann, site.submission)
    assert get_slices(site.ann, late) == {}

    refresh_report("tables")
    lines = (
        make_client(None)
        .get("/c/tables/report/slices-churn-main.csv")
        .getvalue()
        .decode()
        .splitlines()
    )
    row_count, accuracy = compute_accuracy(site, "test", "north")
    headings, cells = (line.split(",") for line in lines)
    assert (headings[2], cells[2]) == (f"region: north ({row_count})", str(round(accuracy, 4)))
    assert len(headings) == 2 + len(scores)

    publishing.release_test_labels(site.challenge, site.organizer)
    assert count_slices(site.ann, late) == {"valid": 22, "test": 22}


def test_too_many_slices_are_rejected_at_load(tmp_path):
    row_counts = ROW_COUNTS | {"test": 250}
    root = write_table_challenge(
        tmp_path, row_counts=row_counts, dataset={"slice_columns": ["x1"]}
    ).root
    with (
        pytest.raises(InputError, match=r"limit is 200\. Merge some .* of .x1."),
        open_directory(root),
    ):
        pass
