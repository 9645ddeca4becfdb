"""Train fast, deliberately weak models on subsamples of a dataset's rows and columns."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.pipeline import make_pipeline

from baselines.features.transformers import Scaler, TopicProjector
from baselines.features.vectorizers import build_vectorizer
from baselines.registry import Job, Learner
from baselines.runner.training import get_guess, predict_split, train_model
from client.data import Dataset
from client.entry import Prediction
from scoring.tasks import TASKS

MAX_FEATURES = 64
MIN_ROWS, MAX_ROWS = 150, 1500
MIN_PER_CLASS = 20


@dataclass(frozen=True)
class DatasetSubset(Dataset):
    """A few dense columns of a dataset, held in memory, which any vector learner takes quickly."""

    matrices: dict[str, np.ndarray]
    targets: np.ndarray

    def features(self, split: str) -> np.ndarray:
        return self.matrices[split]

    def labels(self, split: str = "train") -> np.ndarray:
        return self.targets if split == "train" else super().labels(split)


@dataclass(frozen=True)
class SubsampledRun:
    predictions: dict[str, Prediction]  # by split
    guess: float | None
    method: str


def reduce_dataset(dataset: Dataset) -> DatasetSubset:
    """The leading topics of sparse data, or the columns most associated with the labels."""
    labels = dataset.labels()
    pipeline = make_pipeline(build_vectorizer(dataset.kind), Scaler())
    train = pipeline.fit_transform(dataset.features("train"))
    # A generator, so that only one split is in memory at full width.
    matrices = ((split, pipeline.transform(dataset.features(split))) for split in dataset.rows)
    if sparse.issparse(train):
        topics = TopicProjector(MAX_FEATURES).fit(train)
        return _build_subset(dataset, {s: topics.transform(X) for s, X in matrices}, labels)
    relevance = _compute_relevance(train, labels, dataset.task)
    columns = np.argsort(-relevance, kind="stable")[:MAX_FEATURES]
    return _build_subset(dataset, {s: X[:, columns] for s, X in matrices}, labels)


def run_subsampled(
    learner: Learner, data: DatasetSubset, metric: str, strength: float, rng: np.random.Generator
) -> SubsampledRun:
    """Train on fewer rows and columns, the lower `strength` is in (0, 1]."""
    width = data.matrices["train"].shape[1]
    columns = rng.permutation(width)[: max(1, round(width * (0.5 + 0.5 * strength)))]
    matrices = {split: X[:, columns] for split, X in data.matrices.items()}
    all_rows = _build_subset(data, matrices, data.targets)
    rows = _sample_rows(data, strength, rng)
    sample = _build_subset(data, matrices | {"train": matrices["train"][rows]}, data.targets[rows])
    model = train_model(learner, Job(sample, metric, int(rng.integers(2**31))))
    return SubsampledRun(
        {split: _round_scores(predict_split(model, all_rows, split)) for split in data.rows},
        get_guess(model, data),
        f"{learner.title} on {len(rows):,} training rows and {len(columns)} features",
    )


def _sample_rows(data: DatasetSubset, strength: float, rng: np.random.Generator) -> list[int]:
    order = rng.permutation(len(data.targets))
    kept = set(order[: max(MIN_ROWS, round(min(len(order), MAX_ROWS) * strength**2))].tolist())
    if TASKS[data.task].has_classes:  # a rare class must not vanish
        for name in np.unique(data.targets):
            kept.update(order[data.targets[order] == name][:MIN_PER_CLASS].tolist())
    return sorted(kept)


def _round_scores(prediction: Prediction) -> Prediction:
    """Short scores are much quicker to write, to read and to store."""
    scores = prediction.scores
    return Prediction(prediction.values, None if scores is None else scores.astype(float).round(3))


def _compute_relevance(X: np.ndarray, labels: np.ndarray, task: str) -> np.ndarray:
    """Each column's share of variance that lies between the labels' categories."""
    groups = TASKS[task].to_categories(labels)
    between = sum(
        np.mean(groups == name) * np.square(X[groups == name].mean(axis=0) - X.mean(axis=0))
        for name in np.unique(groups)
    )
    return between / (X.var(axis=0) + 1e-12)


def _build_subset(data: Dataset, matrices: dict[str, np.ndarray], y: np.ndarray) -> DatasetSubset:
    rows = {split: len(X) for split, X in matrices.items()}
    param = replace(data.param, kind="dense", features=matrices["train"].shape[1], rows=rows)
    return DatasetSubset(data.directory, data.name, param, matrices, y)
