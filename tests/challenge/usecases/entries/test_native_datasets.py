"""Every native task, from the upload to the corrected, published and verified archive."""

import io
import json
import zipfile
from html import unescape

import pytest
from django.core.management import call_command
from django.urls import reverse

from archive.verification import verify_archive
from challenge.models import Entry
from challenge.usecases.publication.exports import export_challenge
from client.progress import ignore_progress
from scoring.metrics import get_metrics
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.html_forms import Form, get_page_text, make_upload
from tests.support.table_site import TableFixture
from tests.support.task_samples import (
    change_variants,
    load_samples,
    make_examples,
    write_sample_challenge,
)
from tests.support.wizard import follow_job_redirect

SAMPLES = load_samples()
EXAMPLES = make_examples(24)
USAGES, REGIONS = ["Public", "Private"] * 12, ["north"] * 12 + ["south"] * 12


def submit_file(client, name, content):
    response = client.post("/api/v1/challenges/toy/entries", {"file": make_upload(name, content)})
    assert response.status_code == 201, response.text
    run_queued_tasks()
    return Entry.objects.get(pk=response.json()["id"])


def score_offline(root, path):
    call_command("score", path, "--json", challenge=root, stdout=(output := io.StringIO()))
    return json.loads(output.getvalue())


@pytest.mark.parametrize(
    "task",
    [t if t == "retrieval" else pytest.param(t, marks=pytest.mark.full_size) for t in SAMPLES],
)
def test_entry_is_scored_corrected_exported_and_verified(db, tmp_path, task):
    sample = SAMPLES[task]
    root = write_sample_challenge(
        tmp_path / "toy", sample, EXAMPLES, usages=USAGES, regions=REGIONS
    )
    site, metric = TableFixture.load(root), get_metrics(task)[sample.metrics[0]]
    client, organizer = make_client(site.add_participant("ann")), make_client(site.organizer)

    [sample_name] = {p.sample_file for p in site.challenge.file_sets.get().manifest.parts.values()}
    content = client.get(f"/c/toy/data/main/churn/{sample_name}").getvalue()
    page = unescape(client.get("/c/toy/submit/").text)
    assert f"<code>{content.decode().splitlines()[0][:80]}" in page
    submit_file(client, sample_name, content)
    zipped = client.get("/c/toy/sample-entry.zip").getvalue()
    with zipfile.ZipFile(io.BytesIO(zipped)) as archive:
        assert list(map(archive.read, archive.namelist())) == [content]
    submit_file(client, "sample-entry.zip", zipped)

    answers = change_variants(EXAMPLES, {1, 3, 5})  # private rows
    (path := tmp_path / sample.entry_name).write_bytes(sample.format_entry(answers))
    entry = submit_file(client, path.name, path.read_bytes())
    before = entry.evaluations.get().results["churn"]
    assert score_offline(root, path) == {"churn": before}
    best = before["valid"][metric.name]
    assert metric.to_loss(before["test"][metric.name]) > metric.to_loss(best)

    upload = make_upload(sample.solution_name, sample.format_solution(answers))
    url = "/c/toy/manage/correction/"
    assert "A few rows" not in organizer.get(url).text
    preview = follow_job_redirect(organizer, organizer.post(url, {"file": upload}))
    assert preview.text.count('<tr><th scope="row"') == 3, get_page_text(preview)
    Form(organizer, preview, "apply").submit("apply")
    after = entry.evaluations.get(label_version=site.challenge.label_version).results["churn"]
    assert after["test"][metric.name] == best

    (tmp_path / "toy.zip").write_bytes(
        organizer.get(reverse("download_folder", args=["toy"])).getvalue()
    )
    assert score_offline(tmp_path / "toy.zip", path) == {"churn": after}

    site.publish_results()
    with (tmp_path / "archive.zip").open("wb") as file:
        export_challenge(site.challenge, file, None, ignore_progress)
    report = verify_archive(tmp_path / "archive.zip")
    assert (report.is_valid, report.entry_count) == (True, 3), report.findings


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("text", "signature nrefs:1|case:mixed|eff:no|tok:13a"),
        ("forecast", "Season length: 2."),
    ],
)
def test_rules_state_the_options(db, tmp_path, task, expected):
    TableFixture.load(write_sample_challenge(tmp_path / "toy", SAMPLES[task], EXAMPLES))
    assert expected in get_page_text(make_client(None).get("/c/toy/rules/"))
