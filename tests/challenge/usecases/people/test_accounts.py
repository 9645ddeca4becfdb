import io
from urllib.parse import urlsplit

import pytest
from django.core.management import call_command
from django.test import Client

from challenge.models import Token, User
from challenge.usecases import rate_limits
from challenge.usecases.people import accounts
from challenge.usecases.publication import publishing
from tests.support.challenges import make_client

PASSWORD = {"password1": "a long passphrase", "password2": "a long passphrase"}


def get_token_owner(token):
    response = Client().get("/api/v1/me", headers={"Authorization": f"Bearer {token}"})
    return response.json().get("username")


def test_add_user_prints_single_use_password_link_and_token(toy, client):
    printed = io.StringIO()
    call_command("add_user", "ann", join="toy", stdout=printed)
    first, *_, token = printed.getvalue().splitlines()
    assert get_token_owner(token) == "ann"
    assert toy.get_viewer(User.objects.get(username="ann")).role == "participant"

    link = urlsplit(first.split()[-1]).path
    client.post(client.get(link).url, PASSWORD)
    assert User.objects.get(username="ann").check_password(PASSWORD["password1"])
    assert Client().get(link, follow=True).context["token_fail"]


def test_signup_needs_no_mail_and_grants_no_permissions(db, client, mailoutbox):
    client.post("/account/signup/", {"username": "ann"} | PASSWORD)
    user = client.get("/account/").context["user"]
    assert (user.username, user.can_create_challenges, mailoutbox) == ("ann", False, [])


def test_five_failed_logins_lock_account(db, client):
    User.objects.create_user("ann", password="right")
    for password in ["wrong"] * 5 + ["right"]:
        client.post("/account/login/", {"login": "ann", "password": password})
    assert client.get("/account/").status_code == 302


def test_login_link_is_not_consumed_by_get_and_works_once(db, client):
    link = accounts.build_login_path(accounts.ensure_operator())
    assert client.get(link).status_code == 200
    client.post(link)
    assert client.get("/account/").context["user"].is_superuser
    assert Client().post(link).status_code == 403


def test_user_with_operator_name_is_not_promoted(db):
    existing_user = User.objects.create_user("Organizer")
    assert accounts.ensure_operator() != existing_user


def test_token_is_shown_once_stored_hashed_and_revocable(db, client):
    client.force_login(accounts.get_or_create_user("ann"))
    token = client.post("/account/", {"name": "laptop"}).context["new_token"]
    assert get_token_owner(token) == "ann"
    assert token not in client.get("/account/").text + str(Token.objects.values().get())
    client.post(f"/account/tokens/{Token.objects.get().pk}/revoke/")
    assert get_token_owner(token) is None


@pytest.mark.parametrize(
    ("access", "code", "role"),
    [
        ({"join": "open"}, None, "participant"),
        ({"join": "approval"}, None, "applicant"),
        ({"join": "code"}, "right", "participant"),
        ({"join": "code"}, "wrong", None),
        ({"private": True}, "right", "participant"),
        ({"private": True}, "wrong", None),
        ({"draft": True}, "right", None),
    ],
)
def test_join_mode_determines_role(toy, client, access, code, role):
    toy.update_settings(access=access)
    ann = accounts.get_or_create_user("ann")
    client.force_login(ann)
    code = toy.challenge.join_code.lower() if code == "right" else code or ""
    client.post(f"/c/toy/join/?code={code}", {"code": code, "accept": "on"})
    viewer = toy.get_viewer(ann)
    assert viewer.role == role
    if role:
        assert viewer.membership.accepted_rules == toy.challenge.fingerprints.last().rules


def test_added_member_accepts_only_current_rules(toy, client):
    client.force_login(ann := toy.add_participant("ann"))
    assert "read and accept the rules" in client.get("/c/toy/submit/").text
    read = toy.challenge.fingerprints.last().rules
    toy.update_settings(rules={"last_entries": 2})
    assert client.post("/c/toy/rules/accept/", {"rules": read}).status_code == 422

    current = toy.challenge.fingerprints.last().rules
    assert f'name="rules" value="{current}"' in client.get("/c/toy/rules/").text
    page = client.post("/c/toy/rules/accept/", {"rules": current}, follow=True)
    assert toy.get_viewer(ann).membership.accepted_rules == current
    assert "I accept" not in page.text


def test_signups_are_rate_limited_by_ip(db, client, time_machine):
    time_machine.move_to("2027-03-01", tick=False)
    for _ in range(rate_limits.SIGNUPS.count - 1):
        rate_limits.SIGNUPS.record_request("127.0.0.1")
    responses = [client.post("/account/signup/", REMOTE_ADDR=f"127.0.0.{n}") for n in (1, 1, 2)]
    assert [response.status_code for response in responses] == [200, 429, 200]


def test_share_link_uses_site_url(toy, client, settings):
    settings.SITE_URL = "http://challenges.example.org"
    client.force_login(toy.organizer)
    assert client.get("/c/toy/manage/").context["link"] == f"{settings.SITE_URL}/c/toy/"


def test_account_deletion_preserves_published_ranks_and_scores(toy):
    ann = toy.add_participant("ann")
    toy.submit_entry(ann, test=5)
    toy.submit_entry(toy.add_participant("bob"), test=9)
    publishing.publish_results(toy.challenge, None)
    before, pseudonym = toy.get_leaderboard(split="test"), toy.get_viewer(ann).entrant.pseudonym
    make_client(ann).post("/account/delete/", {"username": "ann"})
    assert not User.objects.filter(username="ann").exists()
    assert toy.get_leaderboard(split="test") == [before[0] | {"entrant": pseudonym}, before[1]]


def test_sole_organizer_cannot_delete_account(toy):
    fields = {"username": toy.organizer.username}
    assert "Add an organizer" in make_client(toy.organizer).post("/account/delete/", fields).text
    assert User.objects.filter(**fields).exists()
