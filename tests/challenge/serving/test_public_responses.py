"""The cache of public responses, in front of the real leaderboard API."""

import httpx
import pytest
from django.core.wsgi import get_wsgi_application
from django.db import connections

from challenge.serving import public_responses
from challenge.usecases.people import entrants

PATH = "/api/v1/challenges/toy/leaderboard"


@pytest.mark.django_db(transaction=True)
def test_cached_leaderboard_is_revalidated_on_every_request(toy, serve, monkeypatch):
    monkeypatch.setattr(public_responses, "MIN_CACHED_BYTES", 0)
    site, statuses = get_wsgi_application(), []

    def record_status(environ, start_response):
        response = site(environ, start_response)
        statuses.append(response.status_code)
        connections.close_all()
        return response

    def list_names():
        return [item["entrant"] for item in client.get(PATH).json()["items"]]

    entry = toy.submit_entry(toy.add_participant("ann"))
    toy.submit_entry(toy.add_participant("bob"), valid=4)
    server = serve(record_status)
    with httpx.Client(base_url=server.url, verify=False, timeout=20) as client:
        assert list_names() == list_names() == ["ann", "bob"]
        assert statuses == [200, 304]
        entrants.set_disqualified(entry.entrant, True, "Two accounts.", toy.organizer)
        assert list_names() == ["bob"]
        etag = client.get(PATH).headers["ETag"]
        assert client.get(PATH, headers={"If-None-Match": etag}).status_code == 304

        monkeypatch.setattr(public_responses, "MAX_CACHED_BYTES", len(client.get(PATH).content))
        assert client.get(f"{PATH}?limit=5").json() == client.get(PATH).json()
        assert len(server.gateway.pages.cached) == 1
        toy.update_settings(access={"private": True})
        assert client.get(PATH).status_code == 404
