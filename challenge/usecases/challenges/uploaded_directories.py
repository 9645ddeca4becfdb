"""Creating or reloading a challenge from a user's zip, in a job."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from django.core.files import File
from pydantic import BaseModel, Field

from challenge.errors import ForbiddenError, InvalidRequestError
from challenge.models import Challenge, Job, StagedFile, User
from challenge.phases import get_current_phase
from challenge.queue.jobs import register_job, start_job, store_result
from challenge.timeline import Stage, get_stage
from challenge.usecases import staging
from challenge.usecases.challenges.loading import LoadResult, load_directory
from challenge.usecases.corrections.rescoring import get_pending_version
from challenge.usecases.wizard.workflow import require_creator
from client.progress import Progress
from datasets.loader import open_directory


class LoadSummary(BaseModel):
    slug: str
    title: str
    stage: Stage
    join_code: str
    blockers: list[str] = Field(description="What the launch check found. They keep it a draft.")
    warnings: list[str]
    notes: list[str] = Field(
        description="What a reload changed, and the site's edits that it kept."
    )


def start_load(
    by: User,
    files: Sequence[File],
    upload_ids: Sequence[str],
    target: Challenge | None = None,
    **options: bool,
) -> Job:
    """Reload `target`, or create a challenge. `options` are those of `load_directory`."""
    if target is None:
        require_creator(by)
    if len(files) + len(upload_ids) != 1:
        raise InvalidRequestError("Send one zip of the challenge directory, in the field `file`.")
    [staged] = staging.stage_uploads(by, files, upload_ids, challenge=target)
    title = "Reloading the challenge" if target else "Creating the challenge"
    return start_job(load_upload, title, target, by, "", file_id=staged.pk, **options)


@register_job("load_upload")
def load_upload(job: Job, progress: Progress, file_id: int, **options: bool) -> str:
    if not (staged := StagedFile.objects.filter(pk=file_id).first()):
        raise InvalidRequestError("The upload has expired. Send it again.")
    progress("Checking the directory", 0)
    with (
        staging.consume_staged_files([staged]),
        tempfile.TemporaryDirectory(prefix="heldout-") as parent,
        open_directory(staging.copy_staged_file(Path(parent), staged)) as directory,
    ):
        progress("Checking for leaks, and storing the data", 0.4)
        result = load_directory(directory, by=get_job_user(job), target=job.challenge, **options)
    store_load_summary(job, result)
    return result.challenge.get_absolute_url()


def get_job_user(job: Job) -> User:
    """Never None, which `load_directory` takes for the operator."""
    if not job.user:
        raise ForbiddenError("The account that started this job was deleted.")
    return job.user


def store_load_summary(job: Job, result: LoadResult, warnings: Sequence[str] = ()) -> None:
    challenge, notes = result.challenge, list(result.notes)
    if any(map(get_pending_version, challenge.phases)):
        notes.append("The correction is not in use yet. Preview and apply it.")
    views = result.report.views if result.report else []
    summary = LoadSummary(
        slug=challenge.spec.slug,
        title=challenge.spec.title,
        stage=get_stage(get_current_phase(challenge.phases)),
        join_code=challenge.join_code,
        blockers=result.blockers,
        warnings=[*warnings, *(f"{v.dataset}: {text}" for v in views for text in v.warnings)],
        notes=notes,
    )
    store_result(job, summary.model_dump(mode="json"))
