"""The stored archive is offered as current only while it matches the challenge."""

import pytest

from challenge.models import Entry
from challenge.usecases.entries.submission import update_entry
from challenge.usecases.people.members import renew_join_code
from challenge.usecases.publication import exports
from challenge.usecases.publication.publishing import publish_results
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.html_forms import get_page_text

PAGE_URL, FILE_URL = "/c/toy/manage/archive/", "/c/toy/manage/archive.zip"
CHANGES = {
    "queued entry": lambda toy, user: toy.submit_entry(user, score=False),
    "rename": lambda toy, user: update_entry(toy.get_viewer(user), Entry.objects.get(), "New"),
    "log line": lambda toy, user: renew_join_code(toy.challenge, None),
    "publication": lambda toy, user: publish_results(toy.challenge, None),
}


@pytest.mark.parametrize("change", CHANGES)
def test_archive_is_outdated_by_any_change_to_its_content(toy, change):
    toy.submit_entry(user := toy.add_participant("ann"))
    client = make_client(toy.organizer)
    client.post(PAGE_URL)
    run_queued_tasks()
    assert "outdated" not in get_page_text(client.get(PAGE_URL))
    content = client.get(FILE_URL).getvalue()

    CHANGES[change](toy, user)
    assert "outdated" in get_page_text(client.get(PAGE_URL))
    assert client.get(FILE_URL).url == PAGE_URL
    response = client.get(FILE_URL, {"outdated": "yes"})
    assert "toy-archive-outdated.zip" in response["Content-Disposition"]
    assert response.getvalue() == content

    client.post(PAGE_URL)
    run_queued_tasks()
    assert client.get(FILE_URL).getvalue() not in (b"", content)


def test_change_during_export_outdates_archive(toy):
    def join_after_snapshot(step, done):
        if step == "Compressing":
            toy.add_participant("ann")

    job = exports.start_export(toy.challenge, toy.organizer)
    exports.store_archive(job, join_after_snapshot)
    toy.challenge.jobs.update(status="done", finished_at=job.created_at)
    assert "outdated" in get_page_text(make_client(toy.organizer).get(PAGE_URL))
