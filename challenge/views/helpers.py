"""Helpers that several views share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.paginator import Page, Paginator
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse

from challenge.access import Viewer, get_organizer
from challenge.files.client_files import get_site_url
from challenge.models import Challenge
from challenge.usecases.people.members import needs_code
from client.errors import InputError

PAGE_SIZE = 100
ENTRY_PAGE_SIZE = 50  # a row of a list of entries costs more than others


def require_organizer(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Pass the organizer's `Viewer` instead of `slug`. Other logged-in users get 404."""

    @login_required
    @wraps(view)
    def call_view(request: HttpRequest, slug: str, **parameters: Any) -> HttpResponseBase:
        return view(request, get_organizer(request, slug), **parameters)

    return call_view


def render_page(request: HttpRequest, viewer: Viewer, name: str, /, **context: Any) -> HttpResponse:
    """Render templates/challenge/NAME.html within the challenge's heading and tabs."""
    challenge = viewer.challenge
    context |= {"viewer": viewer, "challenge": challenge, "spec": challenge.spec}
    return render(request, f"challenge/{name}.html", context)


def paginate_items(request: HttpRequest, items: Any, page_size: int | None = None) -> Page:
    return Paginator(items, page_size or PAGE_SIZE).get_page(request.GET.get("page"))


@contextmanager
def add_errors_to_form(form: BaseForm) -> Iterator[None]:
    """Add an `InputError` to the errors of `form`, so that it is shown again with its input."""
    try:
        yield
    except InputError as error:
        for problem in error.problems:
            form.add_error(None, str(problem))


def get_posted_id(request: HttpRequest, name: str) -> int:
    """Parse the POST parameter `name` as a primary key. Return 0, which no row has, if invalid."""
    text = request.POST.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 19 else 0


def get_share_url(request: HttpRequest, challenge: Challenge) -> str:
    """It leads to whichever phase is current when it is opened."""
    path = reverse("overview", args=[challenge.spec.slug])
    if needs_code(challenge):
        path = reverse("join", args=[challenge.spec.slug], query={"code": challenge.join_code})
    return get_site_url(request) + path
