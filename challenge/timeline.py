"""Stages of a challenge. They are computed from the clock, so downtime cannot delay one."""

from datetime import UTC, datetime, time
from enum import StrEnum

from django.db.models import Max
from django.utils import timezone

from challenge.errors import ForbiddenError
from challenge.models import Challenge, Entrant
from datasets.rules import get_entrant_deadline
from datasets.spec import Schedule
from datasets.time_zones import format_zoned_time


class Stage(StrEnum):
    DRAFT = "draft"
    UPCOMING = "upcoming"
    OPEN = "open"
    CLOSED = "closed"
    PUBLISHED = "published"


def get_stage(
    challenge: Challenge, entrant: Entrant | None = None, at: datetime | None = None
) -> Stage:
    at = at or timezone.now()
    opens = challenge.spec.schedule.opens
    closes = get_closing_time(challenge, entrant)
    if challenge.spec.access.draft:
        return Stage.DRAFT
    if challenge.published_at and at >= challenge.published_at:
        return Stage.PUBLISHED
    if opens and at < opens:
        return Stage.UPCOMING
    return Stage.CLOSED if closes and at >= closes else Stage.OPEN


def has_opened(challenge: Challenge) -> bool:
    return get_stage(challenge) not in (Stage.DRAFT, Stage.UPCOMING)


def has_ended(challenge: Challenge) -> bool:
    """Whether the last phase is published, and no other is announced."""
    return challenge.phases[-1].published_at is not None and not challenge.announced


def describe_subject(challenge: Challenge) -> str:
    """The start of a sentence about the schedule of `challenge`."""
    return f"The phase {challenge.spec.phase.label}" if challenge.has_phases else "The challenge"


def require_unpublished(challenge: Challenge) -> None:
    if challenge.published_at:
        raise ForbiddenError("The results are published, so this can no longer change.")


def get_closing_time(challenge: Challenge, entrant: Entrant | None) -> datetime | None:
    return get_entrant_deadline(challenge.spec, entrant.extended_until if entrant else None)


def is_in_extension(challenge: Challenge, entrant: Entrant) -> bool:
    """Whether `challenge` has closed, but not for `entrant`."""
    return get_stage(challenge) is Stage.CLOSED and get_stage(challenge, entrant) is Stage.OPEN


def include_extensions(challenge: Challenge, schedule: Schedule) -> Schedule:
    """`schedule`, closing at the end of the longest extension that is still running."""
    running = challenge.entrants.filter(extended_until__gt=timezone.now())
    until = running.aggregate(until=Max("extended_until"))["until"]
    if until and schedule.closes and until > schedule.closes:
        return schedule.model_copy(update={"closes": until})
    return schedule


def list_released_splits(challenge: Challenge) -> list[str]:
    """The splits whose secret labels can be downloaded."""
    splits = challenge.scheme.splits
    if challenge.test_labels_released:
        return list(splits)
    # The labels of the final split are released only after publication.
    return list(splits[:-1]) if is_after_validation_release(challenge, timezone.now()) else []


def is_after_validation_release(challenge: Challenge, at: datetime) -> bool:
    release = challenge.spec.schedule.validation_labels
    return release is not None and at >= release


def list_events(challenge: Challenge, entrant: Entrant | None = None) -> list[tuple[datetime, str]]:
    schedule, now = challenge.spec.schedule, timezone.now()
    own_close = get_closing_time(challenge, entrant)
    events = [
        (schedule.opens, "Opened" if schedule.opens and schedule.opens <= now else "Opens"),
        *((milestone, "Milestone") for milestone in schedule.milestones),
        (schedule.validation_labels, "Validation labels released"),
        (schedule.closes, "Closed" if schedule.closes and schedule.closes <= now else "Closes"),
        (own_close if own_close != schedule.closes else None, "End of your extension"),
        (challenge.published_at, "Results published"),
    ]
    return sorted(((at, event) for at, event in events if at), key=lambda pair: pair[0])


def get_day_start(at: datetime) -> datetime:
    """The start of the UTC day, by which quotas and rank changes are counted."""
    return datetime.combine(at.astimezone(UTC).date(), time(), UTC)


def format_utc(at: datetime) -> str:
    return format_zoned_time(at, "UTC")


def format_schedule_time(challenge: Challenge, at: datetime) -> str:
    return format_zoned_time(at, challenge.spec.schedule.time_zone)
