"""Template tags for scoring programs. Each renders nothing for a challenge without one."""

from typing import Any

from django import template

from challenge.access import Viewer
from challenge.models import Entry, LabelVersion, ProgramRun, Status
from challenge.results.program_runs import build_run_reports, list_run_reports
from challenge.serving.health import get_sandbox_error
from challenge.usecases.programs.failures import filter_failed_runs

register = template.Library()
register.simple_tag(get_sandbox_error, name="get_sandbox_error")
MAX_LISTED_RUNS = 20


@register.inclusion_tag("programs/entry_runs.html", name="program_runs")
def render_entry_runs(viewer: Viewer, entry: Entry) -> dict[str, Any]:
    return {"reports": list_run_reports(viewer, entry), "viewer": viewer, "entry": entry}


@register.inclusion_tag("programs/failed_runs.html", name="failed_program_runs")
def render_failed_runs(viewer: Viewer, version: LabelVersion | None = None) -> dict[str, Any]:
    """For organizers' pages: the unresolved failures, or all of the pending `version`."""
    runs = filter_failed_runs(viewer.challenge).filter(is_excluded=False)
    if version:
        runs = ProgramRun.objects.filter(label_version=version, status=Status.FAILED)
    if not (viewer.is_organizer and viewer.challenge.spec.runs_programs):
        runs = runs.none()
    listed = runs.select_related("entry__entrant").order_by("pk")[:MAX_LISTED_RUNS]
    return {
        "challenge": viewer.challenge,
        "rows": [(run, build_run_reports(viewer, run)) for run in listed],
        "run_count": runs.count(),
        "is_pending": version is not None,
    }
