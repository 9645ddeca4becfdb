"""The data page and its downloads."""

from django.contrib.auth.decorators import login_required
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from challenge import downloads
from challenge.access import get_viewer
from challenge.files import client_files
from challenge.files.public_listing import list_public_files
from challenge.files.public_previews import build_preview
from challenge.results.data_access import get_download_denial
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.leaderboard_listing import get_own_track
from challenge.timeline import list_released_splits
from challenge.views.helpers import render_page
from scoring.tasks import TASKS


@require_safe
def show_data(request: HttpRequest, slug: str) -> HttpResponse:
    viewer = get_viewer(request, slug)
    challenge, spec = viewer.challenge, viewer.challenge.spec
    denial = get_download_denial(viewer)
    context = {
        "can_download": not denial,
        "denial": denial,
        "listing": list_public_files(challenge) if viewer.can_list_files else None,
        "own_track": get_own_track(VisibleResults(viewer)),
        "directory": f"{spec.slug}-{challenge.phase_name}" if challenge.has_phases else spec.slug,
        "has_tables": any(each.is_table for each in spec.datasets),
        "has_2006_layout": not all(each.is_table for each in spec.datasets),
        "has_program": any(each.is_program for each in spec.datasets),
        "has_tabular_task": not all(TASKS[d.task].is_native or d.is_program for d in spec.datasets),
        "released": list_released_splits(challenge),
        "site_url": client_files.get_site_url(request),
        "client_url": client_files.get_wheel_url(request),
    }
    return render_page(request, viewer, "data", **context)


@require_safe
@vary_on_headers("HX-Request")
def show_file_preview(
    request: HttpRequest, slug: str, track: str, name: str, path: str
) -> HttpResponse:
    viewer, member = get_viewer(request, slug), request.GET.get("member", "")
    preview = build_preview(downloads.get_public_file(viewer, track, name, path), member)
    context = {"path": path, "member": member, "preview": preview}
    if "HX-Request" in request.headers:
        return render(request, "parts/file_preview.html", context)
    return render_page(request, viewer, "file_preview", **context)


@require_safe
@login_required
def download_track_data(request: HttpRequest, slug: str, track: str) -> HttpResponseBase:
    return downloads.serve_track_data(get_viewer(request, slug), track)


@require_safe
@login_required
def download_dataset(request: HttpRequest, slug: str, track: str, name: str) -> HttpResponseBase:
    return downloads.serve_dataset(request, get_viewer(request, slug), track, name)


@require_safe
@login_required
def download_public_file(
    request: HttpRequest, slug: str, track: str, name: str, path: str
) -> HttpResponseBase:
    return downloads.serve_public_file(request, get_viewer(request, slug), track, name, path)


@require_safe
@login_required
def download_sample_entry(request: HttpRequest, slug: str) -> HttpResponseBase:
    return downloads.serve_sample_entry(get_viewer(request, slug))


@require_safe
@login_required
def download_starter(request: HttpRequest, slug: str) -> FileResponse:
    return downloads.serve_starter_script(request, get_viewer(request, slug))


@require_safe
def download_starter_notebook(request: HttpRequest, slug: str) -> FileResponse:
    return downloads.serve_starter_notebook(request, get_viewer(request, slug))


@require_safe
def download_client_wheel(request: HttpRequest) -> FileResponse:
    return downloads.serve_attachment(client_files.build_wheel(), client_files.WHEEL_FILENAME)


@require_safe
@login_required
def download_released_labels(request: HttpRequest, slug: str) -> HttpResponseBase:
    return downloads.serve_labels(get_viewer(request, slug))
