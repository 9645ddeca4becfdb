"""Who may download a phase's data."""

from challenge.access import Viewer
from challenge.errors import ForbiddenError
from challenge.results.qualification import get_unqualified_reason
from challenge.timeline import Stage, describe_subject, has_opened


def get_download_denial(viewer: Viewer) -> str | None:
    """Why `viewer` cannot download the data, or None if it can."""
    challenge = viewer.challenge
    if not viewer.is_active_member:
        command = f"heldout join {challenge.spec.slug} --accept-rules"
        return f"Join the challenge first, on its page or with `{command}`."
    if viewer.is_organizer:
        return None
    if viewer.stage is Stage.UPCOMING if viewer.previewing else not has_opened(challenge):
        return f"{describe_subject(challenge)} has not opened yet."
    if viewer.has_organizer_rights or challenge.published_at:
        return None
    reason = get_unqualified_reason(challenge, viewer.entrant)
    return reason and f"{reason} All members get the data once this phase is published."


def require_data_access(viewer: Viewer) -> None:
    if denial := get_download_denial(viewer):
        raise ForbiddenError(denial)
