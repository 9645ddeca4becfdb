"""Every role against every route. A route that is in no row of the table fails the test."""

import csv
import io

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from challenge.usecases.people import accounts
from challenge.usecases.publication import publishing
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.populated_site import (
    INJECTION_PAYLOAD,
    list_routes,
    open_populated_site,
    read_unpacked_body,
    roll_back_changes,
)

ORGANIZERS = {"organizer", "operator"}
MEMBERS = {"owner", "rival"} | ORGANIZERS
SIGNED_IN = {"non-member", "applicant", "foreign organizer"} | MEMBERS
EVERYONE = {"anonymous"} | SIGNED_IN

# The roles with access to an open, public challenge. The objects named are the owner's.
TABLE = [
    (
        EVERYONE,
        """home healthz status client_wheel overview rules page data all_entries ranking entry
        ranking_csv ranking_json ranking_latex results_table enrol account_signup account_login
        account_logout account_inactive account_reset_password account_reset_password_from_key
        account_reset_password_from_key_done api:openapi-json api:openapi-view api:list_challenges
        api:get_challenge api:list_announcements api:entries api:entry api:slices
        api:leaderboard""",
    ),
    (EVERYONE, "ranking_fragment entry_charts"),
    (MEMBERS, "track_data file_preview"),
    (EVERYONE, "image embed"),
    (ORGANIZERS, "phases edit_phase reload_directory"),
    (ORGANIZERS, "preview_page edit_images embedding"),
    ({"operator"}, "operator_users operator_user operator_challenges"),
    (
        SIGNED_IN,
        """account delete_account account_change_password account_set_password join submit
        my_entries team api:me api:join_challenge""",
    ),
    (
        MEMBERS,
        """dataset sample_entry starter check api:list_data api:download_dataset
        api:download_sample_entry api:download_starter api:check""",
    ),
    (MEMBERS, "public_file api:download_public_file"),
    ({"owner", "rival"}, "accept_invitation cancel_invitation"),  # and then told it is not theirs
    ({"owner", "rival"}, "accept_rules"),
    ({"owner"}, "rename_team"),
    (ORGANIZERS, "mail_roster_links"),  # it asks for a confirmation first
    ({"owner"} | ORGANIZERS, "entry_file api:download_entry"),
    (EVERYONE, "forum thread"),
    (SIGNED_IN, "notifications"),
    (MEMBERS, "new_thread reply"),
    (SIGNED_IN, "api:runs"),
    (ORGANIZERS, "programs resolve_runs"),
    (ORGANIZERS, "api:list_failed_runs api:rescore_runs api:exclude_runs"),
    (ORGANIZERS, "api:rescore_failed_entries"),
    ({"owner"}, "edit_post delete_post"),
    (ORGANIZERS, "moderate_thread moderate_post mute_member"),
    (EVERYONE, "attachment api:attachment"),  # of a public field
    ({"owner"}, "edit_fields api:fields"),
    (ORGANIZERS, "define_fields define_field"),
    (set(), "unsubscribe"),  # its key is tested with the notifications
    ({"owner"}, "edit_entry revoke_token"),
    (
        ORGANIZERS,
        """manage job milestone report report_file report_table score_again launch preview
        edit_general edit_schedule edit_rules edit_metrics edit_access delete_challenge edit_pages
        edit_page announcements references correction decide_correction download_folder
        download_labels review close_now publish release_labels review_milestone resample
        similar_entries people approve_applicant decline_applicant remove_organizer renew_join_code
        entrant log course renew_roster_link remove_student roster_links gradebook archive
        archive_file label_errors label_errors_file""",
    ),
    (ORGANIZERS, "comparisons entry_pair heat_map significance api:comparison api:significance"),
    ({"foreign organizer"} | ORGANIZERS, "new_challenge uploads"),
    (
        ORGANIZERS,
        """clone entries_file lms_gradebook api:reload api:clone api:launch api:settings api:pages
        api:page api:list_members api:admit_member api:decline_applicant api:extend
        api:disqualify_member api:reinstate_member api:roster api:gradebook api:correction
        api:apply_correction api:discard_correction api:close_challenge api:publish_results
        api:release_labels api:download_entries api:export api:job""",
    ),
    ({"foreign organizer"} | ORGANIZERS, "api:uploads api:upload_chunk"),
    ({"organizer"}, "setup upload_chunk"),
    (  # denied to everyone in this state
        set(),
        """labels api:download_released_labels pick_entry leave_team login_link
        api:api-root starter_notebook reopen_joining""",
    ),
]
ALLOWED = {route: roles for roles, names in TABLE for route in names.split()}


@pytest.fixture
def populated_site(make_challenge):
    with open_populated_site(make_challenge) as populated_site:
        foreign = make_challenge(slug="foreign").organizer
        foreign.can_create_challenges = True
        foreign.save()
        populated_site.people = {
            "anonymous": None,
            "non-member": accounts.get_or_create_user("non-member"),
            "applicant": populated_site.applicant,
            "foreign organizer": foreign,
            "rival": populated_site.rival,
            "owner": populated_site.owner,
            "organizer": populated_site.toy.organizer,
            "operator": accounts.ensure_operator(),
        }
        yield populated_site


def is_denied(response):
    to_login = response.status_code == 302 and response.url.startswith("/account/login/?next=")
    return to_login or response.status_code in (401, 403, 404)


def has_access(populated_site, user, url):
    """Also assert that a denied POST writes nothing."""
    client = populated_site.get_client(user)
    with roll_back_changes():
        response = client.get(url)
        if response.status_code != 405 and not is_denied(response):
            assert response.status_code < 500
            return True
        fields = populated_site.make_form_data()
        with CaptureQueriesContext(connection) as queries:
            posted = client.post(url, fields)
    if posted.status_code != 405 and not is_denied(posted):
        assert posted.status_code < 500
        return True
    changes = ('INSERT INTO "challenge', 'UPDATE "challenge', 'DELETE FROM "challenge')
    assert not [query for query in queries if query["sql"].startswith(changes)]
    return False


def get_allowed_roles(populated_site, url, roles=EVERYONE):
    return {role for role in roles if has_access(populated_site, populated_site.people[role], url)}


def test_every_role_against_every_route(populated_site):
    assert {
        route: get_allowed_roles(populated_site, populated_site.list_urls(route)[0])
        for route in list_routes()
    } == ALLOWED


@pytest.mark.parametrize(
    ("access", "denied_roles"),
    [
        ({"private": True}, {"anonymous", "non-member", "foreign organizer"}),
        ({"draft": True}, {"rival"}),
    ],
)
def test_hidden_challenge_denies_unauthorized_users(populated_site, access, denied_roles):
    challenge = populated_site.toy.challenge
    challenge.settings["access"] |= access
    challenge.save()
    within = [route for route, names in list_routes().items() if {"slug", "entry_id"} & set(names)]
    reached = {
        route
        for route in within
        if get_allowed_roles(populated_site, populated_site.list_urls(route)[0], denied_roles)
    }
    assert reached <= {"enrol"}  # whose key is the invitation
    assert "/c/toy/" not in make_client(populated_site.people[min(denied_roles)]).get("/").text


def test_organizer_cannot_access_objects_of_other_challenge(populated_site):
    object_parameters = {"entry_id", "thread_id", "entrant_id", "snapshot_id", "key"}
    by_url = [
        r
        for r, names in list_routes().items()
        if "slug" in names and object_parameters & set(names)
    ]
    by_field = ["approve_applicant", "decline_applicant", "renew_roster_link", "remove_student"]
    for route in by_url + by_field:
        url = populated_site.list_urls(route, slug="foreign")[0]
        assert not has_access(populated_site, populated_site.people["foreign organizer"], url), (
            route
        )


def test_post_without_csrf_token_is_rejected(populated_site):
    client = make_client(populated_site.people["operator"])
    client.handler.enforce_csrf_checks = True
    pages = [route for route in list_routes() if not route.startswith("api:")]
    assert {client.post(populated_site.list_urls(route)[0]).status_code for route in pages} == {403}


def test_user_input_is_escaped_in_every_response(populated_site):
    publishing.publish_results(populated_site.toy.challenge, None)
    run_queued_tasks()
    kinds = set()
    for role in ("owner", "organizer"):
        client = make_client(populated_site.people[role])
        for url in (a for route in list_routes() for a in populated_site.list_urls(route)):
            response = client.get(url)
            text, kind = (
                read_unpacked_body(response).decode(errors="replace"),
                url.rpartition(".")[2],
            )
            if "text/html" in response["Content-Type"]:
                kind = "html"
                assert "<script>alert" not in text, url
                assert 'href="javascript' not in text, url
                assert "unsafe" not in response["Content-Security-Policy"].split("style-src")[0]
            elif kind == "csv":
                cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
                assert not [cell for cell in cells if cell.startswith(INJECTION_PAYLOAD[:4])], url
            elif kind == "tex":
                assert "\\input{" not in text, url
            if "alert(1)" in text:
                kinds.add(kind)
    assert {"html", "csv", "tex"} <= kinds
