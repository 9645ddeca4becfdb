"""The members of `auto`. They depend only on the shape and sparsity of the training matrix."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, Normalizer, StandardScaler

from baselines.blending.estimators import Members
from baselines.features.transformers import ImportanceSelector, Scaler, TopicProjector
from baselines.vectors.forests import OutOfBagForest, build_extra_trees
from baselines.vectors.kernels import Gaussian, Polynomial, Tanimoto
from baselines.vectors.logitboost import LogitBoostClassifier
from baselines.vectors.simple_models import build_linear_model, build_lssvm, build_multinomial_bayes

MANY_COLUMNS = 100
"""Above this column count, noise dominates a kernel's distance unless columns are selected."""
MAX_COLUMNS = 400
"""Above this column count, boosting is slow unless columns are selected."""


def select_members(X: Any, *, regression: bool) -> Members:
    if sparse.issparse(X):
        return build_sparse_members(regression)
    if X.shape[1] > MAX_COLUMNS and ((X == 0) | (X == 1)).all() and X.mean() < 0.2:
        return _build_fingerprint_members(regression)
    width = X.shape[1]
    max_features = 0.15 if width > MANY_COLUMNS else 0.5
    forest = build_extra_trees(200, regression=regression, max_features=max_features)
    return [
        ("linear model", make_pipeline(Scaler(), build_linear_model(regression, 1))),
        ("extra trees", OutOfBagForest(forest)),
        ("boosted trees", _build_boosting(width, regression)),
        ("LS-SVM", _build_kernel_model(width, regression)),
    ]


def build_sparse_members(regression: bool) -> Members:
    topic_model = make_pipeline(TopicProjector(), build_lssvm(regression, kernels=[Gaussian(0.5)]))
    members = [
        ("linear model", build_linear_model(regression, 1 if regression else 0.01)),
        ("LS-SVM", build_lssvm(regression, kernels=[Polynomial(1), Polynomial(2)])),
        ("LS-SVM on topics", topic_model),
    ]
    return members if regression else [*members, ("naive Bayes", build_multinomial_bayes())]


def _build_fingerprint_members(regression: bool) -> Members:
    """For wide binary rows with few ones, such as molecular fingerprints.

    With a rare class, squared leave-one-out errors favour so large a ridge that rows rank
    worse. Each kernel has a small fixed one, and the blend weighs them.
    """
    forest = OutOfBagForest(build_extra_trees(500, regression=regression, max_features="sqrt"))
    return [
        ("linear model", build_linear_model(regression, 30)),
        ("extra trees", make_pipeline(FunctionTransformer(sparse.csr_matrix), forest)),
        ("broad LS-SVM", build_lssvm(regression, kernels=[Tanimoto(1)], ridges=[4])),
        ("narrow LS-SVM", build_lssvm(regression, kernels=[Tanimoto(2)], ridges=[1])),
    ]


def _build_selector(regression: bool, **options: Any) -> ImportanceSelector:
    forest = build_extra_trees(60, regression=regression, max_features=0.1, n_jobs=-1)
    return ImportanceSelector(forest, **options)


def _build_boosting(width: int, regression: bool) -> Any:
    if width <= MAX_COLUMNS and not regression:
        return LogitBoostClassifier(depths=(2, 4), max_rounds=500 if width <= MANY_COLUMNS else 200)
    boosting = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
    trees = boosting(max_iter=250, max_depth=6, min_samples_leaf=10, max_features=0.3)
    if width <= MAX_COLUMNS:
        return trees.set_params(learning_rate=0.04)
    selector = _build_selector(regression, count=300, pool=False)
    return make_pipeline(selector, trees.set_params(max_bins=16))


def _build_kernel_model(width: int, regression: bool) -> Any:
    if width <= MANY_COLUMNS:
        kernels = [Gaussian(0.1), Gaussian(0.5)]
        return make_pipeline(Scaler(), build_lssvm(regression, kernels=kernels))
    return make_pipeline(
        MinMaxScaler(clip=True),
        FunctionTransformer(np.sqrt),
        _build_selector(regression, count=min(MAX_COLUMNS, width // 2)),
        StandardScaler(with_std=False),
        Normalizer(),
        build_lssvm(regression, kernels=[Gaussian(1)], max_rows=3200),
    )
