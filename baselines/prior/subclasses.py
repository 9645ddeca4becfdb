"""Learning two classes through the finer ones that they are made of."""

from typing import Any, Self

import numpy as np
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from baselines.blending.outputs import compute_outputs, get_held_out_outputs, get_last_step


class SubclassClassifier(ClassifierMixin, BaseEstimator):
    """A class scores the soft maximum of its subclasses' scores, times `sharpness`."""

    def __init__(self, estimator: Any, sharpness: float = 1.0) -> None:
        self.estimator = estimator
        self.sharpness = sharpness

    def fit(self, X: Any, y: np.ndarray, subclasses: np.ndarray) -> Self:
        self.classes_ = np.unique(y)
        # A cross-posted message can carry a group of the other class, so pair the two labels.
        names = np.unique(subclasses, return_inverse=True)[1]
        pairs, codes = np.unique(np.column_stack([y, names]), axis=0, return_inverse=True)
        self.parents_ = pairs[:, 0]
        self.estimator_ = clone(self.estimator).fit(X, codes)
        self.settings_ = getattr(get_last_step(self.estimator_), "settings_", None)
        if (held_out := get_held_out_outputs(self.estimator_)) is not None:
            self.held_out_ = self._pool_scores(held_out)
        return self

    def _pool_scores(self, scores: np.ndarray) -> np.ndarray:
        groups = (self.sharpness * scores[:, self.parents_ == each] for each in self.classes_)
        return np.column_stack([logsumexp(group, axis=1) for group in groups])

    def decision_function(self, X: Any) -> np.ndarray:
        """One column a class, even for two."""
        return self._pool_scores(compute_outputs(self.estimator_, X))
