"""A directory that reveals secret labels goes public only if its leaks are accepted."""

import shutil

import pytest
from django.core.management import CommandError, call_command

from challenge.models import Challenge, Job
from challenge.usecases.corrections import label_uploads
from challenge.usecases.people import accounts, members
from client.errors import InputError
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.html_forms import Form, get_page_text, make_upload
from tests.support.toy_challenge import write_toy_directory

LAUNCH_URL = "/c/toy/manage/launch/"


def add_leaking_file(directory):
    labels = (directory / "secret/prior/ant_test.labels").read_text().split()
    rows = "".join(f"{index},{label}\n" for index, label in enumerate(labels))
    (path := directory / "public/prior/ANT/extra.csv").write_text(f"id,target\n{rows}")
    return path


def is_public():
    return make_client(None).get("/api/v1/challenges/toy").status_code == 200


@pytest.fixture
def blocked_directory(db, tmp_path):
    directory = write_toy_directory(tmp_path / "toy")
    add_leaking_file(directory)
    with pytest.raises(CommandError, match=r"(?s)is a draft.*ant, prior track: .*extra\.csv holds"):
        call_command("load_challenge", directory)
    return directory


def test_leak_keeps_challenge_draft_until_it_is_removed(blocked_directory):
    with pytest.raises(CommandError, match="is a draft"):
        call_command("load_challenge", blocked_directory, yes=True)
    assert not is_public()
    (blocked_directory / "public/prior/ANT/extra.csv").unlink()
    call_command("load_challenge", blocked_directory)
    assert is_public()


def test_accepted_leak_is_logged_and_does_not_block_reload(blocked_directory):
    call_command("load_challenge", blocked_directory, accept_leaks=True)
    call_command("load_challenge", blocked_directory)
    assert is_public()
    assert "extra.csv" in Challenge.objects.get().audit_log.get(text__startswith="Accepted").text


def test_launch_button_needs_leaks_to_be_accepted(blocked_directory):
    organizer = accounts.get_or_create_user("host")
    members.add_organizer(Challenge.objects.get(), organizer, None)
    client = make_client(organizer)
    assert "extra.csv holds validation or test labels" in get_page_text(client.get(LAUNCH_URL))
    assert Form.fetch(client, LAUNCH_URL, "launch").submit("launch").status_code == 422
    assert not is_public()
    client.post(LAUNCH_URL, {"launch": "", "accept_leaks": "on"})
    assert is_public()


def test_new_leak_is_rejected_for_launched_challenge(toy, tmp_path):
    before = list(toy.challenge.file_sets.values_list("download"))
    add_leaking_file(toy.directory)
    with pytest.raises(InputError, match=r"(?s)extra\.csv.*Nothing was changed"):
        call_command("load_challenge", toy.directory, yes=True)
    zip_path = tmp_path / shutil.make_archive(tmp_path / "all", "zip", toy.directory)
    upload = make_upload("all.zip", zip_path.read_bytes())
    label_uploads.start_correction(toy.challenge, toy.organizer, [upload])
    run_queued_tasks()
    assert "extra.csv holds" in Job.objects.get().error
    assert list(toy.challenge.file_sets.values_list("download")) == before
