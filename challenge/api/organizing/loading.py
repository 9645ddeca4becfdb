"""Creating, reloading, cloning and launching a challenge, and uploading in chunks."""

from typing import Annotated

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Form, Router, Status, UploadedFile
from ninja.params.functions import File as FileParam
from pydantic import BaseModel, Field

from challenge.access import get_authenticated_user, get_organizer
from challenge.api import challenges
from challenge.api.auth import ORGANIZER_TOKEN, get_request_credentials
from challenge.api.organizing.jobs import Waiting, await_job, declare_job_responses
from challenge.api.organizing.publication import StageResponse, read_stage
from challenge.api.organizing.schemas import Confirmation
from challenge.api.schemas import Text, declare_responses
from challenge.errors import InvalidRequestError
from challenge.forms.uploads import UploadStartForm, clean_form
from challenge.models import Job, ResumableUpload
from challenge.token_scopes import Scope
from challenge.upload_limits import (
    get_chunk_limit,
    get_data_limit,
    get_new_challenge_limit,
    limit_upload,
)
from challenge.usecases import resumable_uploads
from challenge.usecases.challenges import cloning, launch, uploaded_directories
from challenge.usecases.challenges.uploaded_directories import LoadSummary
from client.errors import CombinedError, Problem
from datasets.spec import Slug

router = Router(tags=["organizing"], auth=ORGANIZER_TOKEN)
Zip = Annotated[
    list[UploadedFile], FileParam(default_factory=list, description="A zipped challenge directory.")
]


class LeakAcceptance(BaseModel):
    accept_leaks: bool = Field(False, description="Accepts what the launch check finds.")


class NewChallenge(LeakAcceptance, Waiting):
    upload: list[str] = Field([], description="The id of a chunked upload, in place of `file`.")


class Reload(NewChallenge, Confirmation):
    pass


class Clone(Waiting):
    new_slug: Slug
    title: Text = Field("", max_length=200, description="By default, the original's.")
    shift_days: int | None = Field(
        None,
        ge=-cloning.MAX_SHIFT_DAYS,
        le=cloning.MAX_SHIFT_DAYS,
        description="Moves every date. Without it, the dates are cleared.",
    )


class UploadStart(BaseModel):
    name: str
    size: int
    fingerprint: str = Field(description="With `name` and `size`, it finds an upload to resume.")


class UploadState(BaseModel):
    id: int
    offset: int = Field(description="Of the next chunk.")
    chunk_bytes: int = resumable_uploads.CHUNK_BYTES


# A path belongs to one router.
@challenges.router.post(
    "/challenges",
    auth=ORGANIZER_TOKEN,
    response=declare_job_responses(LoadSummary, 201),
    tags=["organizing"],
    url_name="list_challenges",
)
@limit_upload(get_new_challenge_limit, Scope.ORGANIZE)
def create_challenge(request: HttpRequest, file: Zip, form: Form[NewChallenge]) -> Status:
    """It is launched, unless its settings say `draft` or the launch check finds `blockers`."""
    user = get_authenticated_user(request)
    job = uploaded_directories.start_load(user, file, form.upload, accept_leaks=form.accept_leaks)
    return _respond_with_summary(job, form, 201)


@router.post(
    "/challenges/{slug:slug}/reload", response=declare_job_responses(LoadSummary), url_name="reload"
)
@limit_upload(get_data_limit, Scope.ORGANIZE)
def reload_challenge(request: HttpRequest, slug: str, file: Zip, form: Form[Reload]) -> Status:
    """Apply what changed in the directory since its last load, and keep the site's edits."""
    job = uploaded_directories.start_load(
        get_authenticated_user(request),
        file,
        form.upload,
        target=get_organizer(request, slug).challenge.root,
        accept_leaks=form.accept_leaks,
        is_confirmed=form.confirm,
    )
    return _respond_with_summary(job, form, 200)


@router.post(
    "/challenges/{slug:slug}/clone",
    response=declare_job_responses(LoadSummary, 201),
    url_name="clone",
)
def clone_challenge(request: HttpRequest, slug: str, form: Form[Clone]) -> Status:
    """A draft with the same settings, pages, images, data and phases, and no people or entries."""
    if credentials := get_request_credentials(request):
        credentials.require_all_challenges()
    source, user = get_organizer(request, slug).challenge, get_authenticated_user(request)
    job = cloning.start_clone(source, user, form.new_slug, form.title, form.shift_days)
    return _respond_with_summary(job, form, 201)


@router.post(
    "/challenges/{slug:slug}/launch", response=declare_responses(StageResponse), url_name="launch"
)
def launch_challenge(request: HttpRequest, slug: str, form: Form[LeakAcceptance]) -> StageResponse:
    """A challenge that is launched already stays as it is."""
    viewer = get_organizer(request, slug)
    try:
        launch.launch_challenge(viewer.challenge, viewer.user, form.accept_leaks)
    except InvalidRequestError as error:
        blockers = [] if form.accept_leaks else launch.get_reported_blockers(viewer.challenge)
        raise CombinedError([*map(Problem, blockers), *error.problems]) from None
    return read_stage(viewer)


@router.post("/uploads", response=declare_responses(UploadState), url_name="uploads")
def start_upload(request: HttpRequest, form: Form[UploadStart]) -> UploadState:
    """Start or resume an upload in chunks, for a file that is too large for one request."""
    user = get_authenticated_user(request)
    fields = clean_form(UploadStartForm(form.model_dump()))
    return _serialize_upload(resumable_uploads.start_upload(user, **fields))


@router.post(
    "/uploads/{int:upload_id}", response=declare_responses(UploadState), url_name="upload_chunk"
)
@limit_upload(get_chunk_limit, Scope.ORGANIZE)
def upload_chunk(
    request: HttpRequest, upload_id: int, chunk: UploadedFile, offset: Form[int]
) -> UploadState:
    """A chunk that is not the next one is ignored. All but the last have `chunk_bytes` bytes."""
    user = get_authenticated_user(request)
    upload = get_object_or_404(user.uploads, pk=upload_id)
    resumable_uploads.write_chunk(upload, offset, chunk, chunk.size or 0)
    return _serialize_upload(upload)


def _serialize_upload(upload: ResumableUpload) -> UploadState:
    return UploadState(id=upload.pk, offset=upload.offset)


def _respond_with_summary(job: Job, form: Waiting, status: int) -> Status:
    return await_job(job, form.wait) or Status(status, job.result)
