"""The task type that the manual adds, as one module, is hosted by the unchanged site."""

import re
import sys
from pathlib import Path

import polars as pl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

import scoring.tasks
from scoring import metrics
from scoring.discovery import collect_declarations
from scoring.tasks import TASKS
from tests.support.challenges import ChallengeFixture, make_client, run_queued_tasks
from tests.support.table_datasets import make_csv_upload, write_table_challenge

ROOT = Path(__file__).parents[3]


@pytest.fixture
def documented_tasks(tmp_path, monkeypatch):
    manual = (ROOT / "docs/extending.md").read_text()
    modules = dict(re.findall(r"(?s)# scoring/tasks/(\w+).py(.*?)```", manual))
    for name, code in modules.items():
        (tmp_path / f"{name}.py").write_text(code)
    monkeypatch.setattr(scoring.tasks, "__path__", [*scoring.tasks.__path__, str(tmp_path)])
    for task in collect_declarations("scoring.tasks", "TASK"):
        monkeypatch.setitem(TASKS, task.name, task)
    metrics._load_registry.cache_clear()
    yield
    for name in modules:
        del sys.modules[f"scoring.tasks.{name}"]
    metrics._load_registry.cache_clear()


@pytest.mark.django_db
def test_site_hosts_a_task_that_one_module_adds(documented_tasks, tmp_path):
    keys = {"task": "count", "metrics": ["count_error"], "target_columns": ["red"]}
    written = write_table_challenge(
        tmp_path / "tables", "multilabel", has_sample=False, dataset=keys
    )
    site = ChallengeFixture(written.root)
    client, url = make_client(site.add_participant("ann")), "/api/v1/challenges/tables/entries"
    entry = written.get_solution().select("id", pl.col("red") + 2).reverse()

    rejected = client.post(url, {"file": make_csv_upload(entry.with_columns(red=0.5))})
    assert "Write a whole number" in rejected.text
    assert client.post(url, {"file": make_csv_upload(entry)}).status_code < 300
    run_queued_tasks()
    assert site.challenge.entries.get().evaluations.get().results == {
        "churn": {"valid": {"count_error": 2}, "test": {"count_error": 2}}
    }
    assert len(site.get_leaderboard()) == 1
    base = site.challenge.get_absolute_url()
    assert "Predictions go in <code>red</code>" in client.get(f"{base}submit/").text
    assert client.get(f"{base}data/").status_code == 200


@pytest.mark.django_db
def test_site_hosts_a_native_task_that_one_module_adds(documented_tasks, tmp_path):
    files = {
        "secret/gold.txt": "d2 red\nd1 red\nd3 blue\nd2 green\n",
        "secret/usage.tsv": "d1\tPublic\nd2\tPrivate\nd3\tPrivate\n",
        "challenge.toml": """
            slug = "words"
            title = "Words"
            [[datasets]]
            name = "words"
            task = "keywords"
            metrics = ["jaccard"]
            solution = "secret/gold.txt"
            metadata = "secret/usage.tsv"
            metadata_columns = ["id", "Usage"]
            split_column = "Usage"
        """,
    }
    (tmp_path / "words/secret").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "words" / name).write_text(text)
    site = ChallengeFixture(tmp_path / "words")
    client, url = make_client(site.add_participant("ann")), "/api/v1/challenges/words/entries"

    rejected = client.post(url, {"file": SimpleUploadedFile("my.run", b"d1 red\nd9 red\n")})
    assert "1 document id is unknown: 'd9'" in rejected.text
    accepted = client.post(url, {"file": SimpleUploadedFile("my.run", b"d2 red\nd1 red\n")})
    assert accepted.status_code == 201
    run_queued_tasks()
    assert site.challenge.entries.get().evaluations.get().results == {
        "words": {"valid": {"jaccard": 1}, "test": {"jaccard": 0.25}}
    }
    page = client.get(f"{site.challenge.get_absolute_url()}submit/").text
    assert "<code>d1 keyword\nd2 keyword\nd3 keyword\n</code>" in page


def test_site_names_no_task():
    names = "|".join(TASKS.keys() - {"text"})  # also a common key, so it must follow `task`
    pattern = re.compile(rf"""(?<!"format": )["']({names})["']|(?i:task).*["']text["']""")
    paths = [p for p in (ROOT / "challenge").rglob("*.py") if "migrations" not in p.parts]
    assert [path.name for path in paths if pattern.search(path.read_text())] == []
