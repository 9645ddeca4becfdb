"""Simple models, with the hyperparameters that several learners share."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from baselines.vectors.lssvm import LSSVMClassifier, LSSVMRegressor


class MajorityClassifier(DummyClassifier):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        super().fit(X, y, sample_weight)
        self.guess_ = 1 - 1 / self.n_classes_
        return self


class _LogOddsMixin:
    """Naive Bayes is so overconfident that its probabilities round to 0 and 1, and tie."""

    def decision_function(self: Any, X: Any) -> np.ndarray:
        joint = self.predict_joint_log_proba(X)
        return joint[:, 1] - joint[:, 0] if joint.shape[1] == 2 else joint


class BernoulliBayes(_LogOddsMixin, BernoulliNB):
    pass


class MultinomialBayes(_LogOddsMixin, MultinomialNB):
    pass


def build_linear_model(regression: bool, penalty: float) -> BaseEstimator:
    if regression:
        return Ridge(alpha=penalty)
    return LogisticRegression(alpha=penalty, class_weight="balanced", max_iter=300, tol=1e-3)


def build_lssvm(regression: bool, **options: Any) -> BaseEstimator:
    return LSSVMRegressor(**options) if regression else LSSVMClassifier(**options)


def build_multinomial_bayes() -> BaseEstimator:
    """Sparse values may be negative, and counts may not."""
    return make_pipeline(FunctionTransformer(abs), MultinomialBayes(alpha=0.03))
