"""Validating an uploaded correction, and storing it as a new label version."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.core.files import File
from django.urls import reverse

from challenge.errors import InvalidRequestError
from challenge.files.dataset_files import write_challenge_directory
from challenge.files.phase_directories import apply_extensions, open_phase_directories
from challenge.models import Challenge, Job, StagedFile, Status, User
from challenge.queue.jobs import filter_jobs, get_unfinished_job, register_job, start_job
from challenge.timeline import require_unpublished
from challenge.usecases import staging
from challenge.usecases.challenges import launch
from challenge.usecases.challenges.editing import correct_data
from challenge.usecases.challenges.released_labels import find_released_labels
from challenge.usecases.changes import lock_challenge
from challenge.usecases.corrections.rescoring import get_pending_version
from challenge.usecases.programs.permissions import require_program_permission
from client.errors import CombinedError, InputError, Problem
from client.progress import Progress
from datasets.fingerprint import hash_labels
from datasets.label_corrections import relabel_examples, relabel_files
from datasets.loader import ChallengeDirectory, open_directory
from datasets.phase_leaks import find_phase_leaks
from datasets.spec import serialize_spec
from datasets.unpacking import SPEC_FILE, is_challenge_zip, unpack_challenge


def start_correction(
    challenge: Challenge,
    by: User,
    uploads: Sequence[File] = (),
    dataset: str = "",
    rows: str = "",
    upload_ids: Sequence[str] = (),
) -> Job:
    """Accepts label files, a zipped challenge directory, or `rows` of `dataset` by number."""
    staged = staging.stage_uploads(by, uploads, upload_ids, challenge=challenge)
    try:
        with lock_challenge(challenge.pk) as challenge:
            require_unpublished(challenge)
            if get_pending_version(challenge) or get_unfinished_job(challenge, import_correction):
                message = "Another correction is under way. Apply or discard that one first."
                raise InvalidRequestError(message)
            return start_job(
                import_correction,
                "Checking the correction",
                challenge,
                by,
                back_url=reverse("correction", args=[challenge.slug]),
                files=[each.pk for each in staged],
                dataset=dataset,
                rows=rows,
            )
    except InputError:
        staging.delete_staged_files(staged)
        raise


@register_job("import_correction")
def import_correction(job: Job, progress: Progress, files: list[int], **row_edits: Any) -> str:
    assert job.challenge
    staged = list(StagedFile.objects.filter(pk__in=files))
    by = job.user or User()  # None would be the command line, and here means a deleted account
    progress("Checking the files", 0.1)
    with (
        staging.consume_staged_files(staged),
        _open_corrected_directory(job.challenge, by, staged, **row_edits) as directory,
    ):
        require_program_permission(directory, by, job.challenge)
        progress("Storing the files", 0.6)
        correct_data(job.challenge, directory, job.user, require_review=bool(row_edits["rows"]))
    return reverse("correction", args=[job.challenge.slug])


def get_failed_correction(challenge: Challenge) -> Job | None:
    """The most recent correction job, if it failed."""
    job = filter_jobs(challenge, import_correction).last()
    return job if job and job.status == Status.FAILED else None


@contextmanager
def _open_corrected_directory(
    challenge: Challenge, by: User | None, staged: list[StagedFile], dataset: str, rows: str
) -> Iterator[ChallengeDirectory]:
    require_unpublished(challenge)
    with tempfile.TemporaryDirectory(prefix="heldout-") as parent:
        uploads = [staging.copy_staged_file(Path(parent), each) for each in staged]
        if len(uploads) == 1 and is_challenge_zip(uploads[0]):
            with unpack_challenge(uploads[0]) as root:
                # The zip may be outdated, or another challenge's: only its data is used.
                spec = challenge.spec.model_copy(update={"logo": None, "banner": None})
                (root / SPEC_FILE).write_text(serialize_spec(spec), encoding="utf-8")
                with open_directory(root) as directory:
                    _reject_leaks(_find_unaccepted_leaks(challenge, directory, by))
                    yield directory
            return
        write_challenge_directory(challenge, root := Path(parent, "challenge"))
        with open_directory(root) as current:
            original_digest = hash_labels(current)
            relabel_files(current, uploads)
            if rows:
                relabel_examples(current, dataset, rows)
        with open_directory(root) as directory:
            if hash_labels(directory) == original_digest:
                raise InvalidRequestError("The corrected files are the same as those in use.")
            if leaks := _find_unaccepted_leaks(challenge, directory, by):
                # Labels alone cannot remove a public file, so only the leaks that they add count.
                with open_phase_directories([challenge]) as [current]:
                    existing = _find_unaccepted_leaks(challenge, current, by)
                _reject_leaks([leak for leak in leaks if leak not in existing])
            yield directory


def _find_unaccepted_leaks(
    challenge: Challenge, directory: ChallengeDirectory, by: User | None
) -> list[str]:
    """Within `directory`, which replaces the data of `challenge`, and with every other phase."""
    index = challenge.phases.index(challenge)
    with open_phase_directories([p for p in challenge.phases if p != challenge]) as others:
        leaks = find_phase_leaks(
            apply_extensions(directory, challenge), others[:index], others[index:]
        )
    return launch.find_new_blockers(challenge, leaks + find_released_labels(directory, by))


def _reject_leaks(leaks: list[str]) -> None:
    if leaks:
        raise CombinedError(map(Problem, leaks))
