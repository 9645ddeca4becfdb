import logging
from collections.abc import Callable
from dataclasses import asdict
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.defaultfilters import filesizeformat
from django.urls import reverse
from django.utils.cache import patch_cache_control
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import reselect

from challenge.access import get_current_user
from challenge.errors import (
    ForbiddenError,
    InvalidTokenError,
    SessionExpiredError,
    TooLargeError,
    UnavailableError,
    is_outage,
)
from challenge.files.stored_files import report_unreadable_file
from challenge.models import User
from challenge.storage import UnreadableFileError
from challenge.token_scopes import authorize_request
from challenge.upload_limits import UploadPolicy, get_upload_policy
from challenge.usecases.people.accounts import get_credentials
from client.errors import InputError

logger = logging.getLogger(__name__)
MAX_FORM_BYTES = 2 * 2**20
JSON_PATHS = ("/api/", "/uploads/")
BODY_LIMIT_KEY = "heldout.body_limit"  # in the WSGI environment


def build_error_response(request: HttpRequest, error: InputError) -> HttpResponse:
    status = getattr(error, "http_status", 422)
    if request.path.startswith(JSON_PATHS):
        headers = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else {}
        content = {"problems": [asdict(problem) for problem in error.problems]}
        return JsonResponse(
            content, status=status, headers=headers | getattr(error, "http_headers", {})
        )
    context: dict[str, Any] = {"problems": error.problems}
    if isinstance(error, SessionExpiredError):
        page = urlsplit(request.headers.get("HX-Current-URL") or request.headers.get("Referer", ""))
        path = page._replace(scheme="", netloc="").geturl()  # the log-in view validates it
        context["login_url"] = reverse(settings.LOGIN_URL, query={"next": path} if path else None)
    if "HX-Request" not in request.headers:
        return render(request, "error.html", context, status=status)
    # HX-Reselect overrides an element's hx-select, which would match nothing in this fragment.
    return reselect(render(request, "parts/problems.html", context, status=status), ".notice")


def show_csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Django's CSRF_FAILURE_VIEW. Django logs `reason`."""
    error: InputError = SessionExpiredError()
    if reason.startswith(("Origin checking", "Referer checking")):
        error = ForbiddenError(
            "The browser did not confirm that this form came from this site. Open the site at "
            "its usual address. If this recurs, tell the operator, whose log has the cause."
        )
    elif get_current_user(request):
        error = ForbiddenError(
            "This page is from before your last log-in. Reload it, and try again."
        )
    return build_error_response(request, error)


def _build_outage_response(request: HttpRequest) -> HttpResponse:
    message = "The site cannot reach its storage just now. Try again; a retry costs no second try."
    if request.path.startswith(JSON_PATHS):
        return build_error_response(request, UnavailableError(message))
    return HttpResponse(message, "text/plain", 503)  # a template would query the database


class ErrorResponseMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if is_outage(error):
            logger.error("Outage while handling %s: %r", request.path, error)
            return _build_outage_response(request)
        if isinstance(error, UnreadableFileError):
            error = report_unreadable_file(error)
        return build_error_response(request, error) if isinstance(error, InputError) else None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """htmx would swap the log-in page, or a private challenge's 404 page, into an element."""
        if "HX-Request" in request.headers and not get_current_user(request):
            is_login = response.get("Location", "").startswith(reverse(settings.LOGIN_URL))
            if is_login or response.status_code == HTTPStatus.NOT_FOUND:
                return build_error_response(request, SessionExpiredError())
        return response


class BodyLimitMiddleware(MiddlewareMixin):
    """Rejects a request by its Content-Length, before the body is read.

    For a body over MAX_FORM_BYTES, the server first sends the headers alone as a preflight,
    marked by BODY_LIMIT_KEY. Unless this middleware raises that value, the response is final.
    """

    def process_view(self, request: HttpRequest, view: Callable, *_: Any) -> HttpResponse | None:
        size = int(request.META.get("CONTENT_LENGTH") or 0)
        if size <= MAX_FORM_BYTES:
            return None
        try:
            policy = get_upload_policy(view)
            limit = MAX_FORM_BYTES + (_get_upload_limit(request, policy) if policy else 0)
            if size > limit:
                raise TooLargeError(
                    f"This upload exceeds the limit of {filesizeformat(limit)}. "
                    "Compress it, and leave out whatever is not needed."
                )
        except InputError as error:
            return build_error_response(request, error)
        except Exception as error:  # Django passes only a view's errors to `process_exception`
            if is_outage(error):
                return _build_outage_response(request)
            raise
        if BODY_LIMIT_KEY not in request.META:
            return None
        request.META[BODY_LIMIT_KEY] = limit
        return HttpResponse(status=HTTPStatus.CONTINUE)


def _get_upload_limit(request: HttpRequest, policy: UploadPolicy) -> int:
    """Authenticate by the headers alone, and raise unless `policy` lets that user upload."""
    assert request.resolver_match
    if request.resolver_match.namespace == "api":
        token = request.headers.get("Authorization", "").partition(" ")[2]
        if not (credentials := get_credentials(token)):
            raise InvalidTokenError
        authorize_request(request, credentials, policy.token_scope)
        user: User | None = credentials.user
    elif not (user := get_current_user(request)):
        raise SessionExpiredError
    if (limit := policy.get_limit(user, **request.resolver_match.kwargs)) is None:
        raise ForbiddenError(
            "You cannot upload here. Log in with an account that can, and try again."
        )
    return limit


class PrivateCacheMiddleware(MiddlewareMixin):
    """Forbids shared caching unless the view sets Cache-Control."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if "Cache-Control" not in response:
            patch_cache_control(response, private=True, no_cache=True)
        return response
