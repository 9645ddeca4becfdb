"""The suspected label errors. They quote the ground truth, so no public report has them."""

from django.utils.text import Truncator

from challenge.report.data import ReportData
from challenge.report.elements import Section, Table
from scoring.analysis.label_error_report import SplitSuspects
from scoring.split_names import SPLIT_LABELS

TITLE = "Suspected label errors"
ROW_COUNT, MAX_CHARACTERS = 10, 80


def build_section(data: ReportData) -> Section | None:
    stored = data.results.get_label_errors() if data.results.viewer.is_organizer else None
    if not stored or not stored[1]:
        return None
    tables = [_build_table(data, part) for part in stored[1] if part.suspects]
    text = (
        "Where most of the strong entries contradict the ground truth in the same way. Many are "
        "just hard examples. The full list is under Manage, Label errors. This section quotes "
        "secret labels, and the published report leaves it out."
    )
    return Section(TITLE, [text if tables else "The strong entries agree on no error."], tables)


def _build_table(data: ReportData, part: SplitSuspects) -> Table:
    suspects = part.suspects[:ROW_COUNT]
    has_items = any(each.item for each in suspects)
    return Table(
        f"label-errors-{part.dataset}-{part.split}",
        f"{data.get_label(part.dataset)}, {SPLIT_LABELS[part.split]}",
        f"The likeliest {len(suspects)} of {part.total_count:,}. Votes are the strong entries, of "
        f"{part.entry_count}, that support the suggestion.",
        ["Id", *["Item"] * has_items, "Now", "Suggested", "Votes"],
        [
            [
                *map(_shorten_text, [s.id, *[s.item] * has_items, s.current, s.corrected]),
                s.vote_count,
            ]
            for s in suspects
        ],
    )


def _shorten_text(text: str) -> str:
    return Truncator(text).chars(MAX_CHARACTERS)
