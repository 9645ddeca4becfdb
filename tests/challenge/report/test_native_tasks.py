"""The report, the rank intervals and the comparisons of each task type that has native files."""

import io
import re

import pytest

from challenge.usecases.entries.submission import Upload, submit_as_viewer
from challenge.usecases.publication import publishing
from datasets.loader import open_directory
from tests.support.challenges import ChallengeFixture, make_client, refresh_report, run_queued_tasks
from tests.support.task_challenges import get_loaded_page, parse_figures
from tests.support.task_samples import (
    change_variants,
    load_samples,
    make_examples,
    write_sample_challenge,
)

SAMPLES = load_samples()
SECTIONS = [
    "Participation",
    "Winners",
    "Entries compared",
    "Learning curves",
    "Spread of results",
    "From validation to test",
    "Methods",
]


@pytest.mark.full_size
@pytest.mark.parametrize("task", SAMPLES)
def test_published_pages_describe_every_task_type(db, tmp_path, task):
    sample, examples = SAMPLES[task], make_examples(100)
    usages, regions = ["Public"] * 20 + ["Private"] * 80, ["north", ""] * 50
    root = write_sample_challenge(tmp_path, sample, examples, usages=usages, regions=regions)
    with open_directory(root) as opened:
        toy = ChallengeFixture(root, (opened, {}))
    for name, wrong in [("ann", range(0, 100, 9)), ("bob", range(10, 100))]:
        file = io.BytesIO(sample.format_entry(change_variants(examples, wrong)))
        viewer = toy.get_viewer(user := toy.add_participant(name))
        entry = submit_as_viewer(viewer, Upload([(sample.entry_name, file)], ""))
    run_queued_tasks()
    publishing.publish_results(toy.challenge, None)
    refresh_report("toy")

    rows = toy.get_leaderboard(split="test")
    assert [row["place_interval"] for row in rows] == [[1, 1], [2, 2]]
    client = make_client(user)
    report = client.get("/c/toy/report/").text
    assert re.findall("<h2>(.*?)</h2>", report) == SECTIONS
    assert all(figure["data"] for figure in parse_figures(report).values())
    assert "region: (empty) (40)" in report
    page = get_loaded_page(user, entry.get_absolute_url())
    assert list(parse_figures(page)) == ["Expectation and outcome Validation against test"]
    assert ">(empty)<" in page
    pair = {"first": rows[0]["entry"], "second": entry.pk}
    results = client.get("/api/v1/challenges/toy/comparison", pair).json()["overall"]
    first, second = (row["results"]["churn"]["test"][sample.metrics[0]] for row in rows)
    assert results[0]["difference"] == pytest.approx(first - second)
    for result in results:
        if result["missing_reason"]:  # of 80 examples, for an unbounded loss or for AP
            assert result["missing_reason"] in ("few_examples", "small_class")
        else:
            low, high = result["interval"]
            assert low < result["difference"] < high
            assert (result["p_value"] < 0.05) == (low * high > 0)
