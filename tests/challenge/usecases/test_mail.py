"""The recipients of announcements, and sign-up during a mail server outage."""

import pytest
from allauth.account import views
from allauth.account.models import EmailAddress
from django.core.mail.backends.locmem import EmailBackend
from django.urls import path

from challenge import urls
from challenge.models import Job
from challenge.queue import leases
from challenge.usecases.challenges import announcements
from challenge.usecases.people import members
from tests.support.challenges import run_queued_tasks

urlpatterns = [*urls.urlpatterns, path("<key>/", views.confirm_email, name="account_confirm_email")]


@pytest.fixture
def recipients(toy, settings):
    settings.SENDS_MAIL = True
    users = [toy.add_participant(name) for name in ("ann", "bob", "cyd")]
    for user in users:
        EmailAddress.objects.create(user=user, email=f"{user}@x.org", verified=True, primary=True)
    return users


def announce_and_list_recipients(toy, outbox):
    announcements.create_announcement(toy.challenge, toy.organizer, "News")
    for _ in range(leases.MAX_ATTEMPTS):
        run_queued_tasks()
        leases.recover_overdue_tasks(Job)
    return sorted(message.to[0][:3] for message in outbox)


def fail_once(monkeypatch, address, error):
    send, errors = EmailBackend.send_messages, [error]

    def send_or_fail(backend, messages):
        if messages[0].to == [address] and errors:
            raise errors.pop()
        return send(backend, messages)

    monkeypatch.setattr(EmailBackend, "send_messages", send_or_fail)


def test_former_organizer_gets_no_announcement(toy, recipients, mailoutbox):
    toy.update_settings(access={"private": True})
    members.add_organizer(toy.challenge, recipients[0], None)
    members.remove_organizer(toy.challenge, recipients[0], None)
    assert announce_and_list_recipients(toy, mailoutbox) == ["bob", "cyd"]


def test_draft_announcement_is_mailed_only_to_organizers(toy, recipients, mailoutbox):
    toy.update_settings(access={"draft": True})
    members.add_organizer(toy.challenge, recipients[0], None)
    assert announce_and_list_recipients(toy, mailoutbox) == ["ann"]


@pytest.mark.urls(__name__)
def test_signing_up_works_while_mail_server_is_down(db, client, settings, monkeypatch):
    settings.ACCOUNT_SIGNUP_FIELDS = ["username*", "email*", "password1*"]
    settings.ACCOUNT_EMAIL_VERIFICATION = "optional"
    fail_once(monkeypatch, "ann@x.org", ConnectionRefusedError())
    fields = {"username": "ann", "email": "ann@x.org", "password1": "a long passphrase"}
    page = client.post("/account/signup/", fields, follow=True)
    assert page.context["user"].username == "ann"
    assert "did not go out" in page.text
