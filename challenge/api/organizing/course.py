"""A course's roster and gradebook."""

from typing import Literal

from django.http import HttpRequest, HttpResponseBase
from ninja import Form, Query, Router, UploadedFile
from pydantic import BaseModel, Field

from challenge import organizer_downloads
from challenge.access import get_organizer
from challenge.api.auth import ORGANIZER_TOKEN
from challenge.api.organizing.schemas import CONFIRMATION_ADVICE, Confirmation
from challenge.api.schemas import Paged, Paging, declare_download, declare_responses
from challenge.files.client_files import get_site_url
from challenge.files.roster_files import read_roster
from challenge.results.grading import GradingOptions
from challenge.usecases.people.roster_import import import_roster, plan_import
from client.errors import CombinedError, Problem

router = Router(tags=["organizing"], auth=ORGANIZER_TOKEN)


class RosterOptions(Confirmation):
    preview: bool = Field(False, description="Reports the changes, and imports nothing.")


class RosterImport(BaseModel):
    imported: bool
    added: int
    updated: int
    unchanged: int
    conflicts: list[Problem] = Field(description="Rows that match a student of another name.")
    notes: list[str] = Field(description="The lines that are left out.")


class RosterStudent(BaseModel):
    name: str
    email: str
    student_id: str
    username: str | None = Field(description="Null until the student has joined.")
    link: str | None = Field(description="The personal link to join with, until it is used.")


class GradebookQuery(GradingOptions):
    format: Literal["csv", "canvas", "moodle"] = "csv"
    split: str = Field("", description="By default, that of the final ranking.")


@router.post(
    "/challenges/{slug:slug}/roster", response=declare_responses(RosterImport), url_name="roster"
)
def upload_roster(
    request: HttpRequest, slug: str, file: UploadedFile, form: Form[RosterOptions]
) -> RosterImport:
    """Add new students and update known ones. Nobody is removed."""
    viewer, name = get_organizer(request, slug), file.name or "roster"
    challenge = viewer.challenge.root
    rows, notes = read_roster(file.read(), name)
    plan = plan_import(challenge, rows, name)
    conflicts = [
        Problem(
            f"{c.row.name} would get the link, account and grades of {c.student}.", name, c.row.line
        )
        for c in plan.conflicts
    ]
    if not form.preview:
        if conflicts and not form.confirm:
            raise CombinedError([*conflicts, Problem(CONFIRMATION_ADVICE)])
        lines = [each.row.line for each in plan.conflicts]
        import_roster(
            challenge, rows, name, viewer.user, confirmed_lines=lines, previewed_digest=plan.digest
        )
    return RosterImport(
        imported=not form.preview,
        added=len(plan.additions),
        updated=len(plan.updates),
        unchanged=plan.unchanged_count,
        conflicts=conflicts,
        notes=notes,
    )


@router.get(
    "/challenges/{slug:slug}/roster",
    response=declare_responses(Paged[RosterStudent]),
    url_name="roster",
)
def list_students(request: HttpRequest, slug: str, paging: Query[Paging]) -> dict:
    students = get_organizer(request, slug).challenge.root.students.all()
    site_url = get_site_url(request)
    items = [
        RosterStudent(
            name=student.name,
            email=student.email,
            student_id=student.number,
            username=student.membership.user.username if student.membership else None,
            link=None if student.membership else site_url + student.get_absolute_url(),
        )
        for student in paging.slice_items(students.select_related("membership__user"))
    ]
    return {"count": students.count(), "items": items}


@router.get(
    "/challenges/{slug:slug}/gradebook", url_name="gradebook", **declare_download("text/csv")
)
def download_gradebook(
    request: HttpRequest, slug: str, query: Query[GradebookQuery]
) -> HttpResponseBase:
    """`csv` has every result. `canvas` and `moodle` have points, which the other fields set."""
    viewer = get_organizer(request, slug)
    return organizer_downloads.serve_gradebook(viewer, query.split, query.format, query)
