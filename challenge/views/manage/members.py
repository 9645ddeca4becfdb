"""Members, the join code and the audit log."""

from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from challenge.access import Viewer
from challenge.change_text import describe_log_entry
from challenge.forms.members import MemberForm
from challenge.models import AuditLogEntry, Entrant, Entry, User
from challenge.usecases.people import entrants, members
from challenge.usecases.people.members import Role
from challenge.views.confirmation import is_confirmed, render_confirmation
from challenge.views.helpers import (
    PAGE_SIZE,
    add_errors_to_form,
    get_posted_id,
    get_share_url,
    paginate_items,
    render_page,
    require_organizer,
)


@require_organizer
def show_members(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    challenge = viewer.challenge
    form = MemberForm(request.POST or None)
    if form.is_valid():
        user, role = form.cleaned_data["username"], form.cleaned_data["role"]
        if role == Role.ORGANIZER and not is_confirmed(request):
            question, effects = f"Make {user} an organizer?", _describe_promotion(viewer, user)
            return _confirm_action(request, viewer, question, effects, "Add the organizer")
        add = members.add_organizer if role == Role.ORGANIZER else members.add_participant
        with add_errors_to_form(form):
            added = add(challenge, user, viewer.user)
            messages.success(request, f"{user} is in the challenge, as {added.role}.")
            return redirect("people", viewer.challenge.slug)
    memberships = challenge.memberships.select_related("user", "entrant")
    participants = memberships.filter(role=Role.PARTICIPANT).order_by("user__username")
    if search_text := request.GET.get("q", "").replace("\0", "").strip():
        named = challenge.root.students.filter(name__icontains=search_text)
        participants = participants.filter(
            Q(user__username__icontains=search_text)
            | Q(entrant__name__icontains=search_text)
            | Q(entrant__pseudonym__icontains=search_text)
            | Q(user__in=named.values("membership__user"))
        )
    page = paginate_items(request, participants)
    entries = Entry.objects.filter(entrant__in=[member.entrant_id for member in page])
    counts = dict(entries.values_list("entrant").annotate(Count("pk")))
    students = challenge.root.students.filter(membership__user__in=[m.user_id for m in page])
    names = dict(students.values_list("membership__user", "name"))
    context = {
        "form": form,
        "page": page,
        "search_text": search_text,
        "participants": [(m, names.get(m.user_id, ""), counts.get(m.entrant_id, 0)) for m in page],
        "deleted": entrants.get_active_entrants(challenge).filter(memberships=None).order_by("pk"),
        "applicants": memberships.filter(role=Role.APPLICANT).order_by("pk")[:PAGE_SIZE],
        "organizers": memberships.filter(role__in=[Role.ORGANIZER, Role.FORMER]).order_by("pk"),
        "rules": challenge.fingerprints.latest("id").rules,
        "join_link": get_share_url(request, challenge) if members.needs_code(challenge) else None,
        "can_reopen": members.can_entries_reveal_labels(challenge)
        and challenge.spec.access.join != "approval",
    }
    return render_page(request, viewer, "manage/members", **context)


@require_POST
@require_organizer
def approve_applicant(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    members.add_participant(viewer.challenge, _get_posted_user(request, viewer), viewer.user)
    return redirect("people", viewer.challenge.slug)


@require_POST
@require_organizer
def decline_applicant(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    members.decline_applicant(viewer.challenge, _get_posted_user(request, viewer), viewer.user)
    return redirect("people", viewer.challenge.slug)


@require_POST
@require_organizer
def remove_organizer(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    user = _get_posted_user(request, viewer)
    if not is_confirmed(request):
        is_self = user == viewer.user
        question = f"Remove {'yourself' if is_self else user} as an organizer?"
        effects = [
            "You lose access to Manage at once, and only another organizer can give it back."
            if is_self
            else f"{user} loses access to Manage and to the secret labels.",
            "A former organizer has seen test results, and cannot take part.",
        ]
        return _confirm_action(request, viewer, question, effects, "Remove the organizer")
    members.remove_organizer(viewer.challenge, user, viewer.user)
    return redirect("home") if user == viewer.user else redirect("people", viewer.challenge.slug)


@require_POST
@require_organizer
def renew_join_code(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    if not is_confirmed(request):
        effects = ["The present code, and every link that has it, stop working. Members stay."]
        return _confirm_action(request, viewer, "Replace the join code?", effects, "Replace it")
    members.renew_join_code(viewer.challenge, viewer.user)
    messages.success(request, "The old code and link no longer work.")
    return redirect("people", viewer.challenge.slug)


@require_POST
@require_organizer
def reopen_joining(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    """The checkbox `confirm` reopens joining; a POST without it requires approval again."""
    members.set_joining_reopened(viewer.challenge, "confirm" in request.POST, viewer.user)
    return redirect("people", viewer.challenge.slug)


@require_safe
@require_organizer
def show_audit_log(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    labels = {phase.pk: phase.spec.phase.label for phase in viewer.challenge.phases}
    entries = AuditLogEntry.objects.filter(challenge__in=labels)
    page = paginate_items(request, entries.order_by("-pk"))
    rows = [(e, labels[e.challenge_id], describe_log_entry(e.text, e.at)) for e in page]
    return render_page(request, viewer, "manage/audit_log", page=page, rows=rows)


def _confirm_action(
    request: HttpRequest, viewer: Viewer, question: str, effects: list[str], button: str
) -> HttpResponse:
    cancel_url = reverse("people", args=[viewer.challenge.slug])
    return render_confirmation(request, viewer, question, effects, button, cancel_url)


def _describe_promotion(viewer: Viewer, user: User) -> list[str]:
    effects = [
        f"{user} will see the secret labels and test results, and can change or delete the "
        "challenge.",
        f"{user} can never compete in it, even after being removed as an organizer.",
    ]
    entrants = Entrant.objects.filter(
        user=user, kind=Entrant.Kind.PERSON, challenge=viewer.challenge
    )
    if count := Entry.objects.filter(entrant__in=entrants).count():
        entries = f"{count:,} {pluralize(count, 'entry,entries')}"
        effects.append(f"The {entries} of {user} will leave the rankings for good.")
    return effects


def _get_posted_user(request: HttpRequest, viewer: Viewer) -> User:
    return get_object_or_404(viewer.challenge.memberships, pk=get_posted_id(request, "member")).user
