"""Cross-validation folds, and nested selection among cross-validated outputs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

FOLD_COUNT = 5


def split_folds(y: np.ndarray, seed: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Training and held-out rows, with classes or numeric targets spread evenly.

    Unlike scikit-learn's stratified folds, these take classes that are rarer than the folds.
    """
    shuffled = check_random_state(seed).permutation(len(y))
    ordered = shuffled[np.argsort(y[shuffled], kind="stable")]
    for fold in range(min(FOLD_COUNT, len(y))):
        test = np.sort(ordered[fold::FOLD_COUNT])
        yield np.setdiff1d(ordered, test), test


def compute_class_shares(codes: np.ndarray) -> np.ndarray:
    return np.bincount(codes) / len(codes)


def select_setting(outputs: np.ndarray, losses: np.ndarray) -> tuple[int, np.ndarray]:
    """The setting with the least loss, and held-out outputs that are free of selection bias.

    Both arrays are indexed by setting, then row. A row's output comes from the setting that
    does best on the other folds' rows.
    """
    unbiased = np.empty_like(outputs[0])
    total = losses.sum(axis=1)
    for fold in range(FOLD_COUNT):
        test = slice(fold, None, FOLD_COUNT)
        unbiased[test] = outputs[np.argmin(total - losses[:, test].sum(axis=1)), test]
    return int(np.argmin(total)), unbiased
