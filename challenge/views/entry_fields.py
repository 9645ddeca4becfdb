"""The pages that fill in an entry's fields, and that define them."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_safe

from challenge import downloads
from challenge.access import Viewer, get_entry
from challenge.forms import entry_fields as forms
from challenge.results.entry_fields import filter_counted_entries, load_entry_values
from challenge.upload_limits import get_attachment_limit, limit_upload
from challenge.usecases.entries.field_edits import update_fields
from challenge.usecases.entries.submission import check_entry_editable
from challenge.views.helpers import add_errors_to_form, render_page, require_organizer
from challenge.views.manage.settings import handle_section_form


@login_required
@limit_upload(get_attachment_limit)
def edit_field_values(request: HttpRequest, entry_id: int) -> HttpResponse:
    viewer, entry = get_entry(request, entry_id)
    viewer.require_owner(entry)
    challenge = viewer.challenge
    check_entry_editable(challenge, entry)
    fields, (values, _) = challenge.spec.active_fields, load_entry_values(viewer, [entry])[entry.pk]
    form = forms.FieldValuesForm(fields, values, request.POST if request.method == "POST" else None)
    if form.is_valid():
        with add_errors_to_form(form):
            inputs = forms.parse_edited_inputs(request, values, fields)
            update_fields(viewer, entry, inputs, "fill_counted" in request.POST)
            messages.success(request, "Saved.")
            return redirect(entry)
    others = filter_counted_entries(challenge, entry.entrant_id).exclude(pk=entry.pk)
    has_others = not challenge.published_at and others.exists()
    context = {"entry": entry, "form": form, "has_other_counted": has_others}
    return render_page(request, viewer, "edit_fields", **context)


@require_safe
def download_attachment(request: HttpRequest, entry_id: int, name: str) -> HttpResponseBase:
    return downloads.serve_field_attachment(request, *get_entry(request, entry_id), name)


@require_organizer
def define_fields(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    form = forms.FieldDefinitionForm(viewer.challenge, request.POST or None)
    rows = [
        (field, forms.TYPE_LABELS[field.type], forms.VISIBILITY_LABELS[field.visibility])
        for field in viewer.challenge.spec.entry_fields
    ]
    return handle_section_form(request, viewer, form, "entry_fields", rows=rows, save="Add")


@require_organizer
def define_field(request: HttpRequest, viewer: Viewer, name: str) -> HttpResponse:
    form = forms.FieldDefinitionForm(viewer.challenge, request.POST or None, name)
    if form.original.get(name) is None:
        raise Http404
    next_url = reverse("define_fields", args=[viewer.challenge.slug])
    return handle_section_form(request, viewer, form, "entry_fields", next_url, name=name)
