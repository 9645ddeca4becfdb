"""Labels that one challenge has released are a leak in every other that hides them."""

from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.core.management import CommandError, call_command
from django.utils import timezone

from challenge.models import Challenge
from challenge.usecases.challenges import launch
from challenge.usecases.challenges.loading import load_directory
from challenge.usecases.corrections.label_uploads import start_correction
from challenge.usecases.people import accounts
from challenge.usecases.publication import publishing
from client.errors import InputError
from datasets.loader import open_directory
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.table_datasets import write_table_challenge

pytestmark = pytest.mark.full_size
MESSAGE = "Another challenge on this site has released the labels"


@pytest.fixture
def load(db, tmp_path):
    """Create the challenge `slug` as the user `owner`. All have the same labels by default."""

    def load_challenge(slug, owner="ann", **settings):
        write_table_challenge(tmp_path / slug, slug=slug, **settings)
        with open_directory(tmp_path / slug) as directory:
            return load_directory(directory, by=accounts.get_or_create_user(owner))

    return load_challenge


def release_labels(challenge, owner="ann"):
    publishing.publish_results(challenge, None)
    publishing.release_test_labels(challenge, accounts.get_or_create_user(owner))


def is_draft(slug):
    return Challenge.objects.get(slug=slug).spec.access.draft


def test_new_challenge_stays_a_draft_until_the_leak_is_accepted(load, tmp_path):
    release_labels(load("spring", access={"private": True}).challenge)
    [blocker] = load("autumn", "bob").blockers
    assert MESSAGE in blocker
    assert "spring" not in blocker
    with pytest.raises(CommandError, match=MESSAGE):
        call_command("load_challenge", tmp_path / "autumn")
    assert is_draft("autumn")
    call_command("load_challenge", tmp_path / "autumn", accept_leaks=True)
    call_command("load_challenge", tmp_path / "autumn")
    assert not is_draft("autumn")


def test_reload_is_rejected_only_while_the_challenge_hides_the_labels(load, tmp_path):
    spring, autumn = load("spring").challenge, load("autumn", "bob").challenge
    release_labels(spring)  # a rejection would tell ann about bob's hidden labels
    call_command("load_challenge", tmp_path / "spring")
    with pytest.raises(InputError, match=rf"(?s){MESSAGE}.*Nothing was changed"):
        call_command("load_challenge", tmp_path / "autumn")
    release_labels(autumn, "bob")
    call_command("load_challenge", tmp_path / "autumn")


def test_correction_must_not_use_released_labels(load, tmp_path):
    release_labels(load("spring").challenge)
    write_table_challenge(tmp_path / "autumn", slug="autumn")
    solution = tmp_path / "autumn/secret/solution.csv"
    solution.write_text(solution.read_text().replace("yes", "no", 1))
    call_command("load_challenge", tmp_path / "autumn")
    upload = ContentFile((tmp_path / "spring/secret/solution.csv").read_bytes(), "solution.csv")
    by = accounts.get_or_create_user("ann")
    job = start_correction(Challenge.objects.get(slug="autumn"), by, [upload])
    run_queued_tasks()
    job.refresh_from_db()
    assert MESSAGE in job.error


def test_launch_detects_a_release_after_the_check(load, tmp_path):
    spring, autumn = load("spring").challenge, load("autumn", access={"draft": True}).challenge
    release_labels(spring)
    ann = accounts.get_or_create_user("ann")
    with pytest.raises(InputError, match="not ready"):
        launch.launch_challenge(autumn, ann)
    assert MESSAGE in make_client(ann).get("/c/autumn/manage/launch/").text
    launch.launch_challenge(autumn, ann, accept_leaks=True)
    assert not is_draft("autumn")


def test_match_with_hidden_test_labels_is_reported_only_to_their_organizer(load):
    load("spring", schedule={"validation_labels": timezone.now() - timedelta(days=1)})
    assert load("autumn", "bob").blockers == []
    assert MESSAGE in load("winter", "ann").blockers[0]


def test_release_waits_for_the_organizers_other_challenge(load):
    spring, autumn = load("spring").challenge, load("autumn").challenge
    with pytest.raises(InputError, match="autumn has the same labels"):
        release_labels(spring)
    assert not Challenge.objects.get(slug="spring").test_labels_released
    publishing.publish_results(autumn, None)
    publishing.release_test_labels(spring, None)
    assert Challenge.objects.get(slug="spring").test_labels_released
