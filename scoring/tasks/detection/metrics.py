"""COCO's metrics of boxes."""

from collections.abc import Sequence
from functools import partial

from scoring.metrics.base import Metric
from scoring.tasks.detection.average_precision import make_average_precision
from scoring.tasks.detection.bias import estimate_bias
from scoring.tasks.detection.matching import IOU_THRESHOLDS


def _make_metric(name: str, threshold_indices: Sequence[int], condition: str) -> Metric:
    statistic = make_average_precision(threshold_indices)
    return Metric(
        name,
        statistic,
        task="detection",
        label=name.upper(),
        description=f"COCO's average precision: the mean over categories, {condition}.",
        higher_is_better=True,
        value_range=(0, 1),
        example_range=1,
        bias_margin=partial(estimate_bias, statistic),
    )


METRICS = [
    _make_metric("ap", range(len(IOU_THRESHOLDS)), "and over IoU thresholds from 0.50 to 0.95"),
    _make_metric("ap50", [0], "where a match has an IoU of at least 0.50"),
    _make_metric("ap75", [5], "where a match has an IoU of at least 0.75"),
]
