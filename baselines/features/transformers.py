"""Scaling, feature selection and dimensionality reduction. Only ImportanceSelector uses labels."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.preprocessing import normalize
from sklearn.utils import Tags
from sklearn.utils.extmath import randomized_svd

from baselines.vectors.kernels import compute_variance

MAX_CANDIDATES = 2000


def cast_float32(X: Any) -> Any:
    return X.astype(np.float32, copy=False)


class FrequentColumnSelector(TransformerMixin, BaseEstimator):
    """Keeps the most frequent columns of a sparse matrix, of those that training rows use."""

    def __init__(self, limit: int = 100_000) -> None:
        self.limit = limit

    def fit(self, X: Any, y: Any = None) -> Self:
        used, counts = np.unique(X.indices, return_counts=True)
        most_frequent = np.argsort(-counts, kind="stable")[: self.limit]
        self.columns_ = np.sort(used[most_frequent]) if len(used) else np.zeros(1, int)
        return self

    def transform(self, X: Any) -> Any:
        return X[:, self.columns_]


class Scaler(TransformerMixin, BaseEstimator):
    """Centres dense columns and scales them to a standard deviation of 0.5, clipping outliers.

    A column of two values gets a range of one instead: standardizing would amplify rare values.
    Sparse matrices are unchanged, since tf-idf has scaled them.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        if not sparse.issparse(X):
            low, high = X.min(axis=0), X.max(axis=0)
            two_valued = ((low == X) | (high == X)).all(axis=0)
            spread = np.maximum(2 * X.std(axis=0, dtype=float), (high - low) / 8)
            spread = np.where(two_valued, high - low, spread)
            self.centre_ = cast_float32(X.mean(axis=0, dtype=float))
            self.spread_ = cast_float32(np.where(spread > 0, spread, np.inf))
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X: Any) -> Any:
        return X if sparse.issparse(X) else ((X - self.centre_) / self.spread_).clip(-8, 8)


class UnitVarianceScaler(TransformerMixin, BaseEstimator):
    """Divides all columns by one number, so that a kernel's width suits any number of them."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.scale_ = compute_variance(X) ** 0.5 or 1.0
        return self

    def transform(self, X: Any) -> Any:
        return X / self.scale_


class TopicProjector(TransformerMixin, BaseEstimator):
    """Latent semantic analysis of a sparse matrix, for models that need a dense one."""

    def __init__(self, count: int = 100) -> None:
        self.count = count

    def fit(self, X: Any, y: Any = None) -> Self:
        if sparse.issparse(X):
            self.axes_ = randomized_svd(X, min(self.count, *X.shape), n_iter=4, random_state=0)[2].T
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X: Any) -> Any:
        return normalize(X @ self.axes_) if sparse.issparse(X) else X


class ImportanceSelector(TransformerMixin, BaseEstimator):
    """Keeps the columns that a forest finds important, scaled by their importance.

    This improves a kernel's distance when many columns are noise or near duplicates.
    A forest credits one of several correlated columns at random, so they share their credit.
    With `pool`, each column is also averaged with those that nearly duplicate it: in an image
    whose pixels have been shuffled, that is a blur.
    """

    def __init__(self, forest: Any, count: int = 400, pool: bool = True) -> None:
        self.forest = forest
        self.count = count
        self.pool = pool

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        importances = clone(self.forest).fit(X, y).feature_importances_
        candidates = np.argsort(-importances, kind="stable")[:MAX_CANDIDATES]
        units = normalize(X[:, candidates] - X[:, candidates].mean(axis=0), axis=0)
        correlations = units.T @ units
        shared = normalize(correlations**2, norm="l1") @ importances[candidates]
        kept = np.argsort(-shared, kind="stable")[: self.count]
        mixing = correlations[np.ix_(kept, kept)].clip(0) ** 4 if self.pool else np.eye(len(kept))
        self.columns_ = candidates[kept]
        self.weights_ = (shared[kept, None] ** 0.25 * normalize(mixing, axis=0)).astype(X.dtype)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X[:, self.columns_] @ self.weights_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
