"""Merging two teams, renaming one, and what a team's members see of each other."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from archive.verification import verify_archive
from challenge.errors import ForbiddenError, OverLimitError
from challenge.models import Invitation
from challenge.results.hidden_test_results import VisibleResults
from challenge.usecases.entries.submission import pick_entry
from challenge.usecases.people import entrants, teams
from challenge.usecases.publication import publishing
from challenge.usecases.publication.exports import export_challenge
from client.progress import ignore_progress
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.pages import fetch_page, get_text, list_texts

DAY = timedelta(days=1)


@pytest.fixture
def make_members(make_challenge):
    def make(schedule=None, **rules):
        toy = make_challenge(rules={"team_size": 3} | rules, schedule=schedule or {})
        return toy, *map(toy.add_participant, ["al", "bo", "cy"])

    return make


def create_teams(toy, **founders):
    for name, founder in founders.items():
        teams.create_team(toy.challenge, founder, name)


def invite_and_accept(toy, inviter, invitee):
    invitation = teams.invite_member(toy.challenge, inviter, invitee.username)
    teams.accept_invitation(toy.challenge, invitee, invitation.pk)


def test_merged_teams_have_one_window_and_one_quota(make_members):
    toy, al, bo, cy = make_members(last_entries=2, entries_per_day=4)
    create_teams(toy, Owls=al, Larks=bo)
    invite_and_accept(toy, bo, cy)
    entries = [toy.submit_entry(user) for user in (cy, al, bo)]
    invitation = teams.invite_member(toy.challenge, al, "bo")
    teams.invite_member(toy.challenge, al, "cy")
    teams.invite_member(toy.challenge, bo, "al")
    assert "invited to the team Owls" in get_text(fetch_page(bo, "/account/notifications/"))
    assert "merges your whole team, Larks" in get_text(fetch_page(bo, "/c/toy/team/"))
    make_client(bo).post("/c/toy/team/accept/", {"invitation": invitation.pk})

    assert {toy.get_viewer(user).entrant.name for user in (al, bo, cy)} == {"Owls"}
    assert not Invitation.objects.exists()
    # It names no user, since it outlives their account.
    assert cy.notifications.latest("pk").text == "The team Larks has merged into Owls."
    entries.append(toy.submit_entry(cy))
    rows = [(row["entrant"], row["entry"]) for row in toy.get_leaderboard(entries="all")]
    assert rows == [("Owls", entry.pk) for entry in entries[2:]]
    for user in (al, bo, cy):
        with pytest.raises(OverLimitError):
            toy.submit_entry(user)
        with pytest.raises(ForbiddenError, match="Nobody leaves"):
            teams.leave_team(toy.challenge, user)
    teams.rename_team(toy.challenge, al, "Larks")
    assert toy.get_viewer(bo).entrant.name == "Larks"


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({"team_size": 2}, "3 members, and the limit is 2"),
        ({"entries_per_day": 1}, "today's 1 tries"),
        ({"total_entries": 1}, "1 tries that an entrant has in all"),
    ],
)
def test_merge_past_a_limit_changes_nothing(make_members, rules, expected):
    toy, al, bo, cy = make_members(**rules)
    create_teams(toy, Owls=al, Larks=bo)
    invite_and_accept(toy, bo, cy)
    for user in (al, cy):
        toy.submit_entry(user, score=False)
    with pytest.raises(ForbiddenError, match=expected):
        invite_and_accept(toy, al, bo)
    assert toy.get_viewer(cy).entrant.entries.get().entrant.name == "Larks"


def test_merge_multiplies_no_grant_extension_or_pick_and_keeps_absent_members(make_members):
    closes = timezone.now() + DAY
    toy, al, bo, cy = make_members({"closes": closes}, counted="picked", last_entries=1)
    create_teams(toy, Owls=al, Larks=bo)
    absent = toy.challenge.entrants.create(
        kind="person", name="Gone", pseudonym="Gone", team=toy.get_viewer(bo).entrant
    )
    picks = [toy.submit_entry(user) for user in (al, bo)]
    for user, entry, extra in zip((al, bo), picks, (2, 3), strict=True):
        pick_entry(toy.get_viewer(user), entry, True)
        entrants.set_extra_quota(toy.get_viewer(user).entrant, extra, None)
    entrants.extend_deadline(toy.get_viewer(bo).entrant, closes + DAY, None)
    with pytest.raises(ForbiddenError, match="different deadlines"):
        invite_and_accept(toy, al, bo)
    entrants.extend_deadline(toy.get_viewer(al).entrant, closes + DAY, None)
    invite_and_accept(toy, al, bo)
    team = toy.get_viewer(bo).entrant
    assert (team.extra_quota, list(team.deleted_members.all())) == (3, [absent])
    assert list(toy.challenge.entries.filter(picked=True)) == picks[:1]
    assert toy.challenge.entrants.exclude(extended_until=None).get() == team
    with pytest.raises(ForbiddenError, match="The team is full"):
        invite_and_accept(toy, al, cy)


def test_merge_keeps_ladder_values_and_milestone_and_verifies(make_members, tmp_path):
    at = timezone.now() + DAY
    toy, al, bo, cy = make_members({"milestones": [at]}, ladder_step=0.1, entries_per_day=9)

    def get_visible_values():
        results = VisibleResults(toy.get_viewer(al)).get_standings().results
        return [values["ant"]["valid"]["ber"] for _, values in sorted(results.items())]

    toy.submit_entry(bo, valid=12)
    toy.submit_entry(cy, valid=16)
    create_teams(toy, Owls=al, Larks=bo)
    invite_and_accept(toy, bo, cy)
    toy.submit_entry(cy, valid=9)  # 0.225 is no step from bo's 0.3, but is one from cy's 0.4
    toy.submit_entry(al, valid=16)  # bo's 0.3 is not yet al's
    expected = [0.3, 0.4, 0.3, 0.4]
    assert get_visible_values() == expected
    with time_machine.travel(at + DAY):
        publishing.freeze_due_milestones()
        invite_and_accept(toy, al, bo)
        assert get_visible_values() == expected
        toy.submit_entry(al, valid=9)
        assert get_visible_values() == [*expected, 0.3]
        publishing.publish_ranks(snapshot := toy.challenge.snapshots.get(), None)
        page = make_client(None).get(f"/c/toy/milestones/{snapshot.pk}/").context["page"]
        assert {name for _, name in page} == {"Owls", "Larks"}
        publishing.publish_results(toy.challenge, None)
        run_queued_tasks()
        with (archive := tmp_path / "archive.zip").open("wb") as file:
            export_challenge(toy.challenge, file, None, ignore_progress)
    assert verify_archive(archive).is_valid


def test_team_is_renamed_through_its_page_until_the_close(make_members):
    closes = timezone.now() + DAY
    toy, al, bo, _ = make_members({"closes": closes})
    create_teams(toy, Owls=al)
    toy.submit_entry(al)
    url, client = "/c/toy/team/rename/", make_client(al)
    assert [row["entrant"] for row in toy.get_leaderboard()] == ["Owls"]
    assert "too like another" in client.post(url, {"name": "B.O"}).text
    assert make_client(bo).post(url, {"name": "Larks"}).status_code == 403
    assert client.post(url, {"name": "OWLS!"}).status_code == 302
    with time_machine.travel(closes):
        assert "after the close" in client.post(url, {"name": "Late"}).text
    run_queued_tasks()
    assert [row["entrant"] for row in toy.get_leaderboard()] == ["OWLS!"]
    assert toy.challenge.audit_log.filter(text="Renamed the team Owls to OWLS!.").exists()


def test_only_members_and_organizers_see_who_sent_an_entry(make_members):
    toy, al, bo, cy = make_members()
    create_teams(toy, Owls=al)
    invite_and_accept(toy, al, bo)
    url = toy.submit_entry(bo).get_absolute_url()
    assert list_texts(fetch_page(al, "/c/toy/my-entries/"), "td.name")[0].endswith("sent by bo")
    seen = ["Sent by bo" in get_text(fetch_page(u, url)) for u in (al, toy.organizer, cy, None)]
    assert seen == [True, True, False, False]
