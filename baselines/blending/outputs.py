"""A fitted model's outputs in one form, whatever kind of estimator or pipeline it is."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags


def get_last_step(model: BaseEstimator) -> Any:
    return get_last_step(model[-1]) if isinstance(model, Pipeline) else model


def get_held_out_outputs(model: BaseEstimator) -> np.ndarray | None:
    """A fitted model's `held_out_`: for each training row, outputs made without its label.

    They are invalid if an earlier step of the pipeline has seen every label.
    """
    if not isinstance(model, Pipeline):
        return getattr(model, "held_out_", None)
    if any(get_tags(step).target_tags.required for _, step in model.steps[:-1]):
        return None
    return get_held_out_outputs(model[-1])


def compute_log_scores(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities + 0.01)  # forests give probabilities of zero


def expand_binary_scores(scores: np.ndarray) -> np.ndarray:
    """Return one column per class. For two classes, scikit-learn returns one score per row."""
    return np.column_stack([-scores, scores]) / 2 if scores.ndim == 1 else scores


def pad_missing_classes(scores: np.ndarray, classes: np.ndarray, class_count: int) -> np.ndarray:
    """Add columns, at each row's lowest score, for classes that a fold's training rows lacked."""
    padded = np.repeat(scores.min(axis=1, keepdims=True), class_count, axis=1)
    padded[:, classes] = scores
    return padded


def compute_outputs(model: BaseEstimator, X: Any) -> np.ndarray:
    """A regressor's predictions as one column, or a classifier's scores on an additive scale."""
    if is_regressor(model):
        return model.predict(X)[:, None]
    if hasattr(model, "decision_function"):
        return expand_binary_scores(model.decision_function(X))
    return compute_log_scores(model.predict_proba(X))
