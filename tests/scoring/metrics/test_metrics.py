import math
import os
from dataclasses import replace
from fractions import Fraction
from itertools import permutations
from unittest.mock import Mock, patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

from client.entry import Prediction
from scoring.metrics import (
    MetricError,
    binary,
    evaluate_metrics,
    get_metrics,
    get_reported_metrics,
    regression,
)
from scoring.metrics.binary_scores import compute_apr, compute_auc, compute_log_loss
from scoring.metrics.statistic import Statistic


@st.composite
def generate_cases(draw, max_rows=30):
    """Truth with at least two values, and predictions with many ties."""
    pool = [-1, 1]
    truth = pool[:2] + draw(st.lists(st.sampled_from(pool), max_size=max_rows - 2))
    values, scores = (
        np.array(draw(st.lists(st.sampled_from(each), min_size=len(truth), max_size=len(truth))))
        for each in (pool, [0.1, 0.3, 0.5, 0.9])
    )
    return np.array(truth), Prediction(values, scores)


@given(generate_cases())
def test_ber_and_auc_are_nearest_floats_to_their_fractions(case):
    truth, prediction = case
    rates = [
        Fraction(int((prediction.values[truth == c] != c).sum()), int((truth == c).sum()))
        for c in (1, -1)
    ]
    assert binary.compute_ber(truth, prediction.values) == float(sum(rates) / 2)
    assert compute_auc(truth, prediction.values) == float(1 - sum(rates) / 2)
    scores = prediction.scores.tolist()
    pairs = [(scores[p], scores[n]) for p in np.where(truth > 0)[0] for n in np.where(truth < 0)[0]]
    wins = sum((p > n) + Fraction(p == n, 2) for p, n in pairs)
    assert compute_auc(truth, prediction.scores) == float(wins / len(pairs))


@settings(max_examples=60)
@given(generate_cases(max_rows=6))
def test_apr_is_mean_over_all_orders_of_ties(case):
    truth, prediction = case
    precisions = []
    for order in permutations(range(len(truth))):
        ranked = sorted(order, key=lambda row: -prediction.scores[row])
        ranks = [rank for rank, row in enumerate(ranked, 1) if truth[row] > 0]
        precisions += [hits / rank for hits, rank in enumerate(ranks, 1)]
    assert compute_apr(truth, prediction.scores) == pytest.approx(np.mean(precisions), rel=1e-10)


@given(generate_cases(), st.integers(1, 5))
def test_batch_size_does_not_affect_auc_or_apr(case, rows):
    truth, scores = case[0], case[1].scores
    expected = compute_auc(truth, scores), pytest.approx(compute_apr(truth, scores), rel=1e-11)
    with patch("scoring.metrics.thresholds.BATCH_ROWS", rows):
        assert (compute_auc(truth, scores), compute_apr(truth, scores)) == expected


def test_metrics_with_same_prepare_share_one_call():
    prepare = Mock(side_effect=lambda targets, predictions: predictions["score"].to_numpy())
    template = get_metrics("binary")["auc"]
    metrics = [
        replace(template, name="least", function=Statistic(prepare, lambda x, _: x.min())),
        replace(template, name="most", function=Statistic(prepare, lambda x, _: x.max())),
    ]
    truth = np.array([1, -1])
    values = evaluate_metrics("binary", metrics, truth, Prediction(truth, np.array([0.7, 0.2])))
    assert (values, prepare.call_count) == ({"least": 0.2, "most": 0.7}, 1)


def test_apr_without_ties_is_scikit_learns():
    rng = np.random.default_rng(0)
    truth, scores = rng.choice([-1, 1], 500), rng.random(500)
    assert compute_apr(truth, scores) == pytest.approx(sk.average_precision_score(truth, scores))


@pytest.mark.parametrize(
    ("truth", "scores", "value"),
    [
        ([1, -1, 1, -1], [4, 3, 2, 1], 0.83333),
        ([1, -1], [1, 1], 0.75),
        ([1, -1, 1, -1], [1, 1, 1, 1], 0.68056),
        ([1, 1, -1, -1, 1], [3, 2, 2, 2, 1], 0.77407),
    ],
)
def test_apr_has_values_of_kdd_cups_program(truth, scores, value):
    assert round(compute_apr(np.array(truth), np.array(scores)), 5) == value


def test_equal_sums_of_different_terms_tie():
    assert regression.compute_mae(np.zeros(2), np.array([0.1, 0.2])) == 0.15
    ranked = -np.arange(1, 13)
    first, second = (np.where(np.isin(-ranked, ranks), 1, -1) for ranks in ([2, 3], [1, 12]))
    assert compute_apr(first, ranked) == compute_apr(second, ranked)


def test_guess_error_is_weighted_by_sigma():
    truth = np.array([1] * 4 + [-1] * 10)
    values = np.array([-1, 1, 1, 1] + [1] * 2 + [-1] * 8)
    sigma = math.sqrt(0.25 * 0.75 / 4 + 0.2 * 0.8 / 10) / 2
    assert binary.compute_sigma(truth, values) == pytest.approx(sigma)
    assert (
        binary.compute_dber(truth, values, 0.125)
        == binary.compute_dber(truth, values, 0.325)
        == 0.1
    )
    assert binary.compute_dber(truth, values, None) is None
    for guess, miss in (0.125, 0.1), (None, 0.775):
        score = 0.225 + miss * (1 - math.exp(-miss / sigma))
        assert binary.compute_prediction_score(truth, values, guess) == pytest.approx(score)
    assert binary.compute_prediction_score(truth, truth, 0.3) == 0.3


def test_log_loss_clips_and_is_blank_without_probabilities():
    truth, metrics = np.array([1, -1]), [get_metrics("binary")["log_loss"]]
    assert compute_log_loss(truth, np.array([0.0, 1.0])) == pytest.approx(math.log(1e6))
    for scores in None, np.array([2.0, -1.0]):
        assert evaluate_metrics("binary", metrics, truth, Prediction(truth, scores)) == {}


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("ber", 0.00012, "0.0001"),
        ("log_loss", 0.00012, "0.0001200"),
        ("log_loss", 123456, "123500"),
        ("log_loss", 999.96, "1000"),
    ],
)
def test_values_show_four_decimals_if_bounded_and_else_four_digits(name, value, shown):
    assert get_metrics("binary")[name].format_value(value) == shown


def test_companions_and_guess_metrics_are_reported_on_test_only():
    names = ["prediction_score", "ber", "auc", "dber"]
    assert [m.name for m in get_reported_metrics("binary", names, "valid")] == ["ber", "auc"]
    on_test = [m.name for m in get_reported_metrics("binary", names, "test")]
    assert on_test == ["prediction_score", "ber", "sigma", "auc", "dber"]


PLUGIN = """
from scoring.metrics import Metric
METRICS = [Metric({name!r}, lambda truth, predicted: {value}, task={task!r}, label="Worst",
                  description="The largest error.", higher_is_better=False, bounded=False)]
"""


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    def evaluate_plug_in(name="worst", task="regression", value="abs(truth - predicted).max()"):
        (tmp_path / "plugin.py").write_text(PLUGIN.format(name=name, task=task, value=value))
        monkeypatch.setenv("HELDOUT_PLUGINS", str(tmp_path / "plugin.py"))
        metrics = get_reported_metrics(task, [name], "valid")
        return evaluate_metrics(
            task, metrics, np.array([1.0, 5.0]), Prediction(np.array([2.0, 2.0]))
        )

    return evaluate_plug_in


def test_plug_in_adds_metric(plug_in):
    assert plug_in() == {"worst": 3.0}


def test_plug_in_replaces_built_in_metric_of_its_name(plug_in):
    assert plug_in(name="mse") == {"mse": 3.0}


def test_two_plug_ins_cannot_share_name(tmp_path, monkeypatch):
    path = tmp_path / "plugin.py"
    path.write_text(PLUGIN.format(name="worst", task="regression", value="0"))
    monkeypatch.setenv("HELDOUT_PLUGINS", os.pathsep.join([str(path)] * 2))
    with pytest.raises(MetricError, match="Two regression metrics"):
        get_metrics("regression")


@pytest.mark.parametrize(
    ("defect", "message"),
    [
        ({"value": "float('nan')"}, "worst returned nan"),
        ({"value": "truth"}, "worst returned array"),
        ({"value": "1 / 0"}, "worst failed: ZeroDivisionError"),
        ({"value": "1 +"}, "could not be loaded: SyntaxError"),
        ({"task": "ranking"}, "unknown task"),
    ],
)
def test_defective_plug_in_raises_metric_error(plug_in, defect, message):
    with pytest.raises(MetricError, match=message):
        plug_in(**defect)
