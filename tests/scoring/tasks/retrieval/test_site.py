"""Retrieval through the site: trec_eval's own files, and the BM25 reference entry."""

import pytest
from django.core.management import call_command

from challenge.usecases.entries.reference_entries import list_supported_tracks
from client.errors import InputError
from tests.support.challenges import ChallengeFixture, make_client, run_queued_tasks
from tests.support.html_forms import Form, get_page_text, make_upload

pytestmark = pytest.mark.django_db

REFERENCES_URL = "/c/trec/manage/references/"
SETTINGS = """
slug = "trec"
title = "TREC"

[[datasets]]
name = "adhoc"
task = "retrieval"
metrics = ["map", "mrr", "precision@10", "recall@100", "ndcg@10"]
solution = "secret/qrels.test"
"""


def make_site(directory, files, settings=""):
    for path, text in (files | {"challenge.toml": SETTINGS + settings}).items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text)
    return ChallengeFixture(directory)


def get_results(site):
    run_queued_tasks()
    return site.challenge.entries.get().evaluations.get().results["adhoc"]["test"]


def test_site_gives_the_values_of_trec_eval(shared, tmp_path):
    files = shared / "cases/real/trec"
    site = make_site(tmp_path / "trec", {"secret/qrels.test": (files / "qrels.test").read_text()})
    client = make_client(site.add_participant("ann"))
    upload = make_upload("results.test", (files / "results.test").read_bytes())
    assert client.post("/api/v1/challenges/trec/entries", {"file": upload}).status_code == 201
    expected = {
        "map": 0.1785,
        "mrr": 0.4064,
        "precision@10": 0.3,
        "recall@100": 0.498,
        "ndcg@10": 0.3016,
    }
    assert get_results(site) == pytest.approx(expected, abs=5e-5)
    assert "301 Q0 example-document-1" in client.get("/c/trec/submit/").text


def test_bm25_is_the_only_baseline_offered(tmp_path):
    files = {
        "secret/qrels.test": "10 0 owl 1\n2 0 cat 1\n",
        "public/topics.tsv": "10\tNight birds\n2\tmice\n3\tunjudged birds\n4\tnothing\n",
        "public/corpus.tsv": "hen\tbirds of the farm\nowl\tBirds hunt mice at night\n"
        "cat\tcats and their kittens hunt mice all day\n",
    }
    options = 'options = { queries = "public/topics.tsv", documents = "public/corpus.tsv" }'
    site = make_site(tmp_path / "trec", files, f'data_directory = "public"\n{options}')
    assert list_supported_tracks(site.challenge) == {"bm25": ["main"]}
    Form.fetch(make_client(site.organizer), REFERENCES_URL, "learner").submit(learner="bm25")
    assert get_results(site)["mrr"] == (1 + 1 / 2) / 2
    assert site.challenge.entries.get().entrant.name == "BM25"
    for learner, message in [("auto", "its task is retrieval"), ("bm52", "Choose from bm25")]:
        with pytest.raises(InputError, match=message):
            call_command("run_baseline", "trec", learner)


def test_page_says_what_bm25_lacks(tmp_path):
    site = make_site(tmp_path / "trec", {"secret/qrels.test": "1 0 a 1\n"})
    text = get_page_text(make_client(site.organizer).get(REFERENCES_URL))
    assert "no public file of queries or documents" in text
