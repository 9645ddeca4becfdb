"""Test whether a row's position predicts its label."""

import math

import numpy as np

MAX_CLASSES_TESTED = 20


def discretize_labels(labels: np.ndarray, has_classes: bool, bins: int = 4) -> np.ndarray:
    """Return a class index for each label. Real values are divided into `bins` quantile bins."""
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if has_classes:
        return codes
    middle_ranks = np.cumsum(counts) - counts / 2
    return (middle_ranks * bins / len(labels)).astype(int)[codes]


def compute_order_p_value(classes: np.ndarray, *, cycles: bool = True) -> float:
    """Return the p-value of clustering, drift or, with `cycles`, periodicity in `classes`.

    Each common class is tested against the rest, with a Bonferroni correction.
    """
    count, counts = len(classes), np.bincount(classes)
    log_factorial = np.cumsum(np.log(np.maximum(np.arange(count + 2), 1)))

    def log_choose(n: int, k: np.ndarray | int) -> np.ndarray:
        return np.asarray(log_factorial[n] - log_factorial[k] - log_factorial[n - k])

    p_values = []
    for tested in np.argsort(-counts)[:MAX_CLASSES_TESTED]:
        indices = np.flatnonzero(classes == tested)
        inside, outside = len(indices), count - len(indices)
        if not inside or not outside:
            continue
        # The exact distribution of the run count: for rare classes it is far from normal.
        runs = 1 + np.count_nonzero(np.diff(indices) > 1)
        possible = np.arange(1, min(inside, outside + 1) + 1)
        log_counts = log_choose(inside - 1, possible - 1) + log_choose(outside + 1, possible)
        distribution = np.exp(log_counts - log_choose(count, inside))
        p_values.append(distribution[:runs].sum())
        if cycles:
            p_values.append(distribution[runs - 1 :].sum())
        # The rank-sum test.
        drift = (indices.mean() - (count - 1) / 2) / math.sqrt(outside * (count + 1) / inside / 12)
        p_values.append(math.erfc(abs(drift) / math.sqrt(2)))
    return min(1, float(min(p_values) * len(p_values))) if p_values else 1
