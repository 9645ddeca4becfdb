"""A course's roster, its personal links and its gradebook."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from challenge.access import Viewer
from challenge.files.client_files import get_site_url
from challenge.files.roster_files import parse_roster, read_roster_table
from challenge.forms.rosters import RosterColumnsForm, RosterHeaderForm, RosterUploadForm
from challenge.models import Student
from challenge.organizer_downloads import serve_csv, serve_gradebook
from challenge.results.gradebook import get_score_definition
from challenge.usecases.people import rosters
from challenge.usecases.people.roster_import import (
    filter_staged_rosters,
    import_roster,
    plan_import,
    stage_roster,
)
from challenge.usecases.staging import delete_staged_files
from challenge.views.confirmation import is_confirmed, render_confirmation
from challenge.views.helpers import (
    add_errors_to_form,
    get_posted_id,
    paginate_items,
    render_page,
    require_organizer,
)
from client.errors import Problem, collect_errors
from scoring.tables import read_first_rows


@require_organizer
def show_course(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    if "roster" in request.GET:
        return _preview_roster(request, viewer)
    is_post = request.method == "POST"
    form = RosterUploadForm(request.POST, request.FILES) if is_post else RosterUploadForm()
    if form.is_valid():
        with add_errors_to_form(form):
            staged = stage_roster(viewer.challenge, form.cleaned_data["file"])
            return redirect(f"{request.path}?roster={staged.pk}")
    students = viewer.challenge.root.students.select_related("membership__user")
    rules = viewer.challenge.scheme
    context = {
        "form": form,
        "scores": {split: get_score_definition(rules, split) for split in reversed(rules.splits)},
        "final": get_score_definition(rules, rules.final_split),
        "sends_mail": settings.SENDS_MAIL,
        "page": paginate_items(request, students),
        "waiting": students.filter(membership=None).count(),
    }
    return render_page(request, viewer, "manage/course", **context)


@require_POST
@require_organizer
def mail_links(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    if not is_confirmed(request):
        count = viewer.challenge.root.students.filter(membership=None).exclude(email="").count()
        effect = (
            f"{count:,} student{pluralize(count)} who ha{pluralize(count, 's,ve')} not joined "
            "will get a message, even if you sent one before."
        )
        return _confirm_action(request, viewer, "E-mail the links?", effect, "Send the messages")
    count = rosters.mail_links(viewer.challenge, viewer.user)
    messages.success(request, f"Links on their way: {count}.")
    return redirect("course", viewer.challenge.slug)


@require_POST
@require_organizer
def renew_link(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    student = _get_student(request, viewer)
    if not is_confirmed(request):
        effect = f"The present link stops working. {_describe_detached_account(student)}"
        question = f"Give {student} a new link?"
        return _confirm_action(request, viewer, question, effect, "Make a new link")
    rosters.renew_link(student, viewer.user)
    messages.success(request, f"{student} has a new link. Download the links, and send it.")
    return redirect("course", viewer.challenge.slug)


@require_POST
@require_organizer
def remove_student(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    student = _get_student(request, viewer)
    if not is_confirmed(request):
        effect = f"The link stops working. {_describe_detached_account(student)}"
        question = f"Remove {student} from the roster?"
        return _confirm_action(request, viewer, question, effect, "Remove the student")
    rosters.remove_student(student, viewer.user)
    messages.success(request, f"{student} is off the roster. Any account and entries are kept.")
    return redirect("course", viewer.challenge.slug)


@require_safe
@require_organizer
def download_links(request: HttpRequest, viewer: Viewer) -> HttpResponseBase:
    unjoined, site_url = (
        viewer.challenge.root.students.filter(membership=None),
        get_site_url(request),
    )
    headings = ["name", "email", "student_id", "link"]
    rows = [[s.name, s.email, s.number, site_url + s.get_absolute_url()] for s in unjoined]
    # Canvas's export has no addresses, but a mail merge can often derive them from login ids.
    login_ids = [(s.canvas_cells or {}).get("SIS Login ID", "") for s in unjoined]
    if any(login_ids):
        headings.append("login_id")
        rows = [[*row, login_id] for row, login_id in zip(rows, login_ids, strict=True)]
    filename = f"{viewer.challenge.slug}-links.csv"
    return serve_csv(headings, rows, filename)


@require_safe
@require_organizer
def download_gradebook(request: HttpRequest, viewer: Viewer) -> HttpResponseBase:
    return serve_gradebook(viewer, request.GET.get("split", ""))


def _confirm_action(
    request: HttpRequest, viewer: Viewer, question: str, effect: str, button: str
) -> HttpResponse:
    cancel_url = reverse("course", args=[viewer.challenge.slug])
    return render_confirmation(request, viewer, question, [effect], button, cancel_url)


def _describe_detached_account(student: Student) -> str:
    if not student.membership:
        return ""
    return (
        f"The account {student.membership.user} keeps its entries, but they no longer count "
        f"towards the grade of {student} in the gradebook."
    )


def _get_student(request: HttpRequest, viewer: Viewer) -> Student:
    return get_object_or_404(viewer.challenge.root.students, pk=get_posted_id(request, "student"))


def _preview_roster(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    """Select the header and columns of a staged roster, then import or discard it."""
    challenge, data = viewer.challenge, request.POST.dict()
    staged_by_id = {str(each.pk): each for each in filter_staged_rosters(challenge)}
    if not (staged := staged_by_id.get(request.GET["roster"])):
        messages.warning(request, "That roster was imported or discarded, or it has expired.")
        return redirect("course", challenge.slug)
    if "discard" in data:
        delete_staged_files([staged])
        return redirect("course", challenge.slug)

    with staged.file.open() as stream:
        content, file = stream.read(), staged.name
    header_form = RosterHeaderForm(read_first_rows(content, file), data)
    problems: list[Problem] = []
    context: dict[str, Any] = {"file": file, "header_form": header_form, "problems": problems}
    with collect_errors(problems):  # the page shows each step before the one that failed
        context["table"] = table = read_roster_table(content, file, header_form.get_header_line())
        context["columns_form"] = columns_form = RosterColumnsForm(table, data)
        rows, context["notes"] = parse_roster(table, columns_form.get_columns(), file)
        context["plan"] = plan_import(challenge, rows, file)
        if "import" in data:
            confirmed = {row.line for row in rows if f"same_person_{row.line}" in data}
            summary = import_roster(
                challenge,
                rows,
                file,
                viewer.user,
                confirmed_lines=confirmed,
                previewed_digest=data["import"],
            )
            delete_staged_files([staged])
            messages.success(request, summary)
            return redirect("course", challenge.slug)
    return render_page(request, viewer, "manage/roster_preview", **context)
