import re

import pytest
import schemathesis

from tests.support.openapi import run_schemathesis
from tests.support.servers import wait_until_scored
from tests.support.toy_challenge import make_entry_zip

pytestmark = pytest.mark.full_size
# Mostly names that exist, so that requests get past the 404s. No schema can say what a
# challenge's files must hold or what its tracks are called, so three operations may return 422.
CONFIG = """
[dictionaries]
slugs = {{ values = ["toy", "zoo"] }}
tracks = {{ values = ["agnostic", "prior"] }}
datasets = {{ values = ["ant", "bee"] }}
entries = {{ values = [{entry}] }}

[parameters]
"path.slug" = {{ dictionary = "slugs", probability = 0.8 }}
"path.track" = {{ dictionary = "tracks", probability = 0.9 }}
"path.dataset" = {{ dictionary = "datasets", probability = 0.9 }}
"path.entry_id" = {{ dictionary = "entries", probability = 0.8 }}
"query.phase" = "main"

[[operations]]
include-name-regex = "^POST |/leaderboard$"
checks.positive_data_acceptance.expected-statuses = ["2xx", 304, 401, 403, 404, 422, 429]

[[operations]]
include-name-regex = "path.$"
parameters = {{ slug = "tables", track = "main", dataset = "churn", path = "train.csv" }}

[[operations]]
include-name-regex = "^POST .*/fields$"
parameters = {{ entry_id = {entry} }}
"""


def post_entry(live, user, operation):
    form = {"data": {"track": "agnostic"}, "files": {"file": make_entry_zip(live.truth)}}
    return user.api.post(f"/challenges/toy/{operation}", **form).raise_for_status()


def test_responses_to_generated_requests_match_the_schema(live, user, home):
    entry = wait_until_scored(user.api, post_entry(live, user, "entries").json()["id"])
    user.api.post("/challenges/tables/join", data={"accept_rules": True}).raise_for_status()
    options = ["--max-examples=8", "--exclude-tag=organizing"]  # see test_organizer_openapi.py
    reached = run_schemathesis(live.url, user.token, CONFIG.format(entry=entry["id"]), *options)
    operations = schemathesis.openapi.from_url(f"{live.url}/api/v1/openapi.json")
    for_participants = operations.exclude(tag="organizing").get_all_operations()
    labels = {result.ok().label for result in for_participants}
    # No generated upload is valid, no entry has an attachment, and comparisons need publication.
    unreachable = re.compile(
        "POST .*/(entries|check)$|GET .*/(comparison|significance|attachments/.*)$"
    )
    assert reached == {label for label in labels if not unreachable.match(label)}


@pytest.mark.parametrize("operation", ["check", "entries"])
def test_responses_to_accepted_uploads_match_the_schema(live, user, operation):
    operations = schemathesis.openapi.from_url(f"{live.url}/api/v1/openapi.json")
    response = post_entry(live, user, operation)
    response.request.read()
    operations[f"/api/v1/challenges/{{slug}}/{operation}"]["POST"].validate_response(response)


def test_unknown_api_url_returns_json(user):
    response = user.api.get("/entries/first")
    assert (response.status_code, list(response.json())) == (404, ["problems"])


def test_docs_page_makes_no_external_request(live, page):
    page.goto(f"{live.url}/api/v1/docs")
    page.get_by_text("List Challenges").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    assert "Toy challenge" in page.locator(".live-responses-table .microlight").first.inner_text()
