"""Who may send a route more than a form's bytes, and how many.

A view declares this with `limit_upload`, and `BodyLimitMiddleware` applies it before the body is
read. The view still checks access by itself.
"""

from collections.abc import Callable
from dataclasses import dataclass

from challenge.access import build_viewer
from challenge.models import Challenge, Entry, Token, User
from challenge.phases import find_phases
from challenge.usecases.resumable_uploads import CHUNK_BYTES, can_upload_files
from challenge.usecases.staging import MAX_UPLOAD_BYTES
from datasets.pages import MAX_IMAGE_BYTES
from scoring.entries import MIN_UPLOAD_LIMIT


@dataclass(frozen=True)
class UploadPolicy:
    """`get_limit(user, **url_parameters)` returns a byte count, or None to deny the upload."""

    get_limit: Callable[..., int | None]
    token_scope: Token.Scope | None  # see `authorize_request`


def limit_upload[View: Callable](
    get_limit: Callable[..., int | None], token_scope: Token.Scope | None = None
) -> Callable[[View], View]:
    def set_policy(view: View) -> View:
        vars(view)["upload_policy"] = UploadPolicy(get_limit, token_scope)
        return view

    return set_policy


def get_upload_policy(view: Callable) -> UploadPolicy | None:
    return getattr(view, "upload_policy", None)


def get_entry_limit(user: User, slug: str) -> int:
    phases = find_phases(slug)  # the body may name any of them
    if not (phases and build_viewer(phases[0], user).can_view_challenge):
        return MIN_UPLOAD_LIMIT  # a hidden challenge's limit would reveal that it exists
    return max(phase.upload_limit + phase.spec.max_attachment_bytes for phase in phases)


def get_attachment_limit(user: User, entry_id: int) -> int | None:
    entry = Entry.objects.filter(pk=entry_id).first()
    if entry and build_viewer(entry.challenge, user).owns_entry(entry):
        return entry.challenge.spec.max_attachment_bytes
    return None


def get_new_challenge_limit(user: User, **_: object) -> int | None:
    return MAX_UPLOAD_BYTES if user.can_create_challenges else None


def get_chunk_limit(user: User, **_: object) -> int | None:
    return CHUNK_BYTES if can_upload_files(user) else None


def get_data_limit(user: User, slug: str, **_: object) -> int | None:
    return MAX_UPLOAD_BYTES if _find_organized_phases(user, slug) else None


def get_image_limit(user: User, slug: str) -> int | None:
    return MAX_IMAGE_BYTES if _find_organized_phases(user, slug) else None


def get_reference_entry_limit(user: User, slug: str) -> int | None:
    return max((phase.upload_limit for phase in _find_organized_phases(user, slug)), default=None)


def _find_organized_phases(user: User, slug: str) -> list[Challenge]:
    phases = find_phases(slug)
    return phases if phases and build_viewer(phases[0], user).is_organizer else []
