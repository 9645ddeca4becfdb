"""The weighted least-squares SVM (Cawley, 2006), tuned by exact leave-one-out errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import eigh
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from baselines.blending.folds import compute_class_shares, select_setting
from baselines.vectors.kernels import Gaussian, InnerProducts, Kernel, Polynomial, compute_variance

KERNELS = (Polynomial(1), Polynomial(2), Gaussian(0.25), Gaussian(1))
RIDGES = tuple(2.0**power for power in np.arange(-7, 9, 0.5).tolist())
DTYPES = (np.float64, np.float32)


@dataclass(frozen=True)
class RidgePath:
    """One model per ridge value. The first axis is the ridge, and the last is the target."""

    alphas: np.ndarray
    biases: np.ndarray
    left_out: np.ndarray


def solve_ridge_path(
    gram: np.ndarray, targets: np.ndarray, shares: np.ndarray, ridges: Sequence[float]
) -> RidgePath:
    """Solve (gram + ridge * diag(shares)) alpha + bias = targets, with alpha summing to zero.

    Dividing rows and columns by sqrt(shares) turns the ridge term into a multiple of the
    identity, so one eigendecomposition inverts the matrix for every ridge.
    """
    root = np.sqrt(shares, dtype=gram.dtype)[:, None]
    values, vectors = eigh((gram / root / root.T).T, driver="evd", overwrite_a=True)
    vectors /= root
    spectra = 1 / np.add.outer(values.clip(min=0), np.asarray(ridges, gram.dtype))
    sides = vectors.T @ np.column_stack([np.ones(len(gram)), targets]).astype(gram.dtype)
    solved = np.tensordot(vectors, spectra[:, :, None] * sides[:, None, :], 1).swapaxes(0, 1)
    eta, nu = solved[:, :, :1], solved[:, :, 1:]
    eta_sum = eta.sum(axis=1, keepdims=True)
    biases = nu.sum(axis=1, keepdims=True) / eta_sum
    alphas = nu - biases * eta
    diagonal = (vectors**2 @ spectra).T[:, :, None] - eta**2 / eta_sum
    return RidgePath(alphas, biases, targets - alphas / diagonal)


class _LSSVM(BaseEstimator):
    """Selects the kernel and ridge with the least weighted sum of squared leave-one-out errors.

    Time is cubic in the rows, so at most `max_rows` are kept, rare classes first. The work is
    done in the precision of the input.
    """

    def __init__(
        self,
        kernels: Sequence[Kernel] = KERNELS,
        ridges: Sequence[float] = RIDGES,
        max_rows: int = 4500,
        random_state: int | None = 0,
    ) -> None:
        self.kernels = kernels
        self.ridges = ridges
        self.max_rows = max_rows
        self.random_state = random_state

    def _fit(self, X: Any, targets: np.ndarray, codes: np.ndarray) -> Self:
        kept, dropped = self._sample_rows(codes)
        self.support_, self.scale_ = X[kept], compute_variance(X[kept]) or 1.0
        products = InnerProducts.from_rows(self.support_, self.support_, self.scale_)
        shares, y = compute_class_shares(codes[kept])[codes[kept]], targets[kept]
        paths = [solve_ridge_path(k(products), y, shares, self.ridges) for k in self.kernels]
        left_out = np.concatenate([path.left_out for path in paths])
        losses = np.sum((left_out - y) ** 2, axis=2) / shares
        self.held_out_ = np.empty(targets.shape)
        best, self.held_out_[kept] = select_setting(left_out, losses)
        kernel, ridge = divmod(best, len(self.ridges))
        self.kernel_, self.ridge_ = self.kernels[kernel], self.ridges[ridge]
        self.alpha_, self.bias_ = paths[kernel].alphas[ridge], paths[kernel].biases[ridge]
        self.settings_ = f"{self.kernel_}, ridge {self.ridge_:.3g}"
        if len(dropped):
            self.held_out_[dropped] = self._evaluate_expansion(X[dropped])
            self.settings_ += f", {len(kept):,} of the rows"
        return self

    def _sample_rows(self, codes: np.ndarray) -> list[np.ndarray]:
        """Return the kept and the dropped rows. Round-robin over classes keeps a rare one whole."""
        ranks, random = np.empty(len(codes)), check_random_state(self.random_state)
        for code, count in enumerate(np.bincount(codes)):
            ranks[codes == code] = random.permutation(count)
        order = np.argsort(ranks, kind="stable")
        return [np.sort(rows) for rows in np.split(order, [self.max_rows])]

    def _evaluate_expansion(self, X: Any) -> np.ndarray:
        grams = (
            self.kernel_(InnerProducts.from_rows(X[rows], self.support_, self.scale_))
            for rows in gen_batches(X.shape[0], 1024)
        )
        return np.concatenate([gram @ self.alpha_ for gram in grams]) + self.bias_

    def _compute_outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=self.support_.dtype, reset=False)
        return self._evaluate_expansion(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LSSVMClassifier(ClassifierMixin, _LSSVM):
    """One ±1 target per class, with every class given the same total weight."""

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=DTYPES, ensure_min_samples=2)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return self._fit(X, 2 * np.eye(len(self.classes_), dtype=X.dtype)[codes] - 1, codes)

    def decision_function(self, X: Any) -> np.ndarray:
        outputs = self._compute_outputs(X)
        return outputs[:, 1] - outputs[:, 0] if len(self.classes_) == 2 else outputs

    def predict(self, X: Any) -> np.ndarray:
        best = self._compute_outputs(X).argmax(axis=1)
        return self.classes_[best]


class LSSVMRegressor(RegressorMixin, _LSSVM):
    """Kernel ridge regression with an intercept."""

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(
            self, X, y, accept_sparse="csr", dtype=DTYPES, y_numeric=True, ensure_min_samples=2
        )
        return self._fit(X, y[:, None].astype(X.dtype), np.zeros(len(y), int))

    def predict(self, X: Any) -> np.ndarray:
        return self._compute_outputs(X)[:, 0]
