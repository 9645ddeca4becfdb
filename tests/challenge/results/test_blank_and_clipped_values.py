"""Blank ranking metrics and clipped Ladder values, on every page and in every export."""

import io
import json
import zipfile

import numpy as np
import pytest
from django.core.management import call_command

from archive.format import hash_files
from archive.verification import verify_archive
from challenge.usecases.challenges.editing import configure_challenge
from datasets.spec import parse_spec
from tests.archive.test_verification import edit_json
from tests.challenge.usecases.analyses.test_uncertainty import enter_values, publish
from tests.challenge.usecases.publication.test_exports import export_archive
from tests.support.challenges import make_client, refresh_report

PRECISION_PLUGIN = """
from scoring.metrics import Metric

def compute_precision(truth, predicted):
    return (truth[predicted > 0] > 0).mean() if (predicted > 0).any() else None

METRICS = [Metric("precise", compute_precision, task="binary", label="Precision",
                  description="Blank with no predicted positive.", higher_is_better=True)]
"""


@pytest.fixture
def precision_plugin(tmp_path, monkeypatch):
    (tmp_path / "plugin.py").write_text(PRECISION_PLUGIN)
    monkeypatch.setenv("HELDOUT_PLUGINS", str(tmp_path / "plugin.py"))


def make_datasets(*metrics):
    return [{"name": name, "metrics": list(metrics)} for name in ("ant", "bee")]


def submit_constant_entry(toy):
    values = {key[1:]: np.full_like(labels, -1) for key, labels in toy.truth.items()}
    return enter_values(toy, "constant", "agnostic", values)


def test_blank_value_ranks_last_after_metrics_are_reordered(
    precision_plugin, make_challenge, tmp_path
):
    rules = {"overall": "mean", "counted": "picked", "ladder_step": 0.01}
    toy = make_challenge(tracks=["agnostic"], datasets=make_datasets("auc", "precise"), rules=rules)
    blank = submit_constant_entry(toy)
    toy.submit_entry(toy.add_participant("poor"), valid=36, test=90)
    settings = toy.challenge.settings | {"datasets": make_datasets("precise", "auc")}
    configure_challenge(toy.challenge, toy.organizer, parse_spec(settings))
    publish(toy)

    client = make_client(toy.organizer)
    for split in ("valid", "test"):
        for dataset in ("", "ant"):
            poor, constant = toy.get_leaderboard(split=split, dataset=dataset)
            assert (poor["place"], constant["place"], constant["entry"]) == (1, 2, blank.pk)
            assert (constant["score"], constant["score_error_bar"]) == (None, None)
        for path in ("ranking/", "ranking.csv", "ranking.tex", "ranking.json", "entries/"):
            page = client.get(f"/c/toy/{path}", {"split": split})
            text = page.getvalue().decode()
            assert "constant" in text
            assert "None" not in text
    assert (poor["place_interval"], constant["place_interval"]) == ([1, 1], [2, 2])
    refresh_report("toy")
    for url in ("/c/toy/report/", "/c/toy/manage/review/", blank.get_absolute_url()):
        assert client.get(url).status_code == 200

    (table := tmp_path / "results.csv").write_bytes(client.get("/c/toy/results.csv").getvalue())
    output = io.StringIO()
    call_command("rank", table, "--metric", "precise=higher", "--overall", "mean", stdout=output)
    assert output.getvalue().count(f"    2          blank  constant ({blank.pk})") == 3
    assert verify_archive(export_archive(tmp_path / "toy.zip")).is_valid


def test_entry_with_blank_ranking_metric_is_scored(precision_plugin, make_challenge):
    toy = make_challenge(tracks=["agnostic"], datasets=make_datasets("precise"))
    blank = submit_constant_entry(toy)
    toy.submit_entry(toy.add_participant("poor"), valid=36)
    assert [(row["place"], row["entry"] == blank.pk) for row in toy.get_leaderboard()] == [
        (1, False),
        (2, True),
    ]


def test_ladder_clips_auc_and_unclipped_archives_verify(make_challenge, tmp_path):
    rules = {"ladder_step": 0.006, "overall": "mean"}
    toy = make_challenge(tracks=["agnostic"], datasets=make_datasets("auc"), rules=rules)
    toy.submit_entry(toy.add_participant("ann"))
    [row] = toy.get_leaderboard()
    assert (row["score"], row["results"]["ant"]["valid"]) == (1, {"auc": 1})
    with zipfile.ZipFile(export_archive(tmp_path / "toy.zip")) as archive:
        archive.extractall(root := tmp_path / "archive")
    assert verify_archive(root).is_valid

    for score, is_valid in [(1.002, True), (1.001, False)]:
        tables = json.loads((root / "rankings.json").read_text())
        for table in (table for table in tables if table["split"] == "valid"):
            table["rows"][0]["score"] = score
        (root / "rankings.json").write_text(json.dumps(tables))
        edit_json(root / "manifest.json", lambda manifest: manifest.update(files=hash_files(root)))
        assert verify_archive(root).is_valid == is_valid
