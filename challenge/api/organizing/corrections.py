"""Label corrections: upload, preview, and apply or discard."""

from typing import Annotated, Literal

from django.http import Http404, HttpRequest
from ninja import Form, Query, Router, Status, UploadedFile
from ninja.params.functions import File as FileParam
from pydantic import BaseModel, Field

from challenge import models
from challenge.access import get_authenticated_user, get_organizer
from challenge.api.auth import ORGANIZER_TOKEN
from challenge.api.organizing.jobs import Waiting, await_job, declare_job_responses
from challenge.api.schemas import Paging, Text, declare_responses
from challenge.errors import InvalidRequestError
from challenge.forms.corrections import RowCorrectionsForm
from challenge.forms.uploads import clean_form
from challenge.models import Challenge, CorrectionPreview, LabelVersion
from challenge.queue.jobs import get_unfinished_job
from challenge.results.label_changes import find_label_changes, preview_label_changes
from challenge.results.program_changes import ChangedFile, list_changed_files
from challenge.results.rank_changes import COMPARISONS_ADAPTER, TableComparison
from challenge.token_scopes import Scope
from challenge.upload_limits import get_data_limit, limit_upload
from challenge.usecases.corrections import label_uploads, rescoring

router = Router(tags=["organizing"], auth=ORGANIZER_TOKEN)
PATH = "/challenges/{slug:slug}/correction"
Files = Annotated[
    list[UploadedFile],
    FileParam(default_factory=list, description="Label files, or a zipped challenge directory."),
]


class NewCorrection(Waiting):
    upload: list[str] = Field([], description="The ids of chunked uploads, in place of `file`.")
    rows: Text = Field("", description="In place of files: an id and its label on each line.")
    dataset: Text = Field("", description="That of `rows`, where there are several.")


class PreviewQuery(Paging, Waiting):
    pass


class Decision(BaseModel):
    id: int | None = Field(None, description="The preview's. Another correction is then an error.")


class Discarding(Decision, Waiting):
    pass


class ChangedLabel(BaseModel):
    dataset: str
    track: str
    split: str
    id: int | str | None
    old_label: str | None
    new_label: str


class Correction(BaseModel):
    status: Literal["pending", "applied", "discarded"]
    id: int | None = None
    changed_label_count: int | None = None
    changed_labels: list[ChangedLabel] = Field(
        default=[], description="From `offset`, at most `limit`."
    )
    changed_files: list[ChangedFile] = Field(
        default=[], description="Of scoring programs and their reference data."
    )
    failed_run_count: int | None = Field(
        default=None, description="Of scoring programs, with this correction."
    )
    rank_changes: list[TableComparison] = Field(
        default=[], description="Of each changed leaderboard."
    )


@router.post(PATH, response=declare_job_responses(Correction), url_name="correction")
@limit_upload(get_data_limit, Scope.ORGANIZE)
def upload_correction(
    request: HttpRequest, slug: str, file: Files, form: Form[NewCorrection]
) -> Correction | Status:
    """Responds with the preview. Files are applied at once if the challenge has no entries."""
    challenge, user = get_organizer(request, slug).challenge, get_authenticated_user(request)
    if bool(form.rows) == bool(file or form.upload):
        raise InvalidRequestError("Send the corrected labels either as `file` or as `rows`.")
    edits = {}
    if form.rows:
        datasets = challenge.spec.datasets
        dataset = form.dataset.lower() or (datasets[0].name if len(datasets) == 1 else "")
        edits = clean_form(RowCorrectionsForm(challenge, {"dataset": dataset, "rows": form.rows}))
    job = label_uploads.start_correction(challenge, user, file, upload_ids=form.upload, **edits)
    if pending := await_job(job, form.wait):
        return pending
    return _read_preview(challenge, PreviewQuery.model_validate({"wait": form.wait})) or Correction(
        status="applied"
    )


@router.get(PATH, response=declare_job_responses(Correction), url_name="correction")
def preview_correction(
    request: HttpRequest, slug: str, query: Query[PreviewQuery]
) -> Correction | Status:
    """404 if no correction is pending."""
    if not (preview := _read_preview(get_organizer(request, slug).challenge, query)):
        raise Http404
    return preview


@router.post(f"{PATH}/apply", response=declare_responses(Correction))
def apply_correction(request: HttpRequest, slug: str, form: Form[Decision]) -> Correction:
    viewer = get_organizer(request, slug)
    version = _require_pending_version(viewer.challenge, form.id)
    rescoring.apply_correction(viewer.challenge, viewer.user)
    return Correction(status="applied", id=version.pk)


@router.post(f"{PATH}/discard", response=declare_job_responses(Correction))
def discard_correction(
    request: HttpRequest, slug: str, form: Form[Discarding]
) -> Correction | Status:
    viewer = get_organizer(request, slug)
    version = _require_pending_version(viewer.challenge, form.id)
    job = rescoring.discard_correction(viewer.challenge, viewer.user)
    pending = await_job(job, form.wait) if job else None
    return pending or Correction(status="discarded", id=version.pk)


def _require_pending_version(challenge: Challenge, expected_id: int | None) -> LabelVersion:
    if not (version := rescoring.get_pending_version(challenge)):
        raise InvalidRequestError("No correction is pending.")
    if expected_id not in (None, version.pk):
        raise InvalidRequestError("That correction has been applied, discarded or replaced.")
    return version


def _read_preview(challenge: Challenge, query: PreviewQuery) -> Correction | Status | None:
    # In this order, since the import starts the rescoring before it ends.
    for step in (label_uploads.import_correction, rescoring.rescore_entries):
        job = get_unfinished_job(challenge, step)
        if job and (pending := await_job(job, query.wait)):
            return pending
    if not (version := rescoring.get_pending_version(challenge)):
        return None
    if not (stored := CorrectionPreview.objects.filter(pk=version.pk).first()):
        message = "Not every entry was scored with the correction."
        raise InvalidRequestError(f"{message} Discard it, or retry on the Corrections page.")
    changes = list(find_label_changes(challenge, version))
    labels = [
        ChangedLabel(
            dataset=preview.changes.files.dataset,
            track=preview.changes.files.track,
            split=preview.changes.split,
            id=example.id,
            old_label=example.old_label,
            new_label=example.new_label,
        )
        for preview in preview_label_changes(changes, query.offset, query.offset + query.limit)
        for example in preview.examples
    ]
    tables = COMPARISONS_ADAPTER.validate_python(stored.tables)
    return Correction(
        status="pending",
        id=version.pk,
        changed_label_count=sum(len(each.rows) for each in changes),
        changed_labels=labels,
        changed_files=list_changed_files(challenge, version),
        failed_run_count=version.program_runs.filter(status=models.Status.FAILED).count(),
        rank_changes=[table for table in tables if table.has_changes],
    )
