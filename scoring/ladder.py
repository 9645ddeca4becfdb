"""Ladder feedback (Blum and Hardt, 2015), which limits overfitting to the validation split."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scoring.metrics.base import Metric


@dataclass
class Ladder:
    """One entrant's feedback on one dataset: it moves only on a gain of more than a step."""

    metrics: Sequence[Metric]  # the first ranks
    step: float
    best_entry: int = 0
    multiples: dict[str, float] = field(default_factory=dict)  # of `step`, by metric name
    shown: dict[str, float] = field(default_factory=dict)  # the same, within each metric's range

    def add_entry(self, entry: int, values: Mapping[str, float]) -> None:
        """Update `best_entry` if `entry` is the first, or if `values` gain more than `step`."""
        if not self.shown or self._compute_gain(values) > self.step:
            self.best_entry = entry
            # Every metric is coarsened, since one can reveal another (AUC = 1 - BER).
            self.multiples = {name: round(v / self.step) * self.step for name, v in values.items()}
            self.shown = {
                metric.name: _clip_multiple(self.multiples[metric.name], value, metric)
                for metric in self.metrics
                if (value := values.get(metric.name)) is not None
            }

    def merge_best(self, other: Ladder) -> None:
        """Adopt the state of `other`, if its value is better."""
        if not self.shown or self._compute_gain(other.multiples) > 0:
            self.best_entry = other.best_entry
            self.multiples, self.shown = other.multiples, other.shown

    def _compute_gain(self, values: Mapping[str, float]) -> float:
        """A blank ranking metric is worse than any value."""
        metric = self.metrics[0]
        if metric.name not in values:
            return -math.inf
        if metric.name not in self.multiples:
            return math.inf
        return -metric.to_loss(values[metric.name] - self.multiples[metric.name])


def _clip_multiple(multiple: float, value: float, metric: Metric) -> float:
    """A `value` outside the range shows that a plug-in's default range does not apply to it."""
    minimum, maximum = metric.get_range()
    return min(max(multiple, minimum), maximum) if minimum <= value <= maximum else multiple
