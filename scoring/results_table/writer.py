"""The table of results for a challenge's entries, and the options that rank it again."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from scoring.metrics import Metric
from scoring.results_table.cells import BLANK_VALUE
from scoring.results_table.reader import OPTIONAL_COLUMNS, REQUIRED_COLUMNS
from scoring.standings import RankingRules, Results

Cell = str | float | datetime | None
_FLAG_TEXT = {True: "yes", False: "no"}


class TableEntry(NamedTuple):
    """An entry that could be in a pool."""

    id: int
    entrant: int
    entrant_name: str
    received: datetime
    complete: bool
    counted: bool
    tracks: Mapping[str, str]
    results: Results


def build_results_table(
    rules: RankingRules, split: str, entries: Iterable[TableEntry]
) -> tuple[list[str], Iterator[list[Cell]]]:
    """Headings, and a row for each entry and dataset with a result on `split`."""
    ranked_by = _get_ranking_metrics(rules, split)
    metrics = list(dict.fromkeys(metric.name for metric in ranked_by.values()))

    def iter_rows() -> Iterator[list[Cell]]:
        for entry in entries:
            status: list[Cell] = [
                entry.entrant,
                _FLAG_TEXT[entry.complete],
                _FLAG_TEXT[entry.counted],
            ]
            identity: list[Cell] = [entry.id, entry.entrant_name, entry.received]
            for dataset, metric in ranked_by.items():
                if (values := entry.results.get(dataset, {}).get(split)) is not None:
                    value = values.get(metric.name, BLANK_VALUE)
                    cells: list[Cell] = [value if name == metric.name else None for name in metrics]
                    yield [*identity, dataset, entry.tracks[dataset], *cells, *status]

    return [*REQUIRED_COLUMNS, *metrics, *OPTIONAL_COLUMNS], iter_rows()


def get_rank_options(rules: RankingRules, split: str) -> list[str]:
    options = ["--last", str(rules.last_entries)] if rules.counted == "last" else []
    options += ["--pool", rules.pool, "--overall", rules.overall]
    options += ["--tracks", ",".join(rules.tracks)]
    # With their directions, since whoever runs this may lack the site's plug-ins.
    directions = {m.name: m.higher_is_better for m in _get_ranking_metrics(rules, split).values()}
    for name, higher in directions.items():
        options += ["--metric", f"{name}={'higher' if higher else 'lower'}"]
    return options


def _get_ranking_metrics(rules: RankingRules, split: str) -> dict[str, Metric]:
    return {dataset: metrics[split][0] for dataset, metrics in rules.metrics.items()}
