"""Organizers' file responses, which the views and the API share. The caller checks access."""

from collections.abc import Iterable, Sequence
from itertools import chain

from django.http import HttpRequest, HttpResponseBase

from challenge.access import Viewer
from challenge.downloads import serve_text, serve_zip
from challenge.file_responses import serve_stored_file
from challenge.files.entry_zips import iter_entry_members
from challenge.files.tabular import Cell, stream_csv
from challenge.models import Challenge, Job
from challenge.results.gradebook import build_gradebook
from challenge.results.grading import GradingOptions
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.lms_gradebook import LMS_WRITERS
from challenge.storage import get_secret_storage
from challenge.usecases.publication import exports


def serve_entries(challenge: Challenge) -> HttpResponseBase:
    return serve_zip(iter_entry_members(challenge), f"{challenge.slug}-entries.zip", level=1)


def serve_archive(request: HttpRequest, challenge: Challenge, job: Job) -> HttpResponseBase:
    """An outdated archive is named as such."""
    suffix = "" if exports.is_archive_current(challenge, job) else "-outdated"
    filename = f"{challenge.slug}-archive{suffix}.zip"
    return serve_stored_file(request, get_secret_storage(), exports.get_archive_name(job), filename)


def serve_gradebook(
    viewer: Viewer, split: str, format_name: str = "csv", options: GradingOptions | None = None
) -> HttpResponseBase:
    """An empty `split` is that of the final ranking."""
    results, split = VisibleResults(viewer), split or viewer.challenge.scheme.final_split
    stem = f"{viewer.challenge.slug}-{split}"
    if format_name == "csv":
        return serve_csv(*build_gradebook(results, split), f"{stem}-gradebook.csv")
    text = LMS_WRITERS[format_name](results, split, options or GradingOptions())
    return serve_text([text], f"{stem}-{format_name}.csv")


def serve_csv(
    headings: list[str], rows: Iterable[Sequence[Cell]], filename: str
) -> HttpResponseBase:
    chunks = stream_csv(headings, rows)
    # Without a byte-order mark, Excel does not decode the file as UTF-8.
    return serve_text(chain(["\ufeff" + next(chunks)], chunks), filename)
