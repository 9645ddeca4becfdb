"""Each entry's result over time, and the running best."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from scoring.standings import EntryKind, Standings


class EntryResult(NamedTuple):
    """One entry's value of the ranking metric, on one dataset and split."""

    entry: int
    entrant: int
    received: datetime
    track: str
    value: float
    loss: float  # lower is better, and equal values tie


def list_entry_results(standings: Standings, dataset: str, split: str) -> list[EntryResult]:
    """Of the competing entries, in order of receipt, development entries included."""
    metric = standings.rules.metrics[dataset][split][0]
    results = []
    for e in standings.entries.values():
        value = standings.results[e.id].get(dataset, {}).get(split, {}).get(metric.name)
        if e.kind is EntryKind.COMPETING and value is not None:
            loss = metric.to_loss(value)
            results.append(EntryResult(e.id, e.entrant, e.received, e.tracks[dataset], value, loss))
    return results


def filter_running_best(results: Iterable[EntryResult]) -> list[EntryResult]:
    """The `results` that improve on all earlier ones."""
    best: list[EntryResult] = []
    for result in results:
        if not best or result.loss < best[-1].loss:
            best.append(result)
    return best
