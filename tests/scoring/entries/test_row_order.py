"""The statistical test for predictions in another track's row order."""

import math

import numpy as np
import pytest
from scipy import stats

from client.entry import Prediction
from scoring.entries.row_order import (
    VALIDATION_FALSE_POSITIVE_RATE,
    find_other_track,
    is_significant,
)
from scoring.tasks import TASKS


def get_evidence(task, prediction, declared_labels, other_labels):
    return find_other_track(task, prediction, declared_labels, {"other": other_labels})[1]


@pytest.mark.parametrize(("row_count", "share"), [(175, 0.3), (384, 0.04), (20_000, 0.8)])
def test_evidence_is_fishers_exact_test(row_count, share):
    rng = np.random.default_rng(0)
    labels = np.where(rng.random(row_count) < share, 1, -1)
    values = np.where(rng.random(row_count) < 0.9, labels, -labels)
    expected = -stats.hypergeom.logsf(
        ((values > 0) & (labels > 0)).sum() - 1, row_count, (labels > 0).sum(), (values > 0).sum()
    )
    evidence = get_evidence("binary", Prediction(values), rng.permutation(labels), labels)
    assert evidence == pytest.approx(expected)


def test_pooling_is_fishers_method():
    p_values = [1e-3, 0.02, 1e-4, 0.5, 3e-3]
    pooled, evidence = stats.combine_pvalues(p_values).pvalue, [-math.log(p) for p in p_values]
    assert is_significant(evidence, 2.02 * pooled)
    assert not is_significant(evidence, 1.98 * pooled)


@pytest.mark.parametrize(
    ("task", "pool"),
    [
        ("binary", [1, -1, -1]),
        ("multiclass", [f"class {number}" for number in range(100)]),
        ("regression", [0.0] * 30 + list(range(20))),
        ("next_symbol", [f"1.0 {symbol} 1.0" for symbol in range(12)]),
    ],
)
def test_other_order_is_detected_for_every_task(task, pool):
    rng = np.random.default_rng(0)
    labels = rng.choice(pool, 400)
    noisy = np.where(rng.random(400) < 0.6, labels, rng.permutation(labels))
    prediction, shuffled = TASKS[task].predict_perfect(noisy), rng.permutation(labels)
    for declared, other, expected in [
        (shuffled, labels, True),
        (labels, shuffled, False),
        (labels, labels, False),
    ]:
        evidence = get_evidence(task, prediction, declared, other)
        assert is_significant([evidence], VALIDATION_FALSE_POSITIVE_RATE) == expected


def test_p_values_are_valid_for_rare_classes():
    rng = np.random.default_rng(0)
    labels, flagged_count = np.where(np.arange(175) < 6, 1, -1), 0
    for _ in range(500):
        evidence = [
            get_evidence("binary", prediction, rng.permutation(labels), rng.permutation(labels))
            for prediction in (Prediction(labels), Prediction(labels, rng.random(175)))
        ]
        flagged_count += sum(each > -math.log(0.05) for each in evidence)
    assert 0 < flagged_count <= 0.05 * 1000
