"""The suspected label errors of each dataset and split, as a job stores them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from client.errors import InputError
from scoring.analysis.label_errors import format_ids
from scoring.statistics.examples import Examples
from scoring.tasks import TASKS
from scoring.tasks.reference_methods import PublicData

if TYPE_CHECKING:
    from scoring.entries.schema import PredictionSchema

MIN_ENTRIES, MAX_ENTRIES = 3, 10
MAX_SUSPECTS = 500  # of one dataset and split
MAX_CONTEXT_CHARACTERS = 500


@dataclass(frozen=True)
class SuspectedError:
    id: str
    item: str
    current: str
    corrected: str
    vote_count: int
    context: str = ""
    """The public input by which to judge it."""


@dataclass(frozen=True)
class SplitSuspects:
    dataset: str
    split: str
    entry_count: int
    total_count: int
    suspects: list[SuspectedError]  # the likeliest first, and at most `MAX_SUSPECTS`


def count_strong_entries(entrant_count: int) -> int:
    """The better half of the entrants, within limits. 0 if there are too few."""
    if entrant_count < MIN_ENTRIES:
        return 0
    return min(max(math.ceil(entrant_count / 2), MIN_ENTRIES), MAX_ENTRIES)


def list_suspects(
    examples: Examples, entries: Sequence[pl.DataFrame], schema: PredictionSchema
) -> tuple[int, list[SuspectedError]]:
    """Their number, and the likeliest ones. `entries` are in the order of `examples`."""
    found = examples.task.find_suspected_errors(examples.targets, entries, schema)
    found = found.sort("vote_count", "strength", "row", "item", descending=[True] * 2 + [False] * 2)
    first = found.head(MAX_SUSPECTS)
    ids = format_ids(examples.targets["id"].gather(first["row"]))
    rows = first.with_columns(ids).drop("row", "strength").iter_rows(named=True)
    return len(found), [SuspectedError(**row) for row in rows]


def add_contexts(
    suspects: list[SuspectedError], data: PublicData, split: str
) -> list[SuspectedError]:
    """Return `suspects` with their `context`, or unchanged if its public file is unreadable."""
    if not suspects:
        return suspects
    schema = data.schema
    part = split if split in schema.ids else next(iter(schema.ids))
    inputs = schema.get_inputs(part).with_row_index("index")
    items = pl.DataFrame({"id": [s.id for s in suspects], "item": [s.item for s in suspects]})
    inputs = inputs.with_columns(format_ids(inputs["id"]))
    items = items.join(inputs, "id", "left", maintain_order="left")
    try:
        contexts = TASKS[schema.task].describe_items(items, data, part)
    except InputError:
        return suspects
    return [
        replace(suspect, context=context[:MAX_CONTEXT_CHARACTERS])
        for suspect, context in zip(suspects, contexts, strict=True)
    ]
