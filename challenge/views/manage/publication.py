"""Closing, milestones, and publishing the results."""

from datetime import timedelta

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST, require_safe

from challenge.access import Viewer
from challenge.errors import InvalidRequestError, require_choice
from challenge.models.entries import INTERNAL_FAILURE
from challenge.results.displayed_metrics import filter_displayed_columns
from challenge.results.gradebook import get_score_definition
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.leaderboards import SCORE_HEADINGS, get_columns, get_entrant_names
from challenge.results.winners import list_track_winners
from challenge.timeline import Stage, describe_subject, get_stage
from challenge.usecases.analyses.uncertainty import request_bootstrap
from challenge.usecases.corrections.label_uploads import get_failed_correction
from challenge.usecases.publication import publishing
from challenge.views.confirmation import is_confirmed
from challenge.views.helpers import paginate_items, render_page, require_organizer
from datasets.spec import ChallengeSpec
from scoring.split_names import SPLIT_LABELS

POLLING_PERIOD = timedelta(minutes=5)  # after the close, while the last uploads are processed
MAX_LISTED_EXTENSIONS = 20


@require_safe
@require_organizer
def show_review(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    challenge, results = viewer.challenge, VisibleResults(viewer)
    closes = challenge.spec.schedule.closes
    context = {
        "split": challenge.scheme.final_split,
        "split_label": SPLIT_LABELS[challenge.scheme.final_split],
        "blockers": publishing.get_publication_blockers(challenge),
        "has_just_closed": closes and closes <= viewer.request_time < closes + POLLING_PERIOD,
        "is_open": get_stage(challenge) is Stage.OPEN,
        "extensions": publishing.filter_running_extensions(challenge)[:MAX_LISTED_EXTENSIONS],
        "score": get_score_definition(challenge.scheme, challenge.scheme.final_split),
        "failed": challenge.entries.filter(INTERNAL_FAILURE).count(),
        "failed_correction": get_failed_correction(challenge),
        "winners": [] if results.is_recomputing else list_track_winners(results),
        "milestones": challenge.snapshots.filter(is_final=False).defer("settings"),
    }
    return render_page(request, viewer, "manage/review", **context)


@require_POST
@require_organizer
def close_challenge(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    _require_confirmation(request)
    publishing.close_challenge(viewer.challenge, viewer.user)
    messages.success(request, f"{describe_subject(viewer.challenge)} is closed.")
    return redirect("review", viewer.challenge.slug)


@require_POST
@require_organizer
def publish_results(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    _require_confirmation(request)
    publishing.publish_results(viewer.challenge, viewer.user)
    messages.success(request, "The results are published.")
    return redirect("ranking", viewer.challenge.slug)


@require_POST
@require_organizer
def release_labels(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    _require_confirmation(request)
    publishing.release_test_labels(viewer.challenge, viewer.user)
    messages.success(request, "The labels are now a download on the data page.")
    return redirect("review", viewer.challenge.slug)


@require_organizer
def review_milestone(request: HttpRequest, viewer: Viewer, snapshot_id: int) -> HttpResponse:
    snapshot = get_object_or_404(viewer.challenge.snapshots, is_final=False, pk=snapshot_id)
    if request.method == "POST":
        _require_confirmation(request)
        publishing.publish_ranks(snapshot, viewer.user)
        messages.success(request, "The ranks are published, without their values.")
        return redirect("milestone", viewer.challenge.slug, snapshot_id)
    results = VisibleResults(viewer)
    rules = snapshot.scheme
    track = request.GET.get("track", rules.tracks[0])
    require_choice("track", track, list(rules.tracks))
    page = paginate_items(request, results.get_milestone_rows(snapshot, track))
    names = get_entrant_names(results, [row.entrant_id for row in page])
    context = {
        "snapshot": snapshot,
        "track": track,
        "split": rules.final_split,
        "score_heading": SCORE_HEADINGS[rules.overall] if len(rules.metrics) > 1 else None,
        "columns": filter_displayed_columns(
            ChallengeSpec.model_validate(snapshot.settings),
            get_columns(rules, rules.final_split),
            (row.results for row in page),
        ),
        "page": page,
        "rows": [(row, names.get(row.entrant_id)) for row in page],
    }
    return render_page(request, viewer, "manage/milestone", **context)


@require_POST
@require_organizer
def compute_intervals(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    """Start the bootstrap now. Publication would start it otherwise."""
    return redirect(request_bootstrap(viewer.challenge, viewer.user))


def _require_confirmation(request: HttpRequest) -> None:
    if not is_confirmed(request):
        raise InvalidRequestError("Tick the box to confirm this step.")
