"""Compute the ranks from a table of results."""

from collections import defaultdict
from collections.abc import Sequence

from client.errors import FileError
from client.formats.text import quote_text
from scoring.ranking import Overall, Pool, Ranking, RankingCandidate, Role, compute_ranking
from scoring.results_table.reader import ResultsTable, TableEntry
from scoring.standings import select_last_entries

LAST_ENTRIES = 5
DEFAULT_TRACKS = ["agnostic", "prior"]


def rank_table(
    table: ResultsTable,
    *,
    last: int | None = None,
    pool: Pool = "counted",
    overall: Overall = "relative_rank",
    tracks: Sequence[str] = (),
) -> Ranking:
    """Without `last`, a `counted` column decides which entries count, if there is one."""
    if overall in ("mean", "sum") and len(set(table.higher_is_better.values())) > 1:
        message = f"A {overall} cannot mix metrics of both directions. Choose another --overall."
        raise FileError(table.file, message)
    counted = _select_counted(table, last)
    roles = {True: Role.COUNTED, False: Role.UNCOUNTED}
    return compute_ranking(
        [
            RankingCandidate(e.id, e.entrant_id, roles[e.id in counted], e.values, e.tracks)
            for e in table.entries
        ],
        higher_is_better=table.higher_is_better,
        tracks=_get_track_order(table, tracks),
        overall=overall,
        pool=pool,
    )


def _select_counted(table: ResultsTable, last: int | None) -> set[str]:
    eligible: dict[str, list[TableEntry]] = defaultdict(list)
    for entry in table.entries:
        missing = table.metrics.keys() - entry.values.keys()
        if missing and (entry.complete or entry.counted):
            message = (
                f"Entry {quote_text(entry.id)} is marked as complete or counted, and has no row "
                f"for {quote_text(min(missing))}. Add the row."
            )
            raise FileError(table.file, message, entry.line)
        if not missing and entry.complete is not False:
            eligible[entry.entrant_id].append(entry)
    if last is None and table.entries[0].counted is not None:
        return {entry.id for entry in table.entries if entry.counted}
    size = last or LAST_ENTRIES
    return {entry.id for group in eligible.values() for entry in select_last_entries(group, size)}


def _get_track_order(table: ResultsTable, tracks: Sequence[str]) -> Sequence[str]:
    present = sorted({track for entry in table.entries for track in entry.tracks.values()})
    order = tracks or (DEFAULT_TRACKS if set(present) <= set(DEFAULT_TRACKS) else ())
    for entry in table.entries:
        used = set(entry.tracks.values())
        if order and (unknown := used - set(order)):
            message = f"The track {quote_text(min(unknown))} is not in --tracks. Add it there."
            raise FileError(table.file, message, entry.line)
        if not order and len(used) > 1:
            message = (
                f"Entry {quote_text(entry.id)} mixes tracks, and so is in the last-listed one "
                f"that it uses. Give their order, like --tracks {','.join(present)[:300]}."
            )
            raise FileError(table.file, message, entry.line)
    return order or present
