"""Challenges that have only a test split, or only a validation split."""

from challenge.timeline import list_released_splits
from challenge.usecases.entries.submission import pick_entry
from challenge.usecases.publication import publishing
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.html_forms import get_page_text
from tests.support.table_datasets import write_table_challenge
from tests.support.table_site import TableFixture

API_URL, PAGE_URL = "/api/v1/challenges/tables/leaderboard", "/c/tables/ranking/"


class SingleSplitChallenge(TableFixture):
    def __init__(self, directory, split, **settings):
        dataset = {"metrics": ["accuracy"]}
        super().__init__(
            write_table_challenge(directory, layout=split, dataset=dataset, **settings)
        )
        self.split, self.ann, self.bo = (
            split,
            self.add_participant("ann"),
            self.add_participant("bo"),
        )

    def submit_errors(self, user, error_count):
        return self.submit_frame(user, self.tables.make_submission(**{self.split: error_count}))

    def list_ranks(self, user=None):
        return [(row["place"], row["entrant"]) for row in self.get_leaderboard(user)]

    def publish(self):
        publishing.publish_results(self.challenge, None)
        run_queued_tasks()


def test_test_only_challenge_shows_nothing_until_publication(db, tmp_path):
    toy = SingleSplitChallenge(tmp_path / "tables", "test")
    entry, client = toy.submit_errors(toy.ann, 9), make_client(toy.ann)
    toy.submit_errors(toy.bo, 2)
    assert "has no public leaderboard" in get_page_text(client.get(PAGE_URL))
    assert client.get(API_URL).status_code == client.get(f"{PAGE_URL[:-1]}.csv").status_code == 403
    assert client.get(API_URL, {"split": "valid"}).status_code == 422
    shown = client.get(f"/api/v1/entries/{entry.pk}").json()
    assert (shown["counted"], any(shown["results"].values())) == (True, False)
    assert toy.list_ranks(toy.organizer) == [(1, "bo"), (2, "ann")]
    toy.publish()
    assert toy.list_ranks() == [(1, "bo"), (2, "ann")]
    assert "Final ranking on the test split" in get_page_text(client.get(PAGE_URL))


def test_test_only_window_is_filled_with_latest_entries(db, tmp_path):
    rules = {"counted": "picked", "last_entries": 2}
    toy = SingleSplitChallenge(tmp_path / "tables", "test", rules=rules)
    picked, _, latest = (toy.submit_errors(toy.ann, error_count) for error_count in (5, 0, 9))
    pick_entry(toy.get_viewer(toy.ann), picked, True)
    rows = toy.get_leaderboard(toy.organizer, entries="all")
    assert [row["entry"] for row in rows] == [picked.pk, latest.pk]


def test_validation_only_live_ranking_becomes_final(db, tmp_path):
    toy = SingleSplitChallenge(tmp_path / "tables", "valid")
    toy.submit_errors(toy.ann, 9)
    toy.submit_errors(toy.bo, 2)
    client, live = make_client(None), toy.get_leaderboard()
    assert "becomes the final ranking" in get_page_text(client.get(PAGE_URL))
    assert make_client(toy.organizer).get(API_URL, {"split": "test"}).status_code == 422
    toy.publish()
    assert list_released_splits(toy.challenge) == []
    publishing.release_test_labels(toy.challenge, None)
    assert list_released_splits(toy.challenge) == ["valid"]
    final = toy.get_leaderboard()
    assert toy.list_ranks() == [(1, "bo"), (2, "ann")]
    assert [row["results"] for row in final] == [row["results"] for row in live]
    assert (live[0]["place_interval"], final[0]["place_interval"][0]) == (None, 1)
    assert "Final ranking on the validation split" in get_page_text(client.get(PAGE_URL))
