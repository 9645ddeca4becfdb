"""Builders of scored entries and ranking rules."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from scoring.metrics import get_metrics
from scoring.standings import EntryKind, RankingRules, ScoredEntry

DATASETS, TRACKS = ["a", "b", "c"], ["agnostic", "prior"]


START = datetime(2027, 1, 1, tzinfo=UTC)


def make_rules(metric="ber", datasets=DATASETS, **rules):
    metrics = [get_metrics("binary")[name] for name in dict.fromkeys([metric, "auc"])]
    defaults = {"last_entries": 5, "counted": "last", "overall": "relative_rank"}
    return RankingRules(
        tracks=TRACKS,
        metrics={name: {"valid": metrics, "test": metrics} for name in datasets},
        **defaults | {"pool": "counted", "ladder_step": None} | rules,
    )


def make_entry(number, results, entrant=1, **fields):
    received = START + timedelta(minutes=number)
    defaults = {"kind": EntryKind.COMPETING, "scored": received, "complete": True, "picked": False}
    fields = defaults | {"tracks": dict.fromkeys(results, "agnostic")} | fields
    return ScoredEntry(id=number, entrant=entrant, received=received, results=results, **fields)


def make_validation_entries(*bers, **fields):
    return [
        make_entry(n, {"a": {"valid": {"ber": ber, "auc": 1 - ber}}}, **fields)
        for n, ber in enumerate(bers, 1)
    ]


def make_entry_with_blanks(number, values, metric="auc", **fields):
    """`values` is by dataset, for both splits. None is a blank."""
    results = {
        dataset: dict.fromkeys(["valid", "test"], {} if value is None else {metric: value})
        for dataset, value in values.items()
    }
    return replace(make_entry(number, dict.fromkeys(values, 0), **fields), results=results)
