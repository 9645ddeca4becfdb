"""The schema of the settings is an open object, so Schemathesis generates none of its keys."""

import pytest

from tests.support.challenges import make_client
from tests.support.populated_site import roll_back_changes

URL = "/api/v1/challenges/toy/settings?confirm=true"
VALUES = [None, True, -1, 10**30, float("nan"), "", "x", "0001-01-01T00:00+14:00", [[]], {"x": []}]


def list_bodies(settings):
    for key, current in settings.items():
        for value in VALUES:
            yield {key: value}
            if isinstance(current, dict):
                yield from ({key: {name: value}} for name in current or ["new"])


@pytest.mark.full_size
def test_any_value_of_any_setting_is_applied_or_rejected(toy):
    client, failures = make_client(toy.organizer), []
    client.raise_request_exception = False
    for body in list_bodies(client.get(URL).json()):
        with roll_back_changes():
            response = client.patch(URL, body, "application/json")
        if response.status_code not in (200, 422):
            failures.append((body, response.status_code, response.exc_info))
    assert failures == []
