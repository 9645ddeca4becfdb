"""The pages for one entry, an entrant's own entries and all entries."""

from collections.abc import Iterable

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from challenge import downloads
from challenge.access import get_entry, get_viewer
from challenge.connections import open_read_transaction
from challenge.forms.participants import DescriptionForm
from challenge.models import Challenge
from challenge.report.entry_charts import build_entry_panels, list_charted_datasets
from challenge.report.progress_charts import build_progress_panel
from challenge.results.displayed_metrics import filter_displayed_columns
from challenge.results.entry_lists import AllEntries, OwnEntries
from challenge.results.entry_reports import EntryReport, build_entry_report
from challenge.results.entry_summaries import build_entry_summary
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.leaderboards import Column, get_columns
from challenge.results.result_tables import build_result_tables
from challenge.results.slices import get_slice_tables
from challenge.usecases.entries import submission
from challenge.usecases.entries.quotas import get_quota
from challenge.views.helpers import ENTRY_PAGE_SIZE, add_errors_to_form, paginate_items, render_page


@require_safe
def show_entry(request: HttpRequest, entry_id: int) -> HttpResponse:
    viewer, entry = get_entry(request, entry_id)
    if entry.is_unfinished and "HX-Request" in request.headers:
        return HttpResponse(status=204)  # the page is polling, and nothing has changed
    results = VisibleResults(viewer)
    report = build_entry_report(results, entry)
    tables = build_result_tables(viewer.challenge, report.results, entry.tracks)
    metrics = [metric for table in tables for group in table.groups.values() for metric in group]
    context = {
        "entry": report.entry,
        "report": report,
        "summary": build_entry_summary(results, report),
        "tables": tables,
        "metrics": list(dict.fromkeys(metrics)),
        "slice_tables": get_slice_tables(results, report),
        "has_charts": bool(list_charted_datasets(results, report)),
        "is_own": viewer.owns_entry(entry),
        "is_frozen": submission.is_entry_frozen(viewer.challenge, entry),
        "can_view_test": results.can_view_test,
    }
    return render_page(request, viewer, "entry", **context)


@require_safe
def show_entry_charts(request: HttpRequest, entry_id: int) -> HttpResponse:
    """A fragment of the entry's page, which then does not wait for predictions and labels."""
    viewer, entry = get_entry(request, entry_id)
    results = VisibleResults(viewer)
    panels, withheld_reason = build_entry_panels(results, build_entry_report(results, entry))
    context = {"panels": panels, "withheld_reason": withheld_reason}
    return render(request, "parts/entry_charts.html", context)


@login_required
def edit_entry(request: HttpRequest, entry_id: int) -> HttpResponse:
    viewer, entry = get_entry(request, entry_id)
    viewer.require_owner(entry)
    submission.check_entry_editable(viewer.challenge, entry)
    initial = {"name": entry.name, "method": entry.method}
    form = DescriptionForm(request.POST or None, initial=initial)
    if form.is_valid():
        with add_errors_to_form(form):
            submission.update_entry(viewer, entry, **form.cleaned_data)
            return redirect(entry)
    return render_page(request, viewer, "edit_entry", entry=entry, form=form)


@require_POST
@login_required
def pick_entry(request: HttpRequest, entry_id: int) -> HttpResponse:
    viewer, entry = get_entry(request, entry_id)
    submission.pick_entry(viewer, entry, picked=request.POST.get("picked") == "yes")
    return redirect("my_entries", viewer.challenge.slug)


@require_safe
@login_required
def download_entry(request: HttpRequest, entry_id: int) -> HttpResponseBase:
    return downloads.serve_entry_file(request, *get_entry(request, entry_id))


@require_safe
@login_required
def show_own_entries(request: HttpRequest, slug: str) -> HttpResponse:
    viewer = get_viewer(request, slug)
    results, entrant = VisibleResults(viewer), viewer.entrant
    split, panel = _get_default_split(results), None
    with open_read_transaction():
        page = paginate_items(request, OwnEntries(results), ENTRY_PAGE_SIZE)
        if entrant and "valid" in results.splits:
            panel = build_progress_panel(results, entrant)
    context = {
        "page": page,
        "reports": page.object_list,
        "panel": panel,
        "split": split,
        "splits": results.splits,
        "columns": _list_columns(viewer.challenge, split, page),
        "quota": get_quota(viewer.challenge, entrant, viewer.request_time),
    }
    return render_page(request, viewer, "my_entries", **context)


@require_safe
def show_all_entries(request: HttpRequest, slug: str) -> HttpResponse:
    viewer = get_viewer(request, slug)
    results = VisibleResults(viewer)
    if split := request.GET.get("split") or _get_default_split(results):
        results.require_split(split)
    with open_read_transaction():
        page = paginate_items(request, AllEntries(results, split), ENTRY_PAGE_SIZE)
    context = {
        "page": page,
        "reports": page.object_list,
        "columns": _list_columns(viewer.challenge, split, page),
        "split": split,
        "splits": results.splits,
    }
    return render_page(request, viewer, "all_entries", **context)


def _list_columns(challenge: Challenge, split: str, reports: Iterable[EntryReport]) -> list[Column]:
    columns = get_columns(challenge.scheme, split) if split else []
    return filter_displayed_columns(challenge.spec, columns, (each.results for each in reports))


def _get_default_split(results: VisibleResults) -> str:
    """Empty if the only split is hidden from the viewer."""
    return results.splits[0] if results.splits else ""
