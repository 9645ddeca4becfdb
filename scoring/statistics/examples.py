"""One split's examples, in an order that all tracks share, and how many are independent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from scoring.metrics.frames import count_effective, sum_by_group
from scoring.metrics.multilabel import tally_labels
from scoring.tasks.base import TaskType


@dataclass(frozen=True, eq=False)
class Examples:
    """Effective sizes count rows, or with a `group` column, groups as if their sizes were equal."""

    targets: pl.DataFrame
    task: TaskType
    has_train_labels: bool = True

    @property
    def is_grouped(self) -> bool:
        return "group" in self.targets

    @property
    def is_categorical(self) -> bool:
        return self.task.has_classes or self.task.has_label_sets

    @cached_property
    def effective_size(self) -> float:
        return count_effective(sum_by_group(self.targets, np.ones(len(self.targets))))

    @cached_property
    def smallest_class_size(self) -> float:
        """The least effective size of a class or a label. It is 0 if there is only one class."""
        if not self.is_categorical:
            return self.effective_size
        members = self.targets.select("target", *["group"] * self.is_grouped)
        if self.task.has_label_sets:
            labels = tally_labels(members, members.rename({"target": "prediction"})).true
            members = members[labels.rows].with_columns(target=labels.codes)
        if self.is_grouped:
            size = pl.col("len").cast(pl.Float64)
            cells = members.group_by("target", "group").len()
            sizes = cells.group_by("target").agg(size.sum() ** 2 / (size**2).sum())["len"]
        else:
            sizes = members.group_by("target").len()["len"]
        return float(sizes.to_numpy().min()) if len(sizes) > 1 else 0.0


def get_common_order(targets: pl.DataFrame) -> np.ndarray:
    """A track's rows, by target and then by `id`.

    Where `id` is just the row index, tracks that were shuffled apart are matched at random within
    each class, which is as good as not pairing them.
    """
    keys = ["id"] if targets["target"].dtype.is_nested() else ["target", "id"]
    return targets.select(pl.arg_sort_by(keys)).to_series().to_numpy()
