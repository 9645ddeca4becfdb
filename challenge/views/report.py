"""The results report: the page, the standalone file and each table's download."""

from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from challenge.access import Viewer, get_viewer
from challenge.downloads import serve_attachment
from challenge.errors import UnavailableError
from challenge.models import Job, StoredReport
from challenge.report.stored import get_stored_report, render_standalone
from challenge.usecases.reports import request_report
from challenge.views.helpers import render_page


@require_safe
def show_report(request: HttpRequest, slug: str) -> HttpResponse:
    viewer = get_viewer(request, slug)
    report, job = _get_or_request_report(viewer, "body")
    return render_page(request, viewer, "report", report=report, job=job)


@require_safe
def download_report(request: HttpRequest, slug: str) -> FileResponse:
    viewer = get_viewer(request, slug)
    report = _require_report(viewer, "standalone_body")
    content = render_standalone(viewer.challenge, report.standalone_body, report.started_at)
    return serve_attachment(content.encode(), f"{slug}-report.html")


@require_safe
def download_table(request: HttpRequest, slug: str, name: str, suffix: str) -> FileResponse:
    downloads = _require_report(get_viewer(request, slug), "downloads").downloads
    if (filename := f"{name}.{suffix}") not in downloads:
        raise Http404
    return serve_attachment(downloads[filename].encode(), f"{slug}-{filename}")


def _get_or_request_report(viewer: Viewer, field: str) -> tuple[StoredReport | None, Job | None]:
    """The job is None if the report is current."""
    report = get_stored_report(viewer, field)
    is_current = report and report.revision >= viewer.challenge.revision
    return report, None if is_current else request_report(viewer)


def _require_report(viewer: Viewer, field: str) -> StoredReport:
    report, _ = _get_or_request_report(viewer, field)
    if not report:
        raise UnavailableError("The report is being computed. Try again in a moment.")
    return report
