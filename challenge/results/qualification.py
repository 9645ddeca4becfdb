"""Who may enter a phase with `top_entrants`."""

from challenge.access import Viewer
from challenge.models import Challenge, Entrant
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.tables import select_best_rows
from scoring.packed_ranking import UNRANKED


def get_unqualified_reason(challenge: Challenge, entrant: Entrant | None) -> str | None:
    """Why `entrant` is not among the previous phase's top entrants, or None if it may enter."""
    count = challenge.spec.phase.top_entrants
    if not (count and (previous := challenge.previous_phase)):
        return None
    rule = f"This phase is for the top {count} of the phase {previous.spec.phase.label}"
    if not previous.published_at:
        return f"{rule}, whose results are not published yet."
    members = previous.memberships.filter(user__memberships__entrant=entrant)
    entrant_ids = members.values_list("entrant", flat=True) if entrant else []
    if list_top_entrants(previous, count).isdisjoint(entrant_ids):
        return f"{rule}, and you are not among them."
    return None


def list_top_entrants(challenge: Challenge, count: int) -> set[int]:
    """The ids of those with a rank up to `count` on any track's published final leaderboard.

    It is read as an anonymous user's, so the result reveals nothing that is not public.
    """
    results, rules, entrant_ids = VisibleResults(Viewer(challenge)), challenge.scheme, set()
    for track in rules.tracks:
        rows = select_best_rows(results.get_table(rules.final_split, track, ""))
        is_top = (rows["rank"] != UNRANKED) & (rows["rank"] <= count)
        entrant_ids |= set(rows["entrant"].compress(is_top).tolist())
    return entrant_ids
