"""The front page, and a challenge's overview."""

from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from challenge.access import get_current_user, get_viewer, list_visible_challenges
from challenge.errors import RecomputingError
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.leaderboard_listing import LeaderboardListing, get_own_track
from challenge.results.leaderboards import LeaderboardQuery, get_leaderboard
from challenge.results.participation import count_entrants, count_entries
from challenge.timeline import Stage, list_events
from challenge.usecases.entries.quotas import get_quota
from challenge.views.helpers import paginate_items, render_page
from scoring.split_names import SPLIT_LABELS

LEADER_COUNT = 5
OWN_SECTION = "My challenges"
SECTIONS = {
    Stage.OPEN: "Open now",
    Stage.UPCOMING: "Coming up",
    Stage.DRAFT: "Drafts",
    Stage.CLOSED: "Finished",
    Stage.PUBLISHED: "Finished",
}


@require_safe
def show_home(request: HttpRequest) -> HttpResponse:
    viewers, stages = list_visible_challenges(get_current_user(request)), list(SECTIONS)
    viewers.sort(key=lambda viewer: (not viewer.membership, stages.index(viewer.stage)))
    page = paginate_items(request, viewers)
    counts = count_entrants([viewer.challenge for viewer in page])
    sections: dict[str, list] = {}
    for viewer in page:
        heading = OWN_SECTION if viewer.membership else SECTIONS[viewer.stage]
        sections.setdefault(heading, []).append((viewer, counts[viewer.challenge.pk]))
    return render(request, "home.html", {"page": page, "sections": sections})


@require_safe
def show_overview(request: HttpRequest, slug: str) -> HttpResponse:
    viewer = get_viewer(request, slug)
    challenge, entrant, rules = viewer.challenge, viewer.entrant, viewer.challenge.scheme
    rows = challenge.rows
    counts = rows.values() if viewer.can_list_files else []
    splits = [split for split in SPLIT_LABELS if any(each.get(split) for each in counts)]
    context = {
        "datasets": [
            (d, [rows[d.name].get(s) for s in splits], rules.metrics[d.name][rules.final_split][0])
            for d in challenge.spec.datasets
        ],
        "splits": splits,
        "events": list_events(challenge, entrant),
        "entrant_count": count_entrants([challenge])[challenge.pk],
        "entry_count": count_entries(challenge),
        "has_entries": entrant and entrant.entries.exists(),
        "quota": get_quota(challenge, entrant, viewer.request_time),
    }
    with suppress(RecomputingError):
        context |= _build_leader_context(VisibleResults(viewer))
    return render_page(request, viewer, "overview", **context)


def _build_leader_context(results: VisibleResults) -> dict[str, Any]:
    """Organizers see no unpublished test ranking here, where they would not expect one."""
    if results.default_split == "test" and not results.challenge.published_at:
        return {}
    query = {"split": results.default_split, "track": get_own_track(results)}
    leaderboard = get_leaderboard(results, LeaderboardQuery.model_validate(query))
    listing = LeaderboardListing(results, leaderboard)
    indices = listing.list_leading_indices(LEADER_COUNT)
    own_index = listing.own_index
    if own_index is not None and listing.is_ranked[own_index] and own_index not in indices:
        indices.append(own_index)
    return {"leaderboard": leaderboard, "leaders": list(listing.load_rows(indices).values())}
