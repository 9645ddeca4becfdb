"""Deleting an account, or moving its identity to another, never gives a person a second quota."""

import io
from importlib import import_module

import pytest
from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount
from django.apps import apps
from django.core.management import call_command
from django.test import Client

from archive.verification import verify_archive
from challenge.errors import ForbiddenError, OverLimitError
from challenge.models import User
from challenge.usecases.people import entrants, members, rosters, teams
from challenge.usecases.people.accounts import create_token, ensure_operator, get_or_create_user
from challenge.usecases.publication import publishing
from challenge.usecases.publication.exports import export_challenge
from client.errors import InputError
from client.progress import ignore_progress
from tests.support.challenges import make_client
from tests.support.html_forms import get_page_text

ADDRESS = "ann@example.org"


@pytest.fixture
def toy(make_challenge):
    return make_challenge(tracks=["agnostic"], rules={"entries_per_day": 1, "team_size": 2})


def create_user(name, address=None, is_verified=True):
    user = get_or_create_user(name)
    if address:
        EmailAddress.objects.create(user=user, email=address, verified=is_verified)
    return user


def join_as(toy, name, address=None):
    members.join_challenge(toy.challenge, user := create_user(name, address))
    return user


def delete_user(user):
    response = make_client(user).post("/account/delete/", {"username": user.username})
    assert response.status_code == 302


def create_team(toy, founder, *others):
    team = teams.create_team(toy.challenge, founder, "Owls")
    for user in others:
        teams.accept_invitation(
            toy.challenge, user, teams.invite_member(toy.challenge, founder, user.username).pk
        )
    return team


def create_student(toy, **fields):
    return toy.challenge.students.create(**{"name": "Ann Quist", "number": "0071"} | fields)


def claim_row(toy, name):
    user = get_or_create_user(name)
    rosters.claim_roster_row(toy.challenge, toy.challenge.students.get().key, user)
    return user


def get_ranks(toy, **query):
    return [(row["place"], row["entrant"]) for row in toy.get_leaderboard(**query)]


def assert_quota_is_spent(toy, user):
    with pytest.raises(OverLimitError):
        toy.submit_entry(user)


def test_entries_stop_counting_and_log_records_it(toy):
    toy.submit_entry(bob := join_as(toy, "bob"), valid=5)
    for name in ("ann", "ann2"):
        entry = toy.submit_entry(user := join_as(toy, name), valid=1)
        assert get_ranks(toy) == [(1, name), (2, "bob")]
        delete_user(user)
        assert get_ranks(toy) == [(1, "bob")]
    log_page = get_page_text(make_client(toy.organizer).get("/c/toy/manage/log/"))
    assert "ann2 deleted their account. Their entries no longer count" in log_page
    report = make_client(bob).get(f"/api/v1/entries/{entry.pk}").json()
    assert (report["kind"], report["counted"]) == ("withdrawn", False)
    assert report["entrant"] == entry.entrant.pseudonym


@pytest.mark.parametrize("name", ["Zoë", "zoë", "ZOË"])
def test_username_stays_reserved(db, name):
    delete_user(create_user("Zoë"))
    fields = {"username": name, "password1": "tern-wren-42", "password2": "tern-wren-42"}
    assert Client().post("/account/signup/", fields).status_code == 200
    with pytest.raises(InputError, match="reserved"):
        call_command("add_user", name, stdout=io.StringIO())
    assert not User.objects.exists()


def test_operator_does_not_take_reserved_username(db):
    delete_user(create_user("organizer"))
    assert ensure_operator().username != "organizer"


def test_same_address_restores_entries_and_quota_under_another_secret_key(toy, settings):
    toy.submit_entry(ann := join_as(toy, "ann", ADDRESS))
    delete_user(ann)
    assert get_ranks(toy) == []
    settings.SECRET_KEY = "k" * 50
    assert_quota_is_spent(toy, join_as(toy, "ann2", ADDRESS.upper()))
    assert get_ranks(toy) == [(1, "ann2")]


def test_same_sso_identity_restores_disqualification_when_organizer_adds_it(toy):
    ann = join_as(toy, "ann")
    SocialAccount.objects.create(user=ann, provider="sso", uid="42")  # connected after joining
    entrants.set_disqualified(toy.get_viewer(ann).entrant, True, "Copied.", None)
    delete_user(ann)
    SocialAccount.objects.create(user=create_user("ann2"), provider="sso", uid="42")
    with pytest.raises(ForbiddenError, match="Copied"):
        toy.submit_entry(toy.add_participant("ann2"))


def test_most_restricted_of_several_previous_entrants_is_restored(toy):
    addresses = ["a@example.org", "b@example.org", "c@example.org"]
    users = [join_as(toy, address[0], address) for address in addresses]
    entrants.set_disqualified(toy.get_viewer(users[1]).entrant, True, "Copied.", None)
    for user in users:
        delete_user(user)
    for address in addresses:
        user = create_user("abc", address)
    assert members.join_challenge(toy.challenge, user).entrant.disqualified_for == "Copied."


def test_unverified_address_does_not_bind_its_real_owner(toy):
    members.join_challenge(toy.challenge, eve := create_user("eve", ADDRESS, is_verified=False))
    toy.submit_entry(eve)
    delete_user(eve)
    assert not toy.get_viewer(join_as(toy, "ann", ADDRESS)).entrant.entries.exists()


def test_deleted_applicant_still_needs_approval(toy):
    toy.update_settings(access={"join": "approval"})
    delete_user(join_as(toy, "ann", ADDRESS))
    assert toy.get_viewer(join_as(toy, "ann2", ADDRESS)).role == "applicant"


def test_former_organizer_cannot_return_as_participant(toy):
    members.add_organizer(toy.challenge, ann := create_user("ann", ADDRESS), None)
    delete_user(ann)
    with pytest.raises(ForbiddenError, match="could see test results"):
        join_as(toy, "ann2", ADDRESS)
    assert members.add_organizer(toy.challenge, create_user("ann2"), None).role == "organizer"


def test_team_keeps_its_entries_and_deleted_member_returns_to_it(toy):
    ann, bob, _ = join_as(toy, "ann", ADDRESS), join_as(toy, "bob"), join_as(toy, "cyd")
    team = create_team(toy, ann, bob)
    toy.submit_entry(ann)
    delete_user(ann)
    assert get_ranks(toy) == [(1, "Owls")]
    with pytest.raises(ForbiddenError, match="can return"):
        teams.invite_member(toy.challenge, bob, "cyd")
    assert_quota_is_spent(toy, ann := join_as(toy, "ann2", ADDRESS))
    assert toy.get_viewer(ann).entrant == team


def test_deletion_leaves_team_that_has_no_entries(toy):
    ann, bob, cyd = join_as(toy, "ann", ADDRESS), join_as(toy, "bob"), join_as(toy, "cyd")
    team = create_team(toy, ann, bob)
    delete_user(ann)
    teams.accept_invitation(toy.challenge, cyd, teams.invite_member(toy.challenge, bob, "cyd").pk)
    assert toy.get_viewer(join_as(toy, "ann2", ADDRESS)).entrant != team


def test_last_member_withdraws_team_and_its_name(toy):
    team = create_team(toy, ann := join_as(toy, "ann", ADDRESS))
    toy.submit_entry(ann)
    delete_user(ann)
    assert get_ranks(toy) == []
    assert "Owls" not in Client().get("/c/toy/entries/").text
    assert_quota_is_spent(toy, join_as(toy, "ann2", ADDRESS))
    assert get_ranks(toy) == [(1, team.pseudonym)]


@pytest.mark.parametrize(
    "organizer_action", ["none", "renew", "edit", "remove", "remove before deletion"]
)
def test_same_roster_row_restores_quota(toy, organizer_action):
    student = create_student(toy)
    toy.submit_entry(ann := claim_row(toy, "ann"))
    if organizer_action == "remove before deletion":
        rosters.remove_student(student, None)
    delete_user(ann)
    if organizer_action == "renew":
        rosters.renew_link(student, None)
    elif organizer_action == "edit":
        toy.challenge.students.update(name="Ann Vex", number="99")
    elif organizer_action == "remove":
        rosters.remove_student(student, None)
    if organizer_action.startswith("remove"):
        create_student(toy, name="Quist, Ann", number="71")
    assert_quota_is_spent(toy, claim_row(toy, "ann2"))
    assert get_ranks(toy) == [(1, "ann2")]


def test_another_student_with_removed_students_id_gets_new_entrant(toy):
    student = create_student(toy)
    toy.submit_entry(ann := claim_row(toy, "ann"))
    delete_user(ann)
    rosters.remove_student(student, None)
    create_student(toy, name="Bob Vex")
    assert not toy.get_viewer(claim_row(toy, "bob")).entrant.entries.exists()


def test_reimported_row_accepts_second_account_only_after_new_link(toy):
    student = create_student(toy)
    toy.submit_entry(claim_row(toy, "wrong-person"))
    rosters.remove_student(student, None)
    student = create_student(toy)
    with pytest.raises(ForbiddenError, match="Another account"):
        claim_row(toy, "ann")
    rosters.renew_link(student, None)
    assert not toy.get_viewer(claim_row(toy, "ann")).entrant.entries.exists()


def test_new_link_does_not_unbind_account_that_verified_rows_address(toy):
    student = create_student(toy, email=ADDRESS)
    create_user("ann", ADDRESS)
    claim_row(toy, "ann")
    rosters.renew_link(student, None)
    assert "ann is off the roster" in toy.challenge.audit_log.last().text
    with pytest.raises(ForbiddenError, match="Another account"):
        claim_row(toy, "ann2")
    assert toy.get_viewer(claim_row(toy, "ann")).membership.student == student


def test_joining_before_claim_does_not_give_row_new_quota(toy):
    create_student(toy)
    toy.submit_entry(ann := claim_row(toy, "ann"))
    delete_user(ann)
    with pytest.raises(ForbiddenError, match="Join the challenge first"):
        toy.submit_entry(join_as(toy, "ann2"))
    toy.submit_entry(toy.add_participant("ann2"))  # an organizer approves
    with pytest.raises(ForbiddenError, match="earlier entrant"):
        claim_row(toy, "ann2")
    join_as(toy, "ann3")
    assert_quota_is_spent(toy, claim_row(toy, "ann3"))


def test_verifying_rows_address_restores_row(toy):
    create_student(toy, email=ADDRESS)
    toy.submit_entry(ann := claim_row(toy, "ann"))
    delete_user(ann)
    assert_quota_is_spent(toy, ann := join_as(toy, "ann2", ADDRESS))
    assert toy.challenge.students.get().membership.user == ann


def test_published_ranking_survives_deletion_and_return_and_verifies(toy, tmp_path, time_machine):
    time_machine.move_to("2027-03-01")
    ann, bob = join_as(toy, "ann", ADDRESS), join_as(toy, "bob", "bob@example.org")
    toy.submit_entry(ann, test=1)
    pseudonym = toy.submit_entry(bob, test=5).entrant.pseudonym
    toy.submit_entry(join_as(toy, "cyd"), test=9)
    delete_user(ann)
    publishing.publish_results(toy.challenge, None)
    assert get_ranks(toy, split="test") == [(1, "bob"), (2, "cyd")]
    delete_user(bob)
    expected = [(1, pseudonym), (2, "cyd")]
    assert get_ranks(toy, split="test") == expected

    ann, bob = join_as(toy, "ann2", ADDRESS), join_as(toy, "bob2", "bob@example.org")
    assert_quota_is_spent(toy, bob)
    time_machine.move_to("2027-03-02")
    late_entry = toy.submit_entry(ann, test=20)
    assert get_ranks(toy, split="test") == [*expected, (None, late_entry.entrant.pseudonym)]

    with (path := tmp_path / "archive.zip").open("wb") as archive:
        export_challenge(toy.challenge, archive, None, ignore_progress)
    audit = verify_archive(path)
    assert (audit.is_valid, audit.entry_count) == (True, 4), audit.findings


def test_no_table_keeps_address(toy):
    delete_user(join_as(toy, "ann", ADDRESS))
    dump = io.StringIO()
    call_command("dumpdata", stdout=dump)
    assert toy.challenge.identities.get().digest in dump.getvalue()
    assert ADDRESS not in dump.getvalue()


def test_migration_links_existing_entrants_and_keeps_deleted_accounts_ranked(toy):
    ann, bob = join_as(toy, "ann", ADDRESS), join_as(toy, "bob")
    teams.create_team(toy.challenge, ann, "Wrens")
    team = create_team(toy, bob)
    toy.submit_entry(bob, valid=1)
    toy.submit_entry(ann, valid=5)
    create_token(ann, "add_user")
    bob.delete()  # the state that version 0.1.0 stored
    toy.challenge.identities.all().delete()
    toy.challenge.entrants.update(user=None)

    migration = import_module("challenge.migrations.0005_existing_identities")
    for operation in migration.Migration.operations:
        operation.code(apps, None)
    assert list(User.objects.filter(is_vouched_for=True)) == [ann]
    assert get_ranks(toy) == [(1, team.pseudonym), (2, "Wrens")]
    delete_user(ann)
    assert_quota_is_spent(toy, join_as(toy, "ann2", ADDRESS))
