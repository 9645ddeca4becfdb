"""The base class of task types that parse whole files, in their field's own formats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from scoring.column import Column
from scoring.tables import InputFile, TableLimits
from scoring.tasks.base import TaskType
from scoring.tasks.frames import encode_as_json

if TYPE_CHECKING:
    from scoring.entries.schema import PredictionSchema


@dataclass(frozen=True)
class SolutionContext:
    """The settings and public files with which a solution is read."""

    options: Any
    """An instance of the task's `Options`."""
    id_column: str
    target_columns: Sequence[str] | None
    annotation_names: Sequence[str]
    """The split, group and slice columns, which a table may have."""
    limits: TableLimits
    files: Mapping[str, Path] = field(default_factory=dict)
    """By the name of the option in `file_options`."""
    train: Path | None = None
    public_files: Mapping[str, Path] = field(default_factory=dict)
    """By path in the data directory."""
    metrics: Sequence[str] = ()
    """They may decide what is rejected, but never a value."""


@dataclass(frozen=True)
class ParsedSolution:
    """Each frame and column has a row for each example, in any one order."""

    targets: pl.DataFrame
    """`target`, and any further columns that the metrics read, such as options.

    An example with a null `target` is accepted in entries, and is not scored.
    """
    ids: Column | None = None
    """None if examples are matched by position."""
    inputs: pl.DataFrame | None = None
    """Public columns, such as tokens."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Public JSON values, which are added to the schema's options."""
    annotations: Mapping[str, Column] = field(default_factory=dict)
    """They may end before the unscored examples."""
    target_columns: Sequence[str] = ("target",)
    id_column: str | None = None
    """The name of the column of `ids`, if it differs from the context's."""


@dataclass(frozen=True)
class ParsedPredictions:
    predictions: pl.DataFrame
    ids: Column | None = None
    """None if examples are matched by position."""


class NativeTask(TaskType):
    """The caller decompresses files, joins ids, and applies splits and metadata.

    `inputs` is a frame of `id` and the solution's public columns, aligned with the other frame.
    """

    is_native = True
    has_target_cells = False
    suffix = "txt"
    solution_suffix: str | None = None
    """Of released labels, if it differs from that of predictions."""
    default_id_column = "id"
    allows_omitted_ids = False
    """Whether an id that an entry omits gets an empty list as its prediction."""

    @property
    def supports_tables(self) -> bool:
        return True

    def read_solution(self, files: Sequence[InputFile], context: SolutionContext) -> ParsedSolution:
        """The solution of one split, or of both. Raises InputError."""
        raise NotImplementedError

    def finish_targets(self, targets: pl.DataFrame, schema: PredictionSchema) -> pl.DataFrame:
        """Add the columns that derive from one split's `targets`, and not from the other's."""
        return targets

    def read_predictions(self, file: InputFile, schema: PredictionSchema) -> ParsedPredictions:
        """Raises InputError. No option may change a value, since the result is stored."""
        raise NotImplementedError

    def finish_predictions(
        self, predictions: pl.DataFrame, inputs: pl.DataFrame, schema: PredictionSchema, file: str
    ) -> pl.DataFrame:
        """Check the joined `predictions` against `inputs`, and return the columns to store."""
        return predictions

    def make_random_predictions(
        self, inputs: pl.DataFrame, schema: PredictionSchema, rng: np.random.Generator
    ) -> pl.DataFrame:
        raise NotImplementedError

    def write_predictions(
        self, predictions: pl.DataFrame, inputs: pl.DataFrame, schema: PredictionSchema
    ) -> bytes:
        """A file for `read_predictions`. The submit page shows its first lines."""
        raise NotImplementedError

    def write_targets(
        self, targets: pl.DataFrame, inputs: pl.DataFrame, schema: PredictionSchema
    ) -> bytes:
        """A file for `read_solution`."""
        raise NotImplementedError

    def get_suffix(self, schema: PredictionSchema) -> str:
        return self.suffix

    def get_solution_suffix(self, schema: PredictionSchema) -> str:
        return self.solution_suffix or self.get_suffix(schema)

    def format_targets(self, targets: pl.DataFrame, schema: PredictionSchema) -> pl.DataFrame:
        """Each target as one cell of text, for display. By default that is JSON."""
        if targets["target"].dtype == pl.String:
            return targets.select("target")
        return encode_as_json(targets["target"]).to_frame()
