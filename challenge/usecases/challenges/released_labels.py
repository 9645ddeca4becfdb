"""Labels that one challenge releases while another challenge on the site hides them."""

from challenge.access import build_viewer
from challenge.errors import ForbiddenError
from challenge.models import Challenge, User
from challenge.timeline import list_released_splits
from datasets.fingerprint import hash_labels
from datasets.loader import ChallengeDirectory

# The other challenge may be private, so it is not named.
RELEASED_MESSAGE = (
    "Another challenge on this site has released the labels, so its participants can pass "
    "them on. Replace the ground truth."
)


def find_released_labels(directory: ChallengeDirectory, by: User | None) -> list[str]:
    """The leak, if any, of the one-phase `directory`. `by` is None for the operator's command."""
    is_leak = are_labels_released(directory.spec.slug, hash_labels(directory), by)
    return [RELEASED_MESSAGE] if is_leak else []


def are_labels_released(slug: str, digest: str, by: User | None) -> bool:
    """Whether another challenge has released a split that the challenge `slug` hides.

    `digest` covers the test labels too. So a match with hidden ones counts only for an organizer.
    """
    own_splits, other_splits = set[str](), set[str]()
    for row in _list_launched_phases(digest):
        if row.spec.slug == slug:
            own_splits.update(list_released_splits(row))
        elif row.test_labels_released or _is_organizer(row, by):
            other_splits.update(list_released_splits(row))
    return bool(other_splits - own_splits)


def require_safe_release(challenge: Challenge, by: User | None) -> None:
    """Only the challenges of `by` count, since a rejection reveals that their labels are equal."""
    assert challenge.label_version
    for row in _list_launched_phases(challenge.label_version.labels_digest):
        if row.root_id != challenge.root_id and not row.published_at and _is_organizer(row, by):
            raise ForbiddenError(
                f"The challenge {row.spec.slug} has the same labels. Publish its results or "
                "replace its ground truth first."
            )


def _list_launched_phases(digest: str) -> list[Challenge]:
    rows = Challenge.objects.filter(label_version__labels_digest=digest).order_by("pk")
    return [row for row in rows if not row.spec.access.draft]


def _is_organizer(challenge: Challenge, user: User | None) -> bool:
    return user is None or build_viewer(challenge, user).is_organizer
