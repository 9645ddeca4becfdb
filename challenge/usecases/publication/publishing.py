"""Freezing rankings, at milestones and at the end, and making them public."""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import Max, QuerySet
from django.utils import timezone

from challenge.errors import ForbiddenError
from challenge.models import Challenge, Entrant, Snapshot, User
from challenge.models.queue import UNFINISHED
from challenge.queue.jobs import get_unfinished_job
from challenge.queue.receipts import has_pending_requests, wait_for_pending_requests
from challenge.timeline import describe_subject, format_schedule_time, format_utc, has_opened
from challenge.usecases.analyses.uncertainty import start_bootstrap
from challenge.usecases.challenges.editing import configure_challenge
from challenge.usecases.challenges.phase_rows import list_unfinished_sharers
from challenge.usecases.challenges.released_labels import require_safe_release
from challenge.usecases.changes import lock_challenge, lock_for_change, log_action
from challenge.usecases.corrections.label_uploads import import_correction
from challenge.usecases.corrections.rescoring import get_pending_version
from challenge.usecases.notifications import events
from challenge.usecases.people.members import approve_applicants_if_open
from challenge.usecases.programs.failures import count_unfinished_runs, list_program_blockers
from challenge.usecases.publication.snapshots import create_snapshot
from datasets.rules import get_entrant_deadline
from datasets.spec import Schedule


def close_challenge(challenge: Challenge, by: User | None) -> Challenge:
    """Set the closing time to now, and remove the events scheduled after it."""
    with lock_challenge(challenge.pk) as challenge:
        now, schedule = timezone.now(), challenge.spec.schedule
        if not has_opened(challenge):
            raise ForbiddenError(f"{describe_subject(challenge)} has not opened yet.")
        if schedule.closes and schedule.closes <= now:
            return challenge
        labels = schedule.validation_labels
        schedule = Schedule(
            opens=schedule.opens,
            milestones=[milestone for milestone in schedule.milestones if milestone <= now],
            validation_labels=labels if labels and labels <= now else None,
            closes=now,
            time_zone=schedule.time_zone,
        )
        spec = challenge.spec.model_copy(update={"schedule": schedule})
        return configure_challenge(challenge, by, spec)


def get_publication_blockers(challenge: Challenge) -> list[str]:
    """Why the results cannot be published at this moment."""
    if challenge.published_at:
        return [f"The results were published at {format_utc(challenge.published_at)}."]
    if not has_opened(challenge):
        return [f"{describe_subject(challenge)} has not opened yet."]
    blockers = [
        f"The phase {phase.spec.phase.label} uses the same dataset. Wait until it has closed."
        for phase in list_unfinished_sharers(challenge)
    ]
    last_close = _get_last_close(challenge)
    if last_close and timezone.now() < last_close:
        blockers += _describe_running_deadlines(challenge)
    elif last_close and has_pending_requests(last_close):  # before they become unfinished entries
        blockers.append(
            "Uploads received before the close are being checked. Try again in a moment."
        )
    if count := _count_unfinished_entries(challenge):
        blockers.append(f"Entries still waiting for their scores: {count}. Try again in a moment.")
    blockers += list_program_blockers(challenge)
    if get_pending_version(challenge):
        blockers.append("A correction awaits review. Apply or discard it first.")
    elif get_unfinished_job(challenge, import_correction):
        blockers.append("A correction is being checked. Wait, then apply or discard it.")
    return blockers


def publish_results(challenge: Challenge, by: User | None) -> Challenge:
    """Freeze and publish the final ranking. With no closing time, the challenge closes first."""
    with lock_challenge(challenge.pk) as challenge:
        if challenge.spec.schedule.closes is None:
            _require_no_blockers(challenge)
            challenge = close_challenge(challenge, by)
    if last_close := _get_last_close(challenge):
        wait_for_pending_requests(last_close)
    with lock_for_change(challenge.pk) as challenge:
        _require_no_blockers(challenge)
        challenge.published_at = timezone.now()
        challenge.save(update_fields=["published_at"])
        create_snapshot(challenge, challenge.published_at, is_final=True)
        log_action(challenge, by, "Published the results.")
        events.notify_publication(challenge)
        start_bootstrap(challenge, by)
    challenge.refresh_from_db(fields=["revision", "generation"])
    return challenge


def release_test_labels(challenge: Challenge, by: User | None) -> None:
    with lock_for_change(challenge.pk) as challenge:
        if not challenge.published_at:
            raise ForbiddenError("Test labels can be released only after the results.")
        if not challenge.test_labels_released:
            require_safe_release(challenge, by)
        challenge.test_labels_released = True
        challenge.save(update_fields=["test_labels_released"])
        log_action(challenge, by, "Released the test labels.")
        approve_applicants_if_open(challenge)


def publish_ranks(snapshot: Snapshot, by: User | None) -> None:
    with lock_for_change(snapshot.challenge_id) as challenge:
        snapshot.ranks_published = True
        snapshot.save(update_fields=["ranks_published"])
        log_action(challenge, by, f"Published the ranks at the {snapshot}.")


def freeze_due_milestones() -> None:
    """Only entries received before a milestone are frozen, however late this runs."""
    now = timezone.now()
    frozen = set(Snapshot.objects.filter(is_final=False).values_list("challenge", "at"))
    for challenge in Challenge.objects.all():
        for at in challenge.spec.schedule.milestones:
            if at <= now and (challenge.pk, at) not in frozen and has_opened(challenge):
                _freeze_milestone(challenge, at)


def _freeze_milestone(challenge: Challenge, at: datetime) -> None:
    # In this order: a pending request becomes an unfinished entry.
    if has_pending_requests(at) or _count_unfinished_entries(challenge, received_at__lt=at):
        return
    if count_unfinished_runs(challenge, received_before=at):
        return
    with lock_for_change(challenge.pk) as challenge:
        if not challenge.snapshots.filter(at=at, is_final=False).exists():
            snapshot = create_snapshot(challenge, at, is_final=False)
            log_action(challenge, None, f"Froze the {snapshot}.")


def _require_no_blockers(challenge: Challenge) -> None:
    if blockers := get_publication_blockers(challenge):
        raise ForbiddenError(" ".join(blockers))


def filter_running_extensions(challenge: Challenge) -> QuerySet[Entrant]:
    """The entrants whose extensions block publication, the longest first."""
    if not (closes := challenge.spec.schedule.closes):
        return challenge.entrants.none()
    running = _filter_eligible(challenge).filter(extended_until__gt=max(closes, timezone.now()))
    return running.order_by("-extended_until", "pk")


def _filter_eligible(challenge: Challenge) -> QuerySet[Entrant]:
    """A disqualified entrant cannot submit, so its extension has no effect."""
    return challenge.entrants.filter(disqualified_for="")


def _describe_running_deadlines(challenge: Challenge) -> Iterator[str]:
    advice = "Wait, or bring that time forward."
    if (closes := challenge.spec.schedule.closes) and timezone.now() < closes:
        until = format_schedule_time(challenge, closes)
        yield f"{describe_subject(challenge)} runs until {until}. {advice}"
    if (entrant := filter_running_extensions(challenge).first()) and entrant.extended_until:
        until = format_schedule_time(challenge, entrant.extended_until)
        yield f"The extension of {entrant} runs until {until}. {advice}"


def _get_last_close(challenge: Challenge) -> datetime | None:
    """The latest deadline of any entrant who can submit."""
    last_extension = _filter_eligible(challenge).aggregate(until=Max("extended_until"))["until"]
    return get_entrant_deadline(challenge.spec, last_extension)


def _count_unfinished_entries(challenge: Challenge, **entry_filter: datetime) -> int:
    return challenge.entries.filter(status__in=UNFINISHED, **entry_filter).count()
