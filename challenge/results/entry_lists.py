"""Lists of entry reports, newest first, which read only the slice that is requested."""

from functools import cached_property

from django.db.models import Q, Sum

from challenge.errors import RecomputingError
from challenge.models import Entrant, Entry, Status
from challenge.models.queue import UNFINISHED
from challenge.results.entry_reports import EntryReport, build_entrant_reports, build_entry_reports
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.stored_results import is_small

UNLISTED = Q(kind=Entrant.Kind.ORGANIZER) | ~Q(disqualified_for="")


class OwnEntries:
    """The entries of the viewer's entrant. Their scores are current, also during a rebuild."""

    def __init__(self, results: VisibleResults) -> None:
        self.results, entrant = results, results.viewer.entrant
        entries = entrant.entries.select_related("sender") if entrant else Entry.objects.none()
        self._entries = entries.order_by("-received_at", "-pk")

    def __len__(self) -> int:
        return self._entries.count()

    def __getitem__(self, indices: slice) -> list[EntryReport]:
        entries = list(self._entries[indices])
        return (
            build_entrant_reports(self.results, entries[0].entrant_id, entries) if entries else []
        )


class AllEntries:
    """Use inside `open_read_transaction`: a slice is located by the length.

    Only organizers get unscored entries, and those of unlisted entrants.
    """

    def __init__(self, results: VisibleResults, split: str = "") -> None:
        """With `split`, the reports have only its values."""
        self.results, self.split, self._entries = results, split, results.challenge.entries.all()
        self._unlisted_ids: list[int] = []
        if not results.viewer.is_organizer:
            unlisted = results.challenge.entrants.filter(UNLISTED)
            self._unlisted_ids = list(unlisted.values_list("pk", flat=True))
            scored = self._entries.filter(status=Status.DONE)
            self._entries = scored.exclude(entrant__in=self._unlisted_ids)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, indices: slice) -> list[EntryReport]:
        ids = self._list_ids(*indices.indices(len(self))[:2])
        by_id = Entry.objects.select_related("entrant").in_bulk(ids)
        entries, scores = [by_id[pk] for pk in ids], self.results.get_scores(ids, self.split)
        is_incomplete = any(e.status == Status.DONE and e.pk not in scores for e in entries)
        if is_incomplete and self.results.is_recomputing:
            raise RecomputingError
        return build_entry_reports(self.results, entries, scores)

    @cached_property
    def _length(self) -> int:
        """From the stored totals, which is six times as fast at a million entries."""
        challenge = self.results.challenge
        if is_small(challenge) or self.results.is_recomputing:  # the totals may be stale
            return self._entries.count()
        totals = challenge.entrant_totals.exclude(entrant__in=self._unlisted_ids)
        length = totals.aggregate(count=Sum("scored_count", default=0))["count"]
        if self.results.viewer.is_organizer:
            length += self._entries.filter(status__in=[*UNFINISHED, Status.FAILED]).count()
        return length

    def _list_ids(self, start: int, stop: int) -> list[int]:
        """Scan a covering index from the nearer end."""
        ids = self._entries.values_list("pk", flat=True)
        if start <= len(self) - stop:
            return list(ids.order_by("-received_at", "-pk")[start:stop])
        return list(ids.order_by("received_at", "pk")[len(self) - stop : len(self) - start])[::-1]
