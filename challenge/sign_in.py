"""Adapters and view decorators that customize django-allauth."""

import logging
import re
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.models import EmailAddress
from allauth.core.internal.ratelimit import get_ip
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse

from challenge.access import Viewer, get_current_user
from challenge.errors import UnavailableError
from challenge.models import User
from challenge.usecases.people import accounts, identities, rosters
from challenge.usecases.rate_limits import RateLimit

logger = logging.getLogger(__name__)
View = Callable[..., HttpResponse]
ROSTER_SESSION_KEY = "roster_key"  # the key of the roster link that this browser opened last
JOIN_SESSION_KEY = "join_path"  # the join page to return to after e-mail verification
JOIN_PATH = re.compile(r"/c/[^/]+/(join|enrol)/")


def limit_by_ip(limit: RateLimit, view: View) -> View:
    """Replaces allauth's limits, which take a lock and reject a request that waits 1 s for it."""

    @wraps(view)
    def limit_and_dispatch(request: HttpRequest, **parameters: str) -> HttpResponse:
        if request.method != "GET":
            limit.check_limit(address := get_ip(request))
            limit.record_request(address)
        return view(request, **parameters)

    return limit_and_dispatch


def get_limit_subject(request: HttpRequest, viewer: Viewer) -> User | str | None:
    """The account, or else the IP address. None for an organizer."""
    return None if viewer.is_organizer else viewer.user or get_ip(request)


def record_identities(view: View) -> View:
    """Decorate a view in which a user can remove an e-mail address or a single sign-on login."""

    @wraps(view)
    def record_and_dispatch(request: HttpRequest) -> HttpResponse:
        if request.method == "POST" and (user := get_current_user(request)):
            identities.record_account(user)
        return view(request)

    return record_and_dispatch


def can_sign_up(request: HttpRequest, uses_sso: bool = False) -> bool:
    if _is_signup_open(uses_sso):
        return True
    key = request.session.get(ROSTER_SESSION_KEY)
    return key is not None and rosters.filter_signup_key(key).exists()


def get_signup_context(request: HttpRequest) -> dict[str, Any]:
    """Context processor. `can_sign_up` is a callable, so only templates that use it query."""
    return {
        "can_sign_up": partial(can_sign_up, request),
        "signup_mode": settings.SIGNUP,
        "is_joining": bool(JOIN_PATH.match(request.GET.get("next", ""))),
    }


def _is_signup_open(uses_sso: bool) -> bool:
    return settings.SIGNUP == "open" or (settings.SIGNUP == "sso" and uses_sso)


class SingleSignOnAdapter(DefaultSocialAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest, sociallogin: SocialLogin) -> bool:
        return can_sign_up(request, uses_sso=True)


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return can_sign_up(request)

    def clean_username(self, username: str, shallow: bool = False) -> str:
        if not shallow and accounts.is_username_reserved(username):
            raise self.validation_error("username_taken")
        try:
            return super().clean_username(username, shallow)
        except ValidationError as error:
            if getattr(error, "code", None) != "invalid":
                raise
            raise ValidationError("Use letters, digits and @ . + - _, with no spaces.") from None

    def save_user(
        self, request: HttpRequest, user: User, form: BaseForm, commit: bool = True
    ) -> User:
        """allauth calls this for both sign-up forms: with a password, and after single sign-on."""
        if not _is_signup_open(uses_sso=hasattr(form, "sociallogin")):
            rosters.consume_signup_key(request.session.pop(ROSTER_SESSION_KEY, ""))
        return super().save_user(request, user, form, commit)

    def get_email_verification_redirect_url(self, email_address: EmailAddress) -> str:
        join_path = self.request.session.pop(JOIN_SESSION_KEY, None)
        return join_path or super().get_email_verification_redirect_url(email_address)

    def send_mail(self, *args: Any, **kwargs: Any) -> None:
        try:
            super().send_mail(*args, **kwargs)
        except OSError as error:
            logger.error("Could not send e-mail: %r", error)
            message = "The site could not send the e-mail. Try again later."
            raise UnavailableError(message) from error

    def send_confirmation_mail(
        self, request: HttpRequest, emailconfirmation: Any, signup: bool
    ) -> None:
        try:
            super().send_confirmation_mail(request, emailconfirmation, signup)
        except UnavailableError:
            if not signup:
                raise
            # The account exists by now, and works without a confirmed address.
            messages.warning(request, "The e-mail did not go out. Ask for another in your account.")
