"""API operations that check, submit, read and update entries."""

from datetime import datetime
from typing import Annotated, Literal

from django.http import HttpRequest, HttpResponseBase
from ninja import Form, Header, Query, Router, Status, UploadedFile
from ninja.params.functions import File as FileParam
from pydantic import BaseModel, Field

from challenge import downloads
from challenge.access import get_entry, get_submitting_viewer, get_viewer
from challenge.api.auth import TOKEN
from challenge.api.challenges import TriesLeft, serialize_quota
from challenge.api.schemas import (
    Paged,
    Paging,
    Text,
    declare_download,
    declare_public,
    declare_responses,
)
from challenge.connections import open_read_transaction
from challenge.forms.participants import (
    MAX_KEY_LENGTH,
    MAX_METHOD_LENGTH,
    MAX_NAME_LENGTH,
    parse_upload,
)
from challenge.models import Challenge
from challenge.results.entry_fields import Values
from challenge.results.entry_lists import AllEntries, OwnEntries
from challenge.results.entry_reports import EntryReport, build_entry_report
from challenge.results.hidden_test_results import VisibleResults
from challenge.upload_limits import get_entry_limit, limit_upload
from challenge.usecases.entries import format_checks, submission
from datasets.spec import OMITTED
from scoring.standings import EntryKind, Results

router = Router(tags=["entries"], auth=TOKEN)
Files = Annotated[
    list[UploadedFile], FileParam(..., min_length=1, description="An archive, or loose files.")
]


class Tracks(BaseModel):
    track: str = Field(
        "",
        description="Needed where there are several. "
        "A further field `track.DATASET` overrides it for one dataset.",
    )


class NewEntry(Tracks):
    name: Text = Field("", max_length=MAX_NAME_LENGTH)
    method: Text = Field("", max_length=MAX_METHOD_LENGTH)


class RequestKey(BaseModel):
    idempotency_key: Text = Field(
        "",
        alias="Idempotency-Key",
        max_length=MAX_KEY_LENGTH,
        description="A repeated request with the same key returns the first one's entry.",
    )


class EntryChange(BaseModel):
    name: Text | None = Field(None, min_length=1, max_length=MAX_NAME_LENGTH)
    method: Text | None = Field(None, max_length=MAX_METHOD_LENGTH)
    picked: bool | None = None


class EntryFilter(Paging):
    mine: bool = Field(False, description="Only your own entries, unscored ones included.")


class EntryName(BaseModel):
    id: int
    name: str


class CheckedEntry(BaseModel):
    complete: bool
    missing: list[str]
    splits: dict[str, list[str]] = Field(description="What was found, by dataset.")
    ignored: list[str]
    pushes_out: EntryName | None = Field(description="The counted entry that it would replace.")
    has_programs: bool = Field(description="If true, a scoring program checks the content later.")
    tries: TriesLeft | None


class EntryDetail(EntryName):
    status: Literal["queued", "scoring", "scored", "failed"]
    challenge: str
    phase: str | None = OMITTED  # its name. Omitted for a challenge with one phase
    entrant: str
    kind: EntryKind
    method: str
    received: datetime
    sha256: str
    tracks: dict[str, str]
    complete: bool
    missing: list[str]
    fields: Values = Field(description="Those that are filled in, and that you may read.")
    missing_fields: list[str] = Field(description="Those that the final ranking requires.")
    counted: bool
    reason: str = Field(description="Why it counts, or does not.")
    error: str
    results: Results = Field(description="By dataset, split and metric.")
    error_bars: Results = Field(
        description="Half the width of each result's 95% interval. "
        "A result with no tested interval is left out."
    )


class AcceptedEntry(EntryDetail):
    ignored: list[str]
    tries: TriesLeft | None


@router.post(
    "/challenges/{slug:slug}/check", response=declare_responses(CheckedEntry), url_name="check"
)
@limit_upload(get_entry_limit)
def check_entry(request: HttpRequest, slug: str, file: Files, form: Form[Tracks]) -> CheckedEntry:
    """Check the format. This uses no quota and reads no secret label."""
    viewer = get_viewer(request, slug)
    check = format_checks.check_format(viewer, parse_upload(request, {}))
    displaced = check.displaced_entry
    return CheckedEntry(
        complete=not check.missing,
        missing=check.missing,
        splits=check.splits,
        ignored=check.ignored,
        pushes_out=EntryName(id=displaced.pk, name=displaced.name) if displaced else None,
        has_programs=check.has_programs,
        tries=serialize_quota(viewer),
    )


@router.post(
    "/challenges/{slug:slug}/entries",
    response=declare_responses(AcceptedEntry, 201),
    url_name="entries",
)
@limit_upload(get_entry_limit)
def submit_entry(
    request: HttpRequest, slug: str, file: Files, form: Form[NewEntry], key: Header[RequestKey]
) -> Status:
    """Submit an entry. 403: closed or not joined. 422: invalid files. 429: quota exhausted.

    A text or a file in `field.NAME` fills in one of the challenge's `entry_fields`.
    """
    viewer = get_submitting_viewer(request, slug, key.idempotency_key)
    fields = {"name": form.name, "method": form.method, "idempotency_key": key.idempotency_key}
    entry = submission.submit_as_viewer(viewer, parse_upload(request, fields))
    detail = _serialize_entry(build_entry_report(VisibleResults(viewer), entry), viewer.challenge)
    accepted = AcceptedEntry(**dict(detail), ignored=entry.ignored, tries=serialize_quota(viewer))
    return Status(201, accepted)


@router.get(
    "/challenges/{slug:slug}/entries", url_name="entries", **declare_public(Paged[EntryDetail])
)
def list_entries(request: HttpRequest, slug: str, query: Query[EntryFilter]) -> dict:
    """Newest first, development entries included."""
    results = VisibleResults(get_viewer(request, slug))
    with open_read_transaction():
        reports = OwnEntries(results) if query.mine else AllEntries(results)
        page = query.build_page(reports)
    return page | {
        "items": [_serialize_entry(report, results.challenge) for report in page["items"]]
    }


@router.get("/entries/{int:entry_id}", url_name="entry", **declare_public(EntryDetail))
def read_entry(request: HttpRequest, entry_id: int) -> EntryDetail:
    viewer, entry = get_entry(request, entry_id)
    report = build_entry_report(VisibleResults(viewer), entry)
    return _serialize_entry(report, viewer.challenge)


@router.patch("/entries/{int:entry_id}", response=declare_responses(EntryDetail), url_name="entry")
def change_entry(request: HttpRequest, entry_id: int, change: EntryChange) -> EntryDetail:
    """403: the entry is part of the published results. 422: the name is blank."""
    submission.update_entry(*get_entry(request, entry_id), **change.model_dump())
    return read_entry(request, entry_id)


@router.get("/entries/{int:entry_id}/file", **declare_download("application/octet-stream"))
def download_entry(request: HttpRequest, entry_id: int) -> HttpResponseBase:
    return downloads.serve_entry_file(request, *get_entry(request, entry_id))


def _serialize_entry(report: EntryReport, challenge: Challenge) -> EntryDetail:
    entry = report.entry
    return EntryDetail(
        id=entry.pk,
        name=entry.name,
        status=entry.state,  # type: ignore[arg-type]
        challenge=challenge.spec.slug,
        phase=challenge.phase_name,
        entrant=report.entrant,
        kind=report.kind,
        method=entry.method,
        received=entry.received_at,
        sha256=entry.sha256,
        tracks=entry.tracks,
        complete=not report.missing,
        missing=report.missing,
        fields=report.fields,
        missing_fields=report.missing_fields,
        counted=report.counted,
        reason=report.reason,
        error=entry.error,
        results=report.results,
        error_bars=report.error_bars,
    )
