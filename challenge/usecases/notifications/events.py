"""The recipients and the text of each kind of notification. Call these under the lock."""

from datetime import datetime
from html import unescape

import nh3
from django.db.models import QuerySet
from django.urls import reverse
from django.utils.text import Truncator

from challenge.access import Viewer
from challenge.models import (
    Announcement,
    Challenge,
    Entrant,
    Invitation,
    Membership,
    Post,
    Topic,
    User,
)
from challenge.results.forum import get_author_name
from challenge.timeline import format_utc
from challenge.usecases.notifications.delivery import Event, deliver_event

Role = Membership.Role
MAX_QUOTE_LENGTH = 300
DECLINED_TEXT = "The organizers have declined your request to join."


def notify_invitation(challenge: Challenge, invitation: Invitation) -> None:
    """It omits the inviter's name, which would outlive the account."""
    text = f"You are invited to the team {invitation.team}."
    path = reverse("team", args=[challenge.slug])
    event = Event(Topic.DECISIONS, "an invitation to a team", text, path)
    deliver_event(
        challenge, _filter_readers(challenge).filter(pk=invitation.invitee.user_id), event
    )


def notify_merge(challenge: Challenge, source_name: str, team: Entrant, by: User) -> None:
    """It omits the name of `by`, as `notify_invitation` does."""
    text = f"The team {source_name} has merged into {team}."
    event = Event(Topic.DECISIONS, "your team", text, reverse("team", args=[challenge.slug]))
    members = _filter_readers(challenge).filter(memberships__entrant=team)
    deliver_event(challenge, members.exclude(pk=by.pk), event)


def notify_admitted(challenge: Challenge, user_ids: list[int]) -> None:
    text = "The organizers have admitted you."
    event = Event(Topic.DECISIONS, "you are admitted", text, challenge.get_absolute_url())
    deliver_event(challenge, _filter_readers(challenge).filter(pk__in=user_ids), event)


def notify_declined(challenge: Challenge, user: User) -> None:
    is_public = Viewer(challenge).can_view_challenge
    path = challenge.get_absolute_url() if is_public else reverse("home")
    subject = "your request to join"
    event = Event(Topic.DECISIONS, subject, DECLINED_TEXT, path, requires_access=False)
    deliver_event(challenge, User.objects.filter(pk=user.pk), event)


def was_declined(challenge: Challenge, user: User) -> bool:
    """The notification is the only record: a declined applicant's membership is deleted."""
    return user.notifications.filter(challenge__in=challenge.phases, text=DECLINED_TEXT).exists()


def notify_disqualification(challenge: Challenge, entrant: Entrant) -> None:
    """Also for a reinstatement."""
    verb = "disqualified" if entrant.disqualified_for else "reinstated"
    reason = entrant.disqualified_for or entrant.reinstated_for
    _notify_entrant(challenge, entrant, f"you are {verb}", f"You are {verb}: {reason}")


def notify_extension(challenge: Challenge, entrant: Entrant) -> None:
    if entrant.extended_until:
        text = f"Your own deadline is now {format_utc(entrant.extended_until)}."
    else:
        text = "Your extension is withdrawn, so the usual deadline applies."
    _notify_entrant(challenge, entrant, "your deadline", text)


def notify_announcement(challenge: Challenge, announcement: Announcement) -> None:
    plain_text = " ".join(unescape(nh3.clean(announcement.html, tags=set())).split())
    text = f"Announcement: {Truncator(plain_text).chars(MAX_QUOTE_LENGTH)}"
    path = challenge.get_absolute_url()
    event = Event(
        Topic.ANNOUNCEMENTS,
        "announcement",
        text,
        path,
        announcement.text,
        announcement=announcement,
    )
    deliver_event(challenge, _filter_readers(challenge), event)


def notify_deadline(challenge: Challenge, entrants: QuerySet[Entrant], deadline: datetime) -> None:
    text = f"Your deadline for entries is {format_utc(deadline)}."
    path = reverse("submit", args=[challenge.slug])
    users = _filter_readers(challenge).filter(memberships__entrant__in=entrants)
    users = users.filter(pk__in=_filter_readers(challenge, [Role.PARTICIPANT]))
    deliver_event(
        challenge,
        users,
        Event(Topic.SCHEDULE, "the deadline is near", text, path, is_about_phase=True),
    )


def notify_publication(challenge: Challenge) -> None:
    text, path = "The results are published.", reverse("ranking", args=[challenge.slug])
    event = Event(Topic.SCHEDULE, "the results are published", text, path, is_about_phase=True)
    deliver_event(challenge, _filter_readers(challenge), event)


def notify_new_thread(post: Post) -> None:
    organizers = _filter_readers(post.thread.challenge, [Role.ORGANIZER])
    _notify_post(post, organizers, f"New thread: “{post.thread}”")


def notify_reply(post: Post) -> None:
    """Notify the thread's authors, but none who has yet to read a notification of this thread."""
    thread = post.thread
    users = _filter_readers(thread.challenge, [Role.ORGANIZER] if thread.is_hidden else None)
    users = users.filter(pk__in=thread.posts.filter(is_deleted=False).values("author"))
    unread = thread.notifications.filter(is_read=False)
    if post.is_by_organizer:  # an answer replaces the notification of an ordinary reply
        unread.filter(user__in=users).delete()
    prefix = "An organizer replied" if post.is_by_organizer else "New reply"
    _notify_post(post, users.exclude(pk__in=unread.values("user")), f"{prefix} in “{thread}”")


def _notify_post(post: Post, users: QuerySet[User], text: str) -> None:
    challenge = post.thread.challenge
    # The anonymous user's view of the name, since e-mail can be forwarded.
    mail_text = f"{get_author_name(Viewer(challenge), post)} wrote:\n\n{post.text}"
    event = Event(Topic.FORUM, text, text, post.get_absolute_url(), mail_text, thread=post.thread)
    deliver_event(challenge, users.exclude(pk=post.author_id or 0), event)


def _notify_entrant(challenge: Challenge, entrant: Entrant, subject: str, text: str) -> None:
    path = reverse("my_entries", args=[challenge.slug])
    event = Event(Topic.DECISIONS, subject, text, path, is_about_phase=True)
    deliver_event(challenge, _filter_readers(challenge).filter(memberships__entrant=entrant), event)


def _filter_readers(challenge: Challenge, roles: list[Role] | None = None) -> QuerySet[User]:
    """The members with one of `roles` who can view `challenge`."""
    members = challenge.memberships.filter(role__in=roles or [Role.ORGANIZER, Role.PARTICIPANT])
    if challenge.spec.access.draft:
        members = members.filter(role=Role.ORGANIZER)
    return User.objects.filter(pk__in=members.values("user"))
