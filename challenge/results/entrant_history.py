"""A few entrants' displayed values of each dataset's ranking metric, over time."""

from collections.abc import Collection
from functools import cache

from django.db.models import TextField
from django.db.models.functions import Cast
from pydantic_core import from_json

from challenge.models import Entry
from challenge.results.hidden_test_results import VisibleResults
from scoring.analysis.history import EntryResult


def load_entry_results(
    results: VisibleResults, entrant_ids: Collection[int], split: str
) -> dict[str, list[EntryResult]]:
    """By dataset, in order of receipt. Entries of every kind are included."""
    values = results.get_entrant_values(entrant_ids, split)
    entries = Entry.objects.filter(entrant__in=entrant_ids).order_by("received_at", "pk")
    fields = entries.values_list("pk", "entrant", "received_at", Cast("tracks", TextField()))
    parse_tracks = cache(from_json)  # most entries have the same tracks
    rows = [
        (pk, entrant_id, received, parse_tracks(tracks), values[pk])
        for pk, entrant_id, received, tracks in fields
        if pk in values
    ]
    by_dataset = {}
    for dataset, metrics in results.challenge.scheme.metrics.items():
        metric = metrics[split][0]
        sign = -1 if metric.higher_is_better else 1
        by_dataset[dataset] = [
            EntryResult(pk, entrant_id, received, tracks[dataset], value, sign * value)
            for pk, entrant_id, received, tracks, entry_values in rows
            if (value := entry_values.get(dataset, {}).get(metric.name)) is not None
        ]
    return by_dataset
