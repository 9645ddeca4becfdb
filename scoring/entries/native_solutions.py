"""Read the solution files of a task that parses whole files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from client.errors import FileError
from scoring.entries.solution_files import (
    SPLIT_COLUMN_ADVICE,
    USAGE,
    SolutionFile,
    get_id_order,
    match_split_names,
    parse_ids,
    parse_ignored_rows,
)
from scoring.tables import InputFile
from scoring.tables.file_formats import decompress_table
from scoring.tasks.native import NativeTask, SolutionContext


def read_native_solution(
    task: NativeTask, files: Sequence[InputFile], context: SolutionContext
) -> SolutionFile:
    files = [InputFile(name, decompress_table(data, name, context.limits)) for name, data in files]
    parsed, name = task.read_solution(files, context), files[0].name
    if not parsed.targets["target"].count():
        raise FileError(name, f"This file has no {task.row_nouns[1]}. Add them.")
    row_count = len(parsed.targets)
    if parsed.ids is None:
        order = np.arange(row_count)
        ids = pl.Series(order + 1, dtype=pl.Int64)
    else:
        ids = parse_ids(parsed.ids)
        order = get_id_order(ids)
    return SolutionFile(
        name=name,
        id_column=None if parsed.ids is None else parsed.id_column or context.id_column,
        ids=ids[order].rename("id"),
        target_names=list(parsed.target_columns),
        annotations={
            key: column[np.minimum(order, len(column) - 1)]
            for key, column in parsed.annotations.items()
        },
        parsed_targets=parsed.targets[order],
        inputs=None if parsed.inputs is None else parsed.inputs[order],
        facts=parsed.facts,
    )


def mark_ignored_rows(file: SolutionFile) -> SolutionFile:
    """Apply any Usage column of a dataset without `split_column`."""
    if (usages := file.annotations.get(USAGE)) is None:
        return file
    is_public, is_private, _ = match_split_names(usages)
    if is_public.any() and is_private.any():
        message = f"The column Usage has both public and private rows. {SPLIT_COLUMN_ADVICE}"
        raise FileError(file.name, message)
    return replace(file, is_ignored=parse_ignored_rows(usages))


def merge_facts(all_facts: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Lists are united, and any other value is that of the last file."""
    merged: dict[str, Any] = {}
    for facts in all_facts:
        for key, value in facts.items():
            known = merged.get(key)
            if isinstance(known, list) and isinstance(value, list):
                merged[key] = known + [item for item in value if item not in known]
            else:
                merged[key] = value
    return merged
