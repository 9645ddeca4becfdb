"""Copy-on-write for snapshots: an entrant's inputs are stored by a job, or before they change."""

from collections.abc import Collection

from challenge.models import FrozenEntries, Snapshot
from challenge.results import scored_entries


def freeze_entrants(challenge_id: int, entrant_ids: Collection[int]) -> None:
    """Call under the challenge's lock, before changing these entrants' entries or standing."""
    for snapshot in Snapshot.objects.filter(challenge=challenge_id, is_frozen=False):
        store_frozen_rows(build_frozen_rows(snapshot, entrant_ids))


def build_frozen_rows(snapshot: Snapshot, entrant_ids: Collection[int]) -> list[FrozenEntries]:
    """An entrant without entries gets a row too, since entries may move to it later."""
    return [
        FrozenEntries(
            snapshot=snapshot,
            entrant_id=entrant_id,
            records=scored_entries.SCORED_ENTRIES_ADAPTER.dump_json(entries).decode(),
        )
        for entrant_id, entries in scored_entries.load_snapshot_batch(snapshot, entrant_ids).items()
    ]


def store_frozen_rows(rows: list[FrozenEntries]) -> None:
    """An existing row is kept: `rows` may have been read after the change that it precedes."""
    FrozenEntries.objects.bulk_create(rows, ignore_conflicts=True)
