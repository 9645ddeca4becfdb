"""Checking an upload's format without submitting it."""

from dataclasses import dataclass

from challenge.access import Viewer
from challenge.files.entry_files import parse_upload_file, resolve_tracks
from challenge.models import Entry, Status
from challenge.results.data_access import require_data_access
from challenge.timeline import Stage
from challenge.usecases.entries.submission import Upload, combine_files, get_sender
from challenge.usecases.rate_limits import FORMAT_CHECKS
from datasets.evaluation import list_splits
from datasets.rules import list_missing_predictions
from scoring.standings import select_last_entries


@dataclass(frozen=True)
class FormatCheck:
    splits: dict[str, list[str]]
    missing: list[str]
    ignored: list[str]
    displaced_entry: Entry | None
    has_programs: bool  # whose files only the scoring program can validate


def check_format(viewer: Viewer, upload: Upload) -> FormatCheck:
    """Validate `upload` without storing it or using quota."""
    user, challenge = get_sender(viewer), viewer.challenge
    require_data_access(viewer)
    FORMAT_CHECKS.check_limit(user)
    FORMAT_CHECKS.record_request(user)
    tracks = resolve_tracks(challenge.spec, upload.track, upload.dataset_tracks)
    with combine_files(upload.files) as (filename, file):
        parsed = parse_upload_file(
            challenge.spec, list(challenge.file_sets), tracks, filename, file
        )
    splits = list_splits(parsed)
    missing = list_missing_predictions(challenge.spec, splits)
    displaced = None if missing else _find_displaced_entry(viewer)
    has_programs = any(dataset.is_program for dataset in challenge.spec.datasets)
    return FormatCheck(splits, missing, parsed.ignored, displaced, has_programs)


def _find_displaced_entry(viewer: Viewer) -> Entry | None:
    spec, entrant = viewer.challenge.spec, viewer.entrant
    has_window = entrant and entrant.is_competitor and spec.rules.counted == "last"
    if not (entrant and has_window and viewer.stage is Stage.OPEN):
        return None
    entries = entrant.entries.exclude(status=Status.FAILED).order_by("received_at", "pk")
    complete = [entry for entry in entries if not list_missing_predictions(spec, entry.splits)]
    window = select_last_entries(complete, spec.rules.last_entries)
    return window[0] if len(window) == spec.rules.last_entries else None
