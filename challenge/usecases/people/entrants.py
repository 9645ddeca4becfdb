"""Organizer actions on one entrant: extensions, extra quota and disqualification."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from challenge.errors import InvalidRequestError
from challenge.models import Challenge, Entrant, Entry, Membership, User
from challenge.timeline import (
    format_schedule_time,
    format_utc,
    is_in_extension,
    require_unpublished,
)
from challenge.usecases.challenges.phase_overlaps import require_safe_overlaps
from challenge.usecases.challenges.phase_rows import update_phase_rows
from challenge.usecases.changes import lock_challenge, log_action, record_change
from challenge.usecases.notifications import events
from challenge.usecases.publication.freezing import freeze_entrants


def get_active_entrants(challenge: Challenge) -> QuerySet[Entrant]:
    """People and teams, excluding the unused personal entrants of team members.

    An entrant whose accounts are deleted is included while it has entries or an extension.
    """
    return challenge.entrants.filter(
        Exists(Membership.objects.filter(entrant=OuterRef("pk")))
        | Exists(Entry.objects.filter(entrant=OuterRef("pk")))
        | Q(extended_until__isnull=False),
        kind__in=[Entrant.Kind.PERSON, Entrant.Kind.TEAM],
    )


def extend_deadline(entrant: Entrant, until: datetime | None, by: User | None) -> None:
    """Set the entrant's own deadline, or remove it if `until` is None."""
    if until:
        phase = Challenge.objects.get(pk=entrant.challenge_id)
        require_safe_overlaps(phase, phase.spec.schedule.model_copy(update={"closes": until}))
    with _edit_entrant(entrant) as (challenge, entrant):
        if until == entrant.extended_until:
            return
        require_unpublished(challenge)
        closes = challenge.spec.schedule.closes
        if until and not closes:
            raise InvalidRequestError("The challenge has no closing time to extend. Set one first.")
        if until and closes and until <= closes:
            at = format_schedule_time(challenge, closes)
            raise InvalidRequestError(f"An extension must end after the close, {at}.")
        deadline = until or closes
        last = entrant.entries.order_by("received_at").last()
        if deadline and last and last.received_at >= deadline and entrant.extended_until:
            at = format_schedule_time(challenge, last.received_at)
            message = f"An entry received at {at} would no longer count. Choose a later time."
            raise InvalidRequestError(message)
        entrant.extended_until = until
        entrant.save(update_fields=["extended_until"])
        update_phase_rows(challenge)  # a published phase may share this one's dataset
        change = f"an extension until {format_utc(until)}" if until else "the usual close again"
        log_action(challenge, by, f"Gave {entrant} {change}.")
        events.notify_extension(challenge, entrant)


def end_extension(entrant: Entrant, by: User | None) -> None:
    """Move a running extension's end to now. The entries that it allowed still count."""
    if not is_in_extension(entrant.challenge, entrant):
        raise InvalidRequestError("No extension of this entrant is running past the close.")
    extend_deadline(entrant, timezone.now(), by)


def set_extra_quota(entrant: Entrant, count: int, by: User | None) -> None:
    """`count` is the total grant, including the part already used."""
    with _edit_entrant(entrant) as (challenge, entrant):
        if count != entrant.extra_quota:
            text = f"Changed the extra tries of {entrant} from {entrant.extra_quota} to {count}."
            entrant.extra_quota = count
            log_action(challenge, by, text)


def set_disqualified(entrant: Entrant, disqualified: bool, reason: str, by: User | None) -> None:
    """Disqualify or reinstate, in every unpublished phase. The entrant is shown the reason."""
    if not (reason := reason.strip()):
        raise InvalidRequestError("Give a reason. The entrant will see it.")
    with _edit_entrant(entrant) as (challenge, entrant):
        require_unpublished(challenge)
        if disqualified == bool(entrant.disqualified_for):
            state = "already" if disqualified else "not"
            raise InvalidRequestError(f"{entrant} is {state} disqualified.")
        entrant.disqualified_for = reason if disqualified else ""
        entrant.reinstated_for = "" if disqualified else reason
        verb = "Disqualified" if disqualified else "Reinstated"
        log_action(challenge, by, f"{verb} {entrant}: {reason}")
        for other in _list_counterparts(challenge, entrant):
            if disqualified != bool(other.disqualified_for):
                freeze_entrants(other.challenge_id, [other.pk])
                other.disqualified_for = entrant.disqualified_for
                other.reinstated_for = entrant.reinstated_for
                other.save()
                record_change(other.challenge_id, [other.pk])
                log_action(other.challenge, by, f"{verb} {other}: {reason}")
        events.notify_disqualification(challenge, entrant)


def _list_counterparts(challenge: Challenge, entrant: Entrant) -> list[Entrant]:
    """In the other unpublished phases: the same entrant, and those that its members move on to."""
    phases = [phase for phase in challenge.phases if phase != challenge and not phase.published_at]
    members = Membership.objects.filter(user__memberships__entrant=entrant)
    is_successor = Q(pk__in=members.filter(challenge__gt=challenge.pk).values("entrant"))
    rows = Entrant.objects.filter(challenge__in=phases)
    return list(rows.filter(Q(pseudonym=entrant.pseudonym) | is_successor))


@contextmanager
def _edit_entrant(entrant: Entrant) -> Iterator[tuple[Challenge, Entrant]]:
    with lock_challenge(entrant.challenge_id) as challenge:
        # Its members may have changed teams since the page was rendered.
        if not (current := get_active_entrants(challenge).filter(pk=entrant.pk).first()):
            raise InvalidRequestError(f"{entrant} is no longer an entrant. Look again at People.")
        freeze_entrants(challenge.pk, [current.pk])
        yield challenge, current
        current.save()
        record_change(challenge.pk, [current.pk])
