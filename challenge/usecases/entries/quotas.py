"""Quota and deadline checks for new entries. No other module enforces them."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Q

from challenge.errors import ForbiddenError, OverLimitError
from challenge.models import Challenge, Entrant
from challenge.models.entries import FREE_FAILURE
from challenge.results.qualification import get_unqualified_reason
from challenge.timeline import (
    Stage,
    describe_subject,
    format_schedule_time,
    format_utc,
    get_closing_time,
    get_day_start,
    get_stage,
    has_ended,
)


@dataclass(frozen=True)
class Quota:
    regular: int
    extra: int  # granted by an organizer, and used only once `regular` is 0
    resets_at: datetime | None  # None once the total quota is spent

    @property
    def remaining_entry_count(self) -> int:
        return self.regular + self.extra


@dataclass(frozen=True)
class QuotaUsage:
    """Entry counts, excluding the failures that use no quota."""

    today: int
    total: int
    extra: int


def get_quota_usage(entrant: Entrant, at: datetime) -> QuotaUsage:
    start, is_regular = get_day_start(at), Q(used_extra_quota=False)
    is_today = Q(received_at__gte=start, received_at__lt=start + timedelta(days=1))
    counts = entrant.entries.exclude(FREE_FAILURE).aggregate(
        today=Count("pk", filter=is_regular & is_today),
        total=Count("pk", filter=is_regular),
        extra=Count("pk", filter=~is_regular),
    )
    return QuotaUsage(**counts)


def get_quota(challenge: Challenge, entrant: Entrant | None, at: datetime) -> Quota | None:
    """None for organizers and reference entrants, who have no quota."""
    if not (entrant and entrant.is_competitor):
        return None
    if entrant.disqualified_for:
        return Quota(regular=0, extra=0, resets_at=None)
    rules, used = challenge.spec.rules, get_quota_usage(entrant, at)
    regular = rules.entries_per_day - used.today
    resets_at = get_day_start(at) + timedelta(days=1)
    total = rules.total_entries - used.total if rules.total_entries else rules.entries_per_day
    return Quota(
        regular=max(0, min(regular, total)),
        extra=max(0, entrant.extra_quota - used.extra),
        resets_at=resets_at if total > 0 else None,
    )


def check_entry_allowed(challenge: Challenge, entrant: Entrant, at: datetime) -> Quota | None:
    """Raise if `entrant` cannot submit at time `at`. Otherwise return its quota."""
    quota = get_quota(challenge, entrant, at)
    if quota is None:
        return None
    if reason := _get_closed_reason(challenge, entrant, at):
        raise ForbiddenError(reason)
    if not quota.remaining_entry_count:
        reset = quota.resets_at
        period = f"today. More come at {format_utc(reset)}" if reset else "at all"
        raise OverLimitError(f"You have no tries left {period}.")
    return quota


def _get_closed_reason(challenge: Challenge, entrant: Entrant, at: datetime) -> str | None:
    if entrant.disqualified_for:
        return f"The organizers disqualified {entrant.name}: {entrant.disqualified_for}"
    stage = get_stage(challenge, entrant, at)
    if stage is Stage.OPEN and challenge.published_at:
        return "The results were published while this upload was being checked."
    if stage is Stage.OPEN:
        return get_unqualified_reason(challenge, entrant)
    if stage is Stage.PUBLISHED and _has_joined_unrestricted(challenge, entrant):
        return (
            "You joined after this phase's results were published. It takes your entries once its "
            "labels are released, or the last phase is published."
        )
    return describe_closed_stage(challenge, stage, get_closing_time(challenge, entrant))


def _has_joined_unrestricted(challenge: Challenge, entrant: Entrant) -> bool:
    """Joining stays open for a later phase, so new accounts could query this one's labels."""
    if challenge.test_labels_released or has_ended(challenge):
        return False
    return not entrant.memberships.filter(joined_at__lte=challenge.published_at).exists()


def describe_closed_stage(
    challenge: Challenge, stage: Stage, closes: datetime | None
) -> str | None:
    """Why a participant whose deadline is `closes` cannot submit in `stage`, if that is so."""
    opens, subject = challenge.spec.schedule.opens, describe_subject(challenge)
    match stage:
        case Stage.DRAFT:
            return "The challenge has not been launched."
        case Stage.UPCOMING if opens:
            return f"{subject} opens at {format_schedule_time(challenge, opens)}."
        case Stage.CLOSED if closes:
            return (
                f"{subject} closed at {format_schedule_time(challenge, closes)}. "
                "Post-challenge entries are taken once the results are published."
            )
    return None
