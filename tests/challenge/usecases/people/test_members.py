from datetime import UTC, datetime

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from challenge.errors import ForbiddenError, OverLimitError
from challenge.usecases.people import members
from challenge.usecases.people.accounts import get_or_create_user
from challenge.usecases.publication.publishing import publish_results
from tests.support.challenges import make_client

PEOPLE = "/c/toy/manage/people/"


def get_member_fields(toy, user):
    return {"member": toy.get_viewer(user).membership.pk}


def post_entrant_action(toy, user, action, **fields):
    path = f"{PEOPLE}{toy.get_viewer(user).entrant.pk}/"
    return make_client(toy.organizer).post(path, {"action": action} | fields, follow=True).text


def test_switching_to_open_joining_approves_applicants(make_challenge):
    toy = make_challenge(access={"join": "approval"})
    members.join_challenge(toy.challenge, al := get_or_create_user("al"))
    toy.update_settings(access={"join": "code"})
    assert toy.get_viewer(al).role == "applicant"
    toy.update_settings(access={"join": "open"})
    assert toy.get_viewer(al).role == "participant"


def test_applicants_are_approved_or_declined_and_rule_acceptance_is_recorded(make_challenge):
    toy = make_challenge(access={"join": "approval"})
    organizer, al, bo = make_client(toy.organizer), *map(get_or_create_user, ["al", "bo"])
    for user in (al, bo):
        members.join_challenge(toy.challenge, user)
    organizer.post(f"{PEOPLE}approve/", get_member_fields(toy, al))
    organizer.post(f"{PEOPLE}decline/", get_member_fields(toy, bo))
    assert [toy.get_viewer(user).role for user in (al, bo)] == ["participant", None]
    assert organizer.post(f"{PEOPLE}decline/", get_member_fields(toy, al)).status_code == 422
    accepted = toy.challenge.fingerprints.last().rules
    assert "since changed" not in organizer.get(PEOPLE).text
    toy.update_settings(rules={"last_entries": 2})
    assert toy.get_viewer(al).membership.accepted_rules == accepted
    assert "since changed" in organizer.get(PEOPLE).text


def test_only_existing_account_is_added(toy):
    organizer, fields = make_client(toy.organizer), {"username": "AL", "role": "participant"}
    assert "No account has this name" in organizer.post(PEOPLE, fields).text
    user = get_or_create_user("al")
    organizer.post(PEOPLE, fields)
    assert toy.get_viewer(user).role == "participant"


def test_former_organizer_entries_never_count(toy):
    organizer, al = make_client(toy.organizer), toy.add_participant("al")
    remove = f"{PEOPLE}remove-organizer/"
    toy.submit_entry(al)
    assert (
        organizer.post(
            remove, get_member_fields(toy, toy.organizer) | {"confirm": "on"}
        ).status_code
        == 403
    )
    fields = {"username": "al", "role": "organizer"}
    assert "The 1 entry of al" in organizer.post(PEOPLE, fields).text
    assert len(toy.get_leaderboard()) == 1
    organizer.post(PEOPLE, fields | {"confirm": "on"})
    organizer.post(remove, get_member_fields(toy, al) | {"confirm": "on"})
    assert toy.get_leaderboard() == []
    assert make_client(al).get(PEOPLE).status_code == 404
    assert make_client(al).get("/c/toy/ranking/?split=test").status_code == 403
    for action in (lambda: members.join_challenge(toy.challenge, al), lambda: toy.submit_entry(al)):
        with pytest.raises(ForbiddenError):
            action()


def test_new_join_code_invalidates_old_one(make_challenge):
    toy, user = make_challenge(access={"join": "code"}), get_or_create_user("al")
    old = toy.challenge.join_code
    make_client(toy.organizer).post(f"{PEOPLE}join-code/", {"confirm": "on"})
    with pytest.raises(ForbiddenError):
        members.join_challenge(toy.challenge, user, old)
    assert (
        members.join_challenge(toy.challenge, user, toy.challenge.join_code).role == "participant"
    )


@time_machine.travel(datetime(2030, 1, 2, 11, tzinfo=UTC))
def test_extension_is_per_entrant_and_cannot_be_revoked_once_used(make_challenge):
    toy = make_challenge(schedule={"closes": "2030-01-01T00:00:00Z"})
    al, bo = toy.add_participant("al"), toy.add_participant("bo")
    assert "after the close" in post_entrant_action(
        toy, al, "extend", until="2029-12-31T00:00", zone="UTC"
    )
    post_entrant_action(toy, al, "extend", until="2030-01-01T23:59", zone="Etc/GMT+12")
    assert toy.get_viewer(al).closes == datetime(2030, 1, 2, 11, 59, tzinfo=UTC)
    toy.submit_entry(al)
    for action in (lambda: toy.submit_entry(bo), lambda: publish_results(toy.challenge, None)):
        with pytest.raises(ForbiddenError):
            action()
    assert "would no longer count" in post_entrant_action(toy, al, "unextend")
    assert "End of your extension" in make_client(al).get("/c/toy/").text
    assert "End of your extension" not in make_client(bo).get("/c/toy/").text
    assert "No extension" in post_entrant_action(toy, bo, "end")
    post_entrant_action(toy, al, "end")
    with pytest.raises(ForbiddenError):
        toy.submit_entry(al)
    assert [row["place"] for row in toy.get_leaderboard()] == [1]


def test_extra_quota_allows_entries_beyond_daily_quota(make_challenge):
    toy = make_challenge(rules={"entries_per_day": 1})
    toy.submit_entry(al := toy.add_participant("al"))
    post_entrant_action(toy, al, "tries", extra_quota=1)
    toy.submit_entry(al)
    with pytest.raises(OverLimitError):
        toy.submit_entry(al)


def test_disqualification_reason_is_shown_and_publication_blocks_changes(toy):
    toy.submit_entry(al := toy.add_participant("al"))
    assert "required" in post_entrant_action(toy, al, "disqualify", reason=" ")
    for action, reason, rows in [("disqualify", "Two accounts", 0), ("reinstate", "A twin", 1)]:
        post_entrant_action(toy, al, action, reason=reason)
        assert len(toy.get_leaderboard()) == rows
        assert reason in make_client(al).get("/c/toy/my-entries/").text
        assert reason in make_client(toy.organizer).get("/c/toy/manage/log/").text
        assert reason not in make_client(None).get("/c/toy/").text
    publish_results(toy.challenge, None)
    post_entrant_action(toy, al, "disqualify", reason="Too late")
    post_entrant_action(toy, al, "extend", until="2099-01-01T00:00", zone="UTC")
    entrant = toy.get_viewer(al).entrant
    assert (entrant.disqualified_for, entrant.extended_until) == ("", None)


def test_entrant_of_deleted_account_can_be_disqualified(toy):
    entry, organizer = toy.submit_entry(al := toy.add_participant("al")), make_client(toy.organizer)
    al.delete()
    path = f"{PEOPLE}{entry.entrant_id}/"
    assert path in organizer.get(PEOPLE).text
    organizer.post(path, {"action": "disqualify", "reason": "Cheating."})
    assert toy.get_leaderboard() == []


def test_organizer_cannot_access_members_of_other_challenge(toy, make_challenge):
    other, organizer = make_challenge(slug="other"), make_client(toy.organizer)
    al = other.add_participant("al")
    assert organizer.get(f"{PEOPLE}{other.get_viewer(al).entrant.pk}/").status_code == 404
    assert organizer.post(f"{PEOPLE}approve/", get_member_fields(other, al)).status_code == 404


@pytest.mark.parametrize("page", ["people/", "course/", "course/links.csv", "course/gradebook.csv"])
def test_query_count_is_independent_of_member_count(toy, page):
    organizer, counts = make_client(toy.organizer), []
    for names in ("a", "bcd"):
        for name in names:
            member = toy.get_viewer(toy.add_participant(name)).membership
            toy.challenge.students.create(name=name, membership=member)
            toy.challenge.students.create(name=f"absent {name}")
        with CaptureQueriesContext(connection) as queries:
            assert organizer.get(f"/c/toy/manage/{page}").status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]
