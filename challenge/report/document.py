"""Computes and renders the report. It imports plotly, so only jobs and commands import it."""

from django.template.loader import render_to_string
from django.utils import timezone

from challenge.access import Viewer, build_operator_viewer
from challenge.models import Challenge, StoredReport
from challenge.report.data import ReportData
from challenge.report.sections import (
    comparisons,
    distribution,
    guesses,
    label_errors,
    learning_curves,
    methods,
    overfitting,
    participation,
    stability,
    tracks,
    winners,
)
from challenge.results.hidden_test_results import VisibleResults

SECTIONS = [
    participation,
    winners,
    comparisons,
    stability,
    learning_curves,
    distribution,
    overfitting,
    guesses,
    tracks,
    methods,
    label_errors,
]


def build_report(challenge: Challenge) -> StoredReport:
    """Return an unsaved report. After publication it has only what anonymous users may read."""
    started_at, is_public = timezone.now(), challenge.published_at is not None
    viewer = Viewer(challenge) if is_public else build_operator_viewer(challenge)
    data = ReportData(VisibleResults(viewer))
    sections = [section for module in SECTIONS if (section := module.build_section(data))]
    context = {"sections": sections, "challenge": challenge}
    return StoredReport(
        challenge=challenge,
        is_public=is_public,
        revision=challenge.revision,
        generation=challenge.generation,
        body=render_to_string("report/body.html", context),
        standalone_body=render_to_string("report/body.html", context | {"standalone": True}),
        downloads={
            f"{table.name}.{suffix}": content
            for section in sections
            for table in section.tables
            for suffix, _, content in table.files
        },
        started_at=started_at,
        finished_at=timezone.now(),
    )
