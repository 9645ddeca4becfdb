"""LogitBoost as Lutz (2006) used it: shallow trees, with depth and rounds cross-validated."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from baselines.blending.folds import compute_class_shares, select_setting, split_folds
from baselines.blending.outputs import expand_binary_scores, pad_missing_classes


class LogitBoostClassifier(ClassifierMixin, BaseEstimator):
    """Histogram boosting takes LogitBoost's Newton steps on the logistic loss.

    Rounds are compared in steps of `stride`.
    A class is predicted where its probability most exceeds its share, which optimizes BER.
    """

    def __init__(
        self,
        depths: Sequence[int] = (2, 5),
        max_rounds: int = 300,
        stride: int = 20,
        shrinkage: float = 0.1,
        random_state: int | None = 0,
    ) -> None:
        self.depths = depths
        self.max_rounds = max_rounds
        self.stride = stride
        self.shrinkage = shrinkage
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, ensure_min_samples=2)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1:
            raise ValueError("Boosting needs more than one class.")
        self.shares_ = compute_class_shares(codes)
        staged = np.concatenate([self._cross_validate(depth, X, codes) for depth in self.depths])
        losses = -log_softmax(staged + np.log(self.shares_), axis=2)[:, np.arange(len(y)), codes]
        best, self.held_out_ = select_setting(staged, losses)
        depth, stage = divmod(best, self.max_rounds // self.stride)
        self.depth_, self.rounds_ = self.depths[depth], (stage + 1) * self.stride
        self.trees_ = self._build_trees(self.depth_, self.rounds_, X).fit(X, codes)
        self.settings_ = f"depth {self.depth_}, {self.rounds_} rounds"
        return self

    def _build_trees(self, depth: int, rounds: int, X: Any) -> HistGradientBoostingClassifier:
        return HistGradientBoostingClassifier(
            learning_rate=self.shrinkage,
            max_iter=rounds,
            max_depth=depth,
            min_samples_leaf=int(np.clip(len(X) // 20, 1, 10)),
            l2_regularization=1.0,
            max_features=0.3,
            max_bins=255 if X.shape[1] < 100 else 32,  # a split costs bins times columns
            early_stopping=False,
            random_state=self.random_state,
        )

    def _cross_validate(self, depth: int, X: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Held-out scores by stage, row and class."""
        classes = len(self.classes_)
        staged = np.empty((self.max_rounds // self.stride, len(codes), classes), np.float32)
        for train, test in split_folds(codes, self.random_state):
            trees = self._build_trees(depth, self.max_rounds, X).fit(X[train], codes[train])
            rounds = trees.staged_decision_function(X[test])
            for stage, scores in enumerate(islice(rounds, self.stride - 1, None, self.stride)):
                by_class = expand_binary_scores(scores)
                staged[stage, test] = pad_missing_classes(by_class, trees.classes_, classes)
        return staged - np.log(self.shares_)

    def decision_function(self, X: Any) -> np.ndarray:
        """Log odds under equal class priors."""
        check_is_fitted(self)
        scores = self.trees_.decision_function(validate_data(self, X, reset=False))
        scores = expand_binary_scores(scores) - np.log(self.shares_)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        best = np.argmax(expand_binary_scores(self.decision_function(X)), axis=1)
        return self.classes_[best]
