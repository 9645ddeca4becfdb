"""The schedule as it was planned, before a phase was opened or closed by hand."""

from datetime import datetime
from typing import Any

from challenge.change_text import is_just_before, list_logged_changes, parse_times
from challenge.models import Challenge

TIME_KEYS = ("opens", "milestones", "validation_labels", "closes")


def list_planned_schedules(challenge: Challenge) -> list[dict[str, Any]]:
    """The values of `TIME_KEYS` for each phase that has data.

    A planned time is dropped where it conflicts with a time that was set later.
    """
    announced = challenge.announced[:1]
    next_opens = next_actual_opens = announced[0].opens if announced else None
    schedules: list[dict[str, Any]] = []
    for phase in reversed(challenge.phases):
        actual = phase.spec.schedule
        times = actual.model_dump(include=set(TIME_KEYS)) | _find_replaced_times(phase)
        if (
            next_opens
            and next_actual_opens
            and actual.closes
            and actual.closes <= next_actual_opens
        ):
            times["closes"] = min(times["closes"] or next_opens, next_opens)  # no new overlap
        if times["opens"] and any(t and t <= times["opens"] for t in (times["closes"], next_opens)):
            times["opens"] = actual.opens
        times["milestones"] = [time for time in times["milestones"] if _is_within(time, times)]
        if (release := times["validation_labels"]) and not _is_within(release, times):
            times["validation_labels"] = None
        schedules.insert(0, times)
        next_opens, next_actual_opens = times["opens"], actual.opens
    return schedules


def _find_replaced_times(phase: Challenge) -> dict[str, Any]:
    """The times that opening or closing at once replaced, unless they were edited afterwards.

    The audit log has these for challenges of every release.
    """
    replaced: dict[str, Any] = {}
    for row in phase.audit_log.filter(text__contains="schedule."):
        logged = list_logged_changes(row.text)
        changes = {key: each for key in TIME_KEYS if (each := logged.get(f"schedule.{key}"))}
        is_early = any(
            is_just_before(new, row.at) and all(time > row.at for time in parse_times(old))
            for key, (old, new) in changes.items()
            if key in ("opens", "closes")
        )
        for key, (old, _) in changes.items():
            times = parse_times(old)
            if is_early:
                replaced.setdefault(key, times if key == "milestones" else next(iter(times), None))
            else:
                replaced.pop(key, None)
    return replaced


def _is_within(time: datetime, schedule: dict[str, Any]) -> bool:
    return (schedule["opens"] or time) <= time <= (schedule["closes"] or time)
