"""A challenge of sequences, from loading to the report."""

import csv
import io
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from challenge.models import Status
from challenge.usecases.analyses.similarity import request_comparison
from challenge.usecases.publication.publishing import publish_results
from datasets.recipes import build_recipe
from tests.support.challenges import ChallengeFixture, make_client, refresh_report, run_queued_tasks
from tests.support.sequence_sources import write_sources


@pytest.fixture
def toy(db, tmp_path, monkeypatch):
    monkeypatch.setattr("tests.support.challenges.read_ground_truth", lambda directory: {})
    build_recipe("spice", tmp_path / "built", sources=write_sources(tmp_path, [1, 2]), seed=0)
    return ChallengeFixture(tmp_path / "built")


def upload_file(toy, name, filename, content):
    fields = {"file": SimpleUploadedFile(filename, content)}
    return make_client(toy.add_participant(name)).post("/api/v1/challenges/spice/entries", fields)


def test_entries_rank_by_sum_and_report_shows_each_drop(toy):
    sample = make_client(toy.organizer).get("/c/spice/sample-entry.zip").getvalue()
    assert len(zipfile.ZipFile(io.BytesIO(sample)).namelist()) == 4
    upload_file(toy, "ann", "entry.zip", sample)
    call_command("run_baseline", "spice", "ngram")
    run_queued_tasks()
    request_comparison(toy.challenge, toy.organizer)
    publish_results(toy.challenge, None)
    run_queued_tasks()
    assert set(toy.challenge.jobs.values_list("status", flat=True)) == {Status.DONE}

    reference, ann = toy.get_leaderboard(split="test")
    assert (reference["kind"], ann["place"]) == ("reference", 1)
    own = [ann["results"][name]["test"]["ndcg5"] for name in ("p1", "p2")]
    assert ann["score"] == pytest.approx(sum(own), abs=2e-4)
    assert 0 < ann["score_error_bar"] < 0.3

    refresh_report("spice")
    drops = make_client(None).get("/c/spice/report/drops.csv").getvalue().decode()
    first, _ = csv.DictReader(io.StringIO(drops))
    valid, test = (
        sum(row["results"]["p1"][split]["ndcg5"] for row in toy.get_leaderboard(split=split)) / 2
        for split in ("valid", "test")
    )
    assert float(first["Drop"]) == pytest.approx(valid - test, abs=2e-4)


def test_symbol_outside_alphabet_is_rejected_with_line_number(toy):
    response = upload_file(toy, "ann", "p1_valid.resu", b"11\n" * 39 + b"12\n")
    [problem] = response.json()["problems"]
    assert (problem["file"], problem["line"]) == ("p1_valid.resu", 40)
    assert "from 0 to 11" in problem["message"]
