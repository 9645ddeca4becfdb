"""Challenges and their data."""

from datetime import datetime
from typing import Any, Literal

from django.http import FileResponse, HttpRequest, HttpResponseBase
from django.urls import reverse
from django.utils import timezone
from ninja import Query, Router
from pydantic import BaseModel, Field

from challenge import downloads
from challenge.access import (
    Viewer,
    get_authenticated_user,
    get_current_user,
    get_viewer,
    list_visible_challenges,
)
from challenge.api.auth import TOKEN, get_request_credentials
from challenge.api.schemas import Paged, Paging, declare_download, declare_public, declare_responses
from challenge.models import Challenge, DatasetFiles
from challenge.results.data_access import require_data_access
from challenge.results.phase_summaries import PhaseSummary, list_phase_summaries
from challenge.timeline import Stage, list_released_splits
from challenge.usecases.entries.quotas import get_quota
from datasets.entry_fields import EntryField
from datasets.manifest import PartFiles
from datasets.rules import get_required_splits
from datasets.spec import OMITTED, DatasetSpec, Rules, Schedule

router = Router(tags=["challenges"], auth=TOKEN)
Layout = Literal["table", "2006"]


class Me(BaseModel):
    username: str


class ChallengeSummary(BaseModel):
    slug: str
    title: str
    summary: str
    phase: Stage = Field(description="The stage of the phase `phase_name`, or of the challenge.")
    phase_name: str | None = OMITTED  # for a challenge with one phase
    joined: bool


class TriesLeft(BaseModel):
    left: int
    resets_at: datetime | None


class DatasetInfo(BaseModel):
    """The public settings of a dataset."""

    name: str
    task: str
    metrics: list[str]
    summary: str
    grouped: bool
    layout: Layout
    splits: list[str] = Field(description="The splits that are scored.")
    id_column: str | None = Field(description="Null where predictions are matched by position.")
    target_columns: list[str]


class PhaseInfo(BaseModel):
    name: str
    title: str
    description: str = Field(description="Markdown.")
    stage: Stage = Field(description="With the values of a challenge's `phase`.")
    opens: datetime | None
    closes: datetime | None
    datasets: list[str] = Field(description="Empty while the phase is announced without data.")
    top_entrants: int | None = Field(description="How many of the previous phase may enter.")
    current: bool = Field(description="Whether a request without `phase` means this one.")


class ChallengeDetail(ChallengeSummary):
    """Apart from the title and the summary, the fields describe the selected phase."""

    phases: list[PhaseInfo] | None = OMITTED  # for a challenge with one phase
    tracks: list[str]
    datasets: list[DatasetInfo]
    schedule: Schedule
    rules: Rules
    required_splits: list[str] = Field(description="What a complete entry covers.")
    released_labels: list[str] = Field(description="The splits whose labels are a download.")
    entry_fields: list[EntryField]
    max_upload_bytes: int
    tries: TriesLeft | None = Field(description="Null for a user with no quota.")


class Announcement(BaseModel):
    at: datetime
    text: str = Field(description="Markdown.")


class DataFile(BaseModel):
    path: str
    size: int
    sha256: str | None = Field(description="Null for the zip of the 2006 layout.")
    url: str
    unpack: bool = Field(description="Whether the site made this zip of other files.")


class Download(BaseModel):
    track: str
    dataset: str
    rows: dict[str, int]
    size: int
    url: str = Field(description="All files, as one zip.")
    task: str
    layout: Layout
    splits: list[str] = Field(description="The splits that are scored.")
    id_column: str | None
    target_columns: list[str]
    train_file: str | None = Field(description="The path of the table with the training targets.")
    parts: dict[str, PartFiles] = Field(description="By split, or `all` if one file covers both.")
    files: list[DataFile]


@router.get(
    "/me", response=declare_responses(Me), operation_id="challenge_api_challenges_me", url_name="me"
)
def read_current_user(request: HttpRequest) -> Me:
    """Return the user who owns the token."""
    return Me(username=get_authenticated_user(request).username)


@router.get("/challenges", **declare_public(Paged[ChallengeSummary]))
def list_challenges(request: HttpRequest, paging: Query[Paging]) -> dict:
    viewers = list_visible_challenges(get_current_user(request))
    if (credentials := get_request_credentials(request)) and credentials.challenge_id:
        viewers = [each for each in viewers if each.challenge.root_id == credentials.challenge_id]
    return paging.build_page([_serialize_summary(viewer) for viewer in viewers])


@router.get("/challenges/{slug:slug}", **declare_public(ChallengeDetail))
def get_challenge(request: HttpRequest, slug: str) -> ChallengeDetail:
    viewer = get_viewer(request, slug)
    spec = viewer.challenge.spec
    file_sets = {file_set.dataset: file_set for file_set in viewer.challenge.file_sets}
    return ChallengeDetail(
        **_serialize_summary(viewer).model_dump(),
        phases=[_serialize_phase(each) for each in list_phase_summaries(viewer)] or None,
        tracks=spec.tracks,
        datasets=[DatasetInfo(**_describe_dataset(d, file_sets[d.name])) for d in spec.datasets],
        schedule=spec.schedule,
        rules=spec.rules,
        required_splits=list(get_required_splits(spec)),
        released_labels=list_released_splits(viewer.challenge),
        entry_fields=spec.active_fields,
        max_upload_bytes=viewer.challenge.upload_limit,
        tries=serialize_quota(viewer),
    )


@router.get("/challenges/{slug:slug}/announcements", **declare_public(Paged[Announcement]))
def list_announcements(request: HttpRequest, slug: str, paging: Query[Paging]) -> dict:
    """Newest first."""
    announcements = get_viewer(request, slug).challenge.root.announcements
    return paging.build_page(list(announcements.values("at", "text")))


@router.get("/challenges/{slug:slug}/data", response=declare_responses(Paged[Download]))
def list_data(request: HttpRequest, slug: str, paging: Query[Paging]) -> dict:
    viewer = get_viewer(request, slug)
    require_data_access(viewer)
    challenge = viewer.challenge
    return paging.build_page([_build_download(challenge, each) for each in challenge.file_sets])


@router.get("/challenges/{slug:slug}/data/{slug:track}/{slug:dataset}", **declare_download())
def download_dataset(request: HttpRequest, slug: str, track: str, dataset: str) -> HttpResponseBase:
    return downloads.serve_dataset(request, get_viewer(request, slug), track, dataset)


@router.get(
    "/challenges/{slug:slug}/data/{slug:track}/{slug:dataset}/{path:path}",
    **declare_download("application/octet-stream"),
)
def download_public_file(
    request: HttpRequest, slug: str, track: str, dataset: str, path: str
) -> HttpResponseBase:
    """One of the dataset's `files`. `Range` resumes a download."""
    return downloads.serve_public_file(request, get_viewer(request, slug), track, dataset, path)


@router.get("/challenges/{slug:slug}/sample-entry", **declare_download())
def download_sample_entry(request: HttpRequest, slug: str) -> HttpResponseBase:
    return downloads.serve_sample_entry(get_viewer(request, slug))


@router.get(
    "/challenges/{slug:slug}/starter",
    **declare_download("text/x-python", "application/octet-stream"),
)
def download_starter(request: HttpRequest, slug: str, notebook: bool = False) -> FileResponse:
    """A script that trains a simple model and writes an entry. Tables also have a notebook."""
    serve = downloads.serve_starter_notebook if notebook else downloads.serve_starter_script
    return serve(request, get_viewer(request, slug))


@router.get("/challenges/{slug:slug}/labels", **declare_download())
def download_released_labels(request: HttpRequest, slug: str) -> HttpResponseBase:
    return downloads.serve_labels(get_viewer(request, slug))


def serialize_quota(viewer: Viewer) -> TriesLeft | None:
    quota = get_quota(viewer.challenge, viewer.entrant, timezone.now())
    return TriesLeft(left=quota.remaining_entry_count, resets_at=quota.resets_at) if quota else None


def _serialize_summary(viewer: Viewer) -> ChallengeSummary:
    spec = viewer.challenge.spec
    return ChallengeSummary(
        slug=spec.slug,
        title=spec.title,
        summary=spec.summary,
        phase=viewer.stage,
        phase_name=viewer.challenge.phase_name,
        joined=viewer.is_active_member,
    )


def _serialize_phase(summary: PhaseSummary) -> PhaseInfo:
    phase = summary.phase
    fields = {key: getattr(phase, key) for key in PhaseInfo.model_fields if hasattr(phase, key)}
    fields |= {"title": phase.label, "stage": summary.stage, "current": summary.is_current}
    return PhaseInfo(**fields)


def _describe_dataset(dataset: DatasetSpec, file_set: DatasetFiles) -> dict[str, Any]:
    """An allowlist, since the other settings describe secret files."""
    return dataset.model_dump(include={"name", "task", "metrics", "summary", "grouped"}) | {
        "layout": "table" if dataset.is_table else "2006",
        "splits": dataset.scored_splits,
        "id_column": file_set.manifest.id_column,
        "target_columns": file_set.manifest.target_columns,
    }


def _build_download(challenge: Challenge, file_set: DatasetFiles) -> Download:
    manifest, key = file_set.manifest, [challenge.slug, file_set.track, file_set.dataset]
    files = [
        DataFile(url=reverse("api:download_public_file", args=[*key, file.path]), **vars(file))
        for file in manifest.files
    ]
    return Download(
        **_describe_dataset(challenge.spec.get_dataset(file_set.dataset), file_set),
        track=file_set.track,
        dataset=file_set.dataset,
        rows=file_set.rows,
        size=file_set.size,
        url=reverse("api:download_dataset", args=key),
        train_file=manifest.train_file,
        parts=manifest.parts,
        files=files,
    )
