"""Who is notified of what, on the site and by e-mail."""

import itertools
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from challenge.models import Notification
from challenge.usecases.challenges import announcements
from challenge.usecases.people import accounts, entrants, members, teams
from challenge.usecases.publication import publishing
from challenge.usecases.sweep import run_sweep
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.forum import (
    enable_mail,
    list_notifications,
    post_reply,
    select_texts,
    start_thread,
)

CLOSES = datetime(2027, 3, 10, tzinfo=UTC)


@pytest.fixture
def clock():
    with time_machine.travel(datetime(2027, 3, 1, tzinfo=UTC)) as clock:
        yield clock


@pytest.fixture
def users(clock, toy):
    toy.update_settings(schedule={"closes": CLOSES}, rules={"team_size": 2})
    users = [toy.add_participant(name) for name in ("ann", "bob", "cyd")]
    Notification.objects.all().delete()
    return users


def test_decisions_reach_all_members_of_the_entrant(toy, users, clock):
    ann, bob, cyd = users
    team = teams.create_team(toy.challenge, ann, "Duo")
    teams.accept_invitation(toy.challenge, bob, teams.invite_member(toy.challenge, ann, "bob").pk)
    entrants.set_disqualified(team, True, "Two accounts", None)
    entrants.set_disqualified(team, False, "A mistake", None)
    entrants.extend_deadline(team, CLOSES + timedelta(days=1), None)
    clock.move_to(CLOSES + timedelta(days=2))
    publishing.publish_results(toy.challenge, None)
    expected = [
        "The results are published.",
        "Your own deadline is now 2027-03-11 00:00 UTC.",
        "You are reinstated: A mistake",
        "You are disqualified: Two accounts",
    ]
    assert list_notifications(ann) == expected
    assert list_notifications(bob) == [*expected, "You are invited to the team Duo."]
    assert list_notifications(cyd) == expected[:1]


def test_applicants_to_a_private_challenge_learn_only_the_decision(toy, settings, mailoutbox):
    toy.update_settings(access={"private": True, "join": "approval"})
    admitted, declined = map(accounts.get_or_create_user, ["ann", "bob"])
    for user in (admitted, declined):
        members.join_challenge(toy.challenge, user, toy.challenge.join_code)
    enable_mail(settings, declined)
    announcements.create_announcement(toy.challenge, None, "For members")
    members.decline_applicant(toy.challenge, declined, None)
    for _ in range(2):
        members.add_participant(toy.challenge, admitted, None)
    run_queued_tasks()
    settings.SENDS_MAIL = False
    assert list_notifications(admitted) == ["The organizers have admitted you."]
    assert list_notifications(declined) == ["The organizers have declined your request to join."]
    assert ["declined" in message.body for message in mailoutbox] == [True]


def test_page_omits_withdrawn_announcements_and_hidden_challenges(toy, users):
    for text in ("**Kept** & <b>", "Withdrawn"):
        announcements.create_announcement(toy.challenge, None, text)
    announcements.delete_announcement(toy.challenge.announcements.first(), None)
    assert list_notifications(users[0]) == ["Announcement: Kept & <b>"]
    toy.update_settings(access={"draft": True})
    assert list_notifications(users[0]) == []


def test_replies_coalesce_until_the_thread_is_read(toy, users):
    ann, bob, cyd = users
    url = start_thread(ann, "Q")
    assert list_notifications(toy.organizer) == ["New thread: “Q”"]
    for text in "123":
        post_reply(bob, url, text)
    assert select_texts(ann, "/", "header .badge") == ["1 unread"]
    assert select_texts(ann, url, "header .badge") == []
    post_reply(bob, url, "4")
    post_reply(toy.organizer, url)
    assert list_notifications(ann) == ["An organizer replied in “Q”", "New reply in “Q”"]
    assert select_texts(ann, "/", "header .badge") == []
    assert list_notifications(bob) == ["An organizer replied in “Q”"]
    assert list_notifications(cyd) == []


def test_header_costs_one_query_and_none_for_anonymous_users(users):
    for user, expected_count in ((None, 0), (users[0], 1)):
        client = make_client(user)
        with CaptureQueriesContext(connection) as queries:
            client.get("/c/toy/rules/")
        assert sum("challenge_notification" in query["sql"] for query in queries) == expected_count


def test_each_deadline_has_one_reminder(toy, users, clock):
    def sweep_at(at):
        clock.move_to(at)
        run_sweep()
        run_sweep()
        reminders = Notification.objects.filter(text__startswith="Your deadline for")
        reminded = sorted((each.user.username, each.text[-21:-11]) for each in reminders)
        reminders.delete()
        return reminded

    _, bob, cyd = (toy.challenge.entrants.get(user=user) for user in users)
    entrants.extend_deadline(bob, CLOSES + timedelta(days=5), None)
    entrants.set_disqualified(cyd, True, "Two accounts", None)
    assert sweep_at(CLOSES - timedelta(hours=25)) == []
    assert sweep_at(CLOSES - timedelta(hours=23)) == [("ann", "2027-03-10")]
    assert sweep_at(CLOSES - timedelta(hours=22)) == []
    toy.update_settings(schedule={"closes": CLOSES + timedelta(days=2)})
    assert sweep_at(CLOSES + timedelta(days=1.5)) == [("ann", "2027-03-12")]
    assert sweep_at(CLOSES + timedelta(days=4.5)) == [("bob", "2027-03-15")]


def test_opt_outs_stop_mail_but_not_notifications(toy, users, settings, mailoutbox):
    def announce_and_list_recipients():
        mailoutbox.clear()
        announcements.create_announcement(toy.challenge, None, f"News {next(numbers)}")
        run_queued_tasks()
        return sorted(message.to[0][:3] for message in mailoutbox)

    (ann, bob, _), numbers = users, itertools.count()
    enable_mail(settings, *users)
    make_client(ann).post("/account/notifications/", {"topics": ["forum"]})
    make_client(bob).post("/account/notifications/", {"topics": ["announcements"]})
    assert announce_and_list_recipients() == ["bob", "cyd"]
    message = next(message for message in mailoutbox if message.to == ["bob@x.org"])
    url = message.extra_headers["List-Unsubscribe"].strip("<>")
    assert f"Unsubscribe: {url}\n" in message.body
    mail_client = Client(enforce_csrf_checks=True)
    assert mail_client.post(url.replace(f"/{bob.pk}:", f"/{ann.pk}:")).status_code == 403
    assert mail_client.get(url).status_code == 200
    assert announce_and_list_recipients() == ["bob", "cyd"]
    assert mail_client.post(url, {"List-Unsubscribe": "One-Click"}).status_code == 200
    assert announce_and_list_recipients() == ["cyd"]
    assert [user.notifications.count() for user in users] == [3, 3, 3]
