"""The upload page and its format check."""

import secrets

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from challenge.access import Viewer, get_viewer
from challenge.files.entry_files import has_sample_entry
from challenge.forms.participants import UploadForm, parse_upload
from challenge.results.data_access import get_download_denial
from challenge.results.submission_formats import describe_positional_formats, describe_table_formats
from challenge.rules_text import allows_development_entries
from challenge.upload_limits import get_entry_limit, limit_upload
from challenge.usecases.entries import format_checks, submission
from challenge.usecases.entries.quotas import check_entry_allowed, describe_closed_stage, get_quota
from challenge.views.helpers import render_page
from client.errors import CombinedError, InputError, Problem
from datasets.rules import get_required_splits


@login_required
@limit_upload(get_entry_limit)
def submit_entry(request: HttpRequest, slug: str) -> HttpResponse:
    viewer = get_viewer(request, slug)
    if request.method != "POST":
        return _render_upload_page(request, viewer)
    form = UploadForm(request.POST)
    if not form.is_valid():
        raise CombinedError(Problem(f"{form[k].label}: {v[0]}") for k, v in form.errors.items())
    entry = submission.submit_as_viewer(viewer, parse_upload(request, form.cleaned_data))
    if "HX-Request" in request.headers:
        return HttpResponseClientRedirect(entry.get_absolute_url())
    return redirect(entry)


@require_POST
@login_required
@limit_upload(get_entry_limit)
def check_entry(request: HttpRequest, slug: str) -> HttpResponse:
    viewer = get_viewer(request, slug)
    check = format_checks.check_format(viewer, parse_upload(request, {}))
    return render_page(request, viewer, "check", check=check)


def _render_upload_page(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    challenge, entrant, now = viewer.challenge, viewer.entrant, viewer.request_time
    rejection = None
    try:
        if entrant:
            check_entry_allowed(challenge, entrant, now)
    except InputError as error:
        rejection = str(error)
    if viewer.previewing:
        rejection = describe_closed_stage(challenge, viewer.stage, viewer.closes)
    can_download = not get_download_denial(viewer)
    formats = describe_table_formats(challenge, with_examples=can_download)
    formats = formats if viewer.can_list_files else []  # they have row counts and classes
    parsed_formats = [each for each in formats if not each.is_program]
    context = {
        "form": UploadForm(initial={"idempotency_key": secrets.token_hex(16)}),
        "quota": get_quota(challenge, entrant, now),
        "rejection": rejection,
        "required_splits": get_required_splits(challenge.spec),
        "allows_development": allows_development_entries(challenge.spec),
        "table_formats": formats,
        "parsed_formats": parsed_formats,
        "has_plain_tables": any(not each.is_native for each in parsed_formats),
        "has_tables": any(d.is_table and not d.is_program for d in challenge.spec.datasets),
        "positional_formats": describe_positional_formats(challenge, can_download),
        "can_download": can_download,
        "has_sample_entry": has_sample_entry(challenge),
        "max_bytes": challenge.upload_limit,
    }
    return render_page(request, viewer, "submit", **context)
