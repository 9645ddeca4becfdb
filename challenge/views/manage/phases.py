"""A challenge's phases: announcing, editing, adding data and deleting."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from challenge.access import Viewer, get_authenticated_user
from challenge.forms.datetimes import get_browser_zone
from challenge.forms.phases import (
    AnnouncedPhaseForm,
    NewPhaseForm,
    OutlineForm,
    PhaseDataForm,
    build_phase_name,
)
from challenge.models import Challenge
from challenge.phases import get_whole_spec
from challenge.queue.jobs import filter_jobs
from challenge.timeline import Stage, get_stage
from challenge.upload_limits import get_data_limit, limit_upload
from challenge.usecases.challenges import phase_data, phase_editing, uploaded_directories
from challenge.usecases.staging import MAX_FILE_BYTES
from challenge.views.helpers import add_errors_to_form, render_page, require_organizer
from datasets.phases import resolve_phases
from datasets.spec import PhaseSpec


@require_organizer
def show_phases(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    challenge = viewer.challenge
    phases = resolve_phases(get_whole_spec(challenge))
    form = NewPhaseForm(challenge, phases[-1], request.POST or None, get_browser_zone(request))
    if form.is_valid():
        values = dict(form.cleaned_data)
        values["name"] = build_phase_name(values["title"], f"phase-{len(phases) + 1}")
        title = values.pop("first_title", None)
        first = {"name": build_phase_name(title, "phase-1"), "title": title} if title else None
        with add_errors_to_form(form):
            phase_editing.announce_phase(challenge, viewer.user, values, first)
            messages.success(request, "The phase is announced. It opens once it has data.")
            return redirect("edit_phase", challenge.spec.slug, values["name"])
    job = filter_jobs(challenge.root, uploaded_directories.load_upload).last()
    context = {"form": form, "last_job": job, "max_bytes": MAX_FILE_BYTES}
    return render_page(request, viewer, "manage/phases", **context)


@require_POST
@require_organizer
@limit_upload(get_data_limit)
def reload_directory(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    job = uploaded_directories.start_load(
        get_authenticated_user(request),
        request.FILES.getlist("file"),
        request.POST.getlist("upload"),
        viewer.challenge.root,
        accept_leaks="accept_leaks" in request.POST,
        is_confirmed="confirm" in request.POST,
    )
    return redirect(job)


@require_organizer
@limit_upload(get_data_limit)
def edit_phase(request: HttpRequest, viewer: Viewer, name: str) -> HttpResponse:
    challenge = viewer.challenge
    for row in challenge.phases:
        if row.spec.phase.name == name:
            return _edit_row(request, viewer, row)
    for phase in challenge.announced:
        if phase.name == name:
            return _edit_announced(request, viewer, phase)
    raise Http404


def _edit_row(request: HttpRequest, viewer: Viewer, row: Challenge) -> HttpResponse:
    phase = row.spec.phase
    if "delete" in request.POST:
        phase_editing.delete_phase(row, viewer.user)
        return _redirect_to_list(request, row, "The phase is deleted.")
    if "open" in request.POST:
        phase_editing.open_phase(row, viewer.user)
        return _redirect_to_list(request, row, "The phase is open.")
    initial = {"title": phase.label, "description": phase.description}
    form = OutlineForm(request.POST or None, initial=initial | {"top_entrants": phase.top_entrants})
    if not row.parent_id:
        del form.fields["top_entrants"]
    if form.is_valid():
        with add_errors_to_form(form):
            phase_editing.edit_outline(row, viewer.user, form.cleaned_data)
            return _redirect_to_list(request, row, "Saved.")
    can_delete = not phase_editing.get_deletion_blocker(row)
    context = {"form": form, "edited": phase, "row": row, "can_delete": can_delete}
    context["can_open"] = get_stage(row) is Stage.UPCOMING
    return render_page(request, viewer, "manage/phase", **context)


def _edit_announced(request: HttpRequest, viewer: Viewer, phase: PhaseSpec) -> HttpResponse:
    challenge, user, data = viewer.challenge, get_authenticated_user(request), request.POST or None
    if "delete" in request.POST:
        phase_editing.edit_announced_phase(challenge, user, phase.name, None)
        return _redirect_to_list(request, challenge, "The phase is deleted.")
    has_data = "add_data" in request.POST
    form = AnnouncedPhaseForm(phase, None if has_data else data, get_browser_zone(request))
    data_form = PhaseDataForm(challenge.phases[-1], data if has_data else None)
    if form.is_valid():
        with add_errors_to_form(form):
            phase_editing.edit_announced_phase(challenge, user, phase.name, form.cleaned_data)
            return _redirect_to_list(request, challenge, "Saved.")
    files = [request.FILES.getlist(key) for key in ("ground_truth", "public_files")]
    if data_form.is_valid():
        if files[0]:
            options = data_form.cleaned_data
            return redirect(
                phase_data.start_data_import(challenge, user, phase.name, *files, **options)
            )
        data_form.add_error(None, "Choose the file with the ground truth.")
    jobs = filter_jobs(challenge.root, phase_data.import_phase_data)
    context = {
        "form": form,
        "data_form": data_form,
        "edited": phase,
        "can_delete": True,
        "is_next": phase == challenge.announced[0],
        "is_due": bool(phase.opens and phase.opens <= viewer.request_time),
        "last_job": jobs.filter(arguments__name=phase.name).last(),
    }
    return render_page(request, viewer, "manage/phase", **context)


def _redirect_to_list(request: HttpRequest, challenge: Challenge, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect("phases", challenge.spec.slug)
