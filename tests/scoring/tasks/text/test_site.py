"""WMT24's own files, through the site."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from sacrebleu import BLEU, corpus_bleu

from challenge.usecases.entries import reference_entries
from client.progress import ignore_progress
from tests.support.challenges import make_client, run_queued_tasks
from tests.support.text_site import TextFixture

pytestmark = [pytest.mark.django_db, pytest.mark.full_size]

SETTINGS = """
slug = "wmt"
title = "WMT24"

[[datasets]]
name = "mt"
task = "text"
metrics = ["bleu", "chrf"]
solution = {}
data_directory = "public"
metadata = "secret/documents.tsv"
metadata_columns = ["domain", "document"]
slice_columns = ["domain"]
group_column = "document"
"""
# BLEU and chrF on refA, and BLEU on both references.
SCORES = {
    "TranssionMT": (34.6569, 61.6781, 49.5334),
    "ONLINE-B": (34.6299, 61.6458, 49.4950),
    "ONLINE-W": (33.4302, 61.5492, 49.7045),
    "CUNI-NL": (24.5824, 52.7329, 34.0442),
    "Occiglot": (22.4571, 49.3120, 30.8876),
    "TSU-HITs": (12.1706, 35.4396, 17.1393),
}


def read_lines(path):
    return path.read_text().split("\n")[:-1]


@pytest.mark.parametrize("references", [["refA.txt"], ["refA.txt", "refB.txt"]], ids=len)
def test_site_gives_the_values_of_sacrebleu(shared, tmp_path, references):
    directory = shared / "cases/real/wmt24"
    paths = [f"secret/{name}" for name in references]
    files = {
        path: (directory / path.partition("/")[2]).read_bytes()
        for path in [*paths, "secret/documents.tsv", "public/source.txt"]
    }
    site = TextFixture.create(tmp_path / "wmt", SETTINGS.format(paths), files)
    for name in SCORES:
        upload = SimpleUploadedFile(f"{name}.txt", (directory / f"systems/{name}.txt").read_bytes())
        client, fields = make_client(site.add_participant(name)), {"file": upload, "name": name}
        assert client.post("/api/v1/challenges/wmt/entries", fields).status_code == 201
    upload = reference_entries.train_baseline(
        site.challenge, "copy_source", "main", ignore_progress
    )
    copy = reference_entries.submit_baseline(site.challenge, "copy_source", upload)
    run_queued_tasks()
    site.publish_results()

    for name, (bleu, chrf, two_reference_bleu) in SCORES.items():
        entry = site.challenge.entries.get(name=name)
        results = client.get(f"/api/v1/entries/{entry.pk}").json()["results"]["mt"]["test"]
        expected = {"bleu": two_reference_bleu} if references[1:] else {"bleu": bleu, "chrf": chrf}
        assert {key: round(results[key], 4) for key in expected} == expected

    streams = [read_lines(directory / name) for name in references]
    source, oracle = read_lines(directory / "source.txt"), BLEU()
    evaluation = copy.evaluations.get()
    expected = oracle.corpus_score(source, streams).score
    assert evaluation.results["mt"]["test"]["bleu"] == pytest.approx(expected)
    rules = client.get(f"{site.challenge.get_absolute_url()}rules/").text
    assert str(oracle.get_signature()) in rules

    rows = [
        i for i, line in enumerate(read_lines(directory / "documents.tsv")) if line[:4] == "news"
    ]
    news_source, *news_streams = ([each[row] for row in rows] for each in (source, *streams))
    [news] = (each for each in evaluation.slices["mt"]["test"] if each["value"] == "news")
    assert news["results"]["bleu"] == pytest.approx(corpus_bleu(news_source, news_streams).score)
