"""Bootstrap weights, and metrics of many entries under the same weights."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import batched
from typing import Any

import numpy as np
import polars as pl

from client.progress import Progress
from scoring.metrics.frames import encode_values, list_columns
from scoring.metrics.weights import RoundWeights
from scoring.statistics.examples import Examples
from scoring.threads import map_in_threads

ROUNDS = 1000
SEED = 0
# The error that this adds to a standard error is about that of having only `ROUNDS` rounds.
MAX_UNITS = 1024
MAX_EXACT_ROWS = 4096  # above it, a metric may be resampled by its first-order expansion
# These bound the memory, and change no result.
BATCH_CELLS = 2**21
BATCH_ENTRIES = 32

type EntryPredictions = tuple[pl.DataFrame, float | None]
"""One entry's predictions for a dataset, in the order of its `Examples`, and its guess."""

type PredictionReader = Callable[[Any], Mapping[str, EntryPredictions]]
"""Returns an entry's predictions by dataset. It is called from several threads."""


def draw_weights(
    targets: pl.DataFrame, name: str, rounds: int = ROUNDS, seed: int = SEED
) -> RoundWeights:
    """Draw the groups, or else the rows, with replacement. Datasets differ in `name`.

    Beyond `MAX_UNITS` of them, they are randomly merged into that many units, which are drawn in
    their place. Units are independent if groups are, so this estimates the same variance.
    """
    rng = np.random.default_rng([seed, *name.encode()])
    groups = encode_values(targets["group"])[1] if "group" in targets else np.arange(len(targets))
    group_count = int(groups.max()) + 1
    unit_count = min(group_count, MAX_UNITS)
    # The first units have one group more. Drawing the two sizes apart keeps the total constant.
    large_count = group_count % unit_count
    counts = [
        _draw_counts(size, rounds, rng) for size in (large_count, unit_count - large_count) if size
    ]
    units = (rng.permutation(group_count) % unit_count)[groups]
    return RoundWeights(units, np.concatenate(counts), len(targets) > MAX_EXACT_ROWS)


def map_batches[T](
    function: Callable[[str, dict[Any, EntryPredictions]], T],
    entries: Sequence[Any],
    examples: Mapping[str, Examples],
    read: PredictionReader,
    progress: Progress,
) -> Iterator[tuple[str, T]]:
    """Call `function` with each dataset and a few entries' predictions. Each entry is read once."""

    def process_batch(batch: Sequence[Any]) -> list[tuple[str, T]]:
        by_entry = {entry: read(entry) for entry in batch}
        return [
            (name, function(name, {e: own[name] for e, own in by_entry.items() if name in own}))
            for name in examples
        ]

    cell_count = sum(_estimate_cell_count(each) for each in examples.values())
    size = min(max(BATCH_CELLS // max(cell_count, 1), 1), BATCH_ENTRIES)
    batches = batched(entries, size, strict=False)
    for index, results in enumerate(map_in_threads(process_batch, batches)):
        progress(
            f"Resampling entry {index * size + 1} of {len(entries)}", index * size / len(entries)
        )
        yield from results


def _draw_counts(size: int, rounds: int, rng: np.random.Generator) -> np.ndarray:
    """How often each of `size` units (a row) is drawn in each round (a column)."""
    cells = rng.integers(size, size=(size, rounds)) * rounds + np.arange(rounds)
    return np.bincount(cells.ravel(), minlength=size * rounds).reshape(size, rounds).astype(float)


def _estimate_cell_count(examples: Examples) -> int:
    """Of one entry. Beyond two classes, it may have a probability for each."""
    target = examples.targets["target"]
    class_count = target.n_unique() if examples.task.has_classes else 0
    return len(target) * max(len(list_columns(target)), class_count - 1)
