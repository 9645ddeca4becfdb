import io
import zipfile

import pytest
from django.core.management import CommandError, call_command

from challenge.models import Challenge, DatasetFiles
from challenge.phases import find_phases
from challenge.usecases.challenges import deletion, editing, launch
from challenge.usecases.people import entrants
from challenge.usecases.publication import publishing
from client.errors import InputError
from datasets.loader import open_directory
from datasets.phases import split_spec
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.phase_site import API_URL, DAY

pytestmark = pytest.mark.full_size


def test_a_launched_challenge_gains_a_phase_and_keeps_its_entries(directory):
    full = dict(directory.settings)
    first, final = full["phases"]
    directory.settings |= {"datasets": full["datasets"][:1], "phases": []}
    directory.settings["schedule"] = {"closes": first["closes"]}
    rounds = directory.create()
    [ann] = rounds.add_participants("ann")
    entry = rounds.submit(ann, "dev")
    assert entry.challenge.slug == "rounds"

    announced = {key: value for key, value in final.items() if key != "datasets"}
    rounds.settings = full | {"datasets": full["datasets"][:1], "phases": [first, announced]}
    rounds.load()
    phases = make_client(None).get(API_URL).json()["phases"]
    assert [(each["name"], each["datasets"]) for each in phases] == [
        ("development", ["dev"]),
        ("final", []),
    ]
    assert "has no data yet" in make_client(ann).get(f"{API_URL}/data?phase=final").text

    rounds.settings = full
    assert "Added the phase Final." in rounds.load().notes
    assert rounds.load().notes == []
    assert rounds.get_ranks("development", split="valid") == [(1, "ann")]
    rounds.start_final()
    rounds.submit(ann, "hidden")
    items = make_client(ann).get(f"{API_URL}/entries").json()["items"]
    assert [(each["challenge"], each["phase"]) for each in items] == [("rounds", "final")]


def test_a_reload_keeps_site_edits_and_changes_all_phases_or_none(rounds):
    rounds.update_settings("final", rules={"entries_per_day": 2}, access={"pseudonyms": True})
    rounds.settings["title"] = "New title"
    rounds.settings["phases"][0]["entries_per_day"] = 7
    rounds.load()
    specs = [phase.spec for phase in find_phases("rounds")]
    assert [(s.title, s.access.pseudonyms, s.rules.entries_per_day) for s in specs] == [
        ("New title", True, 7),
        ("New title", True, 2),
    ]

    rounds.settings["phases"][0]["entries_per_day"] = 8
    rounds.settings["phases"][1]["entries_per_day"] = 3
    with pytest.raises(InputError, match="Final: Changed both on the site and in the directory"):
        rounds.load()
    assert [phase.spec for phase in find_phases("rounds")] == specs


def test_a_published_phase_keeps_its_rules_when_the_shared_ones_change(rounds):
    rounds.publish("development")
    (rounds.root / "pages").mkdir()
    for name in ("rules", "overview"):
        (rounds.root / f"pages/{name}.md").write_text("New text")
    rounds.settings["rules"]["team_size"] = 5
    rounds.load()
    first, final = find_phases("rounds")
    assert (set(first.pages), first.spec.rules.team_size) == ({"overview"}, 3)
    assert (set(final.pages), final.spec.rules.team_size) == ({"overview", "rules"}, 5)

    editing.configure_challenge(first, None, pages={"overview": "Edited"})
    assert rounds.get_phase("final").pages == {"overview": "Edited", "rules": "New text"}


def test_the_schedules_on_the_site_must_stay_in_order(rounds):
    with pytest.raises(InputError, match="needs an opening time"):
        rounds.update_settings("final", schedule={"opens": None})
    closes = rounds.get_phase("development").spec.schedule.closes
    with pytest.raises(InputError, match="final must open after development opens"):
        rounds.update_settings("development", schedule={"opens": closes, "closes": closes + DAY})


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("same rows", "has the same ground truth"),
        ("nested", "can be downloaded before this phase opens"),
        ("same directory", "can be downloaded before this phase opens"),
        ("labels", "reveals the labels. Remove it. That file belongs to the phase Development"),
    ],
)
def test_a_leak_between_phases_keeps_the_challenge_a_draft(directory, fault, expected):
    hidden = directory.settings["datasets"][1]
    if fault == "same rows":
        rows = directory.tables["dev"].get_solution("valid").select("id", "target")
        rows.write_csv(directory.root / hidden["solution"])
    elif fault == "nested":
        (directory.root / "hidden/public").rename(directory.root / "dev/public/final")
        hidden["data_directory"] = "dev/public/final"
    elif fault == "same directory":
        (directory.root / "hidden/public/test.csv").rename(directory.root / "dev/public/next.csv")
        hidden["data_directory"] = "./dev/public/"
    else:
        rows = directory.tables["hidden"].get_solution().select("id", "x1", "target")
        rows.write_csv(directory.root / "dev/public/extra.csv")
    assert any(expected in blocker for blocker in directory.load().blockers)
    first, final = find_phases("rounds")
    assert first.spec.access.draft
    assert final.spec.access.draft

    launch.start_launch_check(final, None)
    run_queued_tasks()
    assert any(expected in blocker for blocker in launch.get_reported_blockers(final))
    with pytest.raises(InputError, match="launch check of each phase"):
        launch.launch_challenge(first, None)


def test_a_shared_dataset_is_published_only_after_both_phases_close(directory):
    directory.settings["datasets"] = [directory.write_dataset("shared", "valid")]
    for phase in directory.settings["phases"]:
        phase["datasets"] = ["shared"]
    rounds = directory.create()
    rounds.start_final()
    with pytest.raises(InputError, match="The phase Final uses the same dataset"):
        rounds.publish("development")
    final = publishing.close_challenge(rounds.get_phase("final"), None)
    rounds.publish("development")
    with pytest.raises(InputError, match="cannot take entries on the same dataset"):
        rounds.update_settings("final", schedule={"closes": final.spec.schedule.closes + DAY})
    entrant = rounds.get_entrant(rounds.add_participants("ann")[0], "final")
    with pytest.raises(InputError, match="cannot take entries on the same dataset"):
        entrants.extend_deadline(entrant, final.spec.schedule.closes + DAY, None)


def test_the_downloaded_directory_has_all_phases_and_reloads_unchanged(rounds, tmp_path):
    rounds.update_settings("final", rules={"entries_per_day": 2})
    response = make_client(rounds.organizer).get("/c/rounds/manage/correction/folder.zip")
    zipfile.ZipFile(io.BytesIO(response.getvalue())).extractall(tmp_path / "copy")
    with open_directory(tmp_path / "copy") as copy:
        assert split_spec(copy.spec) == [phase.spec for phase in find_phases("rounds")]
    revisions = [phase.revision for phase in find_phases("rounds")]
    call_command("load_challenge", tmp_path / "copy")
    assert [phase.revision for phase in find_phases("rounds")] == revisions


def test_commands_take_a_phase(rounds, tmp_path, capsys):
    [ann] = rounds.add_participants("ann")
    rounds.submit(ann, "dev")
    rounds.start_final()
    with pytest.raises(CommandError, match="one of: development, final"):
        call_command("publish_results", "rounds")
    call_command("publish_results", "rounds", "--phase", "development")
    assert [bool(phase.published_at) for phase in find_phases("rounds")] == [True, False]
    for phase in ("development", "final"):
        call_command("export_challenge", "rounds", tmp_path / "out.zip", "--phase", phase)
        call_command("verify", tmp_path / "out.zip")
        names = " ".join(zipfile.ZipFile(tmp_path / "out.zip").namelist())
        assert ("hidden" in names) == (phase == "final")

    capsys.readouterr()
    rounds.tables["hidden"].make_submission(test=25).write_csv(entry := tmp_path / "entry.csv")
    call_command("score", entry, "--challenge", rounds.root, "--json")
    output = capsys.readouterr()
    assert '"hidden"' in output.out
    assert '"accuracy": 0.75' in output.out
    assert "Skipped. Phase development" in output.err


def test_deleting_the_challenge_deletes_every_phase(rounds):
    files = [file_set.secret for file_set in DatasetFiles.objects.all()]
    with pytest.raises(InputError, match="already a challenge with the slug"):
        rounds.load(by=rounds.organizer)
    deletion.delete_challenge(rounds.get_phase("final"), None, entry_count=0)
    assert not Challenge.objects.exists()
    assert [file.storage.exists(file.name) for file in files] == [False, False]
