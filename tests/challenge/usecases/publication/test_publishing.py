import io
import zipfile
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import time_machine
from django.core.management import call_command

from challenge.errors import ForbiddenError
from challenge.usecases.publication import publishing
from challenge.usecases.sweep import run_sweep
from tests.support.challenges import make_client, run_queued_tasks


def get_day(number):
    return datetime(2027, 3, 1, tzinfo=UTC) + timedelta(number)


@pytest.fixture
def clock():
    with time_machine.travel(get_day(0)) as traveller:
        yield traveller


def get_ranks(toy, user=None, **query):
    return [(row["place"], row["entrant"]) for row in toy.get_leaderboard(user, **query)]


def test_with_no_closing_time_publishing_closes_first(toy):
    toy.submit_entry(toy.add_participant("ann"), valid=1, test=20)
    toy.submit_entry(toy.add_participant("bob"), valid=2, test=10)
    call_command("publish_results", "toy")
    assert get_ranks(toy) == [(1, "ann"), (2, "bob")]
    assert get_ranks(toy, split="test") == [(1, "bob"), (2, "ann")]
    assert toy.challenge.spec.schedule.closes <= toy.challenge.published_at


def test_publishing_waits_for_close_each_extension_and_queue(toy, clock):
    toy.update_settings(schedule={"closes": get_day(1)})
    ann = toy.add_participant("ann")
    toy.challenge.entrants.filter(name="ann").update(extended_until=get_day(3))
    for today, blocker in [(0, "runs until"), (2, "extension"), (3, "waiting")]:
        clock.move_to(get_day(today))
        if today == 2:
            late = toy.submit_entry(ann, score=False)
        with pytest.raises(ForbiddenError, match=blocker):
            publishing.publish_results(toy.challenge, None)
    run_queued_tasks()
    publishing.publish_results(toy.challenge, None)
    assert [row["entry"] for row in toy.get_leaderboard(split="test")] == [late.pk]


def test_rejected_publication_does_not_close_challenge(toy):
    toy.submit_entry(toy.add_participant("ann"), score=False)
    with pytest.raises(ForbiddenError):
        publishing.publish_results(toy.challenge, None)
    assert toy.challenge.spec.schedule.closes is None


def test_post_challenge_entry_is_listed_and_changes_no_rank(toy):
    ann = toy.add_participant("ann")
    toy.submit_entry(ann, test=20)
    publishing.publish_results(toy.challenge, None)
    [before] = toy.get_leaderboard(split="test")
    toy.submit_entry(ann, test=5)
    late, after = toy.get_leaderboard(split="test")
    assert (late["place"], late["kind"]) == (None, "post-challenge")
    assert late["results"]["ant"]["test"]["ber"] == 0.05
    assert (after["place"], after["entry"], after["score"]) == (1, before["entry"], before["score"])


def test_rules_cannot_change_once_published(toy):
    publishing.publish_results(toy.challenge, None)
    with pytest.raises(ForbiddenError):
        toy.update_settings(rules={"last_entries": 1})


def test_late_milestone_snapshot_contains_only_earlier_entries(toy, clock):
    toy.update_settings(schedule={"milestones": [get_day(1)]})
    toy.submit_entry(toy.add_participant("ann"), test=30, score=False)
    clock.move_to(get_day(2))
    toy.submit_entry(toy.add_participant("bob"), test=10, score=False)
    run_sweep()
    assert not toy.challenge.snapshots.exists()  # it waits for Ann's score
    run_queued_tasks()
    run_sweep()
    snapshot = toy.challenge.snapshots.get()
    url = f"/c/toy/milestones/{snapshot.pk}/"
    assert make_client(None).get(url).status_code == 403
    publishing.publish_ranks(snapshot, None)
    assert list(make_client(None).get(url).context["page"]) == [(1, "ann")]


def test_validation_labels_become_download_and_later_entries_are_marked(toy, clock):
    toy.update_settings(schedule={"validation_labels": get_day(1)})
    ann = toy.add_participant("ann")
    client = make_client(ann)
    toy.submit_entry(ann, valid=5)
    assert client.get("/c/toy/labels.zip").status_code == 403
    clock.move_to(get_day(1))
    toy.submit_entry(ann)
    with zipfile.ZipFile(io.BytesIO(client.get("/c/toy/labels.zip").getvalue())) as archive:
        assert all(name.endswith("_valid.labels") for name in archive.namelist())
        released = np.loadtxt(archive.open("prior/BEE/bee_valid.labels"))
    assert (released == toy.truth["prior", "bee", "valid"]).all()
    assert [row["after_validation_labels"] for row in toy.get_leaderboard(entries="all")] == [
        True,
        False,
    ]
