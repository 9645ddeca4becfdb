"""Entering a reference entry, by a learner or from an uploaded file."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from baselines.registry import get_baselines
from challenge.access import Viewer
from challenge.forms.participants import DescriptionForm, parse_upload
from challenge.models import Entrant, Entry
from challenge.upload_limits import get_reference_entry_limit, limit_upload
from challenge.usecases.entries.reference_entries import (
    list_missing_inputs,
    list_supported_tracks,
    start_baseline,
    submit_reference,
)
from challenge.views.helpers import render_page, require_organizer
from client.errors import InputError


@require_organizer
@limit_upload(get_reference_entry_limit)
def show_reference_entries(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    challenge, problems = viewer.challenge, []
    is_upload = "upload" in request.POST
    form = DescriptionForm(request.POST if is_upload else None)
    form.fields["method"].help_text = "How the predictions were made. Participants can read it."
    if request.method == "POST":
        learner, track = request.POST.get("learner", ""), request.POST.get("track", "")
        try:
            if not is_upload:
                return redirect(start_baseline(challenge, learner, track, viewer.user))
            if form.is_valid():
                upload = parse_upload(request, form.cleaned_data)
                return redirect(submit_reference(challenge, upload.name, upload, viewer.user))
        except InputError as error:
            problems = error.problems
    # Two queries: with a join, SQLite scans all entries of the challenge.
    entrants = list(challenge.entrants.filter(kind=Entrant.Kind.REFERENCE))
    entries = Entry.objects.filter(entrant__in=entrants)
    baselines, supported_tracks = get_baselines(), list_supported_tracks(challenge)
    context = {
        "learners": [(baselines[name], tracks) for name, tracks in supported_tracks.items()],
        "entries": entries.select_related("entrant").order_by("pk"),
        "reasons": [] if supported_tracks else list_missing_inputs(challenge),
        "problems": problems,
        "form": form,
        "max_bytes": challenge.upload_limit,
    }
    return render_page(request, viewer, "manage/reference_entries", **context)
