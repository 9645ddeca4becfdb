"""Who may sign up and join: verified identities, closed sign-up, and approval after publication."""

import io
import re
import runpy

import pytest
from allauth.account.models import EmailAddress
from django.core.management import call_command
from django.test import Client
from django.urls import include, path

from challenge import urls
from challenge.errors import ForbiddenError
from challenge.models import User
from challenge.usecases.people import members, rosters
from challenge.usecases.people.accounts import get_or_create_user
from challenge.usecases.publication import publishing
from tests.support.challenges import make_client
from tests.support.html_forms import Form, get_page_text

JOIN, PEOPLE = "/c/toy/join/", "/c/toy/manage/people/"
PASSWORD = dict.fromkeys(["password1", "password2"], "tern-wren-42")


@pytest.fixture
def mail_site(settings):
    """The settings and routes that EMAIL_URL selects at start-up."""
    settings.SENDS_MAIL = True
    settings.ACCOUNT_SIGNUP_FIELDS = ["username*", "email*", "password1*", "password2*"]
    settings.ACCOUNT_EMAIL_VERIFICATION = "optional"
    account_patterns = runpy.run_path(urls.accounts.__file__)["urlpatterns"]
    settings.ROOT_URLCONF = (path("account/", include(account_patterns)), *urls.urlpatterns)


def sign_up(client, name, **fields):
    return client.post("/account/signup/", {"username": name} | PASSWORD | fields)


def confirm_address(client, outbox):
    return client.post(re.search(r"http\S+", outbox[-1].body)[0])


def get_role(toy, name):
    return toy.get_viewer(User.objects.get(username=name)).role


def join_as(toy, name):
    return members.join_challenge(
        toy.challenge, get_or_create_user(name), toy.challenge.join_code
    ).role


def test_joining_requires_verified_address_and_confirmation_redirects_back(
    toy, mail_site, client, mailoutbox
):
    toy.update_settings(access={"private": True})
    code = toy.challenge.join_code
    sign_up(client, "ann", email="ann@example.org")
    page = client.post(f"{JOIN}?code={code}", {"code": code, "accept": "on"})
    assert get_role(toy, "ann") is None
    assert "link that was sent to ann@example.org" in get_page_text(page)
    with pytest.raises(ForbiddenError, match="verified"):
        join_as(toy, "ann")

    response = confirm_address(client, mailoutbox)
    assert response.url == f"{JOIN}?code={code}"
    client.post(response.url, {"code": code, "accept": "on"})
    assert get_role(toy, "ann") == "participant"


def test_organizers_roster_links_and_add_user_vouch_for_account(toy, mail_site):
    toy.add_participant("added")
    call_command("add_user", "created", stdout=io.StringIO())
    join_as(toy, "created")
    student = toy.challenge.students.create(name="Student", number="1")
    rosters.claim_roster_row(toy.challenge, student.key, get_or_create_user("student"))
    assert {get_role(toy, name) for name in ("added", "student", "created")} == {"participant"}


def test_removed_address_cannot_join_from_second_account(toy, mail_site, mailoutbox):
    ann = toy.add_participant("ann")
    address = EmailAddress.objects.create(user=ann, email="ann@example.org", verified=True)
    make_client(ann).post("/account/email/", {"email": address.email, "action_remove": ""})
    sign_up(client := Client(), "ann2", email=address.email)
    confirm_address(client, mailoutbox)
    page = client.post(JOIN, {"accept": "on"})
    assert get_role(toy, "ann2") is None
    assert "Another account has joined" in page.text


@pytest.mark.parametrize("mode", ["closed", "sso"])
def test_closed_signup_creates_no_account_and_no_page_links_to_it(toy, settings, client, mode):
    pages = ["/", "/c/toy/", "/account/login/", "/account/signup/", "/missing"]
    assert all("/account/signup/" in client.get(page).text for page in pages)
    settings.SIGNUP = mode
    sign_up(client, "ann")
    assert not User.objects.filter(username="ann").exists()
    assert [page for page in pages if "/account/signup/" in client.get(page).text] == []
    call_command("add_user", "ann", join="toy", stdout=io.StringIO())
    assert get_role(toy, "ann") == "participant"


def test_roster_link_creates_one_account_while_signup_is_closed(toy, settings):
    settings.SIGNUP = "closed"
    link = toy.challenge.students.create(name="Ann", number="1").get_absolute_url()
    first, second = Client(), Client()
    assert all("Create an account" in client.get(link).text for client in (first, second))
    assert sign_up(first, "ann", next=link).url == link
    sign_up(second, "ann2", next=link)
    assert not User.objects.filter(username="ann2").exists()
    assert "/account/signup/" not in second.get(link).text
    first.post(link, {"accept": "on"})
    assert get_role(toy, "ann") == "participant"

    first.post("/account/delete/", {"username": "ann"})
    second.get(link := toy.challenge.students.get().get_absolute_url())
    assert sign_up(second, "ann2", next=link).url == link


@pytest.mark.parametrize(("join", "final_role"), [("open", "participant"), ("code", "applicant")])
def test_new_members_need_approval_between_publication_and_label_release(toy, join, final_role):
    toy.update_settings(access={"join": join})
    publishing.publish_results(toy.challenge, None)
    assert "Ask to join" in make_client(get_or_create_user("ann")).get(JOIN).text
    assert join_as(toy, "ann") == "applicant"
    publishing.release_test_labels(toy.challenge, None)
    assert get_role(toy, "ann") == final_role
    assert join_as(toy, "bob") == "participant"


def test_organizer_reopens_joining_after_publication_and_can_revert_it(toy):
    organizer = make_client(toy.organizer)
    assert organizer.post(f"{PEOPLE}reopen-joining/", {"confirm": "on"}).status_code == 403
    publishing.publish_results(toy.challenge, None)
    join_as(toy, "ann")
    response = make_client(toy.add_participant("eve")).post(
        f"{PEOPLE}reopen-joining/", {"confirm": "on"}
    )
    assert (response.status_code, get_role(toy, "ann")) == (404, "applicant")

    assert "could infer the test labels" in organizer.get(PEOPLE).text
    Form.fetch(organizer, PEOPLE, control_name="confirm").submit(confirm="on")
    assert (get_role(toy, "ann"), join_as(toy, "bob")) == ("participant", "participant")
    assert "Reopened joining" in toy.challenge.audit_log.last().text
    organizer.post(f"{PEOPLE}reopen-joining/")
    assert join_as(toy, "cyd") == "applicant"


def test_saving_setting_after_publication_admits_no_applicant(toy):
    publishing.publish_results(toy.challenge, None)
    join_as(toy, "ann")
    toy.update_settings(access={"pseudonyms": True})
    assert get_role(toy, "ann") == "applicant"


def test_with_roster_shared_link_needs_approval(toy):
    student = toy.challenge.students.create(name="Student One", number="1")
    join_as(toy, "ann")
    assert get_role(toy, "ann") == "applicant"
    rosters.claim_roster_row(toy.challenge, student.key, User.objects.get(username="ann"))
    assert get_role(toy, "ann") == "participant"
