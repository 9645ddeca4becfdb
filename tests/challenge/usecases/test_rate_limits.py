"""The limit on CPU time for leaderboards that are computed in the request."""

import itertools
from types import SimpleNamespace

import pytest
import time_machine
from django.test import Client
from django.utils import timezone

from challenge.usecases import rate_limits
from tests.support.challenges import make_client

API_URL = "/api/v1/challenges/toy/leaderboard"
COMPUTED_URLS = [
    f"{API_URL}?dataset=ant",
    f"{API_URL}?offset=1000",
    "/c/toy/results.csv",
    "/c/toy/ranking.csv",
]


@pytest.fixture(autouse=True)
def slow_cpu(monkeypatch):
    """Each measured block takes 50 s of CPU time, and the window does not end."""
    clock = SimpleNamespace(thread_time=itertools.count(step=50).__next__)
    monkeypatch.setattr(rate_limits, "time", clock)
    rate_limits.RANKING_CPU_TIME.store.clear()
    with time_machine.travel(timezone.now(), tick=False):
        yield
    rate_limits.RANKING_CPU_TIME.store.clear()


def fetch_status(client, url):
    response = client.get(url)
    response.getvalue()
    return response.status_code


def test_computed_leaderboards_are_limited_by_address_or_account(toy):
    toy.submit_entry(ann := toy.add_participant("ann"))
    for index, url in enumerate(COMPUTED_URLS):
        client = Client(REMOTE_ADDR=f"192.0.2.{index}")
        statuses = [fetch_status(client, url) for _ in range(4)]
        # A download is charged for its chunks too, and is completed past the limit.
        assert statuses == ([200] * 3 + [429] if "api" in url else [200] + [429] * 3)
        assert fetch_status(client, API_URL) == fetch_status(client, "/c/toy/ranking/") == 200
    assert "Try again in" in client.get(COMPUTED_URLS[0]).json()["problems"][0]["message"]

    client.force_login(ann)  # from the same address
    assert [fetch_status(client, url) for _ in range(2)] == [200, 429]
    organizer = make_client(toy.organizer)
    assert {fetch_status(organizer, url) for url in 2 * COMPUTED_URLS} == {200}
