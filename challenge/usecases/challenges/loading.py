"""Loading a challenge directory without leaking labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db import transaction

from challenge.errors import InvalidRequestError
from challenge.files.phase_directories import apply_extensions, open_phase_directories
from challenge.models import Challenge, LoadedDirectory, User
from challenge.phases import find_phases
from challenge.sandbox import get_sandbox
from challenge.usecases.challenges import editing, launch
from challenge.usecases.challenges.released_labels import find_released_labels
from challenge.usecases.challenges.reloading import match_phase_rows, reload_directory
from challenge.usecases.changes import log_action
from challenge.usecases.programs.permissions import require_program_permission
from client.errors import CombinedError, Problem
from datasets.launch_check import LaunchReport, check_launch
from datasets.loader import ChallengeDirectory
from datasets.phase_leaks import find_phase_leaks


@dataclass(frozen=True)
class LoadResult:
    challenge: Challenge
    """The first phase."""
    is_new: bool
    blockers: list[str]
    """Leaks and errors that were not accepted. If there are any, the challenge is a draft."""
    notes: list[str]
    report: LaunchReport | None


def load_directory(
    directory: ChallengeDirectory,
    *,
    by: User | None = None,
    target: Challenge | None = None,
    accept_leaks: bool = False,
    is_confirmed: bool = False,
) -> LoadResult:
    """Create the directory's challenge, or apply what changed in it since its last load.

    `by` is None for the operator's command, which may update any challenge. A user updates only
    `target`, which the caller has checked that they organize, and without it only creates.
    """
    slug = directory.spec.slug
    existing = next(iter(find_phases(slug)), None)
    if target and target.root != existing:
        message = f"The directory has the slug {slug!r}, and this challenge {target.spec.slug!r}."
        raise InvalidRequestError(message)
    if by and not target:
        existing = None
        editing.require_unused_slug(slug)
    require_program_permission(directory, by, existing)
    phases = directory.split_phases()
    rows = match_phase_rows(existing, phases) if existing else [None] * len(phases)
    reports = _check_phases(phases, rows, existing.phases if existing else [], by)
    new_blockers = [
        blocker
        for row, report in zip(rows, reports, strict=True)
        if report and not accept_leaks
        for blocker in launch.find_new_blockers(row, report.blockers)
    ]
    if new_blockers and existing and not existing.spec.access.draft:
        advice = "Nothing was changed. Correct the files, or load them with --accept-leaks."
        advice += " In the API, send accept_leaks=true."
        raise CombinedError(Problem(text) for text in [*new_blockers, advice])

    is_launch_blocked = bool(new_blockers) and not directory.spec.access.draft
    if is_launch_blocked:
        directory = replace(directory, spec=directory.spec.copy_with_draft(True))
    notes = reload_directory(existing, directory, by, is_confirmed) if existing else []
    notes = [*directory.import_notes, *notes]
    challenge = existing or editing.create_challenge(directory, by)
    with transaction.atomic():
        challenge = Challenge.objects.get(pk=challenge.pk)
        loaded = LoadedDirectory.objects.filter(challenge__in=challenge.phases)
        loaded.update(is_launch_blocked=is_launch_blocked)
        for row, report in zip(match_phase_rows(challenge, phases), reports, strict=True):
            if row and report:
                fields = {"notes": directory.import_notes} if directory.import_notes else {}
                launch.store_launch_check(row, report, **fields)
                if report.blockers and accept_leaks:
                    log_action(row, by, f"Accepted these leaks: {' '.join(report.blockers)}")
    return LoadResult(challenge, existing is None, new_blockers, notes, _join_reports(reports))


def _check_phases(
    phases: list[ChallengeDirectory],
    rows: Sequence[Challenge | None],
    stored_rows: list[Challenge],
    by: User | None,
) -> list[LaunchReport | None]:
    """`rows` belong to `phases`, which are also compared with the `stored_rows` that they omit."""
    omitted_rows, reports = [row for row in stored_rows if row not in rows], []
    extended = list(map(apply_extensions, phases, rows, strict=True))
    with open_phase_directories(omitted_rows) as omitted:
        for index, (phase, row) in enumerate(zip(phases, rows, strict=True)):
            earlier_count = sum(row is None or each.pk < row.pk for each in omitted_rows)
            earlier = [*omitted[:earlier_count], *extended[:index]]
            leaks = find_phase_leaks(phase, earlier, omitted[earlier_count:])
            leaks += find_released_labels(phase, by)
            reports.append(_check_phase(phase, leaks, row))
    return reports


def _check_phase(
    directory: ChallengeDirectory, leaks: list[str], existing: Challenge | None
) -> LaunchReport | None:
    """In the 2006 layout only leaks block a launch, so the rest of the check can be skipped."""
    was_blocked = existing is not None and launch.get_reported_blockers(existing)
    has_tables = any(dataset.is_table for dataset in directory.spec.datasets)
    is_needed = leaks or was_blocked or has_tables
    return check_launch(directory, leaks, get_sandbox()) if is_needed else None


def _join_reports(reports: list[LaunchReport | None]) -> LaunchReport | None:
    if not (present := [report for report in reports if report]):
        return None
    keys = ("views", "leaks", "errors")
    lists = {key: [item for report in present for item in getattr(report, key)] for key in keys}
    return present[0].model_copy(update=lists)
