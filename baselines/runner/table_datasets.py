"""Present a table dataset to the learners as one dataset per target, and write their entry."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from baselines.errors import LearnerError, UnlearnableError
from client.data import Dataset
from client.entry import Prediction
from client.formats.param import Param
from scoring.column import Column
from scoring.entries import write_predictions
from scoring.entries.id_join import UNKNOWN, find_positions
from scoring.entries.public_files import ORGANIZER_LIMITS
from scoring.metrics.frames import list_columns
from scoring.tables import ColumnReader
from scoring.tasks import TASKS
from scoring.tasks.frames import build_struct
from scoring.tasks.reference_methods import PublicData

MAX_TRAINING_ROWS = 100_000
MAX_TARGETS = 100
MISSING_CELLS = ["", "na", "n/a", "nan", "null", "none", "?"]
BYTES_PER_CELL = 8
LEARNED_TASKS = frozenset({"binary", "multiclass", "regression", "multilabel"})


@dataclass(frozen=True, kw_only=True)
class PublicTables(PublicData):
    """The public files of one table dataset. None is read until a learner needs its rows."""

    train_bytes: int
    train_row_count: int

    def _get_unsupported_reason(self) -> str | None:
        if self.schema.task not in LEARNED_TASKS:
            return f"its task is {self.schema.task}"
        if not (self.schema.id_column and self.train_file and self.train_row_count):
            return "it has no training table with the target columns"
        if not all(self.data_files.values()):
            return "no public table has the ids to predict"
        if len(self.target_names) > MAX_TARGETS:
            return f"it has {len(self.target_names):,} targets, over {MAX_TARGETS}"
        return None

    @property
    def target_names(self) -> Sequence[str]:
        """A model is trained for each."""
        if self.schema.task == "multilabel":
            return self.schema.options["classes"] or []
        return self.schema.target_columns[: None if self.schema.task == "regression" else 1]

    def list_views(self) -> list[TargetView]:
        """Raises LearnerError if no learner can use these files."""
        if reason := self._get_unsupported_reason():
            raise LearnerError(f"No learner can learn {self.name}: {reason}.")
        task = "binary" if self.schema.task == "multilabel" else self.schema.task
        rows = {"train": min(self.train_row_count, MAX_TRAINING_ROWS), **self.schema.rows}
        column_count = 1 + self.train_bytes // self.train_row_count // BYTES_PER_CELL  # estimated
        param, names = Param("table", column_count, rows, task), self.target_names
        titles = [f"{self.name}, {name}" for name in names] if len(names) > 1 else [self.name]
        return [TargetView(Path(), title, param, self, i) for i, title in enumerate(titles)]

    @cached_property
    def examples(self) -> tuple[dict[str, pl.DataFrame], pl.Series]:
        """The features of the training rows and of each part, and the training targets."""
        schema, task = self.schema, TASKS[self.schema.task]
        train = self._read_columns(self.train_file)
        targets = [train.pop(name.casefold()) for name in schema.target_columns]
        is_missing = [column.cells.is_in(list(task.missing_cells)) for column in targets]
        rows = np.flatnonzero(~np.any(is_missing, axis=0))
        if len(rows) > MAX_TRAINING_ROWS:
            rows = np.sort(np.random.default_rng(0).choice(rows, MAX_TRAINING_ROWS, replace=False))
        columns = {"train": {name: column[rows] for name, column in train.items()}}
        for part, path in self.data_files.items():
            table = self._read_columns(path)
            positions = find_positions(
                table.pop(str(schema.id_column).casefold()), schema.ids[part]
            )
            order = np.zeros(schema.rows[part], np.intp)
            order[positions[positions != UNKNOWN]] = np.flatnonzero(positions != UNKNOWN)
            columns[part] = {name: column[order] for name, column in table.items()}
        names = [name for name in train if name and all(name in t for t in columns.values())]
        if not names:
            raise UnlearnableError("its tables share no column of features")
        is_numeric = {name: _is_numeric(columns["train"][name]) for name in names}
        frames = {
            part: pl.DataFrame({n: _convert_cells(table[n], is_numeric[n]) for n in names})
            for part, table in columns.items()
        }
        return frames, task.parse_targets([column[rows] for column in targets], schema)["target"]

    def iter_entry_files(
        self, predictions: Mapping[tuple[str, str], Prediction]
    ) -> Iterator[tuple[str, str]]:
        """`predictions` are by the name of a view and a part."""
        for part in self.schema.rows:
            frame = self._build_frame([predictions[view.name, part] for view in self.list_views()])
            yield f"{self.name}_{part}.csv", write_predictions(self.schema, part, frame).decode()

    def _build_frame(self, predictions: Sequence[Prediction]) -> pl.DataFrame:
        first, names = predictions[0], self.target_names
        if self.schema.task == "multilabel":
            scores = [np.asarray(each.scores) for each in predictions]
            return build_struct("score", names, scores).to_frame()
        if len(predictions) > 1:
            return build_struct("prediction", names, [e.values for e in predictions]).to_frame()
        if first.scores is None:
            return pl.DataFrame({"prediction": first.values.tolist()})
        if first.scores.ndim == 2:
            classes = self.schema.options["classes"]
            return build_struct("score", classes, list(first.scores.T)).to_frame()
        return pl.DataFrame({"prediction": first.values.astype(np.int8), "score": first.scores})

    def _read_columns(self, path: str | None) -> dict[str, Column]:
        assert path
        known_names = [str(self.schema.id_column), *self.schema.target_columns]
        reader = ColumnReader(self.read_file(path), ORGANIZER_LIMITS, known_names)
        names = {index: name.strip() for index, name in enumerate(reader.names.names)}
        names |= {i: n for n in known_names if (i := reader.names.find_index(n)) is not None}
        columns = reader.read_columns(list(names), as_text=True)
        return dict(zip(map(str.casefold, names.values()), columns, strict=True))


@dataclass(frozen=True)
class TargetView(Dataset):
    """One target of `tables`. Its splits are "train" and the parts."""

    tables: PublicTables
    index: int

    @property
    def scored_classes(self) -> Sequence[str]:
        """The classes for each of which a multiclass entry needs a probability, if it does."""
        schema = self.tables.schema
        return (
            schema.options["classes"] if self.task == "multiclass" and schema.needs_scores else ()
        )

    def is_rare_label(self) -> bool:
        """Whether this is one label of several, with too few rows for cross-validation."""
        if self.tables.schema.task != "multilabel":
            return False
        return int(np.bincount(self.labels() > 0, minlength=2).min()) < 2

    def features(self, split: str) -> pl.DataFrame:
        return self.tables.examples[0][split]

    def labels(self, split: str = "train") -> np.ndarray:
        targets = self.tables.examples[1]
        if targets.dtype == pl.List:
            column = targets.list.contains(self.tables.target_names[self.index])
        else:
            column = list_columns(targets)[self.index]
        if column.dtype == pl.Boolean:
            return column.to_numpy().astype(np.int8) * 2 - 1
        return column.to_numpy().astype(str) if column.dtype == pl.String else column.to_numpy()

    def mlabels(self) -> None:
        return None


def _find_missing(column: Column) -> pl.Series:
    return column.cells.str.to_lowercase().is_in(MISSING_CELLS)


def _is_numeric(column: Column) -> bool:
    return bool((~np.isnan(column.to_numbers()) | _find_missing(column).to_numpy()).all())


def _convert_cells(column: Column, is_numeric: bool) -> pl.Series:
    return pl.Series(column.to_numbers()) if is_numeric else column.cells.replace("", None)
