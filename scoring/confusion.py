"""The exact confusion matrix, which reveals the labels. See also `analysis.diagnostics`."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np


class ClassRates(NamedTuple):
    """Of one class against the rest. A rate is None where it has no rows to count."""

    true_positive: float | None
    false_negative: float | None
    false_positive: float | None
    true_negative: float | None


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    classes: list[str]
    counts: np.ndarray
    """By true class, then predicted."""

    @classmethod
    def from_predictions(
        cls, truth: np.ndarray, predicted: np.ndarray, classes: np.ndarray | None = None
    ) -> Self:
        """`classes` defaults to all that occur. Rows of any other class are not counted."""
        classes = np.union1d(truth, predicted) if classes is None else classes
        by_class = (predicted[truth == name] for name in classes)
        counts = [[np.count_nonzero(values == name) for name in classes] for values in by_class]
        return cls([str(name) for name in classes], np.array(counts))

    def compute_rates(self, name: str) -> ClassRates:
        index = self.classes.index(name)
        tp, positives = int(self.counts[index, index]), int(self.counts[index].sum())
        fp, negatives = int(self.counts[:, index].sum()) - tp, int(self.counts.sum()) - positives
        fn, tn = positives - tp, negatives - fp
        ratios = (tp, positives), (fn, positives), (fp, negatives), (tn, negatives)
        return ClassRates(*(count / total if total else None for count, total in ratios))
