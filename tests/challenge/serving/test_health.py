from datetime import timedelta

import time_machine
from django.utils import timezone

from challenge.usecases.sweep import record_heartbeat


def test_health_reports_stale_heartbeat_and_delayed_entry(toy, client):
    record_heartbeat()
    toy.submit_entry(toy.add_participant("ann"), score=False)
    assert client.get("/healthz").json() == {"status": "ok", "troubles": []}
    with time_machine.travel(timezone.now() + timedelta(minutes=2)):
        assert len(client.get("/healthz").json()["troubles"]) == 2
        assert "the oldest from 2" in client.get("/status/").text
