"""COCO's own files, through the site."""

import shutil

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.challenges import ChallengeFixture, make_client, run_queued_tasks

SETTINGS = """
slug = "coco"
title = "COCO"

[[datasets]]
name = "boxes"
task = "detection"
metrics = ["ap", "ap50", "ap75"]
solution = "secret/instances.json"
"""


@pytest.mark.django_db
def test_site_gives_the_values_of_pycocotools_on_coco(shared, tmp_path):
    files, directory = shared / "cases/real/coco", tmp_path / "coco"
    (directory / "secret").mkdir(parents=True)
    shutil.copyfile(files / "instances_val2014_100.json", directory / "secret/instances.json")
    (directory / "challenge.toml").write_text(SETTINGS)
    site = ChallengeFixture(directory)
    client = make_client(site.add_participant("ann"))
    results = files / "instances_val2014_fakebbox100_results.json"

    upload = SimpleUploadedFile(results.name, results.read_bytes())
    assert client.post("/api/v1/challenges/coco/entries", {"file": upload}).status_code == 201
    run_queued_tasks()
    expected = pytest.approx({"ap": 0.504581, "ap50": 0.696973, "ap75": 0.572982}, abs=5e-7)
    assert site.challenge.entries.get().evaluations.get().results == {"boxes": {"test": expected}}
    assert "Send COCO results" in client.get(f"{site.challenge.get_absolute_url()}submit/").text
