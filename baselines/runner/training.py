"""Train a learner on a track's public files and predict every split. Imports no ML library."""

import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from baselines.errors import LearnerError, UnlearnableError
from baselines.memory import GB, get_available_memory
from baselines.registry import LEARNERS, Job, Learner
from baselines.runner.table_datasets import TargetView
from client.data import Dataset
from client.entry import Prediction
from client.errors import CombinedError, Problem
from client.progress import Progress, ignore_progress
from scoring.tasks import TASKS

MIN_ROWS = 10
BATCH_ROWS = 8192
"""Rows predicted at a time, so that derived features never exist for a whole test split."""


@dataclass(frozen=True)
class RunResult:
    predictions: dict[tuple[str, str], Prediction]
    guesses: dict[str, float]
    method: str
    seconds: float


def list_unsupported_reasons(learner: str, datasets: Sequence[Dataset]) -> list[str]:
    """Return one message per dataset that `learner` does not support. No data file is read."""
    if learner not in LEARNERS:
        return [f"There is no learner named {learner!r}. Choose from {', '.join(LEARNERS)}."]
    return [
        f"{learner} cannot learn {_get_title(dataset)}: {reason}."
        for dataset in datasets
        if (reason := _get_unsupported_reason(LEARNERS[learner], dataset))
    ]


def get_supported_learner(learner: str, datasets: Sequence[Dataset]) -> Learner:
    if reasons := list_unsupported_reasons(learner, datasets):
        raise CombinedError(Problem(reason) for reason in reasons)
    return LEARNERS[learner]


def _get_unsupported_reason(learner: Learner, dataset: Dataset) -> str | None:
    if dataset.task not in learner.tasks:
        return f"its task is {dataset.task}, not {' or '.join(sorted(learner.tasks))}"
    if dataset.kind not in learner.kinds:
        return f"its data is {dataset.kind}, not {' or '.join(sorted(learner.kinds))}"
    if dataset.rows["train"] < MIN_ROWS:
        return f"it has {dataset.rows['train']} training rows, and learners need {MIN_ROWS}"
    required, available = learner.estimate_memory(dataset) / GB, get_available_memory() / GB
    if required > available:
        return f"that takes about {required:,.1f} GB of memory, and there is {available:,.1f} GB"
    return learner.get_unsupported_reason(dataset)


def run_learner(
    learner_name: str,
    datasets: Sequence[Dataset],
    *,
    metrics: Mapping[str, str] | None = None,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> RunResult:
    """`metrics` names the metric that ranks each dataset; decision thresholds optimize it.

    The default is BER, and only binary datasets get a guess.
    """
    learner, started = get_supported_learner(learner_name, datasets), time.perf_counter()
    metric_names = {name.lower(): metric for name, metric in (metrics or {}).items()}
    predictions: dict[tuple[str, str], Prediction] = {}
    guesses, lines = {}, []
    for done, dataset in enumerate(datasets):
        name, title, dataset_started = dataset.name, _get_title(dataset), time.perf_counter()
        progress(f"{title}: training", done / len(datasets))
        model = train_model(learner, Job(dataset, metric_names.get(name.lower(), "ber"), seed))
        progress(f"{title}: predicting", (done + 0.7) / len(datasets))
        predicts_train = TASKS[dataset.task].supervised and not isinstance(dataset, TargetView)
        splits = [split for split in dataset.rows if split != "train" or predicts_train]
        predictions |= {(name, split): predict_split(model, dataset, split) for split in splits}
        if (guess := get_guess(model, dataset)) is not None:
            guesses[name] = guess
        settings, details = describe_model(model)
        lines.append(f"{title}: {settings}. {time.perf_counter() - dataset_started:.1f} s.")
        lines += details
    seconds = time.perf_counter() - started
    progress("Done", 1)
    footer = f"Seed {seed}. Running time {seconds:.1f} s."
    method = "\n\n".join([f"{learner.title}. {learner.description}", "\n".join(lines), footer])
    return RunResult(predictions, guesses, method, seconds)


def train_model(learner: Learner, job: Job, progress: Progress = ignore_progress) -> Any:
    from sklearn.exceptions import ConvergenceWarning

    dataset, model = job.dataset, learner.build(job)
    try:
        if isinstance(dataset, TargetView) and dataset.is_rare_label():
            model = LEARNERS["majority"].build(job)
        # The iteration caps are deliberate.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if learner.streams:
                return model.fit_batches(lambda: _iter_with_progress(dataset, progress))
            params = learner.get_fit_params(dataset)
            return model.fit(dataset.features("train"), dataset.labels(), **params)
    except UnlearnableError as error:
        message = f"{learner.name} cannot learn {_get_title(dataset)}: {error}."
        raise LearnerError(message) from error


def predict_split(model: Any, dataset: Dataset, split: str) -> Prediction:
    parts = list(predict_batches(model, dataset, split))
    scores = [part.scores for part in parts if part.scores is not None]
    values = np.concatenate([part.values for part in parts])
    return Prediction(values, np.concatenate(scores) if scores else None)


def predict_batches(model: Any, dataset: Dataset, split: str) -> Iterator[Prediction]:
    for batch in dataset.batches(split, _get_attribute(model, "batch_rows") or BATCH_ROWS):
        if isinstance(dataset, TargetView) and (classes := dataset.scored_classes):
            is_class = np.asarray(model.classes_)[:, None] == np.array(classes)
            scores = model.predict_proba(batch) @ is_class
            yield Prediction(np.array(classes)[scores.argmax(axis=1)], scores.clip(0, 1))
            continue
        if dataset.task != "binary":
            yield Prediction(model.predict(batch))
            continue
        probabilities, select = model.predict_proba(batch), _get_attribute(model, "select_classes")
        values = select(probabilities) if select else model.classes_[probabilities.argmax(axis=1)]
        yield Prediction(values, probabilities[:, model.classes_ == 1].sum(axis=1))


def get_guess(model: Any, dataset: Dataset) -> float | None:
    """The test BER that a fitted model expects, for a binary dataset."""
    guess = _get_attribute(model, "guess_") if dataset.task == "binary" else None
    return None if guess is None else round(float(guess), 4)


def describe_model(model: Any) -> tuple[str, list[str]]:
    """Return a line with the fitted model's settings, and any lines of details."""
    settings = _get_attribute(model, "settings_") or "no settings to choose"
    return settings, _get_attribute(model, "details_") or []


def _iter_with_progress(dataset: Dataset, progress: Progress) -> Iterator[tuple[Any, np.ndarray]]:
    done = 0
    for features, labels in dataset.examples():
        progress("Passing over the training rows", done / dataset.rows["train"])
        yield features, labels
        done += len(labels)


def _get_title(dataset: Dataset) -> str:
    """File names are in lower case, and the directory has the organizer's spelling."""
    directory = dataset.directory.name
    return directory if directory.lower() == dataset.name.lower() else dataset.name


def _get_attribute(model: Any, name: str) -> Any:
    from baselines.blending.outputs import get_last_step

    return getattr(get_last_step(model), name, None)
