"""The comparison of two chosen entries, for its page and the API."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.http import Http404

from challenge.errors import InvalidRequestError, RecomputingError
from challenge.results.comparisons import Difference, EntryComparer, require_comparison_access
from challenge.results.hidden_test_results import VisibleResults


@dataclass(frozen=True)
class ComparedEntry:
    entry: int
    entrant: str
    name: str


@dataclass(frozen=True)
class PairComparison:
    """The field names are the API's."""

    split: str
    first: ComparedEntry
    second: ComparedEntry
    overall: list[Difference]
    slices: list[Difference]


def compare_entry_pair(results: VisibleResults, pair: tuple[int, int]) -> PairComparison:
    """An entry of another challenge, or one that the viewer may not see, raises Http404."""
    require_comparison_access(results)
    entries = {each.entry: each for each in list_compared_entries(results, pair)}
    if not entries.keys() >= set(pair):
        raise Http404
    first, second = (entries[entry_id] for entry_id in pair)
    comparer = EntryComparer(results, pair)
    if missing := set(pair) - comparer.scores.keys():
        if results.is_recomputing:
            raise RecomputingError
        raise InvalidRequestError(f"Entry {min(missing)} has no scores to compare.")
    datasets = [d.name for d in results.challenge.spec.datasets if d.slice_columns]
    slices = [row for dataset in datasets for row in comparer.compare_slices(pair, dataset)]
    return PairComparison(comparer.split, first, second, comparer.compare_datasets(pair), slices)


def list_compared_entries(results: VisibleResults, entry_ids: Iterable[int]) -> list[ComparedEntry]:
    """Those of `entry_ids` that are in the challenge, and that the viewer may see."""
    entries = results.challenge.entries.select_related("entrant").filter(pk__in=list(entry_ids))
    return [
        ComparedEntry(entry.pk, results.get_display_name(entry.entrant), entry.name)
        for entry in entries.order_by("pk")
        if results.viewer.can_view_entry(entry)
    ]
