"""One page for each settings section, and challenge deletion."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from challenge.access import Viewer
from challenge.forms.datetimes import get_browser_zone
from challenge.forms.metrics import MetricsForm
from challenge.forms.schedule import ScheduleForm
from challenge.forms.settings import AccessForm, DeletionForm, GeneralForm, RulesForm
from challenge.forms.settings_base import SectionForm, add_settings_errors
from challenge.timeline import has_opened
from challenge.usecases.challenges import configuration
from challenge.usecases.challenges.deletion import count_deleted_rows, delete_challenge
from challenge.views.helpers import (
    add_errors_to_form,
    get_share_url,
    render_page,
    require_organizer,
)
from client.errors import InputError


@require_organizer
def edit_general(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    form = GeneralForm(viewer.challenge, request.POST or None)
    return handle_section_form(request, viewer, form, "general")


@require_organizer
def edit_schedule(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    form = ScheduleForm(viewer.challenge, request.POST or None, get_browser_zone(request))
    return handle_section_form(request, viewer, form, "schedule")


@require_organizer
def edit_rules(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    form = RulesForm(viewer.challenge, request.POST or None)
    return handle_section_form(request, viewer, form, "rules")


@require_organizer
def edit_metrics(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    form = MetricsForm(viewer.challenge, request.POST or None)
    return handle_section_form(request, viewer, form, "metrics")


@require_organizer
def edit_access(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    form = AccessForm(viewer.challenge, request.POST or None)
    link = get_share_url(request, viewer.challenge)
    return handle_section_form(request, viewer, form, "access", link=link)


def handle_section_form(
    request: HttpRequest,
    viewer: Viewer,
    form: SectionForm,
    template: str,
    next_url: str = "",
    **context: object,
) -> HttpResponse:
    """Show or save a section's form. An htmx request only re-renders it."""
    challenge = viewer.challenge
    if "HX-Request" not in request.headers and form.is_valid():
        accepted = request.POST.get("accepted", "").splitlines()
        values = form.get_submitted_values()
        try:
            changed = configuration.edit_section(
                challenge, viewer.user, form.section, form.original, values, accepted
            )
        except configuration.EditConflictError as conflict:
            form.original |= (
                conflict.current_values
            )  # the next save overwrites the conflicting values
            context["theirs"] = {
                form[key].label if key in form.fields else key: value
                for key, value in conflict.current_values.items()
            }
        except configuration.UnconfirmedChangeError as unconfirmed:
            context |= {"effects": unconfirmed.effects, "accepted": "\n".join(unconfirmed.effects)}
        except InputError as error:
            add_settings_errors(form, error)
        else:
            messages.success(request, "Saved." if changed else "Nothing was changed.")
            return redirect(next_url or request.path)
    context |= {"form": form, "has_opened": has_opened(challenge)}
    return render_page(request, viewer, f"manage/settings/{template}", **context)


@require_organizer
def confirm_challenge_deletion(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    challenge, counts = viewer.challenge, count_deleted_rows(viewer.challenge)
    form = DeletionForm(challenge, request.POST or None, counts["entries"])
    if form.is_valid():
        with add_errors_to_form(form):
            delete_challenge(challenge, viewer.user, form.cleaned_data["entries"])
            messages.success(request, f"{challenge} is deleted.")
            return redirect("home")
    return render_page(request, viewer, "manage/delete", form=form, counts=counts)
