import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from client.errors import InputError
from tests.support.challenges import make_client

LEADERBOARD = "/api/v1/challenges/toy/leaderboard"


def test_sixth_complete_entry_displaces_first_regardless_of_score(toy):
    ann = toy.add_participant("ann")
    first, *others = (toy.submit_entry(ann, valid=errors) for errors in range(6))
    incomplete = toy.submit_entry(ann, only=["valid"])
    assert [row["entry"] for row in toy.get_leaderboard(entries="all")] == [e.pk for e in others]
    listed = make_client(ann).get("/api/v1/challenges/toy/entries", {"mine": True}).json()["items"]
    reasons = {item["id"]: item["reason"] for item in listed if not item["counted"]}
    assert reasons == {
        first.pk: "Pushed out by later entries: only the last 5 complete entries count.",
        incomplete.pk: "A development entry: it lacks ant_test, bee_test.",
    }


def test_window_spans_all_tracks(toy):
    toy.update_settings(rules={"last_entries": 1})
    ann = toy.add_participant("ann")
    toy.submit_entry(ann, "agnostic")
    toy.submit_entry(ann, "prior")
    assert (
        len(toy.get_leaderboard(track="agnostic")),
        len(toy.get_leaderboard(track="prior")),
    ) == (0, 1)


def test_entry_is_ranked_only_after_scoring(toy):
    toy.update_settings(rules={"last_entries": 1})
    ann = toy.add_participant("ann")
    scored = toy.submit_entry(ann)
    toy.submit_entry(ann, score=False)
    assert [row["entry"] for row in toy.get_leaderboard()] == [scored.pk]


def test_picks_are_limited_to_window_size(toy):
    toy.update_settings(rules={"counted": "picked", "last_entries": 1})
    ann = toy.add_participant("ann")
    best, worse = toy.submit_entry(ann, valid=1), toy.submit_entry(ann, valid=9)

    def pick_entry(entry):
        url = f"/api/v1/entries/{entry.pk}"
        return make_client(ann).patch(url, {"picked": True}, "application/json").status_code

    assert [row["entry"] for row in toy.get_leaderboard()] == [best.pk]
    assert (pick_entry(worse), pick_entry(best)) == (200, 422)
    assert [row["entry"] for row in toy.get_leaderboard()] == [worse.pk]


def test_paging_preserves_ranks_and_count(toy):
    for errors, name in zip([2, 2, 1], "abc", strict=True):
        toy.submit_entry(toy.add_participant(name), valid=errors)
    page = make_client(None).get(LEADERBOARD, {"limit": 2, "offset": 1}).json()
    assert page["count"] == 3
    assert [(row["place"], row["entrant"]) for row in page["items"]] == [(2, "a"), (2, "b")]


def test_etag_is_stable_until_leaderboard_changes(toy):
    ann, anonymous = toy.add_participant("ann"), make_client(None)
    headers = {"If-None-Match": anonymous.get(LEADERBOARD)["ETag"]}
    assert anonymous.get(LEADERBOARD, headers=headers).status_code == 304
    toy.submit_entry(ann)
    assert anonymous.get(LEADERBOARD, headers=headers).json()["count"] == 1


def test_organizer_response_is_private_and_not_shared(toy):
    toy.submit_entry(toy.add_participant("ann"), test=25)
    response = make_client(toy.organizer).get(LEADERBOARD, {"split": "test", "dataset": "ant"})
    assert response.json()["items"][0]["score"] == 0.25
    assert "private" in response["Cache-Control"]
    headers = {"If-None-Match": response["ETag"]}
    assert make_client(None).get(LEADERBOARD, {"split": "test"}, headers=headers).status_code == 403


@pytest.mark.parametrize(
    "url",
    [LEADERBOARD, "/api/v1/challenges/toy/entries"]
    + [f"/c/toy/{page}/" for page in ("ranking", "entries", "my-entries", "manage")],
)
def test_list_query_count_is_independent_of_row_count(toy, url):
    client = make_client(toy.organizer)

    def count_queries(names):
        for name in names:
            toy.submit_entry(toy.add_participant(name))
            toy.submit_entry(toy.organizer)
        with CaptureQueriesContext(connection) as queries:
            assert client.get(url).status_code == 200
        return len(queries)

    assert count_queries("ab") == count_queries("cde")


def test_guess_metric_is_rejected_as_ranking_metric(make_challenge):
    with pytest.raises(InputError, match="cannot rank"):
        make_challenge(datasets=[{"name": "ant", "metrics": ["dber", "ber"]}])
