"""Responses show one consistent state of the entries, and only a real change is recorded."""

import re
from concurrent.futures import ThreadPoolExecutor
from itertools import count, product

import pytest
import time_machine
from django.db import connection
from django.utils import timezone

from challenge import tasks
from challenge.models import Entrant, Entry, Status
from challenge.usecases.entries import submission
from challenge.usecases.people.account_deletion import delete_account
from challenge.usecases.rate_limits import RateLimit
from tests.support.challenges import make_client
from tests.support.html_forms import Form, get_page_text

RESULT_QUERY = re.compile(r'FROM "?challenge_(challenge|entry|evaluation|score)\b')


def score_on_other_connection(entry):
    Entry.objects.filter(pk=entry.pk).update(status=Status.QUEUED)
    tasks.score_entry(entry.pk)
    connection.close()


def get_while_scoring(client, url, entry, query_index):
    """GET `url`, scoring `entry` just before result query `query_index`. None if there is none."""
    indices, scored = count(), []

    def score_before_query(execute, sql, *arguments):
        if RESULT_QUERY.search(sql) and next(indices) == query_index:
            with ThreadPoolExecutor(1) as pool:
                scored.append(pool.submit(score_on_other_connection, entry).result())
        return execute(sql, *arguments)

    with connection.execute_wrapper(score_before_query):
        response = client.get(url)
    return get_page_text(response) if scored else None


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("url", "is_owner"),
    [
        ("/api/v1/challenges/toy/entries", False),
        ("/api/v1/challenges/toy/entries?mine=true", True),
        ("/c/toy/entries/", False),
        ("/c/toy/my-entries/", True),
    ],
)
def test_scoring_during_request_yields_consistent_state(make_challenge, url, is_owner):
    toy = make_challenge(rules={"last_entries": 1, "entries_per_day": 50})
    ann = toy.add_participant("ann")
    toy.submit_entry(ann, valid=2)
    client, is_new_state = make_client(ann if is_owner else None), set()
    for query_index in count():
        entry = toy.submit_entry(ann, valid=4, score=False)
        Entry.objects.filter(pk=entry.pk).update(status=Status.RUNNING)
        before = get_page_text(client.get(url))
        if not (observed := get_while_scoring(client, url, entry, query_index)):
            break
        after = get_page_text(client.get(url))
        assert before != after
        assert observed in (before, after)
        is_new_state.add(observed == after)
    assert is_new_state == {False, True}


@pytest.mark.parametrize("max_inline_entries", [500, 0])  # 0: counted from the stored totals
def test_every_slice_of_the_public_list_omits_unlisted_entries(
    toy, monkeypatch, max_inline_entries
):
    monkeypatch.setattr("challenge.results.stored_results.MAX_INLINE_ENTRIES", max_inline_entries)
    ann, bob = toy.add_participant("ann"), toy.add_participant("bob")
    entries = [toy.submit_entry(user) for user in [ann, bob, toy.organizer] * 2 + [ann, ann]]
    toy.submit_entry(ann, score=False)
    Entrant.objects.filter(user=bob).update(disqualified_for="Copying")
    expected = [entry.pk for entry in reversed(entries) if entry.sender == ann]
    for offset, limit in product(range(6), (1, 3)):
        query = {"offset": offset, "limit": limit}
        page = make_client(None).get("/api/v1/challenges/toy/entries", query).json()
        assert page["count"] == len(expected)
        assert [item["id"] for item in page["items"]] == expected[offset : offset + limit]
    everything = make_client(toy.organizer).get("/api/v1/challenges/toy/entries").json()
    assert everything["count"] == len(everything["items"]) == len(entries) + 1


@pytest.mark.parametrize(
    "path", ["entries/", "ranking/", "ranking.csv", "manage/course/gradebook.csv"]
)
def test_unknown_split_returns_422(toy, path):
    response = make_client(toy.organizer).get(f"/c/toy/{path}?split=foo")
    assert response.status_code == 422
    assert "There is no split 'foo'. Choose from: valid, test." in get_page_text(response)


def test_blank_name_is_rejected_and_padding_is_stripped(toy):
    ann = toy.add_participant("ann")
    entry, client = toy.submit_entry(ann, name="\u200b "), make_client(ann)
    assert entry.name == "Entry 1"
    url = f"/api/v1/entries/{entry.pk}"
    for name in ["   ", "\t\n", "\u00a0\u200b"]:
        assert client.patch(url, {"name": name}, "application/json").status_code == 422
    form = Form.fetch(client, f"{entry.get_absolute_url()}edit/", "method")
    assert "name is blank" in get_page_text(form.submit(name="\u200b"))
    assert client.get(url).json()["name"] == "Entry 1"
    assert client.patch(url, {"name": " Forest "}, "application/json").json()["name"] == "Forest"


def test_no_op_patch_keeps_revision(make_challenge):
    toy = make_challenge(rules={"counted": "picked"})
    ann = toy.add_participant("ann")
    entry, client = toy.submit_entry(ann, name="Forest"), make_client(ann)
    url, revision = f"/api/v1/entries/{entry.pk}", toy.challenge.revision
    for change in [{}, {"name": "Forest", "method": ""}, {"picked": False}]:
        assert client.patch(url, change, "application/json").status_code == 200
    assert make_client(toy.organizer).patch(url, {}, "application/json").status_code == 403
    assert toy.challenge.revision == revision


def test_edits_are_rate_limited(toy, monkeypatch):
    monkeypatch.setattr(submission, "ENTRY_EDITS", RateLimit("edits", 2))
    ann = toy.add_participant("ann")
    url, client = f"/api/v1/entries/{toy.submit_entry(ann).pk}", make_client(ann)
    with time_machine.travel(timezone.now(), tick=False):
        responses = [client.patch(url, {"method": text}, "application/json") for text in "aabc"]
    assert [response.status_code for response in responses] == [200, 200, 200, 429]
    assert Entry.objects.get().method == "b"


def test_rejected_patch_changes_no_field(make_challenge):
    toy = make_challenge(rules={"counted": "picked"})
    ann = toy.add_participant("ann")
    entry, change = toy.submit_entry(ann), {"picked": True, "name": " "}
    response = make_client(ann).patch(f"/api/v1/entries/{entry.pk}", change, "application/json")
    assert (response.status_code, Entry.objects.get().picked) == (422, False)


def test_deleted_account_entry_has_uncounted_reason(toy):
    entry = toy.submit_entry(ann := toy.add_participant("ann"))
    delete_account(ann)
    report = make_client(toy.organizer).get(f"/api/v1/entries/{entry.pk}").json()
    assert "account was deleted" in report["reason"]
