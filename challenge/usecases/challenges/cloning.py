"""Copying a challenge into a new draft, by writing its directory and loading that."""

import math
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from django.urls import reverse
from django.utils import timezone

from challenge.errors import InvalidRequestError
from challenge.files.phase_directories import write_whole_directory
from challenge.models import Challenge, Job, User
from challenge.queue.jobs import register_job, start_job
from challenge.timeline import list_released_splits
from challenge.usecases.challenges.editing import require_unused_slug
from challenge.usecases.challenges.loading import load_directory
from challenge.usecases.challenges.planned_schedules import TIME_KEYS, list_planned_schedules
from challenge.usecases.challenges.uploaded_directories import get_job_user, store_load_summary
from challenge.usecases.changes import log_action
from challenge.usecases.wizard.workflow import require_creator
from client.progress import Progress
from datasets.loader import open_directory
from datasets.spec import ChallengeSpec, parse_spec, read_spec, serialize_spec
from datasets.unpacking import SPEC_FILE

MAX_SHIFT_DAYS = 3660


def start_clone(
    source: Challenge, by: User, slug: str, title: str = "", shift_days: int | None = None
) -> Job:
    """`shift_days` moves every date, and None clears them.

    The job belongs to `by` and not to `source`, since its result has the clone's join code.
    """
    require_creator(by)
    require_unused_slug(slug)
    return start_job(
        clone_challenge,
        "Cloning the challenge",
        user=by,
        source_id=source.root_id,
        slug=slug,
        new_title=title.strip(),
        shift_days=shift_days,
    )


def list_label_warnings(source: Challenge) -> list[str]:
    """For labels that the source's participants have, and that its clone would treat as secret."""
    released = {split for phase in source.phases for split in list_released_splits(phase)}
    return [
        f"The {name} labels of {source.spec.slug} were released, so its participants can pass "
        "them on. Replace them in the clone before you launch it."
        for split, name in [("test", "test"), ("valid", "validation")]
        if split in released
    ]


@register_job("clone_challenge")
def clone_challenge(
    job: Job, progress: Progress, source_id: int, slug: str, new_title: str, shift_days: int | None
) -> str:
    by = get_job_user(job)
    if not (source := Challenge.objects.filter(pk=source_id).first()):
        raise InvalidRequestError("The challenge was deleted before it was cloned.")
    progress("Copying the data", 0)
    with tempfile.TemporaryDirectory(prefix="heldout-") as parent:
        write_whole_directory(source, root := Path(parent))
        original = read_spec((root / SPEC_FILE).read_bytes())
        planned = list_planned_schedules(source)
        spec, warnings = _build_clone_spec(original, planned, slug, new_title, shift_days)
        (root / SPEC_FILE).write_text(serialize_spec(spec), encoding="utf-8")
        progress("Checking for leaks, and storing the data", 0.4)
        with open_directory(root, is_temporary=True) as directory:
            result = load_directory(directory, by=by)
    warnings = [*list_label_warnings(source), *warnings]
    log_action(result.challenge, by, " ".join([f"Cloned {original.slug}.", *warnings]))
    log_action(source, by, f"Cloned the challenge as {slug}.")
    store_load_summary(job, result, warnings)
    return reverse("edit_schedule", args=[result.challenge.slug])


def _build_clone_spec(
    original: ChallengeSpec,
    planned: list[dict[str, Any]],
    slug: str,
    title: str,
    shift_days: int | None,
) -> tuple[ChallengeSpec, list[str]]:
    """Also return warnings about the dates."""
    settings = original.copy_with_draft(True).model_dump()
    settings |= {"slug": slug, "title": title or original.title}
    schedules, warnings = [settings["schedule"], *settings.get("phases", [])], []
    # Announced phases come last, and have no `planned` item.
    targets = settings["phases"] if len(original.phases) > 1 else schedules
    for schedule, times in zip(targets, planned, strict=False):
        schedule |= times
    if shift_days is None and len(original.phases) > 1:
        age = timezone.now() - min(_iter_times(schedules))
        shift_days = 7 * max(0, math.floor(age / timedelta(weeks=1)) + 1)
        warnings.append(f"Phases need dates, so all dates are moved by {shift_days} days.")
    zone = ZoneInfo(next(filter(None, (each.get("time_zone") for each in schedules)), "UTC"))
    for schedule in schedules:
        for key in (key for key in TIME_KEYS if schedule.get(key)):
            if shift_days is None:
                del schedule[key]
            elif key == "milestones":
                schedule[key] = [_shift_time(time, shift_days, zone) for time in schedule[key]]
            else:
                schedule[key] = _shift_time(schedule[key], shift_days, zone)
    if any(time <= timezone.now() for time in _iter_times(schedules)):
        warnings.append("Some dates have passed. Check the schedule before you launch the clone.")
    return parse_spec(settings), warnings


def _shift_time(time: datetime, day_count: int, zone: ZoneInfo) -> datetime:
    """Keep the time of day in `zone`, also across a change to or from daylight saving time."""
    return (time.astimezone(zone) + timedelta(day_count)).astimezone(UTC)


def _iter_times(schedules: list[dict[str, Any]]) -> Iterator[datetime]:
    for value in (schedule.get(key) for schedule in schedules for key in TIME_KEYS):
        yield from filter(None, value if isinstance(value, list) else [value])
