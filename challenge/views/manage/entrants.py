"""One entrant: its entries, extension, extra quota and disqualification."""

from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone

from challenge.access import Viewer
from challenge.forms.datetimes import get_browser_zone
from challenge.forms.members import ExtensionForm, ExtraQuotaForm, ReasonForm
from challenge.models import Challenge, Entrant, User
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.leaderboards import Column, get_columns
from challenge.timeline import is_in_extension
from challenge.usecases.entries.quotas import get_quota_usage
from challenge.usecases.people import entrants
from challenge.views.helpers import (
    ENTRY_PAGE_SIZE,
    add_errors_to_form,
    paginate_items,
    render_page,
    require_organizer,
)
from scoring.split_names import SPLIT_LABELS

FORM_CLASSES: dict[str, type[Form]] = {
    "extend": ExtensionForm,
    "unextend": Form,
    "end": Form,
    "tries": ExtraQuotaForm,
    "disqualify": ReasonForm,
    "reinstate": ReasonForm,
}


@require_organizer
def edit_entrant(request: HttpRequest, viewer: Viewer, entrant_id: int) -> HttpResponse:
    challenge, action = viewer.challenge, request.POST.get("action", "")
    entrant = get_object_or_404(entrants.get_active_entrants(challenge), pk=entrant_id)
    zone = challenge.spec.schedule.time_zone or get_browser_zone(request)
    initial = {"zone": zone, "extra_quota": entrant.extra_quota}
    forms = {
        name: form_class(request.POST if action == name else None, initial=initial)
        for name, form_class in FORM_CLASSES.items()
    }
    if action in forms and forms[action].is_valid():
        with add_errors_to_form(forms[action]):
            _apply_action(action, entrant, forms[action].cleaned_data, viewer.user)
            messages.success(request, "Saved, and written in the log.")
            return redirect(request.path)
    toggle = "reinstate" if entrant.disqualified_for else "disqualify"
    # The page may no longer have the posted form, if another organizer acted first.
    is_form_shown = action == "tries" or not (
        challenge.published_at
        or (FORM_CLASSES.get(action) is ReasonForm and action != toggle)
        or (action == "end" and not entrant.extended_until)
    )
    if action in forms and not is_form_shown:
        for error in forms[action].non_field_errors():
            messages.error(request, f"Nothing was changed. {error}")
    entries = entrant.entries.select_related("sender").order_by("-received_at", "-pk")
    page = paginate_items(request, entries.defer("method"), ENTRY_PAGE_SIZE)
    scores = VisibleResults(viewer).get_scores([e.pk for e in page], with_error_bars=False)
    context = {
        "entrant": entrant,
        "members": entrant.memberships.select_related("user").order_by("pk"),
        "used": get_quota_usage(entrant, timezone.now()),
        "page": page,
        "entries": [(entry, scores.get(entry.pk)) for entry in page],
        "columns": _list_columns(challenge),
        "forms": forms,
        "is_in_extension": is_in_extension(challenge, entrant),
        "toggle": toggle,
        "toggle_form": forms[toggle],
    }
    return render_page(request, viewer, "manage/entrant", **context)


def _apply_action(action: str, entrant: Entrant, data: dict[str, Any], by: User | None) -> None:
    if action == "tries":
        entrants.set_extra_quota(entrant, data["extra_quota"], by)
    elif action in ("disqualify", "reinstate"):
        entrants.set_disqualified(entrant, action == "disqualify", data["reason"], by)
    elif action == "end":
        entrants.end_extension(entrant, by)
    else:
        entrants.extend_deadline(entrant, data.get("until"), by)


def _list_columns(challenge: Challenge) -> list[Column]:
    """One dataset's ranking metric on each split, or each dataset's on the final split."""
    rules = challenge.scheme
    is_single = len(rules.metrics) == 1
    columns = (
        [get_columns(rules, split)[0] for split in rules.splits]
        if is_single
        else get_columns(rules, rules.final_split)
    )
    return [replace(c, heading=f"{c.heading}, {SPLIT_LABELS[c.split]}") for c in columns]
