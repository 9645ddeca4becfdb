import io

import pytest

from challenge.middleware import BODY_LIMIT_KEY, MAX_FORM_BYTES
from challenge.models import User
from challenge.usecases.people import accounts
from datasets.pages import MAX_IMAGE_BYTES
from scoring.entries import MIN_UPLOAD_LIMIT
from tests.support.challenges import make_client

MIB, GIB = 2**20, 2**30
API = "/api/v1"


class UnreadableBody(io.BytesIO):
    def read(self, *size):
        raise AssertionError("the body was read")


def post_headers(client, url, size=MAX_FORM_BYTES + 1, **environment):
    """Return the status of the server's preflight. 100 lets the body in."""
    environment |= {"CONTENT_LENGTH": str(size), "wsgi.input": UnreadableBody(), BODY_LIMIT_KEY: 0}
    return client.generic("POST", url, **environment).status_code


def test_each_upload_route_has_its_limit_and_users(make_challenge):
    paper = {"name": "paper", "type": "file", "max_megabytes": 3}
    toy = make_challenge(entry_fields=[paper])
    ann = toy.add_participant("ann")
    entry_id = toy.submit_entry(ann, score=False).pk
    creator = User.objects.create(username="creator", can_create_challenges=True)
    users = {"entrant": ann, "organizer": toy.organizer, "creator": creator}
    clients = {role: make_client(user) for role, user in users.items()}
    organizers, manage, api = ["organizer"], "/c/toy/manage", f"{API}/challenges/toy"
    routes = [
        (["/c/toy/submit/", "/c/toy/check/"], MIN_UPLOAD_LIMIT + 3 * MIB, users),
        ([f"{api}/entries", f"{api}/check"], MIN_UPLOAD_LIMIT + 3 * MIB, users),
        (
            [f"/entries/{entry_id}/fields/", f"{API}/entries/{entry_id}/fields"],
            3 * MIB,
            ["entrant"],
        ),
        (["/new/1/", f"{API}/challenges"], GIB, ["creator"]),
        (["/uploads/1/", f"{API}/uploads/1"], 8 * MIB, ["organizer", "creator"]),
        ([f"{manage}/{page}/" for page in ("correction", "reload", "phases/a")], GIB, organizers),
        ([f"{api}/correction", f"{api}/reload"], GIB, organizers),
        ([f"{manage}/references/"], MIN_UPLOAD_LIMIT, organizers),
        ([f"{manage}/images/"], MAX_IMAGE_BYTES, organizers),
    ]
    for urls, limit, allowed_roles in routes:
        for url in urls:
            assert post_headers(make_client(None), url) == (401 if API in url else 403), url
            for role, client in clients.items():
                statuses = [post_headers(client, url, limit + MAX_FORM_BYTES + n) for n in (0, 1)]
                assert statuses == ([100, 413] if role in allowed_roles else [403, 403]), (
                    url,
                    role,
                )


@pytest.mark.parametrize("url", ["/account/login/", f"{API}/challenges/toy/launch"])
def test_route_without_a_policy_takes_no_large_body(client, db, url):
    assert post_headers(client, url) == 413


def test_organizer_upload_needs_the_organize_scope(toy, client):
    token = accounts.create_token(toy.organizer, "tests", "participate")
    for route, expected in [("entries", 100), ("reload", 403)]:
        url = f"{API}/challenges/toy/{route}"
        assert post_headers(client, url, HTTP_AUTHORIZATION=f"Bearer {token}") == expected


def test_large_body_is_rejected_before_the_csrf_check_reads_it(toy):
    def post_form(user):
        client = make_client(user)
        client.handler.enforce_csrf_checks = True
        client.cookies["csrftoken"] = "a" * 32
        environment = {"CONTENT_LENGTH": str(MAX_FORM_BYTES + 1), "wsgi.input": UnreadableBody()}
        return client.post("/c/toy/manage/correction/", {"file": ""}, **environment)

    assert post_form(toy.add_participant("ann")).status_code == 403
    with pytest.raises(AssertionError, match="the body was read"):
        post_form(toy.organizer)
