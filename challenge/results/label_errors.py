"""The stored search for label errors, as rows for the page, the report and the corrections file."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from challenge.files.tabular import format_csv
from scoring.analysis.label_error_report import SplitSuspects, SuspectedError

FILE_COLUMNS = ("dataset", "split", "id", "item", "current", "corrected", "votes", "entries")


class SuspectRow(NamedTuple):
    number: int  # unique in one search
    part: SplitSuspects
    suspect: SuspectedError


def list_suspect_rows(parts: Iterable[SplitSuspects]) -> list[SuspectRow]:
    pairs = ((part, suspect) for part in parts for suspect in part.suspects)
    return [SuspectRow(number, *pair) for number, pair in enumerate(pairs)]


def format_corrections_file(rows: Sequence[SuspectRow]) -> str:
    """A CSV file that `datasets.item_corrections` reads."""
    cells = (
        (
            part.dataset,
            part.split,
            s.id,
            s.item,
            s.current,
            s.corrected,
            s.vote_count,
            part.entry_count,
        )
        for _, part, s in rows
    )
    return format_csv(FILE_COLUMNS, cells)
