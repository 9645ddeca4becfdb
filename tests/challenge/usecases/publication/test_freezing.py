"""A large challenge's milestone, while the job that freezes it lags."""

import pytest
from django.utils import timezone

from challenge import tasks
from challenge.models import Job, Status
from challenge.results import scored_entries, stored_results
from challenge.usecases.corrections import label_uploads, rescoring
from challenge.usecases.entries.submission import pick_entry
from challenge.usecases.people import account_deletion, entrants, members, teams
from challenge.usecases.publication import publishing, snapshots
from tests.support.challenges import run_queued_tasks


@pytest.fixture
def toy(make_challenge, monkeypatch):
    monkeypatch.setattr(stored_results, "MAX_INLINE_ENTRIES", 0)
    rules = {"entries_per_day": 50, "team_size": 2, "counted": "picked", "last_entries": 1}
    toy = make_challenge(rules=rules)
    toy.users = [toy.add_participant(name) for name in ("ann", "bo", "cy", "di", "ed", "flo")]
    for index, user in enumerate(toy.users):
        toy.submit_entry(user, valid=1, test=index + 2, score=False)
    toy.unpicked = toy.submit_entry(toy.users[-1], valid=9, test=0)
    toy.update_settings(schedule={"milestones": [timezone.now()]})
    toy.expected = sorted(scored_entries.load_scored_entries(toy.challenge), key=lambda e: e.id)
    publishing.freeze_due_milestones()
    return toy


def change_everything(toy):
    ann, bo, cy, di, _, flo = toy.users
    entrants.set_disqualified(toy.get_viewer(ann).entrant, True, "Cheating", None)
    teams.create_team(toy.challenge, bo, "Owls")
    account_deletion.delete_account(cy)
    members.add_organizer(toy.challenge, di, None)
    pick_entry(toy.get_viewer(flo), toy.unpicked, True)
    toy.update_settings(rules={"last_entries": 2})
    number = (toy.directory / "secret/agnostic/ant_test.order").read_text().split()[0]
    label_uploads.start_correction(toy.challenge, toy.organizer, dataset="ant", rows=number)
    for kind in ("import_correction", "rescore_entries"):
        tasks.run_job(Job.objects.get(kind=kind, status=Status.QUEUED).pk)
    rescoring.apply_correction(toy.challenge, None)


def assert_milestone_is_unchanged(toy):
    snapshot = toy.challenge.snapshots.get()
    assert scored_entries.load_snapshot_entries(snapshot) == toy.expected
    assert snapshot.scheme.last_entries == 1


def test_changes_made_while_job_is_queued_do_not_enter_milestone(toy):
    change_everything(toy)
    assert not toy.challenge.snapshots.get().is_frozen
    assert_milestone_is_unchanged(toy)
    run_queued_tasks()
    assert_milestone_is_unchanged(toy)
    rows = toy.challenge.snapshots.get().milestone_rows.filter(track="agnostic")
    assert [row.entry_id for row in rows] == [entry.id for entry in toy.expected[:6]]


def test_changes_made_while_job_reads_do_not_enter_milestone(toy, monkeypatch):
    def change_and_build_rows(*arguments, build_rows=snapshots.build_frozen_rows):
        change_everything(toy)
        return build_rows(*arguments)

    monkeypatch.setattr(snapshots, "build_frozen_rows", change_and_build_rows)
    snapshots.materialize_snapshots(toy.challenge)
    assert toy.challenge.snapshots.get().is_frozen
    assert_milestone_is_unchanged(toy)
