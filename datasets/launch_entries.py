"""The launch check's perfect, constant and random entries."""

import io
from collections.abc import Sequence

import numpy as np
import polars as pl

from client.zips import build_zip
from datasets.evaluation import compute_results, parse_entry
from datasets.loader import ChallengeDirectory, LoadedDataset
from datasets.program_evaluation import merge_results, run_programs
from scoring.entries import BOTH_SPLITS, make_sample, write_predictions
from scoring.programs.sandbox import Sandbox
from scoring.tasks import TASKS
from scoring.tasks.frames import align_predictions

PERFECT, CONSTANT, RANDOM = "Perfect entry", "Constant entry", "Random entry"

type PredictionsByPart = dict[str, pl.DataFrame]


def make_entries(source: LoadedDataset, rng: np.random.Generator) -> dict[str, PredictionsByPart]:
    task, schema, splits = TASKS[source.task], source.get_schema(), source.spec.scored_splits
    row_counts = {part: count for part, count in schema.rows.items() if part != "train"}
    train = source.get_train_targets()
    random = {part: make_sample(schema, part, rng) for part in row_counts}
    perfect = {
        part: _make_perfect_part(source, splits if part == BOTH_SPLITS else [part], random[part])
        for part in row_counts
    }
    if task.is_native:  # no one value is a valid prediction for every row
        return {PERFECT: perfect, RANDOM: random}
    constant = {p: task.make_constant_predictions(schema, train, n) for p, n in row_counts.items()}
    return {PERFECT: perfect, CONSTANT: constant, RANDOM: random}


def _make_perfect_part(
    source: LoadedDataset, splits: Sequence[str], random: pl.DataFrame
) -> pl.DataFrame:
    """A row that is not scored may have any prediction."""
    task, by_split = TASKS[source.task], [source.get_targets(split) for split in splits]
    frames = [task.make_perfect_predictions(each, source.get_schema()) for each in by_split]
    if "row" not in by_split[0]:
        return frames[0]
    rows = np.concatenate([targets["row"].to_numpy() for targets in by_split])
    indices = np.zeros(len(random), np.int64)
    if task.is_native:  # a prediction may have to fit its row, as tags do
        frames.append(random.select(frames[0].columns))
        indices = len(rows) + np.arange(len(random))
    indices[rows] = np.arange(len(rows))
    return pl.concat(frames, how="vertical_relaxed")[indices]


def select_split(entry: PredictionsByPart, split: str, targets: pl.DataFrame) -> pl.DataFrame:
    return align_predictions(entry[split if split in entry else BOTH_SPLITS], targets)


def score_as_upload(
    directory: ChallengeDirectory,
    key: tuple[str, str],
    entry: PredictionsByPart,
    sandbox: Sandbox | None = None,
) -> dict[str, dict[str, float]]:
    """Write a table dataset's `entry` as files, then parse and score those as the site does.

    Metric files run only with a `sandbox`. One that fails gives no value.
    """
    (track, name), sources = key, directory.track_datasets
    schema = sources[key].get_schema()
    suffix = TASKS[schema.task].get_suffix(schema)
    files = (
        (f"{name}_{part}.{suffix}", write_predictions(schema, part, predictions))
        for part, predictions in entry.items()
    )
    upload = "entry.zip", io.BytesIO(build_zip(files, level=0))
    parsed = parse_entry(directory.spec, sources, {name: track}, upload, is_stored=False)
    arguments = directory.spec, sources, {name: track}, parsed
    runs = run_programs(sandbox, *arguments, upload) if sandbox else {}
    return merge_results(compute_results(*arguments), runs)[name]


def draw_random_predictions(
    source: LoadedDataset, split: str, rng: np.random.Generator
) -> pl.DataFrame:
    """A new random entry's rows for the targets of `split`."""
    schema = source.get_schema()
    part = split if split in schema.rows else BOTH_SPLITS
    return align_predictions(make_sample(schema, part, rng), source.get_targets(split))
