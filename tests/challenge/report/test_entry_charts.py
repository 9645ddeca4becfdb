import io

import numpy as np
import pytest
from sklearn.metrics import roc_curve

from challenge.report.charts import build_chart, build_markers, get_series_style
from challenge.usecases.entries import reference_entries
from challenge.usecases.entries.submission import Upload, submit_as_viewer
from challenge.usecases.publication.publishing import publish_results, release_test_labels
from client.entry import Prediction, write_entry
from tests.support.challenges import ChallengeFixture, make_client, run_queued_tasks
from tests.support.task_challenges import get_loaded_page, parse_figures, write_task_directory

ROC, MATRIX = "ROC curves on the test split data", "Confusion matrices on the test split data"
ROWS = 6000


def get_figures(user, url):
    return parse_figures(get_loaded_page(user, url))


@pytest.fixture
def large(db, tmp_path):
    return ChallengeFixture(
        write_task_directory(tmp_path / "large", "binary", ["ber"], test_rows=ROWS)
    )


def submit_scores(toy, user, scores):
    archive, valid = io.BytesIO(), Prediction(toy.truth["main", "data", "valid"])
    test = Prediction(np.where(scores > 0, 1, -1), scores)
    write_entry(archive, {("data", "valid"): valid, ("data", "test"): test}, {"data": 0.4})
    entry = submit_as_viewer(toy.get_viewer(user), Upload([("entry.zip", archive)]))
    run_queued_tasks()
    return entry.get_absolute_url()


def infer_labels(false_rates, true_rates):
    """Under scores that fall row by row, a step up is a positive and a step right a negative."""
    seen = (np.array(false_rates) + true_rates) * ROWS / 2
    positives = np.interp(np.arange(ROWS + 1), seen, np.array(true_rates) * ROWS / 2)
    return np.where(np.diff(positives) > 0.5, 1, -1)


def test_roc_curve_does_not_leak_labels(large):
    truth, ann = large.truth["main", "data", "test"], large.add_participant("ann")
    scores = -np.arange(ROWS) / ROWS
    url = submit_scores(large, ann, scores)
    publish_results(large.challenge, None)
    exact = roc_curve(truth, scores)[:2]
    assert np.mean(infer_labels(*exact) == truth) == 1
    curve = get_figures(ann, url)[ROC]["data"][1]
    assert np.mean(infer_labels(curve["x"], curve["y"]) == truth) < 0.52


def test_single_row_probe_does_not_change_charts(large):
    truth, ann = large.truth["main", "data", "test"], large.add_participant("ann")
    rows = [np.flatnonzero(truth == label)[0] for label in (-1, 1)]
    urls = [submit_scores(large, ann, np.where(np.arange(ROWS) == row, 1.0, -1.0)) for row in rows]
    publish_results(large.challenge, None)
    negative, positive = (get_figures(ann, url) for url in urls)
    assert (negative[ROC], negative[MATRIX]) == (positive[ROC], positive[MATRIX])


def test_only_counted_entries_have_error_charts_before_label_release(large):
    large.update_settings(rules={"last_entries": 1})
    ann, scores = large.add_participant("ann"), large.truth["main", "data", "test"] * 1.0
    pushed_out, counted = submit_scores(large, ann, scores), submit_scores(large, ann, scores)
    assert get_figures(ann, counted) == get_figures(ann, f"{counted}charts/") == {}
    assert MATRIX in get_figures(large.organizer, pushed_out)
    publish_results(large.challenge, None)
    late = submit_scores(large, ann, scores)
    assert get_figures(ann, counted)[MATRIX]["data"][0]["z"] == [[1, 0], [0, 1]]
    for outsider in (large.add_participant("bob"), None):
        assert get_figures(outsider, counted) == get_figures(outsider, f"{counted}charts/") == {}
    for url in (pushed_out, late):
        assert not {ROC, MATRIX} & set(get_figures(ann, url))
        assert "only counted entries have them" in get_loaded_page(ann, url)
    release_test_labels(large.challenge, None)
    assert {ROC, MATRIX} <= set(get_figures(ann, late))


def test_small_test_split_has_no_error_charts(toy):
    ann = toy.add_participant("ann")
    url = toy.submit_entry(ann, valid=2, test=20, guess=0.125).get_absolute_url()
    publish_results(toy.challenge, None)
    lines = {label: figure["data"][0]["x"] for label, figure in get_figures(ann, url).items()}
    assert lines == {
        "Expectation and outcome Validation against test": [0.05, 0.2],
        "Expectation and outcome Guess against test": [0.125, 0.2],
    }
    assert "has no training labels: ANT, BEE" in get_loaded_page(ann, url)


def test_progress_chart_shows_ladder_values_and_best_reference(toy):
    toy.update_settings(rules={"ladder_step": 0.1})
    ann = toy.add_participant("ann")
    for learner, errors in [("majority", 20), ("logistic", 6)]:
        upload = Upload([("entry.zip", toy.make_zip(valid=errors))], "agnostic")
        reference_entries.submit_baseline(toy.challenge, learner, upload)
    for errors in (13, 11, 3):
        toy.submit_entry(ann, valid=errors, only=["valid"])
    toy.submit_entry(toy.add_participant("bob"), valid=1)
    figure = get_figures(ann, "/c/toy/my-entries/")["Your progress on validation ANT"]
    best, entries, reference = figure["data"]
    assert (entries["y"], best["y"]) == ([0.3, 0.3, 0.1], [0.3, 0.1, 0.1])
    assert reference["y"] == [0.15, 0.15]


def test_progress_chart_marks_only_the_latest_entries(toy, monkeypatch):
    monkeypatch.setattr("challenge.report.progress_charts.MAX_MARKER_COUNT", 2)
    ann, url = toy.add_participant("ann"), "/c/toy/my-entries/"
    for errors in (4, 12, 8):
        toy.submit_entry(ann, valid=errors, only=["valid"])
    best, entries = get_figures(ann, url)["Your progress on validation ANT"]["data"]
    assert (entries["y"], best["y"]) == ([0.3, 0.2], [0.1, 0.1])
    assert "Only the latest 2 entries have a mark." in make_client(ann).get(url).text


def test_single_value_axis_has_narrow_range():
    chart = build_chart(
        "",
        [build_markers([(0.2, 0.1, ""), (0.2, 0.3, "")], get_series_style(0))],
        xaxis={},
        yaxis={},
    )
    assert chart.figure["layout"] == {"xaxis": {"range": pytest.approx([0.19, 0.21])}, "yaxis": {}}
