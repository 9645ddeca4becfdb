"""Apply a solution's split, group and slice columns."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from client.errors import FileError
from scoring.entries.schema import BOTH_SPLITS
from scoring.entries.solution_files import (
    SPLIT_NAMES,
    SolutionFile,
    TableSettings,
    match_split_names,
)
from scoring.metrics.frames import list_columns
from scoring.statistics.slices import MAX_SLICE_COUNT
from scoring.tables.column_names import join_names
from scoring.tasks.frames import build_struct


def assign_splits(
    file: SolutionFile, part: str, settings: TableSettings
) -> Mapping[str, np.ndarray | slice]:
    """The rows of `file` in each split."""
    is_scored = file.is_scored
    if part != BOTH_SPLITS:
        return {part: slice(None) if is_scored.all() else _list_rows(is_scored)}
    column = file.annotations[settings.split_column or ""]
    pairs = zip(SPLIT_NAMES, match_split_names(column), strict=True)
    masks = {split: mask & is_scored for split, mask in pairs}
    is_unknown = is_scored & ~np.any(list(masks.values()), axis=0)
    column.refuse(is_unknown, "Write Public, Private or Ignored.")
    for split in settings.scored_splits:
        if not masks[split].any():
            message = (
                f"No row is {SPLIT_NAMES[split][0].title()}. Add some, or remove `split_column`."
                + " Ignored rows stay unscored without it." * bool(file.targets and masks[""].any())
            )
            raise FileError(column.file, message)
    return {split: _list_rows(masks[split]) for split in settings.scored_splits}


def build_annotations(
    file: SolutionFile, rows: np.ndarray | slice, settings: TableSettings
) -> list[pl.Series]:
    columns = [pl.Series("row", rows)] if isinstance(rows, np.ndarray) else []
    if settings.group_column:
        groups = file.annotations[settings.group_column][rows]
        groups.refuse((groups.cells == "").to_numpy(), "Write a group in every row.")
        columns.append(groups.cells.rename("group"))
    if names := list(dict.fromkeys(settings.slice_columns or [])):
        columns.append(
            build_struct("slices", names, [file.annotations[n].cells[rows] for n in names])
        )
        counts = {column.name: column.n_unique() for column in list_columns(columns[-1])}
        if sum(counts.values()) > MAX_SLICE_COUNT:
            name = max(counts, key=counts.__getitem__)
            message = (
                f"A split has {sum(counts.values()):,} slices, and the limit is {MAX_SLICE_COUNT}. "
                f"Merge some of the {counts[name]:,} values of {join_names([name])}, or remove it "
                "from `slice_columns`."
            )
            raise FileError(file.annotations[name].file, message)
    return columns


def _list_rows(mask: np.ndarray) -> np.ndarray:
    return np.flatnonzero(mask).astype(np.uint32)
