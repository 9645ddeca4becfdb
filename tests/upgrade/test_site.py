"""Data stored by release 0.1.0 loads completely. 0.1.0/write_site.py describes the fixtures."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from django.core.management import call_command
from django.db import connection

from archive.verification import verify_archive
from datasets.loader import open_directory
from tests.support.servers import Site, wait_until
from tests.support.toy_challenge import write_toy_directory

FIXTURES = Path(__file__).parent / "0.1.0"
# 0.1.0 let the Ladder round an AUC of 1 up to 1.002, which is a defect and no stored value.
RECORDED = json.loads((FIXTURES / "responses.json").read_text().replace('"auc": 1.002', '"auc": 1'))
PASSWORD = "upgrade-fixture-password"
# Derived on each request by methods that may improve, or free text.
UNSTABLE_KEYS = {"error_bars", "score_error_bar", "reason"}
# Of the jobs that were queued, these outputs depend on the time or on a random draw.
QUEUED_JOB_KEYS = {"received", "method", "place_interval", "first_probability", "close_to_winner"}
# One process, since each start of the command takes over a second.
LIST_JOBS_AND_EXPORT = """
from django.core.management import call_command
from challenge.models import Job
print(*Job.objects.values_list("status", "error"))
for slug in {slugs}:
    call_command("export_challenge", slug, slug + ".zip")
"""
# Without the names of indexes and constraints, which keep a renamed table's old name.
PRINT_SCHEMA = """
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from challenge.management.base import migrate_database
migrate_database()
print(sorted(MigrationRecorder(connection).applied_migrations()))
introspection, cursor = connection.introspection, connection.cursor()
for table in introspection.table_names():
    columns = introspection.get_table_description(cursor, table)
    print(table, sorted((c.name, c.type_code, c.display_size, c.null_ok) for c in columns))
    constraints = introspection.get_constraints(cursor, table).values()
    print(table, sorted(map(str, constraints)))
"""


def select_recorded_fields(actual, recorded, ignored_keys):
    """`actual`, with fields that a later release added left out and ignored ones as recorded."""
    if isinstance(recorded, dict) and isinstance(actual, dict):
        return {
            key: value
            if key in ignored_keys
            else select_recorded_fields(actual.get(key), value, ignored_keys)
            for key, value in recorded.items()
        }
    if isinstance(recorded, list) and isinstance(actual, list) and len(actual) == len(recorded):
        pairs = zip(actual, recorded, strict=True)
        return [select_recorded_fields(*pair, ignored_keys) for pair in pairs]
    return pytest.approx(actual, rel=1e-12) if isinstance(actual, float) else actual


def post_form(client, url, **fields):
    client.get(url)
    response = client.post(url, data=fields | {"csrfmiddlewaretoken": client.cookies["csrftoken"]})
    assert response.status_code == 302, response.text


@contextmanager
def open_operator_client(site):
    """Uses the stored password for pages and the stored token for the API."""
    headers = {"Authorization": f"Bearer {RECORDED['token']}"}
    with site.serve(), httpx.Client(base_url=site.url, headers=headers, timeout=60) as client:
        post_form(client, "/account/login/", login="host", password=PASSWORD)
        yield client


def unpack_data_directory(site):
    site.environment.pop("DATABASE_URL", None)  # the fixture holds its SQLite database
    shutil.unpack_archive(FIXTURES / "data.zip", site.data)


def restore_backup(site):
    site.run("restore", FIXTURES / "backup.zip")


def assert_archive_is_verified(archive, slug):
    verification = verify_archive(archive, lambda step, done: None)
    assert not any(verification.findings.values())
    assert [verification.fingerprints["labels"], verification.fingerprints["rules"]] == RECORDED[
        "fingerprints"
    ][slug][-1]
    return verification


@pytest.mark.parametrize(
    "open_stored_site",
    [unpack_data_directory, pytest.param(restore_backup, marks=pytest.mark.full_size)],
)
def test_stored_site_gives_equal_results_and_runs_its_queue(open_stored_site, tmp_path):
    site = Site(tmp_path / "data")
    open_stored_site(site)
    with open_operator_client(site) as client:
        last_job_id = RECORDED["jobs"][-1][0]
        wait_until(
            lambda: client.get(f"/jobs/{last_job_id}/").is_redirect, timeout=240, interval=0.1
        )
        assert client.get("/api/v1/challenges/queued").json()["phase"] == "draft"
        reference_url = max(
            (url for url in RECORDED["responses"] if url.startswith("/api/v1/entries/")),
            key=lambda url: int(url.rpartition("/")[2]),
        )
        wait_until(lambda: client.get(reference_url).json().get("status") == "scored", interval=0.1)

        for url, recorded in RECORDED["responses"].items():
            response = client.get(url)
            if isinstance(recorded, str):
                assert response.content.decode().replace(site.url, "http://localhost") == recorded
                continue
            is_open = "/open" in url or recorded.get("challenge") == "open"
            ignored_keys = UNSTABLE_KEYS | (QUEUED_JOB_KEYS if is_open else set())
            assert recorded == select_recorded_fields(response.json(), recorded, ignored_keys), url

        for slug, fingerprints in RECORDED["fingerprints"].items():
            page = client.get(f"/c/{slug}/rules/").text
            assert all(fingerprint in page for fingerprint in fingerprints[-1])
        assert "<p>Ask.</p>" in client.get("/c/published/pages/faq/").text
        assert "<p>The data is online.</p>" in client.get("/c/published/").text
        assert "Student One" in client.get("/c/published/manage/course/gradebook.csv").text
        assert "teammate" in client.get("/c/published/manage/people/").text
        assert client.get("/c/published/manage/similar-entries/").status_code == 200
        assert "Read, join and submit" in client.get("/account/").text  # the stored token's scope
        assert "Apply" in client.get("/c/open/manage/correction/").text

    script = LIST_JOBS_AND_EXPORT.format(slugs=list(RECORDED["fingerprints"]))
    job_statuses = site.run("shell", "--no-imports", "-c", script).stdout.splitlines()[0]
    assert "failed" not in job_statuses
    for slug in RECORDED["fingerprints"]:
        assert_archive_is_verified(tmp_path / f"{slug}.zip", slug)


@pytest.fixture
def upgraded_site(build_once, tmp_path):
    def upgrade_directory(directory):
        site = Site(directory)
        unpack_data_directory(site)
        site.run("migrate", "--skip-checks")

    site = Site(shutil.copytree(build_once("upgraded", upgrade_directory), tmp_path / "data"))
    site.environment.pop("DATABASE_URL", None)
    return site


def read_schema(site):
    return site.run("shell", "--no-imports", "-c", PRINT_SCHEMA).stdout.splitlines()


def test_upgraded_schema_equals_that_of_a_new_site(request, tmp_path):
    if connection.vendor == "sqlite":
        site = request.getfixturevalue("upgraded_site")
    else:  # which runs each migration backwards, and then forwards on the backup's rows
        restore_backup(site := Site(tmp_path / "data"))
    assert read_schema(site) == read_schema(Site(tmp_path / "new")) != []


def test_every_model_change_has_a_migration(db):
    call_command("makemigrations", check=True, skip_checks=True)


def test_reload_after_an_upgrade_keeps_edits_made_on_the_site(upgraded_site, tmp_path):
    site = upgraded_site
    rejected = site.run("load_challenge", FIXTURES / "directory.zip", check=False)
    assert rejected.returncode == 1
    assert "Not as on the site: the page faq" in rejected.stderr
    changed = write_toy_directory(tmp_path / "unedited", slug="unedited", title="Second title")
    assert "to Second title" in site.run("load_challenge", changed).stdout


@pytest.mark.parametrize(("slug", "entry_count"), [("published", 21), ("open", 4)])
def test_verify_accepts_a_stored_archive(slug, entry_count):
    verification = assert_archive_is_verified(FIXTURES / f"archive-{slug}.zip", slug)
    assert verification.entry_count == entry_count


def test_stored_challenge_directory_opens():
    with open_directory(FIXTURES / "directory.zip") as directory:
        assert directory.spec.rules.ladder_step == 0.006
        assert directory.track_datasets["prior", "bee"].row_counts == {
            "train": 60,
            "valid": 40,
            "test": 100,
        }


def test_verify_accepts_a_stored_archive_whose_rounding_split_a_tie():
    report = verify_archive(FIXTURES / "archive-split-tie.zip")
    assert report.is_valid, report.findings
    overall = next(t for t in report.metadata.rankings if t.split == "test" and not t.dataset)
    assert [row.place for row in overall.rows] == [1, 2]
