"""Paired comparisons of entries on the final split, as one viewer may see them."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, partial

from challenge.errors import ForbiddenError
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.slices import is_fixed_entry, load_visible_slices
from challenge.results.stored_jackknives import Part, list_compared_metrics, load_jackknives
from scoring.metrics import Metric
from scoring.statistics.jackknife import JackknifeKey, Jackknives, Untestable, has_bounded_losses
from scoring.statistics.paired_tests import (
    Jackknife,
    PairedTest,
    adjust_p_values,
    combine_jackknives,
    compute_paired_test,
)

MIN_P_VALUE = 1e-6  # a smaller one is shown as this, since its exponent could encode labels
MAX_DECIMALS = 30


class Untested(StrEnum):
    """Why two entries have no paired test, apart from the reasons in `Untestable`."""

    NOT_COMPUTED = "not_computed"
    NOT_COUNTED = "not_counted"
    UNKNOWN_GROUPS = "unknown_groups"
    LADDER = "ladder"
    NO_VARIATION = "no_variation"


type MissingReason = Untestable | Untested


@dataclass(frozen=True)
class Difference:
    """The field names are the API's."""

    dataset: str  # empty for the overall mean or sum
    metric: str  # "mean" or "sum" for the overall score
    first: float | None
    second: float | None
    difference: float | None  # `first` less `second`
    decimals: int  # to which the values are displayed, and `interval` is rounded outwards
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    adjusted_p_value: float | None = None  # by Holm's method, among slices or among pairs
    missing_reason: Untestable | Untested | None = None
    column: str | None = None  # these three describe a slice
    value: str | None = None
    row_count: int | None = None


def require_comparison_access(results: VisibleResults) -> None:
    if not results.can_view_test:
        raise ForbiddenError("Comparisons are secret until the results are published.")


def has_overall_difference(results: VisibleResults) -> bool:
    """A score made of ranks has none: it moves in jumps, and depends on all other entries."""
    rules = results.challenge.scheme
    return len(rules.metrics) > 1 and rules.overall in ("mean", "sum")


def add_adjusted_p_values(differences: Sequence[Difference]) -> list[Difference]:
    """The family is those of `differences` that have a p-value."""
    adjusted = iter(adjust_p_values([d.p_value for d in differences if d.p_value is not None]))
    return [
        d if d.p_value is None else replace(d, adjusted_p_value=_round_p_value(next(adjusted)))
        for d in differences
    ]


class EntryComparer:
    """Compares any two of `entry_ids`, which the viewer must be allowed to see.

    A difference is that of the values that the viewer sees elsewhere, and so reveals nothing more.
    """

    def __init__(self, results: VisibleResults, entry_ids: Collection[int]) -> None:
        require_comparison_access(results)
        self.results, self.challenge = results, results.challenge
        self.rules, self.split = self.challenge.scheme, self.challenge.scheme.final_split
        self.scores = results.get_scores(entry_ids, self.split, with_error_bars=False)
        # Any other entry could be crafted to read labels from its intervals.
        self._fixed_ids = {entry for entry, score in self.scores.items() if is_fixed_entry(score)}
        self._load_jackknives = cache(
            partial(load_jackknives, self.challenge, tuple(self._fixed_ids))
        )

    def compare_scores(self, pair: tuple[int, int], dataset: str, metric: Metric) -> Difference:
        first, second = (self._get_value(entry, dataset, metric) for entry in pair)
        key = JackknifeKey(metric.name)
        samples = [self._get_jackknife(entry, dataset, key) for entry in pair]
        return _build_difference(dataset, metric.name, [metric], first, second, samples)

    def compare_overall_scores(self, pair: tuple[int, int]) -> Difference:
        """Requires `has_overall_difference`."""
        metrics = {name: splits[self.split][0] for name, splits in self.rules.metrics.items()}
        weight = 1 / len(metrics) if self.rules.overall == "mean" else 1
        totals: list[float | None] = []
        samples: list[Jackknife | MissingReason] = []
        for entry in pair:
            values = [self._get_value(entry, name, metric) for name, metric in metrics.items()]
            totals.append(None if None in values else weight * math.fsum(filter(None, values)))
            parts = [
                self._get_jackknife(entry, d, JackknifeKey(m.name)) for d, m in metrics.items()
            ]
            reason = next((part for part in parts if not isinstance(part, Jackknife)), None)
            known = [part for part in parts if isinstance(part, Jackknife)]
            samples.append(reason or combine_jackknives(known, weight))
        ranking_metrics = list(metrics.values())
        return _build_difference(
            "", self.rules.overall, ranking_metrics, totals[0], totals[1], samples
        )

    def compare_datasets(self, pair: tuple[int, int]) -> list[Difference]:
        """On the whole split: any overall score, and then each metric of each dataset."""
        overall = (
            [self.compare_overall_scores(pair)] if has_overall_difference(self.results) else []
        )
        return overall + [
            self.compare_scores(pair, dataset, metric)
            for dataset in self.rules.metrics
            for metric in list_compared_metrics(self.challenge, dataset)
        ]

    def compare_slices(self, pair: tuple[int, int], dataset: str) -> list[Difference]:
        """The ranking metric, on the slices that the viewer may see of both entries."""
        metric = self.rules.metrics[dataset][self.split][0]
        slices = load_visible_slices(self.results, [self.scores[e] for e in pair], dataset)
        others = {(score["column"], score["value"]): score for score in slices[pair[1]]}
        differences = []
        for score in slices[pair[0]]:
            column, value = score["column"], score["value"]
            if other := others.get((column, value)):
                first, second = (each["results"].get(metric.name) for each in (score, other))
                key = JackknifeKey(metric.name, column, value)
                samples = [self._get_jackknife(entry, dataset, key) for entry in pair]
                row = _build_difference(dataset, metric.name, [metric], first, second, samples)
                differences.append(
                    replace(row, column=column, value=value, row_count=score["row_count"])
                )
        return add_adjusted_p_values(differences)

    def _get_value(self, entry: int, dataset: str, metric: Metric) -> float | None:
        return self.scores[entry].results.get(dataset, {}).get(self.split, {}).get(metric.name)

    def _get_jackknife(
        self, entry: int, dataset: str, key: JackknifeKey
    ) -> Jackknife | MissingReason:
        if self.challenge.spec.grouped_datasets:
            return Untested.UNKNOWN_GROUPS
        if self.split == "valid" and self.rules.ladder_step:
            return Untested.LADDER
        if entry not in self._fixed_ids:
            return Untested.NOT_COUNTED
        part: Part = "whole" if key.column is None else "slices"
        jackknives: Jackknives = self._load_jackknives(dataset, part).get(entry, {})
        return jackknives.get(key, Untested.NOT_COMPUTED)


def _build_difference(
    dataset: str,
    metric_name: str,
    metrics: Sequence[Metric],
    first: float | None,
    second: float | None,
    samples: Sequence[Jackknife | MissingReason],
) -> Difference:
    """`metrics` are those that the values are made of."""
    decimals = _count_decimals(metrics, max(abs(first or 0), abs(second or 0)))
    build = partial(Difference, dataset, metric_name, first, second, decimals=decimals)
    if first is None or second is None:
        return build(None, missing_reason=Untestable.BLANK)
    difference = float(f"{first - second:.12g}")
    if not isinstance(
        test := _run_test(samples, all(map(has_bounded_losses, metrics))), PairedTest
    ):
        return build(difference, missing_reason=test)
    scale = 10.0**decimals
    low, high = math.floor(test.low * scale) / scale, math.ceil(test.high * scale) / scale
    return build(difference, interval=(low, high), p_value=_round_p_value(test.p_value))


def _run_test(
    samples: Sequence[Jackknife | MissingReason], is_bounded: bool
) -> PairedTest | MissingReason:
    first, second = samples
    if not isinstance(first, Jackknife):
        return second if second is Untested.NOT_COUNTED else first
    if not isinstance(second, Jackknife):
        return second
    return compute_paired_test(first, second, is_bounded) or Untested.NO_VARIATION


def _count_decimals(metrics: Sequence[Metric], magnitude: float) -> int:
    """As in `Metric.round_value`: four decimals, or else four significant digits."""
    if not magnitude or all(metric.bounded for metric in metrics):
        return 4
    return min(3 - math.floor(math.log10(magnitude)), MAX_DECIMALS)


def _round_p_value(p_value: float) -> float:
    return float(f"{max(p_value, MIN_P_VALUE):.3g}")
