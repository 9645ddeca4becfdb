from datetime import timedelta
from pathlib import Path

import pytest
import time_machine
from django.conf import settings
from django.utils import timezone
from plotly.offline import get_plotlyjs_version

from challenge.models import Job, Status, StoredReport
from challenge.usecases.challenges.editing import configure_challenge
from challenge.usecases.entries.submission import update_entry
from challenge.usecases.people.account_deletion import delete_account
from challenge.usecases.people.entrants import set_disqualified
from challenge.usecases.publication.publishing import publish_results
from tests.support.challenges import make_client, refresh_report, run_queued_tasks

PAGE, TABLE = "/c/toy/report/", "/c/toy/report/winners-agnostic.csv"


@pytest.fixture
def entry(toy):
    return toy.submit_entry(toy.add_participant("annika"), test=10)


def list_report_jobs():
    return list(Job.objects.filter(kind="compute_report"))


def test_views_share_one_job_and_show_its_result(toy, entry):
    client = make_client(toy.organizer)
    assert "being computed" in client.get(PAGE).text
    assert client.get(TABLE).status_code == client.get("/c/toy/report.html").status_code == 503
    [job] = list_report_jobs()
    run_queued_tasks()
    configure_challenge(toy.challenge, None, pages={"faq": "Text changes no result."})
    page = client.get(PAGE).text
    assert ("annika" in page, "Computed <time" in page, "later entries" in page) == (
        True,
        True,
        False,
    )
    assert list_report_jobs() == [job]


def test_outdated_report_is_served_until_something_is_hidden(toy, entry):
    client = make_client(toy.organizer)
    refresh_report("toy")
    toy.submit_entry(toy.add_participant("bertil"))
    page = client.get(PAGE).text
    assert ("annika" in page, "bertil" in page, "later entries" in page) == (True, False, True)
    set_disqualified(entry.entrant, True, "Two accounts.", toy.organizer)
    assert "annika" not in client.get(PAGE).text
    assert client.get(TABLE).status_code == 503
    run_queued_tasks()
    table = client.get(TABLE).getvalue().decode()
    assert ("annika" in table, "bertil" in table) == (False, True)


def test_pseudonyms_apply_at_once_after_publication(toy, entry):
    refresh_report("toy")
    publish_results(toy.challenge, None)
    assert "For organizers only" not in make_client(None).get(PAGE).text
    refresh_report("toy")
    assert "annika" in make_client(None).get(PAGE).text
    toy.update_settings(access={"pseudonyms": True})
    assert "annika" not in make_client(None).get(PAGE).text


def test_anonymous_views_wait_ten_times_the_last_duration(toy, entry):
    publish_results(toy.challenge, None)
    refresh_report("toy")
    now, jobs = timezone.now(), list_report_jobs()
    StoredReport.objects.update(started_at=now - timedelta(seconds=6), finished_at=now)
    toy.submit_entry(toy.add_participant("late"))
    for seconds, is_started in [(59, False), (61, True)]:
        with time_machine.travel(now + timedelta(seconds=seconds)):
            make_client(None).get(PAGE)
        assert (list_report_jobs() != jobs) == is_started
    assert len(list_report_jobs()) == 1


def test_report_that_is_no_longer_served_is_replaced_without_cooldown(toy, entry):
    refresh_report("toy")
    StoredReport.objects.update(started_at=timezone.now() - timedelta(minutes=1))
    publish_results(toy.challenge, None)
    assert make_client(None).get(TABLE).status_code == 503
    run_queued_tasks()
    assert make_client(None).get(TABLE).status_code == 200


@pytest.mark.parametrize("change", ["rename", "deletion without entries"])
def test_participant_change_keeps_report_available(toy, entry, change):
    publish_results(toy.challenge, None)
    late, inactive = toy.add_participant("late"), toy.add_participant("inactive")
    late_entry = toy.submit_entry(late)
    refresh_report("toy")
    if change == "rename":
        update_entry(toy.get_viewer(late), late_entry, name="Forest")
    else:
        delete_account(inactive)
    assert make_client(None).get(TABLE).status_code == 200


def test_failed_job_is_reported_and_restarted_after_a_cooldown(toy):
    client = make_client(toy.organizer)
    client.get(PAGE)
    Job.objects.update(status=Status.FAILED, finished_at=timezone.now(), error="No memory.")
    page = client.get(PAGE).text
    assert ("No memory." in page, "hx-get" in page) == (True, False)
    with time_machine.travel(timezone.now() + timedelta(minutes=6)):
        assert "being computed" in client.get(PAGE).text


def test_vendored_plotly_js_has_the_version_that_plotly_py_targets():
    script = Path(settings.ROOT, "static/vendor/plotly/plotly-cartesian.min.js").read_bytes()
    assert f"v{get_plotlyjs_version()}\n".encode() in script[:100]
