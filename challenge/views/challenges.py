"""A challenge's rules and custom pages, and joining it."""

from http import HTTPStatus

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from challenge.access import (
    build_viewer,
    get_authenticated_user,
    get_current_user,
    get_joining_viewer,
    get_viewer,
    is_join_code,
)
from challenge.errors import ForbiddenError
from challenge.files.dataset_sources import read_signatures
from challenge.forms.participants import JoinForm
from challenge.models import Challenge, Membership, Student, User
from challenge.phases import find_phases, get_current_phase
from challenge.rules_text import describe_rules, list_used_metrics
from challenge.sign_in import JOIN_SESSION_KEY, ROSTER_SESSION_KEY
from challenge.timeline import list_events
from challenge.usecases.notifications import events
from challenge.usecases.people import identities, members, rosters
from challenge.views.helpers import add_errors_to_form, render_page


@require_safe
def show_rules(request: HttpRequest, slug: str) -> HttpResponse:
    viewer = get_viewer(request, slug)
    challenge = viewer.challenge
    fingerprints = list(challenge.fingerprints.all())
    context = {
        "rules": describe_rules(challenge.spec, read_signatures(challenge)),
        "metrics": list_used_metrics(challenge.spec),
        "events": list_events(challenge, viewer.entrant),
        "fingerprints": fingerprints,
        "changes": [each for each in reversed(fingerprints) if each.change],
    }
    return render_page(request, viewer, "rules", **context)


@require_POST
@login_required
def accept_rules(request: HttpRequest, slug: str) -> HttpResponse:
    challenge, user = get_viewer(request, slug).challenge, get_authenticated_user(request)
    members.accept_current_rules(challenge, user, request.POST.get("rules", ""))
    messages.success(request, "You have accepted the rules.")
    return redirect("rules", challenge.slug)


@require_safe
def show_page(request: HttpRequest, slug: str, name: str) -> HttpResponse:
    viewer = get_viewer(request, slug)
    if name not in viewer.challenge.pages:
        raise Http404
    return render_page(request, viewer, "page", name=name)


@login_required
def join_challenge(request: HttpRequest, slug: str) -> HttpResponse:
    user, code = get_authenticated_user(request), request.GET.get("code", "")
    phases = find_phases(slug)
    is_invited = phases and is_join_code(phases[0], code)
    if is_invited and _is_hidden_draft(phases[0], user):
        return render(request, "not_launched.html", status=HTTPStatus.FORBIDDEN)
    viewer = get_joining_viewer(request, slug, code)
    challenge = viewer.challenge
    if viewer.is_active_member:
        return redirect(challenge)
    if not viewer.membership and identities.needs_verification(user):
        request.session[JOIN_SESSION_KEY] = request.get_full_path()
        return render_page(request, viewer, "verify_identity", sends_mail=settings.SENDS_MAIL)
    form = JoinForm(request.POST or None, initial={"code": code})
    if not members.needs_code(challenge):
        del form.fields["code"]
    if form.is_valid():
        with add_errors_to_form(form):
            membership = members.join_challenge(challenge, user, form.cleaned_data.get("code", ""))
            if membership.role == Membership.Role.APPLICANT:
                return redirect("join", slug)
            messages.success(request, "You have joined. Start with the data.")
            return redirect("data", slug)
    context = {
        "form": form,
        "needs_approval": members.needs_approval(challenge),
        "was_declined": events.was_declined(challenge, user),
    }
    return render_page(
        request,
        viewer,
        "join",
        rules=describe_rules(challenge.spec, read_signatures(challenge)),
        **context,
    )


def enrol_student(request: HttpRequest, slug: str, key: str) -> HttpResponse:
    """Join through a student's personal link."""
    phases = find_phases(slug)
    if not (student := Student.objects.filter(challenge__in=phases, key=key).first()):
        context = {"message": rosters.USED_LINK_MESSAGE}  # also if the challenge does not exist
        return render(request, "404.html", context, status=HTTPStatus.NOT_FOUND)
    challenge, user = get_current_phase(phases), get_current_user(request)
    viewer = build_viewer(challenge, user)
    if challenge.spec.access.draft:
        return render(request, "not_launched.html", status=HTTPStatus.FORBIDDEN)
    if student.membership:
        if student.membership.user != user:
            raise ForbiddenError(rosters.USED_LINK_MESSAGE)
        return redirect(challenge)
    if not user and settings.SIGNUP != "open":
        request.session[ROSTER_SESSION_KEY] = key
    form = JoinForm(request.POST or None)
    del form.fields["code"]
    if user and form.is_valid():
        with add_errors_to_form(form):
            rosters.claim_roster_row(challenge, key, user)
            messages.success(request, "You have joined. Start with the data.")
            return redirect("data", slug)
    rules = describe_rules(challenge.spec, read_signatures(challenge))
    return render_page(request, viewer, "enrol", student=student, form=form, rules=rules)


def _is_hidden_draft(challenge: Challenge, user: User) -> bool:
    return challenge.spec.access.draft and not build_viewer(challenge, user).can_view_challenge
