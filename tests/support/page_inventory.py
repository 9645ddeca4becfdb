"""List the distinct HTML pages of a site with every kind of challenge. Runs in the site's shell."""

import json
import re
from copy import copy
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import time_machine
from allauth.account.forms import EmailAwarePasswordResetTokenGenerator
from allauth.account.models import EmailAddress, EmailConfirmationHMAC
from allauth.account.utils import user_pk_to_url_str
from allauth.socialaccount.adapter import get_adapter
from allauth.socialaccount.models import SocialAccount
from django.core.management import call_command
from django.http import HttpRequest
from django.test import Client
from django.test.signals import template_rendered
from django.test.utils import setup_test_environment
from django.urls import reverse
from django.utils import timezone
from django.views.defaults import server_error

from challenge.models import Challenge
from challenge.usecases.people.accounts import ensure_operator, get_or_create_user
from tests.support import long_name_site
from tests.support.challenges import FileClosingClient
from tests.support.populated_site import list_routes

ELEMENT_PATTERN = re.compile(r'<(\w+)(?:[^>]*? class="([\w-]+))?')
# These differ by state mostly in their text, so each state is kept.
STATE_ROUTES = {"overview", "submit", "manage", "review"}
ERROR_STATUS_TEMPLATES = {"not_launched.html", "socialaccount/authentication_error.html"}
ROLES = ("participant", "organizer", "anonymous", "operator", "applicant")


class PageInventory:
    """Keeps a page only if it has an element or class that no kept page of its route has."""

    def __init__(self, users, name_prefix=""):
        self.name_prefix = name_prefix
        self.clients = {role: FileClosingClient() for role in ROLES}
        self.pages, self.elements, self.templates, self.sessions = [], set(), set(), {}
        self.routes_without_page = set()
        for role, user in users.items():
            self.clients[role].force_login(user)
            (browser_client := Client()).force_login(user)  # a session without queued messages
            self.sessions[role] = browser_client.cookies["sessionid"].value

    def add_session(self, role, **values):
        """Add an anonymous `role` whose session holds `values`."""
        client = self.clients[role] = FileClosingClient()
        session = client.session
        session.update(values)
        session.save()
        self.sessions[role] = session.session_key

    def visit_url(self, route, state, role, url, data=None):
        """Return whether `url` responds with a page. With `data`, the request is a POST."""
        client = self.clients[role]
        response = client.post(url, data) if data is not None else client.get(url)
        is_html = response.get("Content-Type", "").startswith("text/html")
        if not is_html or response.streaming or "<body" not in response.text:
            if response.status_code in (200, 405):
                self.routes_without_page.add(route)
            return False
        template = response.templates[0].name if response.templates else ""
        is_page = response.status_code == 200 or template in ERROR_STATUS_TEMPLATES
        variant = (state, url, role) if state == "extra" else state if route in STATE_ROUTES else ""
        key = (route, template, variant) if is_page else response.status_code
        content = response.text.partition("<main")[2] or response.text
        elements = {(key, *element) for element in ELEMENT_PATTERN.findall(content)}
        # A status of 503 is temporary, so the browser might get another.
        if response.status_code != 503 and not elements <= self.elements:
            self.elements |= elements
            self.templates |= {each.name for each in response.templates}
            name = f"{route if is_page else response.status_code}-{state}-{role}"
            self._add_page(name, role, url, data=data, status=response.status_code)
        return is_page

    def add_document(self, name, render):
        """For HTML that no URL displays. `render` returns it, and the browser test serves it."""

        def record_template(template, **_):
            self.templates.add(template.name)

        template_rendered.connect(record_template)  # weakly, so until this method returns
        self._add_page(name, "anonymous", f"/{name}", html=render())

    def _add_page(self, name, role, url, **fields):
        name = f"{self.name_prefix}{len(self.pages):03}-{name.replace(':', '-')}"
        defaults = {"data": None, "html": None, "status": 200}
        self.pages.append({"name": name, "role": role, "url": url} | defaults | fields)

    def save(self, path, extra_requests):
        """Visit `extra_requests`, and write the inventory as JSON."""
        missing_urls = [
            url
            for name, role, url, data in extra_requests
            if not self.visit_url(name, "extra", role, url, data)
        ]
        inventory = {"pages": self.pages, "sessions": self.sessions, "missing_urls": missing_urls}
        path.write_text(json.dumps(inventory | {"templates": sorted(filter(None, self.templates))}))

    def visit_routes(self, site, state, challenge, routes, roles):
        for route in routes:
            for url in site.list_urls(route, challenge.slug)[: 3 if route == "entry" else 1]:
                url_roles = ["organizer"] if "/manage/" in url else roles
                for role in ["operator"] if url.startswith("/operator/") else url_roles:
                    if route not in self.routes_without_page:
                        self.visit_url(route, state, role, url)


def select_challenge(site, challenge):
    """Return a copy of `site` whose URLs refer to the objects of `challenge`."""
    site, entries = copy(site), challenge.entries.filter(sender=site.owner).order_by("pk")
    site.toy, files = SimpleNamespace(challenge=challenge), challenge.file_sets.first()
    site.values = site.values | {
        "entry_id": [entry.pk for entry in entries],
        "entrant_id": [entry.entrant_id for entry in entries[:1]],
        "snapshot_id": [each.pk for each in challenge.snapshots.all()],
        "thread_id": [],
        "track": challenge.spec.tracks[:1],
        "dataset": [files.dataset],
        "path": [file.path for file in files.manifest.files[:1]],
    }
    return site


def write_inventory(directory):
    """Seed the site, with its challenges' files in `directory`, and write pages.json there."""
    call_command("createcachetable")
    setup_test_environment()
    with time_machine.travel(timezone.now() - timedelta(hours=3)) as clock:
        site = long_name_site.LongNameSite(Path(directory), clock)
    build_inventory(site).save(Path(directory, "pages.json"), site.extra_requests)


def build_inventory(site):
    users = {"participant": site.owner, "organizer": site.toy.organizer}
    inventory = PageInventory(users | {"operator": ensure_operator(), "applicant": site.applicant})
    routes = {name: each for name, each in list_routes().items() if not name.startswith("api:")}
    inventory.visit_routes(site, "open", site.toy.challenge, routes, ROLES[:3])
    challenge_routes = [name for name, each in routes.items() if {"slug", "entry_id"} & set(each)]
    for state, challenge_id in site.challenge_ids.items():
        challenge = Challenge.objects.get(pk=challenge_id)
        other_site = select_challenge(site, challenge)
        inventory.visit_routes(other_site, state, challenge, challenge_routes, ROLES[:2])
    report_url = reverse("report_file", args=["tables"])
    client = inventory.clients["anonymous"]
    inventory.add_document("standalone_report", lambda: client.get(report_url).getvalue().decode())
    inventory.add_document("500", lambda: server_error(HttpRequest()).text)
    return inventory


def write_identity_inventory(directory):
    """After `write_inventory`, on its site with e-mail, single sign-on and HELDOUT_SIGNUP=sso."""
    setup_test_environment()
    member, applicant = (get_or_create_user(name) for name in ("connected", "unverified"))
    applicant.email = f"{long_name_site.make_long_name('')[:60].lower()}@example.org"
    applicant.is_vouched_for = False
    applicant.save()
    EmailAddress.objects.create(user=applicant, email=applicant.email, primary=True)
    address = EmailAddress.objects.create(user=applicant, email="second@example.org")
    SocialAccount.objects.create(user=member, provider="sso", uid="1")
    inventory = PageInventory({"participant": member, "applicant": applicant}, "identity-")
    provider = get_adapter().get_provider(None, "sso")
    pending_login = provider.sociallogin_from_response(None, {"userinfo": {"sub": "2"}})
    inventory.add_session(
        "newcomer",
        socialaccount_sociallogin=pending_login.serialize(),
        _password_reset_key=EmailAwarePasswordResetTokenGenerator().make_token(member),
    )
    reset_arguments = [user_pk_to_url_str(member), "set-password"]
    confirmation_key = EmailConfirmationHMAC(address).key
    requests = [
        (route, role, reverse(route, args=arguments), None)
        for route, role, arguments in [
            ("join", "applicant", ["closed"]),
            ("account", "applicant", []),
            ("account_email", "applicant", []),
            ("account_confirm_email", "applicant", [confirmation_key]),
            ("account_confirm_email", "anonymous", ["expired"]),
            ("notifications", "participant", []),
            ("socialaccount_connections", "participant", []),
            ("socialaccount_connections", "applicant", []),
            ("socialaccount_login_error", "anonymous", []),
            ("socialaccount_login_cancelled", "anonymous", []),
            ("socialaccount_signup", "newcomer", []),
            ("openid_connect_login", "anonymous", ["sso"]),
            ("account_login", "anonymous", []),
            ("account_signup", "anonymous", []),
            ("account_reset_password", "anonymous", []),
            ("account_reset_password_done", "anonymous", []),
            (
                "account_reset_password_from_key",
                "newcomer",
                reset_arguments,
            ),
        ]
    ]
    inventory.save(Path(directory, "identity-pages.json"), requests)
