"""Detect predictions that follow the row order of another track.

Tracks are shuffled independently, so the labels of another track are a random permutation with
respect to an honest entry. Fisher's exact test therefore bounds the false-positive rate for any
split size, class balance and model.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from client.entry import Prediction
from scoring.tasks import TASKS

# A rejection at receipt costs nothing. One in the worker spends the entrant's quota.
TRAINING_FALSE_POSITIVE_RATE = 1e-6
VALIDATION_FALSE_POSITIVE_RATE = 1e-9


def find_other_track(
    task: str, prediction: Prediction, labels: np.ndarray, other_labels: Mapping[str, np.ndarray]
) -> tuple[str | None, float]:
    """The track in `other_labels` that `prediction` fits best, and -log of its p-value.

    Returns (None, 0) unless that is over twice the evidence for the declared track's `labels`,
    since two tracks may have the same row order, or nearly so.
    """
    evidence = {
        track: _compute_evidence(task, prediction, each)
        for track, each in other_labels.items()
        if len(each) == len(labels)
    }
    track = max(evidence, key=evidence.__getitem__, default=None)
    if track is None or evidence[track] <= 2 * _compute_evidence(task, prediction, labels):
        return None, 0
    return track, max(0, evidence[track] - math.log(len(evidence)))


def is_significant(evidence: Sequence[float], false_positive_rate: float) -> bool:
    """Test each dataset's -log(p), and their sum by Fisher's method, at half the rate each."""
    if not (total := sum(evidence)):
        return False
    terms = [n * math.log(total) - math.lgamma(n + 1) for n in range(len(evidence))]
    pooled = total - float(np.logaddexp.reduce(terms))
    strongest = max(evidence) - math.log(len(evidence))
    return max(pooled, strongest) > -math.log(false_positive_rate / 2)


def _compute_evidence(task: str, prediction: Prediction, labels: np.ndarray) -> float:
    """-log of the probability that shuffled `labels` agree with `prediction` at least this well.

    Both are reduced to two groups of rows, by rules that do not depend on the order of `labels`.
    """
    task_type = TASKS[task]
    truth = task_type.predict_perfect(labels).values
    predicted = prediction.values if prediction.scores is None else prediction.scores
    if not np.issubdtype(truth.dtype, np.number):
        columns = [task_type.to_categories(each).tolist() for each in (truth, predicted)]
        counts = Counter(columns[0])
        group = set(sorted(counts, key=lambda name: (counts[name], name))[::2])
        truth, predicted = (np.array([name in group for name in each]) for each in columns)
    is_true = _select_largest(truth, len(truth) // 2)
    true_count = int(is_true.sum())
    is_predicted = _select_largest(predicted, true_count)
    hit_count = int((is_true & is_predicted).sum())
    return -_compute_log_tail(hit_count, true_count, int(is_predicted.sum()), len(truth))


def _select_largest(values: np.ndarray, count: int) -> np.ndarray:
    """A mask of as nearly `count` rows as ties allow. It is empty only for constant `values`."""
    distinct, counts = np.unique(values, return_counts=True)
    larger_counts = len(values) - counts.cumsum()[:-1]
    return values > distinct[abs(larger_counts - count).argmin() if len(larger_counts) else 0]


def _compute_log_tail(hit_count: int, true_count: int, draw_count: int, row_count: int) -> float:
    """log P(X >= hit_count) for hypergeometric X. Importing scipy.stats would slow every start."""
    false_count = row_count - true_count
    log_first = (
        _compute_log_binomial(true_count, hit_count)
        + _compute_log_binomial(false_count, draw_count - hit_count)
        - _compute_log_binomial(row_count, draw_count)
    )
    hits = np.arange(hit_count, min(true_count, draw_count), dtype=float)
    ratios = (true_count - hits) * (draw_count - hits)
    ratios /= (hits + 1) * (false_count - draw_count + hits + 1)
    return min(0, log_first + float(np.logaddexp.reduce(np.log(ratios).cumsum(), initial=0)))


def _compute_log_binomial(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
