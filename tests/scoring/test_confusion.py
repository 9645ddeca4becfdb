import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, multilabel_confusion_matrix

from scoring.confusion import ConfusionMatrix


def test_counts_and_rates_agree_with_scikit_learn():
    truth, predicted = np.random.default_rng(0).choice(list("abcd"), (2, 200))
    matrix = ConfusionMatrix.from_predictions(truth, predicted)
    assert (matrix.counts == confusion_matrix(truth, predicted)).all()
    for name, counts in zip("abcd", multilabel_confusion_matrix(truth, predicted), strict=True):
        (tn, fp), (fn, tp) = counts / counts.sum(axis=1, keepdims=True)
        assert matrix.compute_rates(name) == pytest.approx((tp, fn, fp, tn))


def test_rate_with_no_rows_to_count_is_blank():
    matrix = ConfusionMatrix.from_predictions(np.array(["a", "a"]), np.array(["a", "b"]))
    assert matrix.compute_rates("a") == (0.5, 0.5, None, None)
    assert matrix.compute_rates("b") == (None, None, 0.5, 0.5)
