"""Cross-validate any learner as a whole, on a dataset's training split."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from baselines.blending.folds import FOLD_COUNT, split_folds
from baselines.registry import Job, Learner
from baselines.runner.stopwatch import Stopwatch
from baselines.runner.training import predict_split, train_model
from client.data import Dataset
from client.entry import Prediction
from client.formats import FORMATS
from client.formats.blocks import BLOCK_ROWS
from client.progress import Progress, ignore_progress
from datasets.recipes.spice.problems import sample_prefixes
from scoring.tasks import TASKS


@dataclass(frozen=True)
class FoldResult:
    rows: np.ndarray
    truth: np.ndarray
    prediction: Prediction
    training: Stopwatch
    testing: Stopwatch


def cross_validate(
    learner: Learner, job: Job, progress: Progress = ignore_progress
) -> Iterator[FoldResult]:
    dataset, labels = job.dataset, job.dataset.labels()
    for number, (train, rows) in enumerate(split_folds(labels, job.seed)):
        progress(f"Fold {number + 1} of {FOLD_COUNT}", number / FOLD_COUNT)
        with Stopwatch() as training:
            model = train_model(learner, replace(job, dataset=RowSubset.from_rows(dataset, train)))
        with Stopwatch() as testing:
            test_set = RowSubset.from_rows(dataset, rows)
            if TASKS[dataset.task].supervised:
                truth, prediction = labels[rows], predict_split(model, test_set, "train")
            else:  # complete sequences, from which prefixes to predict are sampled
                rng = np.random.default_rng(job.seed)
                prefixes, truth = sample_prefixes(test_set.features("train"), rng)
                prediction = Prediction(model.predict(prefixes))
        yield FoldResult(rows, truth, prediction, training, testing)


@dataclass(frozen=True)
class RowSubset(Dataset):
    """A dataset whose training split is a subset of `parent`'s. Streaming is preserved."""

    parent: Dataset
    indices: np.ndarray
    """Row numbers, ascending."""

    @classmethod
    def from_rows(cls, parent: Dataset, indices: np.ndarray) -> RowSubset:
        param = replace(parent.param, rows={"train": len(indices)})
        return cls(parent.directory, parent.name, param, parent, indices)

    def features(self, split: str) -> Any:
        rows = self.parent.features(split)
        return [rows[row] for row in self.indices] if isinstance(rows, list) else rows[self.indices]

    def labels(self, split: str = "train") -> np.ndarray:
        return self.parent.labels(split)[self.indices]

    def mlabels(self) -> np.ndarray | None:
        names = self.parent.mlabels()
        return None if names is None else names[self.indices]

    def batches(self, split: str, size: int = BLOCK_ROWS) -> Iterator[Any]:
        if FORMATS[self.kind].is_streamable:
            return (features for features, _ in self.examples(size))
        return super().batches(split, size)

    def examples(self, size: int = BLOCK_ROWS) -> Iterator[tuple[Any, np.ndarray]]:
        for number, (features, labels) in enumerate(self.parent.examples(size)):
            first, last = self.indices.searchsorted([number * size, (number + 1) * size])
            if len(rows := self.indices[first:last] - number * size):
                yield features[rows], labels[rows]
