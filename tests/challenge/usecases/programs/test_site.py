"""Secrecy, every page, and stored files, for challenges with scoring programs."""

import io
import subprocess
import sys
import zipfile
from datetime import UTC, datetime

import pytest
import time_machine
from django.core.management import call_command

from challenge.files.stored_files import walk_storage
from challenge.models import Job, ProgramRun
from challenge.storage import get_secret_storage
from challenge.usecases.analyses.label_errors import request_search
from challenge.usecases.challenges.deletion import delete_challenge
from challenge.usecases.programs.failures import exclude_runs
from challenge.usecases.publication import publishing
from client.uploads import pack_uploads
from datasets.fingerprint import hash_labels
from datasets.loader import open_directory
from tests.support.challenges import make_client, refresh_report, run_queued_tasks
from tests.support.html_forms import get_page_text, make_upload
from tests.support.populated_site import PopulatedSite, list_routes, read_unpacked_body
from tests.support.program_challenges import write_metric_file_challenge
from tests.support.program_site import ProgramFixture, list_failed_run_ids, write_scripted_challenge
from tests.support.programs import needs_sandbox
from tests.support.secrecy import find_differing_urls

pytestmark = [needs_sandbox, pytest.mark.django_db]


class MetricFileFixture(ProgramFixture):
    def make_zip(self, track="main", valid=0, **_):
        """One in three fails on the test split."""
        return io.BytesIO(f"id,price\n1,{valid}\n2,{12 + valid % 3}\n3,30\n4,44\n".encode())


def create_metric_file_fixture(root):
    settings = (write_metric_file_challenge(root) / "challenge.toml").read_text()
    (root / "challenge.toml").write_text(settings.replace('"prices"', '"toy"', 1))
    return MetricFileFixture(root)


def create_program_fixture(root):
    return ProgramFixture(write_scripted_challenge(root, test="a b c poison"))


@pytest.mark.full_size
def test_failures_on_the_test_split_change_no_response(tmp_path):
    directories = [
        write_scripted_challenge(tmp_path / last, "show_log = true", f"a b c {last}")
        for last in ("d", "poison")
    ]
    failure_counts = []

    def count_failures(toy, clock):
        failure_counts.append(ProgramRun.objects.filter(status="failed").count())

    assert find_differing_urls(ProgramFixture, directories, count_failures) == set()
    assert failure_counts[0] == 0
    assert failure_counts[1] > 3


@pytest.mark.full_size
@pytest.mark.parametrize("create_fixture", [create_program_fixture, create_metric_file_fixture])
def test_every_page_works_and_the_archive_verifies(create_fixture, tmp_path):
    def request_every_url(users):
        assert not list(Job.objects.exclude(status="done").values_list("kind", "error"))
        for client in map(make_client, users):
            for url in (url for route in list_routes() for url in site.list_urls(route)):
                response = client.get(url, {"split": "test"})
                assert response.status_code < 500, url
                read_unpacked_body(response)

    with time_machine.travel(datetime(2027, 3, 1, tzinfo=UTC)) as clock:
        site = PopulatedSite(toy := create_fixture(tmp_path / "toy"), clock)
        request_search(toy.challenge, toy.organizer)
        refresh_report("toy")
        request_every_url([toy.organizer])
        exclude_runs(toy.challenge, list_failed_run_ids(), None)
        publishing.publish_results(toy.challenge, None)
        publishing.release_test_labels(toy.challenge, None)
        refresh_report("toy")
        request_every_url([toy.organizer, site.owner])
        toy.challenge.entries.update(filename="answer.csv")  # `PopulatedSite` made it a zip's
        call_command("export_challenge", "toy", str(tmp_path / "toy.zip"), stdout=io.StringIO())
        call_command("verify", str(tmp_path / "toy.zip"))


@pytest.mark.full_size
def test_per_example_values_give_intervals_and_are_deleted(make_program_challenge):
    toy = make_program_challenge(test="a b " * 200)
    old_files = set(walk_storage(get_secret_storage(), "entries/"))
    toy.submit_text(toy.add_participant("ann"), "a b a x " * 100)
    toy.submit_text(toy.add_participant("bob"), "a x " * 200)
    publishing.publish_results(toy.challenge, None)
    run_queued_tasks()
    rows = toy.get_leaderboard(split="test")
    assert [row["place_interval"] for row in rows] == [[1, 1], [2, 2]]
    binomial_bar = 1.96 * (0.75 * 0.25 / 400) ** 0.5
    bar = rows[0]["error_bars"]["seeds"]["test"]["accuracy"]
    assert bar == pytest.approx(binomial_bar, rel=0.25)
    refresh_report("toy")
    report = get_page_text(make_client(None).get("/c/toy/report/"))
    assert "(higher is better), as computed by the organizers" in report
    assert "0 test examples" not in report

    assert len(set(walk_storage(get_secret_storage(), "entries/")) - old_files) == 2
    delete_challenge(toy.challenge, None, entry_count=2)
    assert set(walk_storage(get_secret_storage(), "entries/")) == old_files


def test_directory_starter_and_sample_downloads(toy, tmp_path):
    organizer, client = make_client(toy.organizer), make_client(toy.add_participant("ann"))
    (path := tmp_path / "folder.zip").write_bytes(
        organizer.get("/c/toy/manage/correction/folder.zip").getvalue()
    )
    with open_directory(path) as downloaded, open_directory(toy.directory) as original:
        assert (downloaded.spec, hash_labels(downloaded)) == (original.spec, hash_labels(original))

    zipfile.ZipFile(io.BytesIO(client.get("/c/toy/data/main/seeds.zip").getvalue())).extractall(
        tmp_path
    )
    (tmp_path / "starter.py").write_bytes(client.get("/api/v1/challenges/toy/starter").getvalue())
    subprocess.run([sys.executable, tmp_path / "starter.py"], check=True)
    (tmp_path / "submission/sample_submission.txt").write_text("a x c d")
    subprocess.run([sys.executable, tmp_path / "starter.py"], check=True)
    [upload] = pack_uploads([tmp_path], ["seeds"], 10_000, has_tables=True)
    client.post("/api/v1/challenges/toy/entries", {"file": make_upload(*upload)})
    run_queued_tasks()
    assert toy.get_leaderboard()[0]["results"]["seeds"]["valid"]["accuracy"] == 0.5
    page = get_page_text(client.get("/c/toy/submit/"))
    assert "Download sample_submission.txt" in page
    assert not any(text in page for text in ["0 rows", "A table may", "development entry"])
    sample = read_unpacked_body(client.get("/api/v1/challenges/toy/sample-entry"))
    assert sample == b"sample_submission.txtx x x x"


def test_released_reference_omits_files_of_the_secret_split(tmp_path):
    root = write_scripted_challenge(tmp_path / "toy")
    (root / "secret/dev/final.txt").write_bytes((root / "secret/final/truth.txt").read_bytes())
    toy = ProgramFixture(root)
    toy.update_settings(schedule={"validation_labels": datetime(2020, 1, 1, tzinfo=UTC)})
    response = make_client(toy.add_participant("ann")).get("/api/v1/challenges/toy/labels")
    assert read_unpacked_body(response) == b"main/SEEDS/seeds_valid/truth.txtvalid a b"
