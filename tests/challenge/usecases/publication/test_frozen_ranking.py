"""What blocks publication, and what cannot change after it."""

import pytest
from django.core.management import call_command

from challenge import tasks
from challenge.errors import ForbiddenError
from challenge.models import Job
from challenge.usecases.corrections import rescoring
from challenge.usecases.corrections.label_uploads import start_correction
from challenge.usecases.entries import reference_entries
from challenge.usecases.entries.submission import Upload
from challenge.usecases.people import teams
from challenge.usecases.people.accounts import get_or_create_user
from challenge.usecases.people.members import join_challenge
from challenge.usecases.publication.publishing import publish_results, release_test_labels
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.html_forms import Form, get_page_text

REVIEW_URL = "/c/toy/manage/review/"


def test_publication_is_blocked_at_every_stage_of_correction(toy):
    toy.submit_entry(toy.add_participant("ann"))
    client = make_client(toy.organizer)
    number = (toy.directory / "secret/agnostic/ant_test.order").read_text().split()[0]
    start_correction(toy.challenge, toy.organizer, dataset="ant", rows=number)

    def assert_blocked():
        assert "Publish the results" not in get_page_text(client.get(REVIEW_URL))
        assert client.post(f"{REVIEW_URL}publish/", {"confirm": "on"}).status_code == 403
        with pytest.raises(ForbiddenError, match="A correction"):
            call_command("publish_results", "toy")

    assert_blocked()  # queued
    tasks.run_job(Job.objects.get().pk)
    assert_blocked()  # re-scoring is queued
    run_queued_tasks()
    assert_blocked()  # awaiting review
    rescoring.apply_correction(toy.challenge, toy.organizer)
    call_command("publish_results", "toy")
    assert toy.get_leaderboard(split="test")[0]["results"]["ant"]["test"]["ber"] > 0


def test_review_page_reports_rejected_correction(toy):
    start_correction(toy.challenge, toy.organizer, dataset="ant", rows="99999")
    run_queued_tasks()
    text = get_page_text(make_client(toy.organizer).get(REVIEW_URL))
    assert "was rejected, so its labels are not in use" in text
    assert "Publish the results" in text


def test_name_and_method_are_frozen_by_publication(toy):
    ann = toy.add_participant("ann")
    entry, client = toy.submit_entry(ann, name="Forest"), make_client(ann)
    edit_url, api_url = f"{entry.get_absolute_url()}edit/", f"/api/v1/entries/{entry.pk}"
    form = Form.fetch(client, edit_url, "method")
    assert form.submit(method="Trees").status_code == 302
    publish_results(toy.challenge, None)

    assert "can no longer change" in get_page_text(form.submit(name="Advert", method="Spam"))
    for change in [{"name": "Advert"}, {"method": "Spam"}]:
        assert client.patch(api_url, change, "application/json").status_code == 403
    assert client.get(edit_url).status_code == 403
    assert edit_url not in client.get(entry.get_absolute_url()).text
    assert [row["name"] for row in toy.get_leaderboard(split="test")] == ["Forest"]
    assert client.get(api_url).json()["method"] == "Trees"

    later_url = f"/api/v1/entries/{toy.submit_entry(ann).pk}"
    assert client.patch(later_url, {"name": "Later"}, "application/json").json()["name"] == "Later"


def test_joining_after_publication_does_not_rename_team(make_challenge):
    toy = make_challenge(rules={"team_size": 2})
    teams.create_team(toy.challenge, ann := toy.add_participant("ann"), "Owls")
    toy.submit_entry(ann)
    publish_results(toy.challenge, None)
    toy.add_participant("owls")
    assert [row["entrant"] for row in toy.get_leaderboard(split="test")] == ["Owls"]


def test_published_reference_entry_survives_retraining(toy):
    def enter_reference(error_count):
        upload = Upload([("entry.zip", toy.make_zip(test=error_count))], "agnostic")
        entry = reference_entries.submit_baseline(toy.challenge, "majority", upload)
        run_queued_tasks()
        return entry.pk

    enter_reference(30)
    published = enter_reference(20)
    publish_results(toy.challenge, None)
    with pytest.raises(ForbiddenError, match="published results have an entry of Majority"):
        enter_reference(40)
    assert [row["entry"] for row in toy.get_leaderboard(split="test", entries="all")] == [published]


def test_releasing_test_labels_admits_waiting_applicants(toy):
    publish_results(toy.challenge, None)
    join_challenge(toy.challenge, user := get_or_create_user("ann"))
    assert toy.get_viewer(user).role == "applicant"
    release_test_labels(toy.challenge, None)
    assert toy.get_viewer(user).role == "participant"
