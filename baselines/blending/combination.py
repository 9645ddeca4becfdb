"""From several models' outputs to one prediction: weights, calibration and the decision.

Outputs are indexed by row, then class (one column for regression), then model.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax

from baselines.blending.folds import compute_class_shares
from client.entry import Prediction
from scoring.metrics import Metric, get_metrics

WEIGHT_PENALTY = 4.0
"""Shrinks the models' weights towards their mean. It matters only when a class has few rows."""
BALANCED_METRICS = {"ber", "dber", "prediction_score"}
THRESHOLD_COUNT = 81
SMOOTHING = 0.3
"""The standard deviation, in log odds, of the filter that smooths a metric over thresholds."""


@dataclass(frozen=True)
class Combination:
    """A weighted sum of outputs: a regression's prediction, or the classes' log odds."""

    weights: np.ndarray
    bias: np.ndarray
    shares: np.ndarray
    """Each model's share of the sum, for display."""

    def __call__(self, outputs: np.ndarray) -> np.ndarray:
        return outputs @ self.weights + self.bias

    @classmethod
    def fit_regression(cls, outputs: np.ndarray, y: np.ndarray) -> Self:
        """Non-negative least squares."""
        means = outputs[:, 0].mean(axis=0)
        weights, _ = nnls(outputs[:, 0] - means, y - y.mean())
        return cls(weights, y.mean() - means @ weights, weights / (weights.sum() or 1))

    @classmethod
    def fit_classification(cls, outputs: np.ndarray, codes: np.ndarray) -> Self:
        """Logistic regression with one non-negative weight per model."""
        _, classes, models = outputs.shape
        centred = outputs - outputs.mean(axis=1, keepdims=True)
        means = centred.mean(axis=0)
        scale = (centred - means).std(axis=(0, 1))
        scale[scale < 1e-9] = np.inf
        standardized = (centred - means) / scale
        # Slightly soft targets keep the weights finite when the classes separate.
        targets = (np.eye(classes)[codes] * len(codes) + 1 / classes) / (len(codes) + 1)

        def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            weights, bias = parameters[:models], parameters[models:]
            log_p = log_softmax(standardized @ weights + bias, axis=1)
            errors, deviations = np.exp(log_p) - targets, weights - weights.mean()
            gradient = np.tensordot(errors, standardized) + 2 * WEIGHT_PENALTY * deviations
            value = WEIGHT_PENALTY * deviations @ deviations - np.sum(targets * log_p)
            return value, np.concatenate([gradient, errors.sum(axis=0)])

        bounds = [(0, None)] * models + [(None, None)] * classes
        start = np.zeros(len(bounds))
        result = minimize(compute_loss, start, jac=True, method="L-BFGS-B", bounds=bounds)
        scaled, bias = np.split(result.x, [models])
        weights = scaled / scale
        return cls(weights, bias - means @ weights, scaled / (scaled.sum() or 1))


def fit_offsets(log_odds: np.ndarray, codes: np.ndarray, metric_name: str) -> np.ndarray:
    """Return the offsets to the classes' log odds whose argmax optimizes the metric.

    Dividing out the classes' shares is best for BER if the odds are calibrated. A search needs
    no calibration but is noisy, so with two classes BER takes the mean of both.
    """
    classes = log_odds.shape[1]
    if metric_name in BALANCED_METRICS:
        offsets = -np.log(np.maximum(np.bincount(codes, minlength=classes), 1))
        if classes > 2:
            return offsets
        return (offsets + _search_threshold(log_odds, codes, get_metrics("binary")["ber"])) / 2
    metric = get_metrics("binary").get(metric_name)  # None for a metric of another task
    if classes == 2 and metric and metric.reads == "values":
        return _search_threshold(log_odds, codes, metric)
    return np.zeros(classes)


def _search_threshold(log_odds: np.ndarray, codes: np.ndarray, metric: Metric) -> np.ndarray:
    """Maximize the smoothed metric, since the raw curve's maximum depends on a few rows."""
    truth, margins = np.where(codes, 1, -1), log_odds[:, 1] - log_odds[:, 0]
    limit = 2 - np.log(compute_class_shares(codes).min())
    thresholds, step = np.linspace(-limit, limit, THRESHOLD_COUNT, retstep=True)
    predictions = (Prediction(np.where(margins > threshold, 1, -1)) for threshold in thresholds)
    values = [metric.compute_value(truth, prediction) for prediction in predictions]
    gains = np.array(values, float) * (1 if metric.higher_is_better else -1)
    gains = np.nan_to_num(gains, nan=np.nanmin(gains))  # where a metric is undefined
    smooth = gaussian_filter1d(gains, SMOOTHING / step)
    best = thresholds[smooth == smooth.max()]  # several, if the classes separate
    return np.array([0, -best[len(best) // 2]])
