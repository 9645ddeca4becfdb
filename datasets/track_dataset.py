"""A dataset in the 2006 layout: a .param file, and .data and .labels files for three splits."""

import filecmp
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from client.data import check_row_count, read_column_names
from client.errors import FileError
from client.formats import FORMATS
from client.formats.blocks import read_blocks
from client.formats.labels import read_classes, read_targets
from client.formats.param import SPLITS, Param, read_param
from client.formats.text import quote_text
from client.zips import Member, iter_path_members
from datasets.directory_reader import DirectoryReader
from datasets.public_files import find_default_directory, get_public_path
from datasets.spec import DatasetSpec
from datasets.unpacking import SPEC_FILE
from scoring.entries import PredictionSchema
from scoring.split_names import SPLIT_LABELS
from scoring.tasks import TASKS
from scoring.tasks.frames import build_targets

SECRET_SPLITS = ("valid", "test")
ORDER_BLOCK_ROWS = 1 << 16
_SECRET_NAME = re.compile(r"(valid|test)\w*[._-](m?labels|order)\b", re.IGNORECASE)


@dataclass(frozen=True)
class TrackDataset:
    """The files of one dataset in one track."""

    spec: DatasetSpec
    public_directory: Path
    row_counts: dict[str, int]
    label_paths: dict[str, Path]
    order_paths: dict[str, Path]
    feature_count: int | None

    @property
    def task(self) -> str:
        return self.spec.task

    @property
    def label_files(self) -> dict[str, Path]:
        """Every label and order file, by file name."""
        return {self.label_paths["train"].name: self.label_paths["train"], **self.secret_files}

    @property
    def secret_files(self) -> dict[str, Path]:
        paths = [*(self.label_paths[s] for s in SECRET_SPLITS), *self.order_paths.values()]
        return {path.name: path for path in paths}

    def get_schema(self) -> PredictionSchema:
        return self._schema

    def iter_label_files(self) -> Iterator[Member]:
        return iter_path_members(self.label_files)

    def get_targets(self, split: str) -> pl.DataFrame:
        if split not in self._targets:
            labels = self.read_labels(split)
            if len(labels) != self.row_counts[split]:
                raise FileError(self.label_paths[split].name, "These labels are incomplete.")
            order = self.read_order(split) if split in self.order_paths else None
            self._targets[split] = build_targets(labels, order)
        return self._targets[split]

    def get_train_targets(self) -> pl.DataFrame | None:
        return build_targets(self.read_labels("train"))

    def replace_label_files(self, label_files: Mapping[str, Path]) -> TrackDataset:
        """Return this dataset with other label and order files."""
        labels = {split: label_files[path.name] for split, path in self.label_paths.items()}
        names = {split: f"{self.spec.name}_{split}.order" for split in SPLITS}
        orders = {split: label_files[name] for split, name in names.items() if name in label_files}
        return replace(self, label_paths=labels, order_paths=orders)

    @cached_property
    def _schema(self) -> PredictionSchema:
        name, public = self.spec.name, self.public_directory
        return PredictionSchema(
            task=self.task,
            metrics=self.spec.metrics,
            rows=self.row_counts,
            train_labels=self.read_labels("train"),
            features=self.feature_count,
            list_columns=partial(read_column_names, public, name),
            read_data=lambda split: (public / f"{name}_{split}.data").read_bytes(),
        )

    @cached_property
    def _targets(self) -> dict[str, pl.DataFrame]:
        return {}

    def read_labels(self, split: str) -> np.ndarray:
        path = self.label_paths[split]
        return TASKS[self.task].read_labels(path.read_bytes(), path.name)

    def read_all_labels(self) -> dict[str, np.ndarray]:
        return {split: self.read_labels(split) for split in SPLITS}

    def read_order(self, split: str) -> np.ndarray:
        """Return the example number of each row."""
        path = self.order_paths[split]
        return read_targets(path.read_bytes(), path.name)


def get_secret_path(root: Path, track: str, name: str, split: str, suffix: str) -> Path:
    return root / "secret" / track / f"{name}_{split}.{suffix}"


def get_labels_path(root: Path, track: str, name: str, split: str) -> Path:
    if split in SECRET_SPLITS:
        return get_secret_path(root, track, name, split, "labels")
    return get_public_path(root, track, name) / f"{name}_{split}.labels"


def load_track_dataset(
    reader: DirectoryReader, track: str, dataset: DatasetSpec
) -> TrackDataset | None:
    name, root = dataset.name, reader.root
    public = find_default_directory(root, track, name)
    if not public.is_dir():
        message = f"This directory is missing. Add it, or remove {name} from {SPEC_FILE}."
        reader.add_error(public, message)
        return None
    param_path = public / f"{name}.param"
    if not (param := reader.read_file(param_path, read_param)):
        return None
    if param.task != dataset.task:
        reader.add_error(param_path, f"Add the line 'Task: {dataset.task}', as {SPEC_FILE} says.")
    for extra in set(public.glob("[!.]*.param")) - {param_path}:
        reader.add_error(extra, f"This directory is for {name} only. Move this file out of it.")

    labels = {s: get_secret_path(root, track, name, s, "labels") for s in SECRET_SPLITS}
    labels = {"train": public / f"{name}_train.labels", **labels}
    orders = {s: get_secret_path(root, track, name, s, "order") for s in SPLITS}
    orders = {split: path for split, path in orders.items() if path.exists()}
    for split in SPLITS:
        _check_data(reader, public / f"{name}_{split}.data", param, split)
        _check_labels(reader, labels[split], param, split, dataset.task)
    for split, path in orders.items():
        reader.stream_file(path, partial(_check_order, param=param, split=split))
    if (mlabels := public / f"{name}_train.mlabels").exists():
        _read_column(reader, mlabels, read_classes, param, "train")
    return TrackDataset(dataset, public, dict(param.rows), labels, orders, param.features)


def check_secrecy(reader: DirectoryReader, datasets: list[TrackDataset]) -> None:
    """Reject secret labels in the datasets' public directories, or beside them."""
    secrets = [d.label_paths[split] for d in datasets for split in SECRET_SPLITS]
    train_names = re.compile(rf"({'|'.join(d.spec.name for d in datasets)})_train\.m?labels")
    for path in sorted(reader.root.glob("public/**/*")) if datasets else []:
        relative = path.relative_to(reader.root)
        if not path.is_file() or train_names.fullmatch(path.name):
            continue
        originals = (s for s in secrets if s.is_file() and filecmp.cmp(s, path, shallow=False))
        if _SECRET_NAME.search(path.name) and not path.name.startswith("._"):  # macOS metadata
            track = relative.parts[1] if len(relative.parts) > 2 else "TRACK"
            message = f"Participants could download this secret. Move it to secret/{track}/."
            reader.add_error(path, message)
        elif original := next(originals, None):
            reader.add_error(path, f"This is a copy of {reader.format_path(original)}. Remove it.")


def check_tracks_match(reader: DirectoryReader, datasets: list[TrackDataset]) -> None:
    """Tracks are ranked together, so they must hold the same examples with the same labels."""
    for split in SECRET_SPLITS:
        has_orders = all(split in dataset.order_paths for dataset in datasets)
        examples, first_path = [], reader.format_path(datasets[0].label_paths[split])
        for dataset in datasets:
            labels = dataset.read_labels(split)
            if has_orders:
                order = dataset.read_order(split)
                examples.append((np.sort(order), labels[np.argsort(order)]))
            else:
                examples.append((np.arange(len(labels)), np.sort(labels)))
            if not all(map(np.array_equal, examples[0], examples[-1], strict=True)):
                message = (
                    f"These labels disagree with {first_path}. "
                    "Every track holds the same examples: make the same change in both."
                )
                reader.add_error(dataset.label_paths[split], message)


def _check_data(reader: DirectoryReader, path: Path, param: Param, split: str) -> None:
    kind = FORMATS[param.kind]

    def check_blocks(stream: BinaryIO, file: str) -> None:
        blocks = read_blocks(stream, file, lambda block, name: kind.read(block, name, param))
        check_row_count(sum(map(len, blocks)), param, split, file)

    def check_content(content: bytes, file: str) -> None:
        check_row_count(kind.count_rows(content, file, param), param, split, file)

    if kind.is_streamable:
        reader.stream_file(path, check_blocks)
    else:
        reader.read_file(path, check_content)


def _check_labels(reader: DirectoryReader, path: Path, param: Param, split: str, task: str) -> None:
    labels = _read_column(reader, path, TASKS[task].read_labels, param, split)
    if labels is not None and (labels == labels[:1]).all():
        noun = "class" if TASKS[task].has_classes else "value"
        found = f"one {noun} only, {quote_text(str(labels[0]))}" if len(labels) else "no rows"
        advice = "Give it more rows, with at least two labels."
        message = f"The {SPLIT_LABELS[split]} split has {found}. {advice}"
        reader.add_error(path, message)


def _read_column(
    reader: DirectoryReader,
    path: Path,
    read: Callable[[bytes, str], np.ndarray],
    param: Param,
    split: str,
) -> np.ndarray | None:
    def read_rows(content: bytes, file: str) -> np.ndarray:
        column = read(content, file)
        check_row_count(len(column), param, split, file)
        return column

    return reader.read_file(path, read_rows)


def _check_order(stream: BinaryIO, file: str, param: Param, split: str) -> None:
    """Holds 8 bytes for each row: the buffer grows, and is sorted, in place."""
    buffer = bytearray()
    for block in read_blocks(stream, file, read_targets, ORDER_BLOCK_ROWS):
        buffer += block.tobytes()
    order = np.frombuffer(buffer)
    check_row_count(len(order), param, split, file)
    order.sort()
    if (order[1:] == order[:-1]).any():
        raise FileError(file, "An example number is repeated. Give each row its own.")
