"""Read a downloaded dataset."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .errors import FileError, InputError
from .formats import FORMATS
from .formats.blocks import BLOCK_ROWS, read_blocks
from .formats.labels import LABEL_READERS, read_classes
from .formats.param import SPLITS, Param, read_param
from .formats.text import iter_text_blocks

MAX_HEADER_BYTES = 2**20


@dataclass(frozen=True)
class Dataset:
    """One dataset in one track. Files are read on each call, and are not cached."""

    directory: Path
    name: str
    param: Param

    @property
    def task(self) -> str:
        return self.param.task

    @property
    def kind(self) -> str:
        return self.param.kind

    @property
    def rows(self) -> dict[str, int]:
        return dict(self.param.rows)

    def features(self, split: str) -> Any:
        """By `kind`: a float64 array or CSR matrix, a polars table, strings, or ASCII codes."""
        return self._read_file(split, "data", self._read_features)

    def labels(self, split: str = "train") -> np.ndarray:
        """±1 for a binary task, class names for a multiclass one, numbers for regression."""
        return self._read_file(split, "labels", self._label_reader)

    def batches(self, split: str, size: int = BLOCK_ROWS) -> Iterator[Any]:
        """The features, `size` rows at a time. Strings of letters are never all in memory."""
        if FORMATS[self.kind].is_streamable:
            return self._stream_file(split, "data", self._read_features, size)
        features = self.features(split)
        return (features[start : start + size] for start in range(0, self.rows[split], size))

    def examples(self, size: int = BLOCK_ROWS) -> Iterator[tuple[Any, np.ndarray]]:
        """The training split's `batches`, each with its labels."""
        labels = self._stream_file("train", "labels", self._label_reader, size)
        return zip(self.batches("train", size), labels, strict=True)

    def mlabels(self) -> np.ndarray | None:
        """The names of the source's own classes for the training rows, where a track has them."""
        if not self.path("train", "mlabels").exists():
            return None
        return self._read_file("train", "mlabels", read_classes)

    def path(self, split: str, suffix: str = "data") -> Path:
        if split not in SPLITS:
            raise InputError(f"There is no split {split!r}. Use {', '.join(SPLITS)}.")
        return self.directory / f"{self.name}_{split}.{suffix}"

    def _read_features(self, content: bytes, file: str) -> Any:
        return FORMATS[self.kind].read(content, file, self.param)

    @property
    def _label_reader(self) -> Callable[[bytes, str], np.ndarray]:
        if self.task not in LABEL_READERS:
            message = f"The task is {self.task!r}. Write one of {', '.join(LABEL_READERS)}."
            raise FileError(f"{self.name}.param", message)
        return LABEL_READERS[self.task]

    def _require_file(self, split: str, suffix: str) -> Path:
        path = self.path(split, suffix)
        if not path.is_file():
            secret = suffix == "labels" and split != "train"
            advice = "These labels are secret until released." if secret else "Download it again."
            raise FileError(str(path), f"This file is missing. {advice}")
        return path

    def _stream_file(
        self, split: str, suffix: str, read: Callable[[bytes, str], Any], size: int
    ) -> Iterator[Any]:
        path, row_count = self._require_file(split, suffix), 0
        with path.open("rb") as stream:
            for block in read_blocks(stream, str(path), read, size):
                expected = min(size, self.rows[split] - row_count)
                row_count += len(block)
                if len(block) == expected:  # after a mismatch, only count rows for the error
                    yield block
        check_row_count(row_count, self.param, split, str(path))

    def _read_file(self, split: str, suffix: str, read: Callable[[bytes, str], Any]) -> Any:
        path = self._require_file(split, suffix)
        rows = read(path.read_bytes(), str(path))
        row_count = len(rows) if isinstance(rows, list) else rows.shape[0]
        check_row_count(row_count, self.param, split, str(path))
        return rows


def check_row_count(row_count: int, param: Param, split: str, file: str) -> None:
    if row_count != param.rows[split]:
        message = f"Found {row_count:,} rows, but the .param file says that the {split} split has"
        advice = "Use the whole file, or correct the count."
        raise FileError(file, f"{message} {param.rows[split]:,}. {advice}")


def read_column_names(directory: Path | zipfile.Path, name: str) -> list[str]:
    """The header of the dataset `name` in `directory`, or [] if its data is not a table."""
    param_path = directory / f"{name}.param"
    if read_param(param_path.read_bytes(), param_path.name).kind != "table":
        return []
    with (directory / f"{name}_valid.data").open("rb") as stream:
        text = next(iter_text_blocks(stream.read(MAX_HEADER_BYTES)))
    return next(csv.reader(io.StringIO(text)), [])


def load_dataset(folder: Path | str) -> Dataset:
    """Load the dataset in the directory that contains NAME.param and NAME_SPLIT.data."""
    directory = Path(folder)
    params = list(directory.glob("[!.]*.param"))
    if len(params) != 1:
        message = f"Found {len(params)} .param files here. Give the directory of one dataset."
        raise FileError(str(directory), f"{message} Read a table dataset's files with pandas.")
    return Dataset(directory, params[0].stem, read_param(params[0].read_bytes(), str(params[0])))
