import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.utils import timezone

from challenge.errors import ForbiddenError, OverLimitError
from challenge.models import Invitation
from challenge.results.hidden_test_results import VisibleResults
from challenge.usecases.entries.submission import pick_entry
from challenge.usecases.people import entrants, teams
from challenge.usecases.publication.publishing import freeze_due_milestones, publish_ranks
from client.errors import InputError
from tests.support.challenges import make_client

DAY = timedelta(days=1)


@pytest.fixture
def make_three_members(make_challenge):
    def make(schedule=None, **rules):
        toy = make_challenge(rules={"team_size": 2} | rules, schedule=schedule or {})
        return toy, *map(toy.add_participant, ["al", "bo", "cy"])

    return make


def join_team(toy, founder, invitee):
    if toy.get_viewer(founder).entrant.kind != "team":
        teams.create_team(toy.challenge, founder, "Owls")
    invitation = teams.invite_member(toy.challenge, founder, invitee.username)
    teams.accept_invitation(toy.challenge, invitee, invitation.pk)


def test_team_is_created_and_dissolved_through_its_page(make_three_members):
    toy, al, bo, cy = make_three_members()
    page, (first, second, third) = "/c/toy/team/", map(make_client, (al, bo, cy))
    first.post(page, {"name": "Owls"})
    assert "Nobody else named" in first.post(page, {"username": "nobody"}).text

    def invite(name):
        first.post(page, {"username": name})
        return {"invitation": Invitation.objects.get().pk}

    for canceller in (first, second):  # withdrawn, then declined
        invitation = invite("BO")
        assert third.post(f"{page}accept/", invitation).status_code == 422
        assert third.post(f"{page}cancel/", invitation).status_code == 422
        canceller.post(f"{page}cancel/", invitation)
        assert second.post(f"{page}accept/", invitation).status_code == 422
    invitation = invite("bo")
    assert "al invites you" in second.get(page).text
    second.post(f"{page}accept/", invitation)
    assert toy.get_viewer(bo).entrant.name == "Owls"
    assert "The team is full" in first.post(page, {"username": "cy"}).text
    first.post(f"{page}leave/")
    second.post(f"{page}leave/")
    assert [toy.get_viewer(user).entrant.name for user in (al, bo)] == ["al", "bo"]
    assert not toy.challenge.entrants.filter(kind="team").exists()


def test_team_shares_window_and_quota_and_cannot_be_left(make_three_members):
    toy, al, bo, _ = make_three_members(last_entries=2, entries_per_day=4)
    entries = [toy.submit_entry(user) for user in (al, bo, bo)]
    join_team(toy, al, bo)
    entries.append(toy.submit_entry(al))
    assert [(row["entrant"], row["entry"]) for row in toy.get_leaderboard(entries="all")] == [
        ("Owls", entry.pk) for entry in entries[2:]
    ]
    with pytest.raises(OverLimitError):
        toy.submit_entry(bo)
    with pytest.raises(ForbiddenError, match="Nobody leaves"):
        teams.leave_team(toy.challenge, bo)


def test_combined_daily_usage_delays_merge_and_total_usage_prevents_it(make_three_members):
    toy, al, bo, cy = make_three_members(entries_per_day=2, total_entries=3, team_size=3)
    for user in (al, al, bo, cy):
        toy.submit_entry(user)
    with pytest.raises(ForbiddenError, match="today's 2 tries"):
        join_team(toy, al, bo)
    with time_machine.travel(timezone.now() + DAY):
        join_team(toy, al, bo)
        with pytest.raises(ForbiddenError, match="3 tries that an entrant has in all"):
            join_team(toy, al, cy)


def test_merge_does_not_multiply_extra_quota_extensions_or_picks(make_three_members):
    closes = timezone.now() + DAY
    toy, al, bo, _ = make_three_members({"closes": closes}, counted="picked", last_entries=1)
    picks = [toy.submit_entry(user) for user in (al, bo)]
    for user, entry in zip((al, bo), picks, strict=True):
        pick_entry(toy.get_viewer(user), entry, True)
        entrants.set_extra_quota(toy.get_viewer(user).entrant, 3, None)
    entrants.extend_deadline(toy.get_viewer(bo).entrant, closes + DAY, None)
    with pytest.raises(ForbiddenError, match="different deadlines"):
        join_team(toy, al, bo)
    entrants.extend_deadline(toy.get_viewer(al).entrant, closes + DAY, None)
    join_team(toy, al, bo)
    assert toy.get_viewer(bo).entrant.extra_quota == 3
    assert list(toy.challenge.entries.filter(picked=True)) == picks[:1]
    assert toy.challenge.entrants.exclude(extended_until=None).get().name == "Owls"


def test_leaving_empty_team_does_not_duplicate_extra_quota(make_three_members):
    toy, al, bo, _ = make_three_members()
    entrants.set_extra_quota(toy.get_viewer(al).entrant, 3, None)
    join_team(toy, al, bo)
    for user in (bo, al):
        teams.leave_team(toy.challenge, user)
    assert [toy.get_viewer(user).entrant.extra_quota for user in (al, bo)] == [3, 0]


def test_team_changes_are_rejected_after_close_or_disqualification(make_three_members):
    closes = timezone.now() + DAY
    toy, al, bo, cy = make_three_members({"closes": closes})
    entrants.set_disqualified(toy.get_viewer(bo).entrant, True, "Cheating.", None)
    with pytest.raises(ForbiddenError, match="disqualified"):
        join_team(toy, al, bo)
    with pytest.raises(ForbiddenError, match="disqualified"):
        teams.create_team(toy.challenge, bo, "Fresh start")
    invitation = teams.invite_member(toy.challenge, al, "cy")
    with time_machine.travel(closes), pytest.raises(ForbiddenError, match="after the close"):
        teams.accept_invitation(toy.challenge, cy, invitation.pk)


def test_merge_reveals_no_value_withheld_by_ladder(make_three_members):
    toy, al, bo, _ = make_three_members(ladder_step=0.1)

    def get_visible_values():
        results = VisibleResults(toy.get_viewer(al)).get_standings().results
        return [values["ant"]["valid"]["ber"] for _, values in sorted(results.items())]

    # On one ladder, 0.225 would be a step up from al's 0.4; on bo's own, it is none from 0.3.
    for user, errors in [(al, 16), (bo, 13), (bo, 9)]:
        toy.submit_entry(user, valid=errors)
    assert get_visible_values() == [0.4, 0.3, 0.3]
    join_team(toy, al, bo)
    assert get_visible_values() == [0.4, 0.3, 0.3]
    toy.submit_entry(al, valid=9)
    toy.submit_entry(al, valid=4)
    assert get_visible_values() == [0.4, 0.3, 0.3, 0.3, 0.1]


def test_milestone_keeps_entrant_names_at_freeze_time(make_three_members):
    at = timezone.now() + DAY
    toy, al, bo, _ = make_three_members({"milestones": [at]})
    toy.submit_entry(bo)
    with time_machine.travel(at + DAY):
        freeze_due_milestones()
        publish_ranks(snapshot := toy.challenge.snapshots.get(), None)
        join_team(toy, al, bo)
    page = make_client(None).get(f"/c/toy/milestones/{snapshot.pk}/").context["page"]
    assert list(page) == [(1, "bo")]


@pytest.mark.parametrize("name", ["bo", "B.O", "b0", "bо", "ｂｏ", "bó", "b\u200bo", "\u3164", "!"])
def test_confusable_team_name_is_rejected(make_three_members, name):
    toy, al, *_ = make_three_members()
    with pytest.raises(InputError, match="name"):
        teams.create_team(toy.challenge, al, name)


def test_team_name_gets_suffix_when_matching_user_joins(make_three_members):
    toy, al, *_ = make_three_members()
    teams.create_team(toy.challenge, al, "Hinton")
    toy.add_participant("hinton")
    assert toy.get_viewer(al).entrant.name == "Hinton (team)"


@pytest.mark.django_db(transaction=True)
def test_team_size_limit_holds_under_concurrent_acceptance(make_three_members):
    toy, al, *_ = make_three_members(team_size=3)
    challenge, team = toy.challenge, teams.create_team(toy.challenge, al, "Owls")
    users = [toy.add_participant(f"user{number}") for number in range(8)]
    invitations = [teams.invite_member(challenge, al, user.username).pk for user in users]
    start = threading.Barrier(len(users))

    def accept(user, invitation):
        start.wait()
        try:
            teams.accept_invitation(challenge, user, invitation)
        except InputError:
            return False
        finally:
            connection.close()
        return True

    with ThreadPoolExecutor(len(users)) as pool:
        assert sum(pool.map(accept, users, invitations)) == 2
    assert team.memberships.count() == 3
