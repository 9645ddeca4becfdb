"""The same properties for every metric. Those of native tasks are tested beside their task."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring.metrics import evaluate_metrics, get_metrics
from scoring.metrics.weights import RoundWeights
from scoring.tasks import TASKS
from tests.support.metric_oracles import CLASSES, GUESS, ORACLES, draw_case

for_every_metric = pytest.mark.parametrize(
    "metric",
    [
        pytest.param(get_metrics(task)[name], id=f"{task}-{name}")
        for task in sorted({*TASKS, *ORACLES})
        if not TASKS[task].is_native
        for name in sorted({*get_metrics(task), *ORACLES.get(task, ())})
    ],
)
GENERATORS = st.integers(0, 2**32).map(np.random.default_rng)


@pytest.mark.filterwarnings("ignore:'k' .* greater than or equal to 'n_classes'")
@for_every_metric
@settings(max_examples=8)
@given(rng=GENERATORS)
def test_score_and_weighted_rounds_agree_with_oracle(metric, rng):
    row_count, unit_count = rng.integers(6, 40), rng.integers(5, 12)
    case = draw_case(metric.task, row_count, rng)
    units = rng.integers(unit_count, size=row_count)
    counts = rng.integers(4, size=(unit_count, 2))
    counts[units[: len(CLASSES)]] += 1  # the oracles need every class
    weights = RoundWeights(units, counts.astype(float))
    targets, predictions = case.build_frames()

    with patch("scoring.metrics.weights.BATCH_CELLS", rng.choice([1, 1000])):
        [rounds] = metric.resample(targets, [(predictions, GUESS)], weights)
    actual = [metric.evaluate(targets, predictions, GUESS), *rounds]
    oracle = ORACLES[metric.task][metric.name]
    expected = [oracle(case, each) for each in (np.ones(row_count, int), *counts[units].T)]
    assert actual == pytest.approx(expected, rel=1e-10, abs=1e-10)


@for_every_metric
@settings(max_examples=5)
@given(rng=GENERATORS)
def test_value_ignores_row_order_and_is_best_for_perfect_entry(metric, rng):
    case = draw_case(metric.task, 30, rng)
    value = metric.evaluate(*case.build_frames(), 0.0)
    assert metric.evaluate(*case.select_rows(rng.permutation(30)).build_frames(), 0.0) == value
    assert float(metric.format_value(value)) == metric.round_value(value)

    perfect = replace(case, predicted=case.truth)
    if metric.task == "next_symbol":
        perfect = replace(case, predicted=np.array([each.split()[1] for each in case.truth]))
    elif metric.task == "multiclass":
        perfect = replace(perfect, scores=1.0 * (case.truth.astype(str)[:, None] == CLASSES))
    elif case.scores is not None:
        perfect = replace(perfect, scores=1.0 * (case.truth > 0))
    assert metric.to_loss(metric.evaluate(*perfect.build_frames(), 0.0)) <= metric.to_loss(value)


@for_every_metric
def test_value_is_finite_or_blank_when_all_targets_are_equal(metric):
    case = draw_case(metric.task, 6, np.random.default_rng(0))
    for row in 0, 1:
        constant = replace(case, truth=case.truth[[row] * 6])
        value = metric.evaluate(*constant.build_frames(), 0.5)
        is_undefined = metric.name in ("auc", "r2", "pearson", "spearman")
        assert (value is None) == (is_undefined or (metric.name, row) == ("apr", 0))


@settings(max_examples=10)
@given(rng=GENERATORS)
def test_label_sets_score_as_label_columns_do(rng):
    case, metrics = draw_case("multilabel", 12, rng), get_metrics("multilabel").values()
    targets, predictions = case.build_frames()
    true_sets, predicted_sets = (
        pl.Series(
            [[CLASSES[i] for i in np.flatnonzero(row)] * 2 for row in flags], dtype=pl.List(str)
        )
        for flags in (case.truth, case.predicted)
    )
    as_sets = (
        targets.with_columns(target=true_sets),
        predictions.with_columns(prediction=predicted_sets),
    )
    expected = evaluate_metrics("multilabel", metrics, targets, predictions)
    assert evaluate_metrics("multilabel", metrics, *as_sets) == expected


def test_empty_label_sets_score_zero():
    empty = pl.Series([[], []], dtype=pl.List(str))
    frames = pl.DataFrame({"target": empty}), pl.DataFrame({"prediction": empty})
    values = evaluate_metrics("multilabel", get_metrics("multilabel").values(), *frames)
    assert values == {"micro_f1": 0, "sample_f1": 0}


def test_class_probabilities_are_normalized_and_class_without_column_has_none():
    targets = pl.DataFrame({"target": ["a", "hidden"]})
    predictions = pl.DataFrame({"prediction": ["a", "a"], "score": [{"a": 1.0, "b": 1.0}] * 2})
    metrics = [get_metrics("multiclass")[name] for name in ("log_loss", "accuracy@2")]
    values = evaluate_metrics("multiclass", metrics, targets, predictions)
    assert values == pytest.approx({"log_loss": np.log([2, 1e6]).mean(), "accuracy@2": 0.5})


@pytest.mark.parametrize("name", ["accuracy@0", "accuracy@", "accuracy@03", "auc@3", "accuracy@K"])
def test_malformed_family_name_is_unknown(name):
    assert name not in get_metrics("multiclass")


@pytest.mark.parametrize(
    ("task", "name", "values"),
    [
        ("regression", "rmsle", [0, -0.5]),
        ("regression", "mape", [-1, 0]),
        ("multiclass", "qwk", ["2", "low"]),
    ],
)
def test_target_domain_flags_invalid_rows(task, name, values):
    domain = get_metrics(task)[name].target_domain
    assert domain.contains(np.array(values)).tolist() == [True, False]
