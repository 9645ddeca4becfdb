"""Write planned datasets as a challenge directory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from client.errors import CombinedError, FileError, InputError, Problem, collect_errors
from client.formats.text import quote_text
from datasets.spec import ChallengeSpec, DatasetSpec, parse_spec
from datasets.tables.data_card import render_data_card, render_native_card
from datasets.tables.data_files import (
    SourceFile,
    is_same_table,
    link_file,
    publish_data_file,
    read_plain_csv,
)
from datasets.tables.file_names import HELD_OUT_ROLES, Role
from datasets.tables.frames import DatasetFrames, build_frames
from datasets.tables.images import IMAGE_DIRECTORY, PATH_COLUMN, write_images
from datasets.tables.native_writer import NativePlan, NativeWriter
from datasets.tables.plan import TablePlan
from datasets.writer import create_directory
from scoring.entries import parse_solution
from scoring.entries.table_predictions import read_table_predictions
from scoring.tables import InputFile

TRAIN_FILE, TEST_FILE, SAMPLE_FILE = "train.csv", "test.csv", "sample_submission.csv"


@dataclass(frozen=True)
class PlannedDataset:
    plan: TablePlan
    files: Mapping[Role, Sequence[SourceFile]] = field(default_factory=dict)
    seed: int | None = None
    """It determines the splits and the generated ids, so it is as secret as the labels."""

    def list_files(self, *roles: Role) -> list[SourceFile]:
        return [file for role in roles for file in self.files.get(role, [])]


def write_table_challenge(
    target: Path, settings: Mapping[str, Any], datasets: Sequence[PlannedDataset | NativePlan]
) -> list[str]:
    """Write a directory with `datasets`. `settings` are the other keys of challenge.toml.

    Return notes for the organizer only, on the rows and columns that were left out.
    """
    plans = [each if isinstance(each, NativePlan) else each.plan for each in datasets]
    stubs = [{"name": plan.name, "task": plan.task, "metrics": plan.metrics} for plan in plans]
    spec = ChallengeSpec.model_validate({**settings, "datasets": stubs})
    notes, cards, problems = list[str](), list[str](), list[Problem]()
    sections: list[dict[str, Any]] = []
    with create_directory(target, spec) as directory:
        for dataset, stub in zip(datasets, stubs, strict=True):
            with collect_errors(problems):
                if isinstance(dataset, NativePlan):
                    written = NativeWriter(directory.root, dataset).write_dataset()
                    sections.append(written.spec.model_dump())
                    cards.append(render_native_card(written))
                    continue
                plan, rng = dataset.plan, np.random.default_rng(dataset.seed)
                frames = build_frames(plan, rng, bool(dataset.list_files(Role.DATA)))
                sections.append(
                    stub | frames.keys | _write_dataset(directory.root, dataset, frames)
                )
                _publish_sample(
                    directory.root, dataset, frames, DatasetSpec.model_validate(sections[-1])
                )
                cards.append(render_data_card(frames))
                notes += [f"{plan.table.file}: {note}" for note in plan.table.notes]
                name = sections[-1]["name"]
                notes += [f"{name}: {note}" for note in [*frames.notes, *frames.leak_notes]]
        if problems:
            raise CombinedError(problems)
        directory.add_page("data", "\n".join(cards))
        directory.write_spec(parse_spec(spec.model_dump() | {"datasets": sections}))
    return notes


def _write_dataset(root: Path, dataset: PlannedDataset, frames: DatasetFrames) -> dict[str, Any]:
    """Return the keys of the DatasetSpec that hold paths."""
    name = dataset.plan.name
    public_path, solution_path = f"public/{name}", f"secret/{name}/solution.csv"
    (root / solution_path).parent.mkdir()
    frames.solution.write_csv(root / solution_path)
    (public := root / public_path).mkdir(parents=True)
    for source in dataset.list_files(Role.DATA):
        publish_data_file(source, public)

    key_columns = [frames.keys["id_column"], *frames.keys["target_columns"]]
    tables = [
        (TRAIN_FILE, frames.train, [Role.TRAIN]),
        (TEST_FILE, frames.test, list(HELD_OUT_ROLES)),
    ]
    for file, frame, roles in tables:
        sources = dataset.list_files(*roles)
        if frame is None:
            continue
        if (public / file).exists():
            if sources or frame.width > 1:  # else the organizer's test.csv supersedes the ids
                raise FileError(file, f"A data file would replace the dataset's {file}. Rename it.")
        elif (
            len(sources) == 1
            and not dataset.plan.table.has_images
            and is_same_table(sources[0], frame, key_columns)
        ):
            link_file(sources[0].path, public / file)
        else:
            frame.write_csv(public / file)
    if dataset.plan.table.has_images:
        _write_images(public, dataset, frames)
    solution = solution_path if "test" in frames.row_counts else {"valid": solution_path}
    return {"solution": solution, "data_directory": public_path}


def _publish_sample(
    root: Path, dataset: PlannedDataset, frames: DatasetFrames, spec: DatasetSpec
) -> None:
    """The site generates a sample for a dataset that has none."""
    target = root / str(spec.data_directory) / SAMPLE_FILE
    for source in [] if target.exists() else dataset.list_files(Role.SAMPLE)[:1]:
        if _is_safe_sample(source, frames) and _is_accepted_sample(source, root, spec):
            link_file(source.path, target)


def _is_accepted_sample(source: SourceFile, root: Path, spec: DatasetSpec) -> bool:
    """A placeholder may be no class, or a label where the metrics need a probability."""
    train = root / str(spec.data_directory) / TRAIN_FILE
    files = {
        role: InputFile(path, (root / path).read_bytes())
        for role, path in spec.secret_paths.items()
    }
    try:
        solution = parse_solution(
            spec, files, train=train if train.exists() else None, sample=source.path
        )
        sample = InputFile(SAMPLE_FILE, source.path.read_bytes())
        read_table_predictions(sample, solution.schema, named_part=None, is_stored=False)
    except InputError:
        return False
    return True


def _is_safe_sample(source: SourceFile, frames: DatasetFrames) -> bool:
    """Whether it has the ids of test.csv and constant predictions, which can reveal nothing."""
    sample, id_column = read_plain_csv(source.path), frames.keys["id_column"]
    if sample is None or id_column not in sample.columns:
        return False
    predictions, targets = sample.drop(id_column), frames.keys["target_columns"]
    classes = frames.examples.labels.to_series().unique()
    has_columns = set(predictions.columns) in (set(targets), set(classes))
    return (
        (has_columns or predictions.width == len(targets) == 1)
        and sample[id_column].equals(frames.solution[id_column])
        and all(column.n_unique() == 1 for column in predictions)
    )


def _write_images(public: Path, dataset: PlannedDataset, frames: DatasetFrames) -> None:
    table, target = dataset.plan.table, public / f"{IMAGE_DIRECTORY}.zip"
    sources = {file.name: file.path for file in dataset.list_files(Role.TRAIN, *HELD_OUT_ROLES)}
    if target.exists():
        message = (
            f"A data file named {quote_text(target.name)} would replace the images. Rename it."
        )
        raise FileError(target.name, message)
    new_paths = pl.concat([f[PATH_COLUMN] for f in (frames.train, frames.test) if f is not None])
    files = map(table.get_file, frames.source_rows.tolist())
    paths = table.frame[PATH_COLUMN].gather(frames.source_rows)
    write_images(target, sources, zip(files, paths, new_paths, strict=True))
