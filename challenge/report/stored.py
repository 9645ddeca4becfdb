"""Access to the stored report. Web processes import this module, and never `document`."""

from datetime import datetime
from pathlib import Path

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe

from challenge.access import Viewer
from challenge.errors import ForbiddenError
from challenge.models import Challenge, StoredReport

STYLES = ["vendor/pico/pico.min.css", "site.css", "charts.css"]
SCRIPTS = ["vendor/plotly/plotly-cartesian.min.js", "charts.js"]
CONTENT_FIELDS = {"body", "standalone_body", "downloads"}


def get_stored_report(viewer: Viewer, content_field: str) -> StoredReport | None:
    """Return the report with `content_field` loaded, unless it may show what is now hidden.

    It may lack later entries: only a change that can hide a result starts a new generation.
    """
    challenge = viewer.challenge
    is_public = challenge.published_at is not None
    if not (is_public or viewer.is_organizer):
        raise ForbiddenError("The report is secret until the results are published.")
    reports = StoredReport.objects.defer(*CONTENT_FIELDS - {content_field})
    return reports.filter(
        challenge=challenge, is_public=is_public, generation__gte=challenge.generation
    ).first()


def render_standalone(challenge: Challenge, body: str, computed_at: datetime) -> str:
    """One file that needs no server and no network."""
    context = {
        "challenge": challenge,
        "body": mark_safe(body),
        "computed_at": computed_at,
        "styles": map(_read_static_file, STYLES),
        "scripts": map(_read_static_file, SCRIPTS),
    }
    return render_to_string("report/standalone.html", context)


def _read_static_file(name: str) -> SafeString:
    return mark_safe(Path(str(finders.find(name))).read_text(encoding="utf-8"))
