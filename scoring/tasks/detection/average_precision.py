"""COCO's average precision, as a weighted reduction of the matches in each image."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from scoring.metrics.statistic import Statistic
from scoring.metrics.weights import RoundWeights, Tally, UnitWeights, Weights
from scoring.tasks.detection.matching import Matches, match_boxes

RECALL_THRESHOLDS = np.linspace(0, 1, 101)  # the same floats as pycocotools
CACHE_CELLS = 2**15  # changes no result


class Curves(NamedTuple):
    """Each category's precision-recall curve at one IoU threshold. A point is a true positive.

    A detection belongs to the first point of its category that it does not follow. One that
    follows them all changes no precision, and is left out.
    """

    point_rows: np.ndarray
    point_categories: np.ndarray
    detection_rows: np.ndarray
    detection_points: np.ndarray
    true_boxes: Tally


def make_average_precision(threshold_indices: Sequence[int]) -> Statistic:
    """The mean AP over the categories that have a true box, and over some `IOU_THRESHOLDS`."""
    approximation = Statistic(match_boxes, partial(_reduce_linearly, threshold_indices))
    return Statistic(match_boxes, partial(_reduce, threshold_indices), approximation=approximation)


def _reduce(threshold_indices: Sequence[int], matches: Matches, weights: Weights) -> np.ndarray:
    values = []
    for index in threshold_indices:
        curves = _build_curves(matches, index)
        point_count = len(curves.point_rows)
        terms = [
            curves.true_boxes,
            Tally(np.arange(point_count), point_count, curves.point_rows),
            Tally(curves.detection_points, point_count, curves.detection_rows),
        ]
        values.append(weights.apply_formula(partial(_average_curves, curves), terms))
    return np.mean(values, axis=0)


def _build_curves(matches: Matches, threshold_index: int) -> Curves:
    is_point = matches.matched_masks & (1 << threshold_index) != 0
    is_counted = matches.ignored_masks & (1 << threshold_index) == 0
    points = is_point.cumsum() - is_point
    point_categories = matches.categories[is_point]
    is_counted &= np.append(point_categories, -1)[points] == matches.categories
    return Curves(
        matches.rows[is_point],
        point_categories,
        matches.rows[is_counted],
        points[is_counted],
        Tally(matches.true_categories, matches.category_count, matches.true_rows),
    )


def _average_curves(
    curves: Curves,
    total: np.ndarray,
    true_counts: np.ndarray,
    point_weights: np.ndarray,
    detection_weights: np.ndarray,
) -> np.ndarray:
    """A `Formula`. It takes a few rounds at a time, whose arrays fit in the CPU's cache."""
    step = max(CACHE_CELLS // max(len(point_weights), 1), 1)
    counts = true_counts.T, point_weights.T, detection_weights.T
    sums = np.concatenate(
        [
            _sum_precisions(curves.point_categories, *(each[i : i + step] for each in counts))
            for i in range(0, len(total), step)
        ]
    )
    return sums / (len(RECALL_THRESHOLDS) * np.count_nonzero(true_counts, axis=0))


def _sum_precisions(
    categories: np.ndarray,
    true_counts: np.ndarray,
    point_weights: np.ndarray,
    detection_weights: np.ndarray,
) -> np.ndarray:
    """Over all categories and `RECALL_THRESHOLDS`. Here, an array has a row for each round."""
    true_positives = _accumulate_by_category(point_weights, categories)
    precisions = true_positives / _accumulate_by_category(detection_weights, categories).clip(1)
    recalls = true_positives / true_counts.clip(1).take(categories, axis=1)
    # A point stands for the recall thresholds that it is the first of its category to reach.
    nearest = np.rint(recalls * (len(RECALL_THRESHOLDS) - 1)).astype(np.intp)
    reached_counts: np.ndarray = nearest + (RECALL_THRESHOLDS.take(nearest) <= recalls)
    new_counts = reached_counts.astype(np.float64)
    new_counts[:, 1:] -= reached_counts[:, :-1] * (categories[1:] == categories[:-1])
    return np.vecdot(_interpolate_precisions(precisions, categories), new_counts)


def _accumulate_by_category(values: np.ndarray, categories: np.ndarray) -> np.ndarray:
    """Cumulative sums along the last axis, which restart with each of the sorted `categories`."""
    sums = np.array(values, np.float64, order="C")
    firsts = np.flatnonzero(np.diff(categories, prepend=-1))
    sums[..., firsts[1:]] -= np.add.reduceat(sums, firsts, axis=-1)[..., :-1]
    return sums.cumsum(axis=-1, out=sums)


def _interpolate_precisions(precisions: np.ndarray, categories: np.ndarray) -> np.ndarray:
    """The highest precision at each point or a later one of its category.

    Precisions are at most 1, so subtracting the category keeps later categories out of a maximum.
    """
    shifted: np.ndarray = (precisions - categories)[..., ::-1]
    return np.maximum.accumulate(shifted, axis=-1)[..., ::-1] + categories


def _reduce_linearly(
    threshold_indices: Sequence[int], matches: Matches, weights: RoundWeights
) -> np.ndarray:
    """The score, plus each image's influence times its weight. The influences sum to 0."""
    score = _reduce(threshold_indices, matches, UnitWeights(matches.row_count))
    influences = [
        _compute_influences(_build_curves(matches, index), matches.row_count)
        for index in threshold_indices
    ]
    return score + weights.sum_arrays([np.mean(influences, axis=0)])[0]


def _compute_influences(curves: Curves, row_count: int) -> np.ndarray:
    """The derivative of the mean area under the interpolated curves by each image's weight."""
    categories, true_boxes = curves.point_categories, curves.true_boxes
    point_count, category_count = len(categories), true_boxes.code_count
    true_counts = np.bincount(true_boxes.codes, minlength=category_count)
    detection_counts = _accumulate_by_category(
        np.bincount(curves.detection_points, minlength=point_count), categories
    )
    precisions = _accumulate_by_category(np.ones(point_count), categories) / detection_counts
    interpolated = _interpolate_precisions(precisions, categories)
    recall_steps = 1 / true_counts[categories]
    # A peak gives its precision to the points since the previous peak.
    peaks = np.flatnonzero(np.isclose(precisions, interpolated, rtol=0, atol=1e-9))
    slopes = np.zeros(point_count)
    slopes[peaks] = np.diff(peaks, prepend=-1)
    slopes *= recall_steps / detection_counts

    def sum_later_points(values: np.ndarray) -> np.ndarray:
        return _accumulate_by_category(values[::-1], categories[::-1])[::-1]

    areas = np.bincount(categories, interpolated * recall_steps, category_count)
    point_gains = interpolated * recall_steps + sum_later_points(slopes)
    detection_losses = sum_later_points(slopes * precisions)[curves.detection_points]
    true_box_losses = (areas / true_counts)[true_boxes.codes]
    influences = (
        np.bincount(curves.point_rows, point_gains, row_count)
        - np.bincount(curves.detection_rows, detection_losses, row_count)
        - np.bincount(np.asarray(true_boxes.rows), true_box_losses, row_count)
    )
    return influences / category_count
