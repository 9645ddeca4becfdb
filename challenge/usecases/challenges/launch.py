"""The launch check, and launching a draft."""

from typing import Any

from django.urls import reverse
from django.utils import timezone

from challenge.errors import InvalidRequestError
from challenge.files.dataset_files import list_file_names
from challenge.files.phase_directories import open_phase_directories
from challenge.models import Challenge, Job, LaunchCheck, User, WizardState
from challenge.queue.cancellation import COMMIT_PROGRESS
from challenge.queue.jobs import register_job, start_job_once
from challenge.sandbox import get_sandbox
from challenge.timeline import format_schedule_time
from challenge.usecases.challenges.editing import configure_challenge
from challenge.usecases.challenges.released_labels import (
    RELEASED_MESSAGE,
    are_labels_released,
    find_released_labels,
)
from challenge.usecases.changes import lock_challenge, log_action
from challenge.usecases.staging import delete_wizard_state
from client.progress import Progress
from datasets.launch_check import LaunchReport, check_launch
from datasets.phase_leaks import find_phase_leaks
from datasets.table_leaks import is_split_leak


def start_launch_check(challenge: Challenge, by: User | None) -> Job:
    return start_job_once(run_launch_check, "Running the launch check", challenge, by)


@register_job("check_launch")
def run_launch_check(job: Job, progress: Progress) -> str:
    assert job.challenge
    progress("Unpacking the data", 0)
    phases = job.challenge.phases
    with open_phase_directories(phases[: phases.index(job.challenge) + 1]) as directories:
        progress("Scoring a perfect, a constant and a random entry", 0.4)
        *earlier, directory = directories
        leaks = find_phase_leaks(directory, earlier)
        leaks += find_released_labels(directory, job.user or User())
        report = check_launch(directory, leaks, get_sandbox())
    progress("Storing the results", COMMIT_PROGRESS)
    store_launch_check(job.challenge, report)
    return reverse("launch", args=[job.challenge.slug])


def report_released_labels(challenge: Challenge, by: User | None) -> None:
    """Add this leak to the stored report. Unlike the others, it arises with no change of files."""
    assert challenge.label_version
    digest = challenge.label_version.labels_digest
    if not are_labels_released(challenge.spec.slug, digest, by):
        return
    defaults = {"input_hash": [], "report": LaunchReport(views=[], warnings=[]).model_dump()}
    check, _ = LaunchCheck.objects.get_or_create(challenge=challenge, defaults=defaults)
    check.report["leaks"] = list(dict.fromkeys([*check.report.get("leaks", []), RELEASED_MESSAGE]))
    check.save(update_fields=["report"])


def store_launch_check(challenge: Challenge, report: LaunchReport, **fields: Any) -> None:
    fields |= {"at": timezone.now(), "report": report.model_dump()}
    fields["input_hash"] = list_check_inputs(challenge)
    LaunchCheck.objects.update_or_create(challenge=challenge, defaults=fields)


def list_check_inputs(challenge: Challenge) -> list[list[str]]:
    """The content-addressed file names and the metrics, which determine the check's result."""
    files = list_file_names(challenge.file_sets)
    return [*files, *(dataset.metrics for dataset in challenge.spec.datasets)]


def get_reported_blockers(challenge: Challenge) -> list[str]:
    """The leaks and errors that the latest check found. Only another check clears them."""
    check = LaunchCheck.objects.filter(challenge=challenge).first()
    return LaunchReport.model_validate(check.report).blockers if check else []


def list_split_leak_datasets(challenge: Challenge) -> list[str]:
    """The names of the datasets whose public rows can be told, by the latest check."""
    leaks = filter(is_split_leak, get_reported_blockers(challenge))
    return [leak.partition(":")[0].partition(",")[0] for leak in leaks]


def find_new_blockers(challenge: Challenge | None, blockers: list[str]) -> list[str]:
    """Of `blockers`, those that `challenge` was not launched with.

    A leak between two phases is in the report of either one.
    """
    is_launched = challenge is not None and not challenge.spec.access.draft
    phases = challenge.phases if challenge and is_launched else []
    accepted = {blocker for phase in phases for blocker in get_reported_blockers(phase)}
    return [blocker for blocker in blockers if blocker not in accepted]


def launch_challenge(challenge: Challenge, by: User | None, accept_leaks: bool = False) -> None:
    for phase in challenge.phases if challenge.spec.access.draft else ():
        report_released_labels(phase, by)  # before the lock, whose transaction a rejection undoes
    with lock_challenge(challenge.pk) as challenge:
        spec = challenge.spec
        if not spec.access.draft:
            return
        if (closes := challenge.phases[-1].spec.schedule.closes) and closes <= timezone.now():
            at = format_schedule_time(challenge, closes)
            message = f"The close, {at}, has passed. Move it in the schedule first."
            raise InvalidRequestError(message)
        if blockers := [b for phase in challenge.phases for b in get_reported_blockers(phase)]:
            if not accept_leaks:
                checks = "the launch check" + " of each phase" * challenge.has_phases
                message = f"The challenge is not ready. Correct what {checks} found, or accept it."
                raise InvalidRequestError(message)
            log_action(challenge, by, f"Accepted these leaks: {' '.join(blockers)}")
        configure_challenge(challenge, by, spec.copy_with_draft(False))
        log_action(challenge, by, "Launched the challenge.")
    for wizard in WizardState.objects.filter(challenge=challenge.root_id):
        delete_wizard_state(wizard)
