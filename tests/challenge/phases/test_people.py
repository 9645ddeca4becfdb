import csv

import pytest
from allauth.account.models import EmailAddress

from challenge.models import Entrant, Membership, Notification
from challenge.phases import find_phases
from challenge.usecases.people import account_deletion, accounts, entrants, members, rosters, teams
from client.errors import InputError
from tests.support.challenges import make_client
from tests.support.phase_site import API_URL, DAY


def list_roles(user):
    return [phase.memberships.get(user=user).role for phase in find_phases("rounds")]


def form_team(rounds, name, founder, *others):
    teams.create_team(rounds.get_phase(), founder, name)
    for user in others:
        invitation = teams.invite_member(rounds.get_phase(), founder, user.username)
        teams.accept_invitation(rounds.get_phase(), user, invitation.pk)


def test_roles_and_pseudonyms_are_the_same_in_all_phases(rounds):
    rounds.update_settings("final", access={"join": "approval"})
    ann, bob = rounds.add_participants("ann", "bob")
    assert list_roles(ann) == ["applicant", "applicant"]
    members.add_participant(rounds.get_phase("final"), ann, None)
    members.decline_applicant(rounds.get_phase("development"), bob, None)
    assert list_roles(ann) == ["participant", "participant"]
    assert Notification.objects.filter(user=ann).count() == 1
    assert not Entrant.objects.filter(user=bob).exists()
    assert len({entrant.pseudonym for entrant in ann.entrants.all()}) == 1
    members.add_organizer(rounds.get_phase("development"), ann, None)
    assert list_roles(ann) == ["organizer", "organizer"]
    members.remove_organizer(rounds.get_phase("final"), ann, None)
    assert list_roles(ann) == ["former", "former"]


def test_a_team_change_leaves_a_closed_phase_as_it_was(rounds):
    ann, bob, cy, dee = rounds.add_participants("ann", "bob", "cy", "dee")
    form_team(rounds, "Early", cy, dee)
    for user, error_count in [(ann, 1), (bob, 2), (cy, 3)]:
        rounds.submit(user, "dev", valid=error_count, test=error_count)
    rounds.start_final()
    rounds.submit(bob, "hidden")
    form_team(rounds, "Late", ann, bob)
    teams.leave_team(rounds.get_phase(), dee)
    rounds.submit(dee, "hidden", test=1)
    rounds.submit(cy, "hidden", test=2)
    with pytest.raises(InputError, match="Nobody leaves a team that has entries"):
        teams.leave_team(rounds.get_phase("development"), ann)
    for phase in ("development", "final"):
        rounds.publish(phase)
    assert rounds.get_ranks("development") == [(1, "ann"), (2, "bob"), (3, "Early")]
    assert rounds.get_ranks("final") == [(1, "Late"), (2, "dee"), (3, "Early")]


@pytest.mark.full_size
def test_a_reopened_phase_keeps_its_teams(rounds):
    ann, bob = rounds.add_participants("ann", "bob")
    rounds.start_final()
    form_team(rounds, "Late", ann)
    closes = rounds.get_phase("final").spec.schedule.closes
    rounds.update_settings("development", schedule={"closes": closes})
    invitation = teams.invite_member(rounds.get_phase("development"), ann, "bob")
    teams.accept_invitation(rounds.get_phase("development"), bob, invitation.pk)
    assert [rounds.get_entrant(bob, p).name for p in ("development", "final")] == ["bob", "Late"]


@pytest.mark.full_size
def test_a_new_phase_inherits_teams_invitations_and_disqualifications(directory):
    full = dict(directory.settings)
    directory.settings |= {"datasets": full["datasets"][:1], "phases": full["phases"][:1]}
    rounds = directory.create()
    ann, bob, cy = rounds.add_participants("ann", "bob", "cy")
    form_team(rounds, "Early", ann)
    invitation = teams.invite_member(rounds.get_phase(), ann, "bob")
    entrants.set_disqualified(rounds.get_entrant(cy, ""), True, "Copied", None)
    entrants.set_extra_quota(rounds.get_entrant(ann, ""), 4, None)
    rounds.settings = full
    rounds.load()
    teams.accept_invitation(rounds.get_phase(), bob, invitation.pk)
    rows = [rounds.get_entrant(bob, phase) for phase in ("development", "final")]
    assert [(row.name, row.extra_quota) for row in rows] == [("Early", 4), ("Early", 0)]
    assert rounds.get_entrant(cy, "final").disqualified_for == "Copied"


@pytest.mark.full_size
def test_a_disqualification_follows_its_members_but_an_extension_does_not(rounds):
    ann, bob = rounds.add_participants("ann", "bob")
    rounds.start_final()
    form_team(rounds, "Late", ann, bob)
    closes = rounds.get_phase("development").spec.schedule.closes
    entrants.extend_deadline(rounds.get_entrant(bob, "development"), closes + 9 * DAY, None)
    assert rounds.get_entrant(bob, "final").extended_until is None
    rounds.submit(bob, "dev", "?phase=development")
    entrants.set_disqualified(rounds.get_entrant(ann, "development"), True, "Copied", None)
    assert "disqualified Late: Copied" in rounds.post_entry(ann, "hidden").text
    entrants.set_disqualified(rounds.get_entrant(ann, "development"), False, "Cleared", None)
    rounds.submit(ann, "hidden")


@pytest.mark.full_size
def test_a_deleted_account_returns_to_its_entries_in_every_phase(rounds):
    student = rounds.get_phase().students.create(name="Ann Lee", number="7")
    ann = accounts.get_or_create_user("ann")
    EmailAddress.objects.create(user=ann, email="ann@example.org", verified=True)
    rosters.claim_roster_row(rounds.get_phase("final"), student.key, ann)
    rounds.submit(ann, "dev")
    rounds.start_final()
    rounds.submit(ann, "hidden", test=10)

    def read_gradebook():
        response = make_client(rounds.organizer).get("/c/rounds/manage/course/gradebook.csv")
        [row] = csv.DictReader(response.getvalue().decode("utf-8-sig").splitlines())
        return row["name"], row["status"], row["score"]

    assert read_gradebook() == ("Ann Lee", "joined", "0.9")
    account_deletion.delete_account(ann)
    assert not Entrant.objects.filter(name="ann").exists()
    assert not Membership.objects.filter(role="participant").exists()
    assert read_gradebook() == ("Ann Lee", "account deleted", "")

    returned = accounts.get_or_create_user("ann2")
    EmailAddress.objects.create(user=returned, email="ann@example.org", verified=True)
    members.join_challenge(rounds.get_phase(), returned)
    assert read_gradebook() == ("Ann Lee", "joined", "0.9")
    assert rounds.get_ranks("development", split="valid") == [(1, "ann2")]


def test_only_the_published_top_entrants_may_enter(directory):
    directory.settings["phases"][1]["top_entrants"] = 2
    rounds = directory.create()
    users = rounds.add_participants("cheat", "ann", "bob", "cy", "dee", "eve")
    for user, error_count in zip(users, [0, 1, 2, 2, 3], strict=False):
        rounds.submit(user, "dev", test=error_count)
    rounds.start_final()
    with pytest.raises(InputError, match="decides who qualifies"):
        teams.create_team(rounds.get_phase(), users[1], "Late")
    responses = {rounds.post_entry(user, "hidden").text for user in users}
    assert len(responses) == 1
    assert "whose results are not published yet" in responses.pop()

    entrants.set_disqualified(rounds.get_entrant(users[0], "development"), True, "Copied", None)
    rounds.publish("development")
    rounds.submit(users[5], "dev", "?phase=development")  # a perfect post-challenge entry
    statuses = {user.username: rounds.post_entry(user, "hidden").status_code for user in users}
    assert statuses == {"cheat": 403, "ann": 201, "bob": 201, "cy": 201, "dee": 403, "eve": 403}


@pytest.mark.full_size
def test_only_the_top_entrants_get_the_data_before_publication(directory):
    directory.settings["phases"][1]["top_entrants"] = 1
    rounds = directory.create()
    ann, bob = rounds.add_participants("ann", "bob")
    rounds.submit(ann, "dev")
    rounds.submit(bob, "dev", test=1)
    rounds.start_final()
    ids = rounds.tables["hidden"].get_solution()["id"]

    def has_data(user):
        client, file = make_client(user), "data/main/hidden/test.csv"
        paths = ["data", "data/main/hidden", file, "sample-entry", "starter"]
        outcomes = set()
        for path in paths:
            response = client.get(f"{API_URL}/{path}")
            response.getvalue()
            outcomes.add({200: True, 403: False}[response.status_code])
        outcomes.add("Download all" in client.get("/c/rounds/data/").text)
        outcomes.add(any(map(client.get("/c/rounds/submit/").text.__contains__, ids)))
        [outcome] = outcomes
        return outcome

    assert list(map(has_data, [ann, bob, rounds.organizer])) == [False, False, True]
    rounds.publish("development")
    assert list(map(has_data, [ann, bob])) == [True, False]
    assert "you are not among them" in make_client(bob).get("/c/rounds/data/").text
    assert make_client(bob).get(f"{API_URL}/data?phase=development").status_code == 200
    rounds.publish("final")
    assert has_data(bob)


@pytest.mark.full_size
def test_joining_stays_open_but_a_late_member_cannot_query_a_published_phase(rounds):
    rounds.start_final()
    rounds.publish("development")
    [ann] = rounds.add_participants("ann")
    rounds.submit(ann, "hidden")
    assert "You joined after" in rounds.post_entry(ann, "dev", "?phase=development").text
    rounds.publish("final")
    [bob] = rounds.add_participants("bob")
    assert list_roles(bob) == ["applicant", "applicant"]
    assert make_client(bob).get(f"{API_URL}/data").status_code == 403


def test_a_merge_and_a_rename_apply_to_every_phase_that_has_not_closed(rounds):
    ann, bob = rounds.add_participants("ann", "bob")
    form_team(rounds, "Owls", ann)
    form_team(rounds, "Larks", bob)
    teams.rename_team(rounds.get_phase(), bob, "Wrens")
    rounds.start_final()
    rounds.submit(bob, "hidden")
    invitation = teams.invite_member(rounds.get_phase(), ann, "bob")
    teams.accept_invitation(rounds.get_phase(), bob, invitation.pk)
    teams.rename_team(rounds.get_phase(), bob, "Both")
    names = [rounds.get_entrant(u, p).name for p in ("development", "final") for u in (ann, bob)]
    assert names == ["Owls", "Wrens", "Both", "Both"]
    assert rounds.get_entrant(ann, "final").entries.count() == 1
