"""Score an entry against a directory of labels, with no site."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from client.data import read_column_names
from client.errors import FileError
from client.formats.param import SPLITS
from scoring.entries import PredictionSchema, read_entry_at
from scoring.errors import ScoringError
from scoring.metrics import Metric, evaluate_metrics, get_metrics
from scoring.standings import Results
from scoring.tasks import TASKS


def score_entry(
    entry: Path, labels_directory: Path, task: str, names: Sequence[str] = ()
) -> tuple[Results, list[str]]:
    """The named metrics, or all of the task's, by dataset and split, and the ignored files."""
    chosen = get_named_metrics(task, names or list(get_metrics(task)))
    labels = _read_labels(labels_directory, task)
    schemas = {
        name: PredictionSchema(
            task,
            metrics=[metric.name for metric in chosen] if names else [],
            rows={split: len(truth) for split, truth in splits.items()},
            train_labels=splits.get("train"),
            sample_labels=np.concatenate(list(splits.values())),
            list_columns=partial(_read_column_names, labels_directory, name),
            read_data=partial(_read_data, labels_directory, name),
        )
        for name, splits in labels.items()
    }
    parsed = read_entry_at(entry, schemas)
    results: Results = {}
    for (name, split), prediction in parsed.predictions.items():
        metrics = [m for m in chosen if split == "test" or not m.takes_guess]
        truth, guess = labels[name][split], parsed.guesses.get(name)
        values = evaluate_metrics(task, metrics, truth, prediction, guess)
        results.setdefault(name, {})[split] = values
    return results, parsed.ignored


def get_named_metrics(task: str, names: Sequence[str]) -> list[Metric]:
    known = get_metrics(task)
    if unknown := [name for name in names if name.lower() not in known]:
        message = f"There is no {task} metric {unknown[0]!r}. Choose from {', '.join(known)}."
        raise ScoringError(message)
    return [known[name.lower()] for name in names]


def _read_column_names(labels_directory: Path, name: str) -> list[str]:
    directory = _find_data_directory(labels_directory, name)
    return read_column_names(directory, name) if directory else []


def _read_data(labels_directory: Path, name: str, split: str) -> bytes:
    directory = _find_data_directory(labels_directory, name) or labels_directory
    if not (path := directory / f"{name}_{split}.data").is_file():
        raise FileError(str(path), "This file is missing. It has the ids of the rows: add it.")
    return path.read_bytes()


def _find_data_directory(labels_directory: Path, name: str) -> Path | None:
    """The labels' own directory, or for `secret/TRACK`, `public/TRACK/NAME`."""
    directory = labels_directory.resolve()
    public_directory = directory.parent.parent / "public" / directory.name
    for candidate in (directory, public_directory / name.upper(), public_directory / name):
        if all((candidate / file).is_file() for file in (f"{name}.param", f"{name}_valid.data")):
            return candidate
    return None


def _read_labels(directory: Path, task: str) -> dict[str, dict[str, np.ndarray]]:
    labels: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    paths = sorted(directory.iterdir())
    for split in SPLITS:
        for path in paths:
            if named := re.fullmatch(rf"([^.].*)_{split}\.labels", path.name.lower()):
                truth = TASKS[task].read_labels(path.read_bytes(), str(path))
                if not len(truth):
                    raise FileError(str(path), "This file is empty. Write one label a line.")
                labels[named[1]][split] = truth
    if not labels:
        message = "Found no NAME_SPLIT.labels file here. Give the directory that holds them."
        raise FileError(str(directory), message)
    return dict(sorted(labels.items()))
