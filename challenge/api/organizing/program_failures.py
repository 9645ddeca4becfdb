"""The failures of a scoring program: listing, rescoring and excluding them."""

from typing import Annotated

from django.http import HttpRequest
from ninja import Form, Query, Router
from pydantic import BaseModel, Field

from challenge.access import get_organizer
from challenge.api.auth import ORGANIZER_TOKEN
from challenge.api.schemas import Paged, Paging, declare_responses
from challenge.results.program_runs import RunReport, build_run_reports
from challenge.usecases.entries.retries import retry_program_failures
from challenge.usecases.programs import failures

router = Router(tags=["organizing"], auth=ORGANIZER_TOKEN)
PATH = "/challenges/{slug:slug}/failed-runs"
RunId = Annotated[int, Field(ge=1, le=10**15)]


class FailedRun(BaseModel):
    id: int
    entry: int
    entrant: str
    split: str
    is_excluded: bool
    reports: list[RunReport] = Field(description="Of the datasets that failed.")


class Rescoring(BaseModel):
    run: list[RunId] = Field([], description="By default, all that are not excluded.")


class Exclusion(BaseModel):
    run: list[RunId] = Field(min_length=1)


class AffectedCount(BaseModel):
    count: int


@router.get(PATH, response=declare_responses(Paged[FailedRun]))
def list_failed_runs(request: HttpRequest, slug: str, paging: Query[Paging]) -> dict:
    """The failed runs of scored entries. Each blocks publication unless it is excluded."""
    viewer = get_organizer(request, slug)
    runs = failures.filter_failed_runs(viewer.challenge).order_by("pk")
    items = [
        FailedRun(
            id=run.pk,
            entry=run.entry_id,
            entrant=run.entry.entrant.name,
            split=run.split,
            is_excluded=run.is_excluded,
            reports=[each for each in build_run_reports(viewer, run) if each.status == run.status],
        )
        for run in paging.slice_items(runs.select_related("entry__entrant"))
    ]
    return {"count": runs.count(), "items": items}


@router.post(f"{PATH}/rescore", response=declare_responses(AffectedCount))
def rescore_runs(request: HttpRequest, slug: str, form: Form[Rescoring]) -> AffectedCount:
    """Enqueue the runs again, which also undoes an exclusion."""
    viewer = get_organizer(request, slug)
    count = failures.rescore_runs(viewer.challenge, form.run or None, viewer.user)
    return AffectedCount(count=count)


@router.post(f"{PATH}/exclude", response=declare_responses(AffectedCount))
def exclude_runs(request: HttpRequest, slug: str, form: Form[Exclusion]) -> AffectedCount:
    """Leave each run's entry out of the ranking on that split."""
    viewer = get_organizer(request, slug)
    return AffectedCount(count=failures.exclude_runs(viewer.challenge, form.run, viewer.user))


@router.post(
    "/challenges/{slug:slug}/failed-entries/rescore", response=declare_responses(AffectedCount)
)
def rescore_failed_entries(request: HttpRequest, slug: str) -> AffectedCount:
    """Enqueue every failed entry that needs a scoring program, as after replacing the program."""
    viewer = get_organizer(request, slug)
    return AffectedCount(count=retry_program_failures(viewer.challenge, viewer.user))
