"""Converting scores to points. Ranks are never converted, since someone always ranks last."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

from pydantic import BaseModel, Field, FiniteFloat

from challenge.errors import InvalidRequestError
from scoring.metrics import Metric
from scoring.standings import RankingRules

DEFAULT_MIN_PERCENT = 60

type Scores = Sequence[float | None]
"""None stands for a blank value."""


class GradingOptions(BaseModel):
    assignment: str = Field(
        default="",
        max_length=200,
        description="The column's heading. By default, the challenge's title.",
    )
    points: FiniteFloat = Field(
        default=100, gt=0, le=10_000, description="The most that a student gets."
    )
    min_percent: FiniteFloat | None = Field(
        default=None,
        ge=0,
        le=100,
        description="The lowest percentage of the points for a counted entry. By default, "
        f"{DEFAULT_MIN_PERCENT}, or 0 with `zero_score`.",
    )
    zero_score: FiniteFloat | None = Field(
        default=None, description="The score that gets no points."
    )
    full_score: FiniteFloat | None = Field(
        default=None, description="The score that gets all points."
    )


def compute_fractions(
    rows: Sequence[Scores], rules: RankingRules, split: str, options: GradingOptions
) -> list[float]:
    """Each student's share of the points, from 0 to 1. A row has a score for each dataset."""
    metrics = [by_split[split][0] for by_split in rules.metrics.values()]
    has_scale = options.zero_score is not None or options.full_score is not None
    columns: list[Scores] = [[row[index] for row in rows] for index in range(len(metrics))]
    bounds = [metric.get_range()[1] for metric in metrics]
    if rules.overall in ("mean", "sum"):  # the score that ranks, whose metrics have one direction
        combine: Callable[[list[float]], float] = fmean if rules.overall == "mean" else math.fsum
        known = [[score for score in row if score is not None] for row in rows]
        columns = [[combine(row) if len(row) == len(metrics) else None for row in known]]
        metrics, bounds = metrics[:1], [combine(bounds)]
    if has_scale:
        zero, full = _get_scale(metrics, options)
        shares = [_interpolate_scores(column, zero, full) for column in columns]
    else:
        directions = [metric.higher_is_better for metric in metrics]
        shares = list(map(_compare_with_best, columns, directions, bounds, strict=True))
    default_percent = 0 if has_scale else DEFAULT_MIN_PERCENT
    min_percent = default_percent if options.min_percent is None else options.min_percent
    return [max(min_percent / 100, fmean(row)) for row in zip(*shares, strict=True)]


def _get_scale(metrics: list[Metric], options: GradingOptions) -> tuple[float, float]:
    zero, full, higher_is_better = (
        options.zero_score,
        options.full_score,
        metrics[0].higher_is_better,
    )
    if len({(metric.name, metric.higher_is_better) for metric in metrics}) > 1:
        raise InvalidRequestError(
            "The datasets are ranked by different metrics, so no one scale fits them. Leave the "
            "scores for no points and all points empty."
        )
    if zero is None or full is None:
        raise InvalidRequestError("Give the scores for both no points and all points, or neither.")
    if zero == full or (full > zero) != higher_is_better:
        direction = "higher" if higher_is_better else "lower"
        raise InvalidRequestError(
            f"A {direction} score is better, so the score for all points, {full:g}, must be "
            f"{direction} than the score for no points, {zero:g}."
        )
    return zero, full


def _compare_with_best(scores: Scores, higher_is_better: bool, upper_bound: float) -> list[float]:
    """Each score's ratio to the best, or if that is 0, its position from worst to best."""
    if not higher_is_better and math.isfinite(upper_bound):  # an error rate, as an accuracy
        scores = [None if score is None else upper_bound - score for score in scores]
        higher_is_better = True
    if not (known := sorted((s for s in scores if s is not None), reverse=higher_is_better)):
        return [0.0] * len(scores)
    best, worst = known[0], known[-1]
    if best == worst:
        return [float(score is not None) for score in scores]
    if best == 0:
        return _interpolate_scores(scores, worst, best)
    if (best > 0) == higher_is_better:
        return _interpolate_scores(scores, 0, best)
    return [0.0 if score is None else best / score for score in scores]


def _interpolate_scores(scores: Scores, zero: float, full: float) -> list[float]:
    shares = (0.0 if score is None else (score - zero) / (full - zero) for score in scores)
    return [min(1.0, max(0.0, share)) for share in shares]
