"""Estimators that weigh their members by cross-validation, then calibrate and decide.

A blend of one member is how every learner gets its probabilities, threshold and BER guess.
"""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import recall_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from baselines.blending import outputs
from baselines.blending.combination import Combination, fit_offsets
from baselines.blending.folds import split_folds
from baselines.errors import UnlearnableError

type Members = Sequence[tuple[str, BaseEstimator]]
type MemberSource = Members | Callable[[Any], Members]
"""Named estimators, or a function that selects them for the training matrix."""
MAX_CLASSES = 100


class _Blend(BaseEstimator):
    """A member that has `held_out_` is fitted once. Any other is also refitted for each fold."""

    members: MemberSource
    random_state: int | None

    def _fit_members(self, X: Any, y: np.ndarray, subclasses: np.ndarray) -> np.ndarray:
        """Fit every member on all rows, and return their held-out outputs."""

        def predict_held_out(member: Any) -> np.ndarray:
            if (held_out := outputs.get_held_out_outputs(member)) is not None:
                return held_out
            held_out = np.empty((len(y), outputs.compute_outputs(member, X[:1]).shape[1]))
            for train, test in split_folds(y, self.random_state):
                model = self._fit_member(member, X[train], y[train], subclasses[train])
                classes = getattr(model, "classes_", np.zeros(1, int))
                scores = outputs.compute_outputs(model, X[test])
                held_out[test] = outputs.pad_missing_classes(scores, classes, held_out.shape[1])
            return held_out

        members = self.members(X) if callable(self.members) else self.members
        self.members_ = {name: self._fit_member(each, X, y, subclasses) for name, each in members}
        return np.stack(list(map(predict_held_out, self.members_.values())), axis=-1, dtype=float)

    def _fit_member(self, member: Any, X: Any, y: np.ndarray, subclasses: np.ndarray) -> Any:
        seeds = [name for name in member.get_params() if name.endswith("random_state")]
        model = clone(member).set_params(**dict.fromkeys(seeds, self.random_state))
        if has_fit_parameter(model, "subclasses"):
            return model.fit(X, y, subclasses=subclasses)
        return model.fit(X, y)

    def _set_combination(self, combination: Combination) -> None:
        self.combination_ = combination
        parts = []
        for (name, member), share in zip(self.members_.items(), combination.shares, strict=True):
            settings = getattr(outputs.get_last_step(member), "settings_", None)
            part = f"{name} ({settings})" if settings else name
            parts.append(f"{share:.0%} {part}" if len(self.members_) > 1 else part)
        self.settings_ = ", ".join(parts)

    def _combine_outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        combined = np.tile(self.combination_.bias, (X.shape[0], 1))
        for member, weight in zip(self.members_.values(), self.combination_.weights, strict=True):
            if weight:
                combined += weight * outputs.compute_outputs(member, X)
        return combined

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        members = () if callable(self.members) else self.members
        tags.input_tags.sparse = all(get_tags(each).input_tags.sparse for _, each in members)
        return tags


class BlendClassifier(ClassifierMixin, _Blend):
    """`predict_proba` is calibrated, and `predict` optimizes `metric`: for BER, a rare class is
    predicted at a lower probability. `guess_` is the BER of the whole procedure on held-out rows.
    """

    def __init__(
        self, members: MemberSource, metric: str = "ber", random_state: int | None = 0
    ) -> None:
        self.members = members
        self.metric = metric
        self.random_state = random_state

    def fit(self, X: Any, y: Any, subclasses: np.ndarray | None = None) -> Self:
        """`subclasses` are finer labels, for the members whose `fit` takes them."""
        X, y = validate_data(self, X, y, accept_sparse="csr")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if np.sum(np.bincount(codes) > 1) < 2:
            raise UnlearnableError("cross-validation needs more than one class with 2 or more rows")
        if len(self.classes_) > MAX_CLASSES:
            raise UnlearnableError(f"it has {len(self.classes_):,} classes, over {MAX_CLASSES}")
        held_out = self._fit_members(X, codes, codes if subclasses is None else subclasses)
        combination, self.offsets_ = self._fit_rule(held_out, codes)
        self._set_combination(combination)
        self.guess_ = self._estimate_ber(held_out, codes)
        return self

    def _fit_rule(self, held_out: np.ndarray, codes: np.ndarray) -> tuple[Combination, np.ndarray]:
        combination = Combination.fit_classification(held_out, codes)
        return combination, fit_offsets(combination(held_out), codes, self.metric)

    def _estimate_ber(self, held_out: np.ndarray, codes: np.ndarray) -> float:
        """Average the observed BER and the BER that the probabilities imply.

        The first is noisy where a class is rare, and the second is only as good as the calibration.
        Each row is evaluated with weights and a threshold that were fitted without it.
        """
        predicted, probabilities = np.empty_like(codes), np.empty((len(codes), len(self.classes_)))
        for train, test in split_folds(codes, self.random_state):
            combination, offsets = self._fit_rule(held_out[train], codes[train])
            log_odds = combination(held_out[test])
            predicted[test] = np.argmax(log_odds + offsets, axis=1)
            probabilities[test] = softmax(log_odds, axis=1)
        is_predicted = predicted[:, None] == np.arange(len(self.classes_))
        expected = np.mean((probabilities * is_predicted).sum(axis=0) / probabilities.sum(axis=0))
        return float(1 - (recall_score(codes, predicted, average="macro") + expected) / 2)

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self._combine_outputs(X), axis=1)

    def select_classes(self, probabilities: np.ndarray) -> np.ndarray:
        """Convert the output of `predict_proba` to classes, without running the members again."""
        return self.classes_[np.argmax(probabilities * softmax(self.offsets_), axis=1)]

    def predict(self, X: Any) -> np.ndarray:
        return self.select_classes(self.predict_proba(X))


class BlendRegressor(RegressorMixin, _Blend):
    """Members learn standardized targets, and predictions stay within the training range."""

    def __init__(self, members: MemberSource, random_state: int | None = 0) -> None:
        self.members = members
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", y_numeric=True)
        if len(y) < 3:
            raise UnlearnableError(f"cross-validation needs three rows, not {len(y)} sample(s)")
        self.range_ = y.min(), y.max()
        held_out = self._fit_members(X, (y - y.mean()) / (y.std() or 1), np.zeros(len(y)))
        self._set_combination(Combination.fit_regression(held_out, y))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._combine_outputs(X)[:, 0].clip(*self.range_)
