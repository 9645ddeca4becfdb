"""Forest plots: an example is two records of one class, so one model learns from both."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import HistGradientBoostingClassifier

from baselines.blending.estimators import Members
from baselines.blending.outputs import compute_outputs
from baselines.features.vectorizers import build_vectorizer
from baselines.vectors.forests import build_extra_trees

RECORDS_PER_ROW = 2


class PerRecordClassifier(ClassifierMixin, BaseEstimator):
    """Given their class the records are independent, so their log odds add up."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        records = X.reshape(len(X) * RECORDS_PER_ROW, -1)
        self.estimator_ = clone(self.estimator).fit(records, np.repeat(y, RECORDS_PER_ROW))
        self.classes_ = self.estimator_.classes_
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """One column a class, even for two."""
        scores = compute_outputs(self.estimator_, X.reshape(len(X) * RECORDS_PER_ROW, -1))
        return scores.reshape(len(X), RECORDS_PER_ROW, -1).sum(axis=1)


def build_features() -> BaseEstimator:
    return build_vectorizer("dense")


def build_members() -> Members:
    boosting = HistGradientBoostingClassifier(
        max_iter=200, max_features=0.3, l2_regularization=1, early_stopping=False
    )
    return [
        ("boosted trees per record", PerRecordClassifier(boosting)),
        ("extra trees per record", PerRecordClassifier(build_extra_trees(100, max_features=0.4))),
    ]
