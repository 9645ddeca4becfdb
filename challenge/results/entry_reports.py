"""An entry as one viewer sees it: its results, whether it counts, and why."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass

from challenge.models import Entry, Status
from challenge.models.entries import FREE_FAILURES_PER_DAY, ProgramFailure
from challenge.results.entry_fields import Values, load_entry_values
from challenge.results.hidden_test_results import EntryScore, VisibleResults
from challenge.results.program_runs import PRIVATE_FAILURE_TEXT, find_excluded_entries
from challenge.timeline import is_after_validation_release
from datasets.rules import get_entry_kind, list_missing_predictions
from scoring.ranking import get_entry_track
from scoring.standings import EntryKind, RankingRules, Results

UNCOUNTED_REASONS = {
    EntryKind.REFERENCE: "A reference entry: shown for comparison, in no place.",
    EntryKind.POST_CHALLENGE: "Received after the close.",
    EntryKind.ORGANIZER: "An organizer's entries never count, and only organizers see them.",
    EntryKind.DISQUALIFIED: "The entrant is disqualified.",
    EntryKind.WITHDRAWN: "The entrant's account was deleted before the results were published.",
}


@dataclass(frozen=True)
class EntryReport:
    entry: Entry
    entrant: str
    track: str
    kind: EntryKind
    missing: list[str]
    counted: bool
    reason: str
    results: Results
    error_bars: Results
    held_at: dict[str, int]  # by dataset: the earlier entry whose Ladder values these are
    after_validation_labels: bool
    fields: Values
    missing_fields: list[str]  # the names of required ones


def build_entry_report(results: VisibleResults, entry: Entry) -> EntryReport:
    return build_entrant_reports(results, entry.entrant_id, [entry])[0]


def build_entrant_reports(
    results: VisibleResults, entrant_id: int, entries: Sequence[Entry]
) -> list[EntryReport]:
    """Of one entrant's `entries`. Their scores never lag behind their status."""
    scored_ids = {entry.pk for entry in entries if entry.status == Status.DONE}
    return build_entry_reports(results, entries, results.get_entrant_scores(entrant_id, scored_ids))


def build_entry_reports(
    results: VisibleResults, entries: Iterable[Entry], scores: Mapping[int, EntryScore]
) -> list[EntryReport]:
    """An entry that was scored after `scores` were read is reported as still scoring."""
    challenge, spec = results.challenge, results.challenge.spec
    viewer, reports, entries = results.viewer, [], list(entries)
    field_values = load_entry_values(viewer, entries)
    excluded_ids = find_excluded_entries(challenge, entries)
    for entry in entries:
        score = scores.get(entry.pk)
        if entry.status == Status.DONE and not score:
            entry = copy(entry)
            entry.status = Status.RUNNING
        if entry.program_failure and not (viewer.is_organizer or viewer.owns_entry(entry)):
            entry = copy(entry)  # the program's message is a query on the validation labels
            entry.error = PRIVATE_FAILURE_TEXT
        kind = score.kind if score else get_entry_kind(spec, entry.entrant, entry.received_at)
        missing, counted = (
            list_missing_predictions(spec, entry.splits),
            bool(score and score.counted),
        )
        reason = _get_counting_reason(entry, kind, missing, counted, challenge.scheme)
        fields, missing_fields = field_values[entry.pk]
        if counted and entry.pk in excluded_ids:
            counted = False
            reason += " It is left out of the final ranking, since its scoring failed there."
        if counted and missing_fields:
            labels = ", ".join(field.label for field in missing_fields)
            counted = not challenge.published_at
            when = "unless it gets" if counted else "since it lacks"
            reason += f" It is left out of the final ranking, {when}: {labels}."
        reports.append(
            EntryReport(
                entry=entry,
                entrant=results.get_display_name(entry.entrant),
                track=get_entry_track(entry.tracks.values(), spec.tracks),
                kind=kind,
                missing=missing,
                counted=counted,
                reason=reason,
                results=_drop_empty_datasets(score.results) if score else {},
                error_bars=score.error_bars if score else {},
                held_at=score.held_at if score else {},
                after_validation_labels=is_after_validation_release(challenge, entry.received_at),
                fields=fields,
                missing_fields=[field.name for field in missing_fields],
            )
        )
    return reports


def _drop_empty_datasets(values: Results) -> Results:
    """A dataset is empty if all its splits are hidden from the viewer."""
    return {dataset: splits for dataset, splits in values.items() if splits}


def _get_counting_reason(
    entry: Entry, kind: EntryKind, missing: list[str], counted: bool, rules: RankingRules
) -> str:
    size = rules.last_entries
    if entry.has_wrong_row_order:
        return "Its rows are in another track's order, so it does not count. It used a try."
    if entry.program_failure == ProgramFailure.CHARGED:
        return f"Scoring failed and used a try: {FREE_FAILURES_PER_DAY} failures a day are free."
    if entry.status == Status.FAILED:
        return "Scoring failed, so the try was given back."
    if kind in UNCOUNTED_REASONS:
        return UNCOUNTED_REASONS[kind]
    if missing:
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        return f"A development entry: it lacks {', '.join(missing[:3])}{more}."
    if entry.is_unfinished:
        return "It takes its place once it is scored."
    if rules.counted == "last":
        last = f"the last {size} complete entries" if size > 1 else "the last complete entry"
        if counted:
            return f"One of {last}." if size > 1 else f"It is {last}."
        return f"Pushed out by later entries: only {last} count{'s' * (size == 1)}."
    if counted and entry.picked:
        return "Picked by its entrant."
    if "valid" not in rules.splits:
        return "Among the latest entries." if counted else "Not picked, and later entries count."
    if counted:
        return "Among the best on validation."
    return "Not picked, and the open places went to entries that did better on validation."
