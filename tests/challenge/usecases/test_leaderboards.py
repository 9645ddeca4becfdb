"""Stored leaderboards of a large challenge, while the worker lags or is down."""

from datetime import timedelta

import pytest
import time_machine
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from challenge import tasks
from challenge.errors import ForbiddenError
from challenge.models import (
    EntrantTotals,
    LeaderboardState,
    RankingInput,
    Score,
    StoredPage,
    StoredTable,
)
from challenge.queue import leases
from challenge.results import serialized_pages, stored_results
from challenge.usecases import leaderboards, stored_scores, sweep
from challenge.usecases.analyses.uncertainty import request_bootstrap
from challenge.usecases.entries.submission import update_entry
from challenge.usecases.people import account_deletion, entrants, members, teams
from challenge.usecases.publication import publishing
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.database_snapshots import build_or_restore
from tests.support.downloads import read_csv_rows
from tests.support.html_forms import get_page_text

API_URL, PAGE_URL = "/api/v1/challenges/toy/leaderboard", "/c/toy/ranking/"


@pytest.fixture
def toy(make_challenge, monkeypatch):
    monkeypatch.setattr(stored_results, "MAX_INLINE_ENTRIES", 0)
    return build_or_restore("leaderboards", lambda: create_ranked_toy(make_challenge))


def create_ranked_toy(make_challenge):
    """Ann is first and Bo second, and the stored rows are current."""
    toy = make_challenge(rules={"entries_per_day": 50, "team_size": 2})
    toy.ann, toy.bo = toy.add_participant("ann"), toy.add_participant("bo")
    toy.submit_entry(toy.ann, valid=2, test=9, name="Advert")
    toy.submit_entry(toy.bo, valid=6, test=3)
    return toy


def score_without_rebuild(toy, user, **errors):
    entry = toy.submit_entry(user, score=False, **errors)
    tasks.score_entry(entry.pk)
    return entry


def list_ranks(toy, user=None, **query):
    return [(row["place"], row["entrant"]) for row in toy.get_leaderboard(user, **query)]


def test_entrant_sees_own_score_before_rebuild_and_others_after(toy):
    score_without_rebuild(toy, toy.bo, valid=0)
    assert list_ranks(toy, toy.bo) == [(1, "bo"), (2, "ann")]
    assert list_ranks(toy) == list_ranks(toy, toy.ann) == [(1, "ann"), (2, "bo")]
    etag = make_client(None).get(API_URL)["ETag"]
    run_queued_tasks()
    response = make_client(None).get(API_URL, headers={"If-None-Match": etag})
    assert [row["entrant"] for row in response.json()["items"]] == ["bo", "ann"]


HIDING_CHANGES = {
    "disqualification": lambda toy: entrants.set_disqualified(
        toy.get_viewer(toy.ann).entrant, True, "Reason", None
    ),
    "account deletion": lambda toy: account_deletion.delete_account(toy.ann),
    "promotion to organizer": lambda toy: members.add_organizer(toy.challenge, toy.ann, None),
}


@pytest.mark.parametrize("is_recomputing", [False, True])
@pytest.mark.parametrize("change", HIDING_CHANGES)
def test_entrant_is_hidden_without_worker(toy, change, is_recomputing):
    if is_recomputing:
        toy.update_settings(rules={"last_entries": 1})
    HIDING_CHANGES[change](toy)
    assert make_client(None).get(API_URL).json()["count"] == 1
    assert list_ranks(toy) == list_ranks(toy, dataset="ant") == [(1, "bo")]
    page = make_client(None).get(PAGE_URL).text
    assert ("Advert" in page, "being recomputed" in page) == (False, is_recomputing)


def test_entrant_sees_own_rename_before_rebuild_and_others_after(toy):
    viewer = toy.get_viewer(toy.ann)
    update_entry(viewer, viewer.entrant.entries.get(), name="Forest")
    names = [toy.get_leaderboard(user)[0]["name"] for user in (toy.ann, None)]
    assert names == ["Forest", "Advert"]
    run_queued_tasks()
    assert toy.get_leaderboard()[0]["name"] == "Forest"


def test_gradebook_of_small_challenge_follows_new_window_without_worker(toy, monkeypatch):
    toy.submit_entry(toy.ann)
    monkeypatch.setattr(stored_results, "MAX_INLINE_ENTRIES", 500)
    toy.update_settings(rules={"last_entries": 1})
    rows = read_csv_rows(make_client(toy.organizer).get("/c/toy/manage/course/gradebook.csv"))
    assert [(row["entries"], row["counted_entries"]) for row in rows] == [("2", "1"), ("1", "1")]


def test_names_are_hidden_without_worker(toy):
    viewer = toy.get_viewer(toy.ann)
    toy.update_settings(access={"pseudonyms": True})
    assert list_ranks(toy)[0] == (1, viewer.entrant.pseudonym)
    run_queued_tasks()
    assert list_ranks(toy, toy.organizer)[0] == (1, "ann")


def test_ladder_hides_exact_values_without_worker(toy):
    toy.update_settings(rules={"ladder_step": 0.2})
    client = make_client(toy.bo)
    response = client.get(API_URL)
    assert (response.status_code, response["Retry-After"]) == (503, "2")
    assert "being recomputed" in get_page_text(client.get(PAGE_URL))
    entry_url = f"/api/v1/entries/{toy.get_viewer(toy.bo).entrant.entries.get().pk}"
    assert client.get(entry_url).json()["results"]["ant"]["valid"]["ber"] == 0.2
    for url in (PAGE_URL, "/c/toy/entries/", "/api/v1/challenges/toy/entries"):
        assert "0.15" not in client.get(url).text
    run_queued_tasks()
    assert [row["score"] for row in toy.get_leaderboard(dataset="ant")] == [0, 0.2]


def test_rank_intervals_are_hidden_once_ranking_changes(toy):
    def list_intervals():
        return [row["place_interval"] for row in toy.get_leaderboard(toy.organizer, split="test")]

    request_bootstrap(toy.challenge, toy.organizer)
    run_queued_tasks()
    score_without_rebuild(toy, toy.ann, only=["valid"])
    assert None not in list_intervals()
    HIDING_CHANGES["disqualification"](toy)
    assert list_intervals() == [None]


def test_changes_are_coalesced_into_one_message(
    toy, monkeypatch, django_capture_on_commit_callbacks
):
    sent = []
    monkeypatch.setattr(leases, "send_message", lambda name, pk: sent.append(name))
    with django_capture_on_commit_callbacks(execute=True):
        for errors in range(3):
            score_without_rebuild(toy, toy.ann, valid=errors)
    assert sent.count("rebuild_leaderboards") == 1


def test_rebuilds_are_spaced_while_entries_are_queued(toy, monkeypatch):
    delays = []
    monkeypatch.setattr(leaderboards.time, "sleep", delays.append)
    toy.submit_entry(toy.ann, score=False)
    LeaderboardState.objects.update(finished_at=None)  # as before the first rebuild
    with time_machine.travel(timezone.now(), tick=False):
        for _ in range(2):
            score_without_rebuild(toy, toy.bo)
            tasks.rebuild_leaderboards(toy.challenge.pk)
    assert delays == [0, leaderboards.BURST_INTERVAL_SECONDS]


def test_sweep_rebuilds_deleted_rows(toy):
    """As after an upgrade from a release that stored none."""
    before = toy.get_leaderboard()
    for model in (LeaderboardState, EntrantTotals, Score, RankingInput, StoredTable, StoredPage):
        model.objects.all().delete()
    sweep.run_sweep()
    run_queued_tasks()
    assert toy.get_leaderboard() == before


def test_recomputation_without_worker_restores_scores(toy):
    before = toy.get_leaderboard(dataset="ant")
    Score.objects.all().delete()
    leaderboards.recompute_leaderboards(toy.challenge)
    assert toy.get_leaderboard(dataset="ant") == before


def test_sweep_retries_failed_rebuild_after_backoff(toy):
    score_without_rebuild(toy, toy.bo, valid=0)
    LeaderboardState.objects.update(status="failed", finished_at=timezone.now())
    sweep.run_sweep()
    assert LeaderboardState.objects.get().status == "failed"
    with time_machine.travel(
        timezone.now() + timedelta(seconds=leaderboards.FAILURE_BACKOFF_SECONDS)
    ):
        sweep.run_sweep()
        run_queued_tasks()
    assert list_ranks(toy) == [(1, "bo"), (2, "ann")]


def test_team_without_entries_changes_no_revision(toy):
    user, revision = toy.add_participant("cy"), toy.challenge.revision
    teams.create_team(toy.challenge, user, "Owls")
    teams.leave_team(toy.challenge, user)
    assert toy.challenge.revision == revision


def test_team_change_recomputes_no_other_entrant(toy):
    before = toy.get_viewer(toy.bo).entrant.totals.revision
    teams.create_team(toy.challenge, toy.ann, "Owls")
    assert list_ranks(toy) == [(1, "Owls"), (2, "bo")]
    run_queued_tasks()
    assert toy.get_viewer(toy.bo).entrant.totals.revision == before


def test_stored_page_takes_two_queries_and_equals_computed_rows(toy, monkeypatch):
    monkeypatch.setattr(serialized_pages, "STORED_ROW_COUNT", 3)
    toy.submit_entry(toy.ann, name="Naïve ☃")
    toy.submit_entry(toy.bo)
    with CaptureQueriesContext(connection) as queries:
        toy.get_leaderboard(entries="all", limit=3)
    assert len(queries) == 2
    computed = toy.get_leaderboard(toy.organizer, entries="all")
    for offset, limit in [(0, 3), (1, 1), (2, 2), (3, 9), (9, 1)]:
        page = toy.get_leaderboard(entries="all", offset=offset, limit=limit)
        assert page == computed[offset : offset + limit]


def test_publication_is_complete_before_job_freezes_entries(toy):
    publishing.publish_results(toy.challenge, None)
    assert not toy.challenge.snapshots.get().is_frozen
    assert list_ranks(toy, split="test") == [(1, "bo"), (2, "ann")]
    run_queued_tasks()
    snapshot = toy.challenge.snapshots.get()
    assert snapshot.is_frozen
    assert snapshot.entries_fingerprint in make_client(None).get(PAGE_URL).text


def test_review_after_close_includes_last_score_without_worker(toy):
    score_without_rebuild(toy, toy.ann, test=0)
    publishing.close_challenge(toy.challenge, None)
    winners = make_client(toy.organizer).get("/c/toy/manage/review/").context["winners"]
    assert winners[0].names == ["ann"]


def test_command_freezes_entries_without_worker(toy):
    call_command("publish_results", "toy")
    assert toy.challenge.snapshots.get().is_materialized


def test_job_freezes_milestone(toy):
    toy.update_settings(schedule={"milestones": [timezone.now() + timedelta(seconds=1)]})
    with time_machine.travel(timezone.now() + timedelta(seconds=2)):
        sweep.run_sweep()
        toy.submit_entry(toy.ann, test=0)
    url = f"/c/toy/milestones/{toy.challenge.snapshots.get().pk}/"
    assert list(make_client(toy.organizer).get(url).context["page"]) == [(1, "bo"), (2, "ann")]


def test_recomputation_keeps_score_that_arrives_during_it(toy, monkeypatch):
    toy.update_settings(rules={"last_entries": 1})
    compute_rows = stored_scores.compute_rows

    def compute_and_score(*arguments):
        monkeypatch.setattr(stored_scores, "compute_rows", compute_rows)
        rows = compute_rows(*arguments)
        score_without_rebuild(toy, toy.bo, valid=0)
        return rows

    monkeypatch.setattr(stored_scores, "compute_rows", compute_and_score)
    run_queued_tasks()
    assert list_ranks(toy) == [(1, "bo"), (2, "ann")]


def test_team_change_counts_by_time_of_receipt(toy):
    received_at = timezone.now()
    publishing.close_challenge(toy.challenge, None)
    teams.create_team(toy.challenge, toy.ann, "Owls", at=received_at)
    publishing.publish_results(toy.challenge, None)
    with pytest.raises(ForbiddenError, match="after the close"):
        teams.create_team(toy.challenge, toy.bo, "Larks", at=received_at)
    assert list_ranks(toy) == [(1, "Owls"), (2, "bo")]
