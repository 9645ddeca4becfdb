import hashlib
import io
import json
import shutil
import subprocess
import zipfile
from datetime import timedelta

import pytest
import time_machine
from django.core.management import call_command
from django.utils import timezone

from archive.format import hash_files
from archive.verification import verify_archive
from challenge.models import Entry
from challenge.usecases.challenges.editing import correct_data
from challenge.usecases.corrections import rescoring
from challenge.usecases.people import entrants, teams
from challenge.usecases.publication.publishing import freeze_due_milestones, publish_results
from client.errors import InputError
from datasets.loader import open_directory
from tests.support.challenges import ChallengeFixture, make_client, run_queued_tasks
from tests.support.database_snapshots import build_or_restore
from tests.support.servers import MANAGE_COMMAND
from tests.support.toy_challenge import write_toy_directory


@pytest.fixture
def make_challenge(db, tmp_path):
    return lambda **settings: ChallengeFixture(write_toy_directory(tmp_path / "toy", **settings))


def export_archive(path):
    call_command("export_challenge", "toy", path, stdout=io.StringIO())
    return path


@pytest.fixture
def unpacked(make_challenge, tmp_path):
    """A published challenge: al leads bo, and cy has only a development entry."""
    path = tmp_path / "toy.zip"

    def publish_and_export():
        toy = make_challenge(tracks=["agnostic"])
        toy.submit_entry(toy.add_participant("al"), valid=2, test=5)
        toy.submit_entry(toy.add_participant("bo"), valid=4, test=10)
        toy.submit_entry(toy.add_participant("cy"), only=["valid"])
        publish_results(toy.challenge, None)
        return toy, export_archive(path).read_bytes()

    toy, content = build_or_restore("exported", publish_and_export)
    path.write_bytes(content)
    with zipfile.ZipFile(path) as archive:
        archive.extractall(root := tmp_path / "unpacked")
    return toy, root


def edit_json(path, change):
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))


def flip_first_label(path):
    first, rest = path.read_text().split("\n", 1)
    path.write_text(f"{-int(first)}\n{rest}")


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def get_first_upload(root):
    return root / json.loads((root / "entries.json").read_text())[0]["path"]


def change_label(toy, root):
    flip_first_label(root / "challenge/secret/agnostic/ant_test.labels")


def change_rule(toy, root):
    replace_text(root / "challenge/challenge.toml", "last_entries = 5", "last_entries = 4")


def change_frozen_rule(toy, root):
    replace_text(root / "snapshots.json", '"pool": "counted"', '"pool": "all"')


def change_frozen_track(toy, root):
    replace_text(root / "snapshots.json", '"ant": "agnostic"', '"ant": "other"')


def change_prediction(toy, root):
    get_first_upload(root).write_bytes(toy.make_zip(valid=2, test=4).read())


def change_prediction_and_hash(toy, root):
    old = hashlib.sha256(get_first_upload(root).read_bytes()).hexdigest()
    change_prediction(toy, root)
    new = hashlib.sha256(get_first_upload(root).read_bytes()).hexdigest()
    replace_text(root / "entries.json", old, new)


def change_score(toy, root):
    replace_text(root / "entries.json", '"ber": 0.1,', '"ber": 0.01,')


def change_frozen_score(toy, root):
    replace_text(root / "snapshots.json", '"ber": 0.1,', '"ber": 0.01,')


def change_table(toy, root):
    replace_text(root / "results.csv", ",0.1,", ",0.01,")


def change_rank(toy, root):
    replace_text(root / "rankings.json", '"place": 2', '"place": 1')


def disqualify_winner(toy, root):
    edit_json(root / "entrants.json", lambda entrants: entrants[1].update(disqualified_for="x"))


def remove_entry(toy, root):
    edit_json(root / "entries.json", lambda entries: (root / entries.pop()["path"]).unlink())


@pytest.mark.parametrize(
    ("tamper", "cause", "expected"),
    [
        (change_label, "labels", "not those of the latest fingerprint"),
        (change_rule, "rules", "not those of the latest fingerprint"),
        (change_frozen_rule, "rules", "frozen under other rules"),
        (change_frozen_track, "rules", "do not fit the entries"),
        (change_prediction, "prediction", "not the one on its receipt"),
        (change_prediction_and_hash, "prediction", "its hash were replaced"),
        (change_score, "score", "is given as 0.01, and comes out as 0.1"),
        (change_frozen_score, "score", "results at publication do not match"),
        (change_table, "score", "results.csv is wrong"),
        (change_rank, "rank", "at rank 1 with 1, where the entries give entry"),
        (disqualify_winner, "entry", "entrant, kind"),
        (remove_entry, "entry", "was removed"),
    ],
)
def test_first_cause_is_reported_despite_updated_file_hashes(unpacked, tamper, cause, expected):
    toy, root = unpacked
    tamper(toy, root)
    edit_json(root / "manifest.json", lambda manifest: manifest.update(files=hash_files(root)))
    first_cause, findings = next((c, f) for c, f in verify_archive(root).findings.items() if f)
    assert first_cause == cause
    assert expected in findings[0]


def test_missing_archive_and_missing_entry_file_are_named(unpacked, tmp_path):
    with pytest.raises(InputError, match=r"absent\.zip: This file is missing"):
        verify_archive(tmp_path / "absent.zip")
    (path := min(unpacked[1].glob("entries/*"))).unlink()
    [finding] = verify_archive(unpacked[1]).findings["prediction"]
    assert finding.endswith(f"entries/{path.name}, is missing.")


def test_consistent_entry_removal_changes_entries_fingerprint(unpacked):
    toy, root = unpacked
    page = make_client(None).get("/c/toy/ranking/").text
    assert verify_archive(root).fingerprints["entries"] in page
    remove_entry(toy, root)
    edit_json(root / "snapshots.json", lambda snapshots: snapshots[0]["records"].pop())
    edit_json(root / "manifest.json", lambda m: m["seals"].pop(max(m["seals"], key=int)))
    edit_json(root / "manifest.json", lambda manifest: manifest.update(files=hash_files(root)))
    report = verify_archive(root)
    assert report.is_valid
    assert report.fingerprints["entries"] not in page


def test_command_prints_fingerprints_receipts_and_changed_files(unpacked, tmp_path):
    toy, root = unpacked
    entry, public = Entry.objects.earliest("pk"), toy.challenge.fingerprints.last()

    def run_verify(*arguments):
        environment = {"HELDOUT_DATA": str(tmp_path / "none")}
        command = [*MANAGE_COMMAND, "verify", *arguments]
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    process = run_verify(tmp_path / "toy.zip", "--receipt", entry.sha256)
    assert process.returncode == 0, process.stdout + process.stderr
    for expected in (public.labels, public.rules, f"entry {entry.pk} by al", "3 entries"):
        assert expected in process.stdout
    assert f"received at {entry.received_at:%Y-%m-%d %H:%M:%S} UTC.\n" in process.stdout
    assert not (tmp_path / "none").exists()

    change_label(toy, root)
    process = run_verify(
        shutil.make_archive(tmp_path / "again", "zip", tmp_path, root.name), "--receipt", "0" * 64
    )
    assert process.returncode == 1
    assert "labels: challenge/secret/agnostic/ant_test.labels was changed" in process.stdout
    assert "No entry has the hash" in process.stdout


@pytest.mark.parametrize(
    ("file", "content", "expected"),
    [
        ("manifest.json", '{"format": 2}', "format 1"),
        ("entries.json", "[{}]", "entries.json: At 0.id"),
        ("log.json", "{", "log.json: This file is missing or is not JSON"),
    ],
)
def test_malformed_metadata_is_rejected(unpacked, file, content, expected):
    (unpacked[1] / file).write_text(content)
    with pytest.raises(InputError, match=expected):
        verify_archive(unpacked[1])


def test_archive_is_valid_at_every_stage_of_challenge(make_challenge, tmp_path):
    start, day = timezone.now(), timedelta(days=1)
    settings = {
        "schedule": {"milestones": [start + day], "closes": start + 3 * day},
        "rules": {"team_size": 2, "ladder_step": 0.05, "counted": "picked"},
        "access": {"pseudonyms": True},
    }
    toy = make_challenge(**settings)

    def count_verified_entries():
        report = verify_archive(export_archive(tmp_path / "toy.zip"))
        assert report.is_valid, report.findings
        return report.entry_count

    assert count_verified_entries() == 0
    al, bo, cy, di = map(toy.add_participant, ["al", "bo", "cy", "di"])
    for errors, user in enumerate([al, bo, cy, di, toy.organizer]):
        toy.submit_entry(user, "prior", valid=errors, test=errors)
    with time_machine.travel(start + 2 * day):
        freeze_due_milestones()
        teams.create_team(toy.challenge, al, "Owls")
        teams.accept_invitation(toy.challenge, bo, teams.invite_member(toy.challenge, al, "bo").pk)
        entrants.set_disqualified(toy.get_viewer(cy).entrant, True, "Two accounts.", None)
        entrants.extend_deadline(toy.get_viewer(di).entrant, start + 5 * day, None)
        with open_directory(write_toy_directory(tmp_path / "new", seed=1, **settings)) as corrected:
            correct_data(toy.challenge, corrected, None)
        run_queued_tasks()
        assert count_verified_entries() == 5
        rescoring.apply_correction(toy.challenge, None)
    with time_machine.travel(start + 4 * day):
        toy.submit_entry(di, only=["valid"])
    with time_machine.travel(start + 6 * day):
        publish_results(toy.challenge, None)
        toy.submit_entry(al, only=["valid"])
        toy.submit_entry(al, only=["valid"], score=False)
        assert count_verified_entries() == 7
