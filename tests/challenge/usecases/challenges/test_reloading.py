"""Loading a directory again applies only what changed in it since its last load."""

from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from challenge.models import Challenge
from challenge.usecases.challenges.editing import configure_challenge
from challenge.usecases.corrections import label_uploads, rescoring
from challenge.usecases.publication import publishing
from client.errors import InputError
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.toy_challenge import write_toy_directory


def edit_settings(directory, old, new):
    path = directory / "challenge.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def get_state(toy):
    challenge = toy.challenge
    label_versions = list(
        challenge.label_versions.values_list("pk", "applied_at", "file_sets__download")
    )
    return challenge.settings, challenge.pages, challenge.revision, label_versions


def assert_needs_confirmation(toy, directory, message):
    before = get_state(toy)
    with pytest.raises(InputError, match=rf"(?s){message}.*Nothing was changed.*--yes"):
        call_command("load_challenge", directory)
    assert get_state(toy) == before
    call_command("load_challenge", directory, yes=True)
    assert get_state(toy) != before


def start_correction(toy):
    label_uploads.start_correction(toy.challenge, toy.organizer, dataset="ant", rows="150")


def test_site_edits_survive_reload_that_changes_something_else(toy, capsys):
    toy.submit_entry(toy.add_participant("ann"))
    toy.update_settings(access={"private": True, "pseudonyms": True})
    configure_challenge(toy.challenge, toy.organizer, pages={"faq": "Ask."})
    publishing.close_challenge(toy.challenge, toy.organizer)
    expected = toy.challenge.settings | {"title": "Renamed"}
    edit_settings(toy.directory, "Toy challenge", "Renamed")
    (toy.directory / "pages").mkdir()
    (toy.directory / "pages/prizes.md").write_text("A mug.")
    for _ in range(2):
        call_command("load_challenge", toy.directory)
        assert toy.challenge.settings == expected
        assert toy.challenge.pages == {"faq": "Ask.", "prizes": "A mug."}
    assert make_client(None).get("/c/toy/").status_code == 404
    assert "Kept as edited on the site: access.private (true on" in capsys.readouterr().out
    (toy.directory / "pages/prizes.md").unlink()
    call_command("load_challenge", toy.directory)
    assert toy.challenge.pages == {"faq": "Ask."}


def test_unchanged_directory_changes_nothing(toy):
    before = get_state(toy), toy.challenge.audit_log.count()
    call_command("load_challenge", toy.directory)
    assert (get_state(toy), toy.challenge.audit_log.count()) == before


def test_conflict_blocks_load_and_yes_overwrites_only_that_value(toy):
    toy.update_settings(rules={"entries_per_day": 7}, access={"pseudonyms": True})
    edit_settings(toy.directory, "entries_per_day = 50", "entries_per_day = 9")
    assert_needs_confirmation(toy, toy.directory, r"entries_per_day \(7 on the site, 9 in the")
    spec = toy.challenge.spec
    assert (spec.rules.entries_per_day, spec.access.pseudonyms) == (9, True)


@pytest.mark.parametrize(
    ("section", "key", "value", "message"),
    [
        ("access", "private", True, "Every visitor would see"),
        ("access", "pseudonyms", True, "own names"),
        ("access", "draft", True, "would be launched"),
        ("access", "join", "approval", "from 'approval' to 'open'"),
        ("schedule", "closes", timezone.now() - timedelta(days=1), "take entries again"),
        ("schedule", "opens", timezone.now() + timedelta(days=1), "data become a download"),
    ],
)
def test_change_that_widens_access_requires_yes(
    make_challenge, tmp_path, section, key, value, message
):
    toy = make_challenge(**{section: {key: value}})
    assert_needs_confirmation(toy, write_toy_directory(tmp_path / "exposing"), message)


def test_changed_data_with_existing_entries_requires_yes(toy):
    path = toy.directory / "public/prior/ANT/ant_test.data"
    toy.submit_entry(toy.add_participant("ann"))
    (path.parent / "README.md").write_text("A clearer data card.")
    call_command("load_challenge", toy.directory)
    path.write_text("".join(reversed(path.read_text().splitlines(keepends=True))))
    assert_needs_confirmation(toy, toy.directory, "prior/ANT/ant_test.data has changed")


@pytest.mark.parametrize("state", ["queued", "pending", "applied"])
def test_correction_survives_reload(toy, state):
    toy.submit_entry(toy.add_participant("ann"))
    start_correction(toy)
    if state != "queued":
        run_queued_tasks()
    if state == "applied":
        rescoring.apply_correction(toy.challenge, toy.organizer)
    before = get_state(toy)
    call_command("load_challenge", toy.directory)
    assert get_state(toy) == before
    (toy.directory / "public/prior/ANT/README.md").write_text("A clearer data card.")
    with pytest.raises(InputError, match="both on the site and in the directory: the files under"):
        call_command("load_challenge", toy.directory)


def test_published_labels_are_not_replaced_even_with_no_entries(toy, tmp_path):
    publishing.publish_results(toy.challenge, None)
    rebuilt = write_toy_directory(tmp_path / "rebuilt", seed=1, rules={"entries_per_day": 50})
    with pytest.raises(InputError, match="results are published"):
        call_command("load_challenge", rebuilt, yes=True)
    assert Challenge.objects.get().label_versions.count() == 1
