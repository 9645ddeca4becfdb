"""Access control. An unauthorized request for a hidden object gets 404."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from challenge.errors import ForbiddenError
from challenge.models import Challenge, Entrant, Entry, Membership, User
from challenge.models.challenges import PHASE_SEPARATOR, link_phases
from challenge.phases import find_phases, get_current_phase, select_phase
from challenge.timeline import Stage, get_closing_time, get_stage
from client.errors import InputError

PREVIEW_SESSION_KEY = "previewing"
RECEIVED_AT_KEY = "heldout.received_at"  # in the WSGI environment
# Nearly every request runs this, and compiling a queryset would take most of its time.
MEMBERSHIP_SQL = "SELECT * FROM challenge_membership WHERE challenge_id = %s AND user_id = %s"


@dataclass(frozen=True)
class Viewer:
    challenge: Challenge
    user: User | None = None
    membership: Membership | None = None
    previewing: bool = False  # an organizer in participant preview mode
    received_at: datetime | None = field(default=None, compare=False)

    @property
    def request_time(self) -> datetime:
        """The time to which deadlines apply: that of the request's last byte, or else now."""
        return self.received_at or timezone.now()

    @property
    def has_organizer_rights(self) -> bool:
        is_operator = self.user is not None and self.user.is_superuser
        return is_operator or self.role == Membership.Role.ORGANIZER

    @property
    def is_organizer(self) -> bool:
        return self.has_organizer_rights and not self.previewing

    @property
    def role(self) -> str | None:
        return self.membership.role if self.membership else None

    @property
    def is_active_member(self) -> bool:
        return self.has_organizer_rights or self.role == Membership.Role.PARTICIPANT

    @property
    def entrant(self) -> Entrant | None:
        return self.membership.entrant if self.membership else None

    @property
    def stage(self) -> Stage:
        stage = get_stage(self.challenge, self.entrant, self.request_time)
        if self.previewing and stage is Stage.DRAFT:  # as it will be after the launch
            opens = self.challenge.spec.schedule.opens
            return Stage.UPCOMING if opens and self.request_time < opens else Stage.OPEN
        return stage

    @property
    def closes(self) -> datetime | None:
        return get_closing_time(self.challenge, self.entrant)

    @property
    def can_view_challenge(self) -> bool:
        access = self.challenge.spec.access
        return self.has_organizer_rights or (
            not access.draft and (self.is_active_member or not access.private)
        )

    @property
    def can_list_files(self) -> bool:
        """Even the names and sizes of a later phase's files are hidden until it opens."""
        return self.is_organizer or not self.challenge.parent_id or self.stage is not Stage.UPCOMING

    def owns_entry(self, entry: Entry) -> bool:
        return self.membership is not None and entry.entrant_id == self.membership.entrant_id

    def can_view_entry(self, entry: Entry) -> bool:
        entrant = entry.entrant
        is_listed = entrant.kind != Entrant.Kind.ORGANIZER and not entrant.disqualified_for
        return self.is_organizer or self.owns_entry(entry) or is_listed

    def require_owner(self, entry: Entry) -> None:
        if not self.owns_entry(entry):
            raise ForbiddenError("Only its entrant can change an entry.")


def get_current_user(request: HttpRequest) -> User | None:
    return request.user if isinstance(request.user, User) else None


def get_authenticated_user(request: HttpRequest) -> User:
    """For views that require authentication."""
    assert isinstance(request.user, User)
    return request.user


def get_request_time(request: HttpRequest) -> datetime:
    """When the last byte of `request` arrived, however long it then waited for a thread."""
    return request.META.get(RECEIVED_AT_KEY) or timezone.now()


def build_viewer(
    challenge: Challenge,
    user: User | None,
    previewing: bool = False,
    received_at: datetime | None = None,
) -> Viewer:
    if user is None:
        return Viewer(challenge, received_at=received_at)
    membership = next(iter(Membership.objects.raw(MEMBERSHIP_SQL, [challenge.pk, user.pk])), None)
    if membership:
        membership.challenge, membership.user = challenge, user
    return Viewer(challenge, user, membership, previewing, received_at)


def build_operator_viewer(challenge: Challenge) -> Viewer:
    """A superuser's viewer, for commands and jobs."""
    return Viewer(challenge, User(is_superuser=True))


def get_viewer(request: HttpRequest, slug: str) -> Viewer:
    return _resolve_phase(request, slug, partial(_get_viewer_or_404, request))


def get_submitting_viewer(request: HttpRequest, slug: str, idempotency_key: str) -> Viewer:
    """A retry that names no phase goes to that of its first attempt, even after the next opens."""
    viewer = get_viewer(request, slug)
    if idempotency_key and viewer.challenge.has_phases and PHASE_SEPARATOR not in slug:
        attempts = Entry.objects.filter(sender=viewer.user, idempotency_key=idempotency_key)
        rows = attempts.filter(challenge__in=viewer.challenge.phases)
        if row_slug := rows.values_list("challenge__slug", flat=True).last():
            return get_viewer(request, row_slug)
    return viewer


def get_joining_viewer(request: HttpRequest, slug: str, code: str) -> Viewer:
    """A private challenge is visible only to its members and to requests with its join code."""

    def authorize_viewer(challenge: Challenge) -> Viewer:
        viewer = build_viewer(challenge, get_authenticated_user(request))
        is_invited = viewer.membership or is_join_code(challenge, code)
        if not (viewer.can_view_challenge or (is_invited and not challenge.spec.access.draft)):
            raise Http404
        return viewer

    return _resolve_phase(request, slug, authorize_viewer)


def is_join_code(challenge: Challenge, code: str) -> bool:
    return constant_time_compare(code.strip().upper(), challenge.join_code)


def get_organizer(request: HttpRequest, slug: str) -> Viewer:
    def authorize_viewer(challenge: Challenge) -> Viewer:
        viewer = build_viewer(challenge, get_current_user(request))
        if not viewer.is_organizer:
            raise Http404
        return viewer

    return _resolve_phase(request, slug, authorize_viewer)


def get_entry(request: HttpRequest, entry_id: int) -> tuple[Viewer, Entry]:
    entry = get_object_or_404(Entry.objects.select_related("challenge", "entrant"), pk=entry_id)
    viewer = _get_viewer_or_404(request, entry.challenge)
    if not viewer.can_view_entry(entry):
        raise Http404
    return viewer, entry


def list_visible_challenges(user: User | None) -> list[Viewer]:
    """A viewer of each challenge's current phase, the newest challenge first."""
    by_root: dict[int, list[Challenge]] = {}
    for row in Challenge.objects.order_by("pk"):
        by_root.setdefault(row.root_id, []).append(row)
    current = [get_current_phase(link_phases(phases)) for phases in reversed(by_root.values())]
    memberships = user.memberships.select_related("entrant") if user else []
    by_challenge = {membership.challenge_id: membership for membership in memberships}
    viewers = (Viewer(c, user, by_challenge.get(c.pk)) for c in current)
    return [viewer for viewer in viewers if viewer.can_view_challenge]


def get_phase_name(request: HttpRequest, slug: str) -> str:
    """The parameter `phase`, or else the suffix of `slug`. Empty if the request has neither."""
    name = request.GET.get("phase") or request.POST.get("phase")
    return name or slug.partition(PHASE_SEPARATOR)[2]


def _resolve_phase(
    request: HttpRequest, slug: str, authorize_viewer: Callable[[Challenge], Viewer]
) -> Viewer:
    """Select the phase that the request names, or else the current one."""
    if not (phases := find_phases(slug)):
        raise Http404
    try:
        challenge = select_phase(phases, get_phase_name(request, slug), get_request_time(request))
    except InputError:
        authorize_viewer(phases[0])  # the error would reveal a hidden challenge
        raise
    return authorize_viewer(challenge)


def _get_viewer_or_404(request: HttpRequest, challenge: Challenge) -> Viewer:
    user = get_current_user(request)
    previewing = user is not None and request.session.get(PREVIEW_SESSION_KEY) == challenge.root_id
    viewer = build_viewer(challenge, user, previewing, request.META.get(RECEIVED_AT_KEY))
    if not viewer.can_view_challenge:
        raise Http404
    return viewer
