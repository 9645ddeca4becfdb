"""Simple reference entries, which a task module lists in `REFERENCE_METHODS`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import TYPE_CHECKING

import polars as pl

from scoring.discovery import collect_declarations
from scoring.tables import InputFile

if TYPE_CHECKING:
    from scoring.entries.schema import PredictionSchema


@dataclass(frozen=True, kw_only=True)
class PublicData:
    """What a participant has of one table dataset. Paths are relative to its data directory."""

    name: str
    schema: PredictionSchema
    paths: Sequence[str]
    train_file: str | None
    data_files: Mapping[str, str | None]
    """By part."""
    read_bytes: Callable[[str], bytes]
    get_train_targets: Callable[[], pl.DataFrame | None]

    def read_file(self, path: str) -> InputFile:
        return InputFile(path, self.read_bytes(path))

    def find_path(self, option_value: str | None) -> str | None:
        """The item of `paths` that an option names, relative to the challenge directory."""
        matches = (path for path in self.paths if f"/{option_value}".endswith(f"/{path}"))
        return max(matches, key=len, default=None) if option_value else None


@dataclass(frozen=True)
class ReferenceMethod:
    """`predict(data, part)` returns a row of predictions for each of `data.schema.ids[part]`."""

    name: str
    predict: Callable[[PublicData, str], pl.DataFrame]
    _: KW_ONLY
    task: str
    title: str
    description: str
    get_unsupported_reason: Callable[[PublicData], str | None] = lambda data: None
    """A clause such as "it has no training file". Web processes call it, so it reads no file."""


@cache
def get_reference_methods() -> Mapping[str, ReferenceMethod]:
    lists = collect_declarations("scoring.tasks", "REFERENCE_METHODS")
    return {method.name: method for methods in lists for method in methods}
