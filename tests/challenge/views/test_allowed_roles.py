"""Every role against a valid request, in a state where it can succeed.

The table in test_access_control.py counts a 422 as access, and cannot tell a denied role from a
missing object. Here, an allowed role must get a success, and any other must be denied.
"""

from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

import pytest
from django.test.client import MULTIPART_CONTENT
from django.urls import reverse
from django.utils import timezone

from challenge.models import Challenge, ProgramRun
from challenge.usecases.corrections import label_uploads, rescoring
from challenge.usecases.notifications.delivery import build_unsubscribe_path
from challenge.usecases.people import accounts, members, teams
from challenge.usecases.publication import publishing
from tests.challenge.views.test_access_control import (
    ALLOWED,
    EVERYONE,
    MEMBERS,
    ORGANIZERS,
    SIGNED_IN,
    is_denied,
    populated_site,  # noqa: F401
)
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.html_forms import make_upload
from tests.support.populated_site import roll_back_changes
from tests.support.program_site import ProgramFixture, write_scripted_challenge
from tests.support.programs import needs_sandbox
from tests.support.table_site import TableFixture

pytestmark = pytest.mark.full_size
CONFIRM = {"confirm": "true"}
CREATORS = {"foreign organizer"} | ORGANIZERS
PROGRAM_ROUTES = {"programs", "resolve_runs", "api:runs", "api:list_failed_runs"}
PROGRAM_ROUTES |= {"api:rescore_runs", "api:exclude_runs", "api:rescore_failed_entries"}
MEMBER_ROUTES = ["api:extend", "api:disqualify_member", "api:reinstate_member"]
ROUTES_WITHOUT_ROLES = {"login_link", "api:api-root"}  # a one-time key; a 404 for everyone


@dataclass
class RoleChecker:
    people: dict
    build_url: object
    checked_routes: set = field(default_factory=set)
    mismatches: list = field(default_factory=list)

    def send_request(self, role, url, fields, method):
        client = make_client(self.people[role])
        if method == "get":
            return client.get(url, fields)
        for value in fields.values():
            if hasattr(value, "seek"):
                value.seek(0)
        content_type = MULTIPART_CONTENT if method == "post" else "application/json"
        return getattr(client, method)(url, fields, content_type)

    def check_roles(self, route, fields=None, method="post", expected=None, url=None):
        """`expected` is the set of allowed roles, by default the table's."""
        self.checked_routes.add(route)
        for role in self.people:
            with roll_back_changes():
                response = self.send_request(
                    role, url or self.build_url(route), fields or {}, method
                )
            is_allowed = role in (expected or ALLOWED[route])
            if not (is_success(response) if is_allowed else is_denied(response)):
                self.mismatches.append((route, method, role, response.status_code))

    @contextmanager
    def replace_person(self, role, user):
        people, self.people = self.people, self.people | {role: user}
        yield
        self.people = people


def is_success(response):
    has_form_error = not response.streaming and b'class="field-error"' in response.content
    return response.status_code < 400 and not is_denied(response) and not has_form_error


def check_participant_requests(site, checker):
    toy, check_roles = site.toy, checker.check_roles
    check_roles("api:join_challenge", {"accept_rules": True}, expected=SIGNED_IN)
    check_roles("accept_rules", {"rules": toy.challenge.fingerprints.latest("id").rules})
    check_roles("rename_team", {"name": "Renamed"})
    check_roles("api:fields", {"field.note": "text"})
    check_roles("api:entry", {"name": "Renamed"}, "patch", {"owner"})
    check_roles("api:entries", site.make_form_data(), expected=MEMBERS)
    check_roles("unsubscribe", expected=EVERYONE, url=build_unsubscribe_path(site.owner.pk))
    invitation, url = {"invitation": site.invitation.pk}, checker.build_url("accept_invitation")
    assert checker.send_request("rival", url, invitation, "post").status_code == 422
    with checker.replace_person("rival", None), checker.replace_person("owner", site.invitee):
        check_roles("accept_invitation", invitation, expected={"owner"})
    with roll_back_changes(), checker.replace_person("owner", toy.add_participant("dan")):
        teams.create_team(toy.challenge, checker.people["owner"], "Without entries")
        check_roles("leave_team", expected={"owner"})
    with roll_back_changes():
        toy.update_settings(rules={"counted": "picked"})
        check_roles("pick_entry", {"picked": "yes"}, expected={"owner"})


def check_organizer_requests(site, checker):
    toy, check_roles = site.toy, checker.check_roles
    check_roles("moderate_thread", {"action": "pin"})
    check_roles("moderate_post", {"action": "hide"})
    check_roles("mute_member", {"username": "bob", "muted": "on"})
    check_roles("lms_gradebook", {"format": "moodle"}, "get")
    pair = {"first": site.entries[0].pk, "second": site.entries[2].pk, "dataset": "ant"}
    for route in ("significance", "api:significance", "api:comparison"):
        check_roles(route, pair, "get")
    for route in ("close_now", "publish", "api:close_challenge", "api:publish_results"):
        check_roles(route, CONFIRM)
    for route in ("uploads", "api:uploads"):
        check_roles(route, {"name": "a.zip", "size": 1, "fingerprint": "a"})
    for route in ("upload_chunk", "api:upload_chunk"):  # the upload is the organizer's
        check_roles(route, {"offset": 0, "chunk": make_upload("a", "a")}, expected={"organizer"})
    check_roles("api:clone", {"new_slug": "next", "wait": 0})
    check_roles("api:list_challenges", site.make_form_data(), expected=CREATORS)
    check_roles("api:list_announcements", {"text": "News"}, expected=ORGANIZERS)
    check_roles("api:settings", {"title": "Renamed"}, "patch")
    check_roles("api:pages", {"name": "help", "text": "Help"})
    check_roles("api:page", method="delete")
    check_roles("api:roster", {"file": make_upload("r.csv", "name,email\nEve,eve@example.org\n")})
    with roll_back_changes():
        toy.update_settings(schedule={"closes": timezone.now() + timedelta(days=1)})
        fields = {"reason": "Why", "until": (timezone.now() + timedelta(days=2)).isoformat()}
        urls = {route: reverse(route, args=["toy", "bob"]) for route in MEMBER_ROUTES}
        check_roles("api:extend", method="delete", url=urls["api:extend"])
        for route, url in urls.items():
            check_roles(route, fields, url=url)
            checker.send_request("organizer", url, fields, "post")  # the state for the next route
    with roll_back_changes():
        label_uploads.start_correction(toy.challenge, toy.organizer, dataset="ant", rows="150")
        run_queued_tasks()
        version = rescoring.get_pending_version(toy.challenge)
        check_roles("api:correction", method="get")
        check_roles("decide_correction", {"label_version": version.pk, "apply": ""})
        check_roles("api:apply_correction")
        check_roles("api:discard_correction")


def check_requests_after_publication(site, checker):
    with roll_back_changes():
        publishing.publish_results(site.toy.challenge, None)
        checker.check_roles("reopen_joining", CONFIRM, expected=ORGANIZERS)
        publishing.publish_results(Challenge.objects.get(slug="foreign"), None)  # equal labels
        for route in ("release_labels", "api:release_labels"):
            checker.check_roles(route, CONFIRM)
        publishing.release_test_labels(site.toy.challenge, None)
        for route in ("labels", "api:download_released_labels"):
            checker.check_roles(route, method="get", expected=MEMBERS)


def test_every_route_succeeds_for_an_allowed_role(populated_site):  # noqa: F811
    site = populated_site
    checker = RoleChecker(site.people, lambda route: site.list_urls(route)[0])
    check_participant_requests(site, checker)
    check_organizer_requests(site, checker)
    check_requests_after_publication(site, checker)

    # The table sends these requests for every role. An empty row needs a case above.
    checked = {*checker.checked_routes, *PROGRAM_ROUTES, *ROUTES_WITHOUT_ROLES, "starter_notebook"}
    for route in sorted(ALLOWED.keys() - checked):
        role = next((each for each in ("owner", "organizer") if each in ALLOWED[route]), "operator")
        with roll_back_changes():
            response = checker.send_request(role, url := checker.build_url(route), {}, "get")
            if response.status_code == 405 or is_denied(response):
                response = checker.send_request(role, url, site.make_form_data(), "post")
        if not is_success(response):
            checker.mismatches.append((route, role, response.status_code))
    assert checker.mismatches == []


def make_checker(toy, foreign):
    people = {role: accounts.get_or_create_user(role) for role in ("non-member", "applicant")}
    people |= {role: toy.add_participant(role) for role in ("owner", "rival")}
    people |= {"anonymous": None, "operator": accounts.ensure_operator()}
    people |= {"organizer": toy.organizer, "foreign organizer": foreign.organizer}
    toy.update_settings(access={"join": "approval"})
    members.join_challenge(toy.challenge, people["applicant"])
    return RoleChecker(people, lambda route: reverse(route, args=[toy.slug]))


def test_starter_notebook_of_a_table_challenge_is_for_members(toy, tmp_path):
    checker = make_checker(TableFixture.create(tmp_path / "tables"), toy)
    checker.check_roles("starter_notebook", method="get", expected=MEMBERS)
    assert checker.mismatches == []


@needs_sandbox
def test_program_routes_on_a_challenge_with_failed_runs(toy, tmp_path):
    directory = write_scripted_challenge(tmp_path / "seeds", keys="show_log = true", slug="seeds")
    seeds = ProgramFixture(directory)
    checker = make_checker(seeds, toy)
    entry = seeds.submit_text(checker.people["owner"], "a b c d test=crash")
    run_id = ProgramRun.objects.get(status="failed").pk
    checker.check_roles("programs", method="get")
    checker.check_roles("programs", {"seeds.time_limit": 60})
    for fields in ({"rescore": run_id}, {"rescore": "all"}, {"exclude": run_id}, {"retry": ""}):
        checker.check_roles("resolve_runs", fields)
    checker.check_roles("api:list_failed_runs", method="get")
    for route in ("api:rescore_runs", "api:exclude_runs", "api:rescore_failed_entries"):
        checker.check_roles(route, {"run": run_id})
    checker.check_roles("api:runs", method="get", url=reverse("api:runs", args=[entry.pk]))
    assert (checker.mismatches, checker.checked_routes) == ([], PROGRAM_ROUTES)

    splits = {
        role: [
            run["split"] for run in seeds.read_entry(checker.people[role], entry, "/runs")["runs"]
        ]
        for role in SIGNED_IN
    }
    expected = {"owner": ["valid"]} | {role: ["valid", "test"] for role in ORGANIZERS}
    assert {role: each for role, each in splits.items() if each} == expected

    foreign_client = make_client(toy.organizer)  # names the run under its own challenge
    for route, name in [("resolve_runs", "exclude"), ("api:exclude_runs", "run")]:
        assert foreign_client.post(reverse(route, args=["toy"]), {name: run_id}).status_code == 422
    assert not ProgramRun.objects.get(pk=run_id).is_excluded
