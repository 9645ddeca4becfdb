"""Forests, whose held-out outputs are their out-of-bag predictions."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.utils import Tags, get_tags

from baselines.blending.outputs import compute_log_scores

MAX_ROWS_PER_TREE = 20_000
"""Bounds a forest's memory."""


class OutOfBagForest(BaseEstimator):
    """Makes a scikit-learn forest a member of a blend that needs no refitting."""

    def __init__(self, forest: Any) -> None:
        self.forest = forest

    def fit(self, X: Any, y: np.ndarray) -> Self:
        row_count = min(len(y), MAX_ROWS_PER_TREE)
        options = {"bootstrap": True, "oob_score": True, "max_samples": row_count, "n_jobs": -1}
        self.forest_ = clone(self.forest).set_params(**options).fit(X, y)
        self.forest_.set_params(n_jobs=None)  # threads would add up the trees in varying order
        if is_regressor(self):
            self.held_out_ = self.forest_.oob_prediction_[:, None]
        else:
            self.held_out_ = compute_log_scores(self.forest_.oob_decision_function_)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.forest_.predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.forest_.predict_proba(X)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.forest)


def build_extra_trees(tree_count: int, *, regression: bool = False, **options: Any) -> Any:
    if regression:
        return ExtraTreesRegressor(tree_count, min_samples_leaf=3, **options)
    return ExtraTreesClassifier(tree_count, min_samples_leaf=2, criterion="entropy", **options)
