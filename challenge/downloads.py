"""File responses that the views and the API share."""

import io
import mimetypes
from collections.abc import Iterable
from itertools import chain
from pathlib import PurePosixPath

from django.core.files.storage import default_storage
from django.http import FileResponse, Http404, HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_list_or_404, get_object_or_404
from django.utils.http import content_disposition_header

from challenge.access import Viewer
from challenge.errors import ForbiddenError
from challenge.file_responses import serve_stored_file
from challenge.files import dataset_files
from challenge.files.client_files import get_site_url, get_wheel_url
from challenge.files.dataset_sources import get_sources
from challenge.files.entry_files import has_sample_entry, iter_sample_entry
from challenge.files.released_labels import iter_released_labels
from challenge.files.starters import render_starter_notebook, render_starter_script
from challenge.files.zips import stream_zip
from challenge.models import Entry
from challenge.results.data_access import require_data_access
from challenge.results.entry_fields import get_attachment
from challenge.timeline import list_released_splits
from client.zips import Member
from datasets.manifest import PublicFile


def serve_dataset(request: HttpRequest, viewer: Viewer, track: str, name: str) -> HttpResponseBase:
    """All public files, as one zip."""
    require_data_access(viewer)
    file_set = get_object_or_404(viewer.challenge.file_sets, track=track, dataset=name)
    filename = f"{name}-{track}.zip"
    if file_set.is_table:
        return serve_zip(dataset_files.iter_public_files(file_set, name.upper()), filename, level=0)
    return serve_stored_file(request, default_storage, str(file_set.download), filename)


def serve_track_data(viewer: Viewer, track: str) -> StreamingHttpResponse:
    """The public files of all datasets. A zip of the 2006 layout is included as it is."""
    require_data_access(viewer)
    name = f"{viewer.challenge.slug}-{track}"
    members = (
        dataset_files.iter_public_files(f, f"{name}/{f.dataset.upper()}" if f.is_table else name)
        for f in get_list_or_404(viewer.challenge.file_sets, track=track)
    )
    return serve_zip(chain.from_iterable(members), f"{name}.zip", level=0)


def get_public_file(viewer: Viewer, track: str, name: str, path: str) -> PublicFile:
    require_data_access(viewer)
    file_set = get_object_or_404(viewer.challenge.file_sets, track=track, dataset=name)
    if not (file := file_set.manifest.get_file(path)):
        raise Http404
    return file


def serve_public_file(
    request: HttpRequest, viewer: Viewer, track: str, name: str, path: str
) -> HttpResponseBase:
    """The content type is fixed, so that no browser renders an organizer's HTML or SVG."""
    file, filename = get_public_file(viewer, track, name, path), PurePosixPath(path).name
    return serve_stored_file(
        request, default_storage, file.stored_name, filename, "application/octet-stream"
    )


def serve_sample_entry(viewer: Viewer) -> StreamingHttpResponse:
    require_data_access(viewer)
    if not has_sample_entry(viewer.challenge):
        raise Http404
    filename = f"{viewer.challenge.slug}-sample-entry.zip"
    return serve_zip(iter_sample_entry(viewer.challenge), filename)


def serve_starter_script(request: HttpRequest, viewer: Viewer) -> FileResponse:
    require_data_access(viewer)
    script = render_starter_script(viewer.challenge, get_wheel_url(request))
    return serve_attachment(script, "starter.py")


def serve_starter_notebook(request: HttpRequest, viewer: Viewer) -> FileResponse:
    require_data_access(viewer)
    challenge = viewer.challenge
    if not all(dataset.is_table and not dataset.is_program for dataset in challenge.spec.datasets):
        raise Http404
    notebook = render_starter_notebook(challenge, get_wheel_url(request), get_site_url(request))
    return serve_attachment(notebook, "starter.ipynb")


def serve_labels(viewer: Viewer) -> StreamingHttpResponse:
    require_data_access(viewer)
    challenge = viewer.challenge
    if not (splits := list_released_splits(challenge)):
        raise ForbiddenError("No validation or test labels have been released.")
    sources = list(get_sources(challenge.spec, challenge.file_sets).values())
    return serve_zip(iter_released_labels(sources, splits), f"{challenge.slug}-labels.zip")


def serve_entry_file(request: HttpRequest, viewer: Viewer, entry: Entry) -> HttpResponseBase:
    if not (viewer.owns_entry(entry) or viewer.is_organizer):
        raise ForbiddenError("Only its entrant and the organizers can download an entry.")
    storage, name, content_type = entry.file.storage, str(entry.file), "application/octet-stream"
    return serve_stored_file(request, storage, name, entry.filename, content_type, entry.sha256)


def serve_field_attachment(
    request: HttpRequest, viewer: Viewer, entry: Entry, name: str
) -> HttpResponseBase:
    row, filename = get_attachment(viewer, entry, name)
    return serve_stored_file(
        request, default_storage, str(row.file), filename, "application/octet-stream", row.sha256
    )


def serve_attachment(content: bytes, filename: str) -> FileResponse:
    return FileResponse(io.BytesIO(content), as_attachment=True, filename=filename)


def serve_text(chunks: Iterable[str], filename: str) -> StreamingHttpResponse:
    content_type = mimetypes.guess_file_type(filename)[0] or "application/octet-stream"
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return StreamingHttpResponse(chunks, content_type, headers=headers)


def serve_zip(members: Iterable[Member], filename: str, level: int = 3) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return StreamingHttpResponse(stream_zip(members, level), "application/zip", headers=headers)
