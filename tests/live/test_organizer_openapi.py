"""Schemathesis on the organizer's operations. They change the site, so it is not a shared one."""

import re
from pathlib import Path

import pytest
import schemathesis

from tests.support.openapi import run_schemathesis
from tests.support.program_site import write_scripted_challenge
from tests.support.programs import needs_sandbox
from tests.support.toy_challenge import write_toy_directory

SEED_SITE = """
from pathlib import Path
from challenge.usecases.challenges.editing import configure_challenge
from challenge.usecases.corrections.label_uploads import start_correction
from challenge.usecases.people import accounts, members
from challenge.usecases.publication.exports import start_export
from challenge.usecases.resumable_uploads import start_upload
from tests.support.challenges import ChallengeFixture, run_queued_tasks
from tests.support.program_site import ProgramFixture
host = accounts.get_or_create_user("host")
toy, ended, other = [ChallengeFixture(Path(slug)) for slug in ("toy", "ended", "other")]
seeds = ProgramFixture(Path("seeds"))
seeds.submit_text(seeds.add_participant("ann"), "a b c d test=crash")
members.add_organizer(seeds.challenge, host, None)
for each in (toy, ended, other):
    members.add_organizer(each.challenge, host, None)
    each.add_participant("ann")
    start_correction(each.challenge, host, dataset="ant", rows="150")
toy.update_settings(access={"join": "approval"}, schedule={"closes": "2100-01-01T00:00:00Z"})
configure_challenge(toy.challenge, host, toy.challenge.spec, {"faq": "Text"})
members.join_challenge(toy.challenge, accounts.get_or_create_user("bob"))
start_export(toy.challenge, host)
run_queued_tasks()
start_upload(host, "a.zip", 100, "a")
"""
# Names that exist, so that requests get past the 404s. An operation that would block others gets
# another challenge. No schema can say which states, names or files are valid, so 422 is expected.
CONFIG = """
request-timeout = 120
checks.positive_data_acceptance.expected-statuses = ["2xx", 403, 404, 422]
phases.coverage.unexpected-methods = []

[parameters]
"path.slug" = "toy"
"path.username" = "ann"
"path.name" = "faq"
"path.job_id" = 1
"path.upload_id" = 1
"query.phase" = "main"
"body.until" = "2100-02-01T00:00:00Z"

[[operations]]
include-path-regex = "/(apply|close|publish|release-labels)$"
parameters = { "path.slug" = "ended" }

[[operations]]
include-path-regex = "/(discard|disqualify|reinstate)$"
parameters = { "path.slug" = "other" }

[[operations]]
include-path-regex = "/failed-"
parameters = { "path.slug" = "seeds" }

[[operations]]
include-path-regex = "/decline$"
parameters = { "path.username" = "bob" }

# In a form, `accept_leaks=0` means false, but counts as a wrong type.
[[operations]]
include-path-regex = "/launch$"
checks.negative_data_rejection.expected-statuses = [200, 400, 401, 422]

# These start a job. The coverage phase would wait for over a hundred.
[[operations]]
include-name-regex = "^POST .*/(challenges|reload|clone|export)$"
phases.coverage.enabled = false
parameters = { "body.wait" = 0 }
"""
# No generated file is valid.
UPLOAD_OPERATION = re.compile("POST .*/(challenges|reload|roster|correction|uploads/.*)$")


@needs_sandbox
@pytest.mark.full_size
def test_responses_to_generated_requests_match_the_schema(migrated_site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for slug in ("toy", "ended", "other"):
        write_toy_directory(Path(slug), slug=slug)
    write_scripted_challenge(Path("seeds"), slug="seeds")
    token = migrated_site.create_token("host", "--organizer")
    migrated_site.run("shell", "--no-imports", "-c", SEED_SITE)
    options = ["--include-tag=organizing", "--phases=coverage,fuzzing", "--max-examples=5"]
    options.append("--max-response-time=120")  # a request may wait for its job
    with migrated_site.serve():
        reached = run_schemathesis(migrated_site.url, token, CONFIG, *options)
        schema = schemathesis.openapi.from_url(f"{migrated_site.url}/api/v1/openapi.json")
    operations = [result.ok() for result in schema.get_all_operations()]
    labels = {each.label for each in operations if "organizing" in each.tags}
    assert "POST /api/v1/challenges/{slug}/publish" in labels
    assert [label for label in labels - reached if not UPLOAD_OPERATION.match(label)] == []
