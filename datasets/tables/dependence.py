"""How well one column predicts another. Both are arrays of integer codes from 0 up."""

from typing import NamedTuple

import numpy as np
import polars as pl

MIN_EXPECTED_MISMATCHES = 12
"""If chance would give fewer mismatches than this, their absence is no evidence."""


class Agreement(NamedTuple):
    kappa: float
    """1 if rows with equal keys have equal classes; 0 at chance level or with too few rows."""
    coverage: float
    """The share of rows whose key occurs more than once."""


def encode_values(values: pl.Series) -> np.ndarray:
    """Return codes in the sort order of `values`, which has no nulls."""
    return values.rank("dense").to_numpy().astype(np.int64) - 1


def measure_agreement(keys: np.ndarray, classes: np.ndarray) -> Agreement:
    """Compare the classes of two rows that share a key with those of any two such rows."""
    sizes = np.bincount(keys)
    is_repeated = sizes[keys] > 1
    if not is_repeated.any():
        return Agreement(0, 0)
    keys, classes, coverage = keys[is_repeated], classes[is_repeated], float(is_repeated.mean())
    chance_rate = _get_mismatch_rate(classes)
    if chance_rate * (len(keys) - np.count_nonzero(sizes > 1)) < MIN_EXPECTED_MISMATCHES:
        return Agreement(0, coverage)
    width = classes.max() + 1
    cells, counts = np.unique(keys * width + classes, return_counts=True)
    match_rate = (counts * (counts - 1) / (sizes[cells // width] - 1)).sum() / len(keys)
    return Agreement(float(1 - (1 - match_rate) / chance_rate), coverage)


def measure_separation(keys: np.ndarray, classes: np.ndarray) -> float:
    """Return 1 if sorting by `keys` leaves each class in one run, and 0 at chance level."""
    unavoidable_count = np.count_nonzero(np.bincount(classes)) - 1
    expected_count = len(classes) * _get_mismatch_rate(classes) - unavoidable_count
    if expected_count < MIN_EXPECTED_MISMATCHES:
        return 0
    # Ties must not stay in the file's order, which may be the target's.
    rows = np.argsort(keys * len(keys) + np.random.default_rng(0).permutation(len(keys)))
    change_count = np.count_nonzero(np.diff(classes[rows]))
    return float(1 - (change_count - unavoidable_count) / expected_count)


def measure_crossing(keys: np.ndarray, groups: np.ndarray) -> float:
    """Return the share of rows whose key occurs in more than one group."""
    width = groups.max() + 1
    group_counts = np.bincount(np.unique(keys * width + groups) // width)
    return float((group_counts[keys] > 1).mean())


def _get_mismatch_rate(classes: np.ndarray) -> float:
    return float(1 - ((np.bincount(classes) / len(classes)) ** 2).sum())
