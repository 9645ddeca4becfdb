"""Invalid input on every route, and the number of queries as a challenge grows."""

import io
import tarfile
import zipfile
from itertools import product
from urllib.parse import urljoin

import pytest
from bs4 import BeautifulSoup
from django.db import connection
from django.test.utils import CaptureQueriesContext

from challenge.files.roster_files import read_roster
from challenge.usecases.challenges import announcements
from challenge.usecases.people import accounts, members, rosters, teams
from challenge.usecases.people.roster_import import import_roster
from tests.support.challenges import make_client, refresh_report
from tests.support.populated_site import list_routes, open_populated_site, roll_back_changes

FIELDS = """name title method text track dataset split entries page offset limit code kind learner
username login role reason action member student invitation rows edition withdraw track.ant"""
INVALID_VALUES = ["a\0b", "9" * 30]
TEXT_CONTROLS = "textarea, input[type=text], input[type=email], input[name]:not([type])"
HANDLED_STATUSES = {200, 302, 400, 401, 403, 404, 405, 422}


@pytest.fixture
def populated_site(make_challenge):
    with open_populated_site(make_challenge) as site:
        yield site


def reject_nul_parameters(execute, sql, parameters, many, context):
    """PostgreSQL rejects NUL in text and in JSON. SQLite accepts it, which would hide the error."""
    for parameter in [] if many else parameters or []:
        if isinstance(parameter, str):
            assert "\0" not in parameter, sql
            assert "\\u0000" not in parameter, sql
    return execute(sql, parameters, many, context)


def send_request(send, url, data, **options):
    """Return the status, and roll back what the request changed."""
    with roll_back_changes(), connection.execute_wrapper(reject_nul_parameters):
        return send(url, data, **options).status_code


def iter_requests(site):
    """Yield a URL of each route, with the client of a user who is authorized for it."""
    owner, organizer = make_client(site.owner), make_client(site.toy.organizer)
    for route in sorted(list_routes().keys() - {"account_logout"}):
        url = site.list_urls(route)[0]
        yield url, organizer if "/manage/" in url or route == "setup" else owner


def fill_form(form):
    """Return the form's rendered values, with its required controls filled in."""
    data = {}
    for control in form.select("[name]:not([type=file])"):
        name, is_required = control["name"], control.has_attr("required")
        if control.name == "select":
            data[name] = (control.select_one("[selected]") or control.option)["value"]
        elif control.get("type") in ("checkbox", "radio"):
            if is_required or control.has_attr("checked"):
                data[name] = control.get("value", "on")
        elif control.name == "button":
            data.setdefault(name, control.get("value", ""))
        else:
            data[name] = control.get("value") or control.text or ("text" if is_required else "")
    return data


def test_invalid_values_in_all_fields_cause_no_server_error(populated_site):
    for url, client in iter_requests(populated_site):
        for value, send in product(INVALID_VALUES, (client.get, client.post)):
            status = send_request(send, url, dict.fromkeys(FIELDS.split(), value))
            assert status in HANDLED_STATUSES, url
            populated_site.setup.refresh_from_db()
            assert "\\x00" not in repr(populated_site.setup.answers)


def test_nul_in_one_field_of_a_valid_form_never_reaches_the_database(populated_site):
    """The other fields keep valid values, or their errors would end the request before a query."""
    tested_fields = set()
    for url, client in iter_requests(populated_site):
        page = client.get(url)
        if "text/html" not in page["Content-Type"]:
            continue
        for form in BeautifulSoup(page.text, "html.parser").select("main form[method=post]"):
            action, data = urljoin(url, form.get("action", "")), fill_form(form)
            for name in {control["name"] for control in form.select(TEXT_CONTROLS)}:
                if (action, name) not in tested_fields:
                    tested_fields.add((action, name))
                    upload = {"file": populated_site.toy.make_zip()} if "/submit/" in url else {}
                    status = send_request(client.post, action, data | upload | {name: "a\0b"})
                    assert status in HANDLED_STATUSES, (action, name)
    assert {("/c/toy/submit/", "method"), ("/c/toy/manage/settings/", "title")} <= tested_fields


@pytest.mark.parametrize("field", ["name", "method"])
def test_api_rejects_nul_in_an_entrys_text(toy, field):
    client = make_client(user := toy.add_participant("ann"))
    url, change = f"/api/v1/entries/{toy.submit_entry(user).pk}", {field: "a\0b"}
    assert send_request(client.patch, url, change, content_type="application/json") == 422
    upload = {"file": toy.make_zip(), "track": "agnostic"} | change
    assert send_request(client.post, "/api/v1/challenges/toy/entries", upload) == 422


def test_archive_member_name_may_be_invalid_utf8(toy):
    buffer = io.BytesIO()
    with (
        tarfile.open(None, "w", buffer, format=tarfile.GNU_FORMAT, encoding="latin-1") as tar,
        zipfile.ZipFile(toy.make_zip()) as entry,
    ):
        for name, content in {n: entry.read(n) for n in entry.namelist()}.items() | {("é", b"x")}:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    buffer.name = "entry.tar"
    buffer.seek(0)
    client = make_client(toy.add_participant("ann"))
    page = client.post("/c/toy/submit/", {"file": buffer, "track": "agnostic"}, follow=True)
    assert "Ignored" in page.text


def test_query_counts_do_not_grow_with_row_counts(populated_site):
    toy, organizer = populated_site.toy, populated_site.toy.organizer
    clients = [make_client(user) for user in (populated_site.owner, organizer)]

    def count_queries():
        counts = {}
        refresh_report(toy.slug)  # which also runs the queued rebuild
        for route in list_routes():
            for number, client in enumerate(clients):
                with CaptureQueriesContext(connection) as queries:
                    client.get(populated_site.list_urls(route)[0])
                counts[route, number] = len(queries)
        return counts

    before = count_queries()
    for name in ("dee", "eve", "fay"):
        toy.submit_entry(user := toy.add_participant(name), valid=9)
        toy.submit_entry(populated_site.owner, valid=8)
        teams.invite_member(toy.challenge, populated_site.owner, name)
        teams.create_team(toy.challenge, user, f"Team {name}")
        teams.invite_member(toy.challenge, user, "ann")
        members.join_challenge(toy.challenge, accounts.get_or_create_user(f"{name}-applies"))
        announcements.create_announcement(toy.challenge, organizer, name)
        roster = f"name,email\n{name},{name}@example.org\n{name},{name}@example.com\n".encode()
        import_roster(toy.challenge, read_roster(roster, "r.csv")[0], "r.csv", organizer)
        rosters.claim_roster_row(toy.challenge, toy.challenge.students.last().key, user)
    assert {page: n for page, n in count_queries().items() if n > before[page] + 1} == {}
