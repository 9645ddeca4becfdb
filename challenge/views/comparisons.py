"""The pages that compare entries, and their downloads."""

from collections.abc import Sequence
from typing import Any

from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from challenge.access import get_viewer
from challenge.downloads import serve_attachment
from challenge.errors import InvalidRequestError, require_choice
from challenge.report import comparison_tables, pair_tables
from challenge.report.elements import FORMATS
from challenge.results.comparisons import Untested
from challenge.results.entry_pairs import ComparedEntry, compare_entry_pair, list_compared_entries
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.significance import (
    DEFAULT_ENTRY_COUNT,
    MAX_ENTRY_COUNT,
    ComparisonQuery,
    LeadingEntries,
)
from challenge.sign_in import get_limit_subject
from challenge.usecases.rate_limits import limit_cpu_time
from challenge.views.helpers import PAGE_SIZE, render_page

TABLE_BUILDERS = {
    "heat_map": comparison_tables.build_slice_heat_map,
    "significance": comparison_tables.build_significance_matrix,
}
ENTRY_COUNTS = [5, 10, DEFAULT_ENTRY_COUNT, MAX_ENTRY_COUNT]


@require_safe
def show_leading_entries(request: HttpRequest, slug: str) -> HttpResponse:
    viewer = get_viewer(request, slug)
    leading = LeadingEntries(VisibleResults(viewer), _parse_query(request))
    with limit_cpu_time(get_limit_subject(request, viewer)):
        tables = [
            table for name, build in TABLE_BUILDERS.items() if (table := build(leading, name))
        ]
    context = {
        "leading": leading,
        "query": leading.query,
        "tables": tables,
        "entry_counts": ENTRY_COUNTS if len(leading.leaderboard.rows) > ENTRY_COUNTS[0] else [],
        "is_incomplete": Untested.NOT_COMPUTED in {p.result.missing_reason for p in leading.pairs},
    }
    return render_page(request, viewer, "comparisons", **context)


@require_safe
def download_table(request: HttpRequest, slug: str, name: str, suffix: str) -> FileResponse:
    viewer = get_viewer(request, slug)
    leading = LeadingEntries(VisibleResults(viewer), _parse_query(request))
    if suffix not in FORMATS:
        raise Http404
    with limit_cpu_time(get_limit_subject(request, viewer)):
        table = TABLE_BUILDERS[name](leading, name)
    if not (table and table.rows):
        raise InvalidRequestError("This leaderboard has no such table. Its Compare page says why.")
    stem = "-".join([slug, leading.query.track, leading.dataset or "overall", *name.split("_")])
    return serve_attachment(table.export_as(suffix).encode(), f"{stem}.{suffix}")


@require_safe
def show_entry_pair(request: HttpRequest, slug: str) -> HttpResponse:
    """An entry that is not given is the best other one."""
    viewer = get_viewer(request, slug)
    results = VisibleResults(viewer)
    leading = LeadingEntries(results, _parse_query(request))
    choices = [ComparedEntry(r.entry, r.entrant, r.name) for r in leading.list_rows(PAGE_SIZE)]
    given = [_parse_entry_id(request, name) for name in ("first", "second")]
    defaults = (choice.entry for choice in choices if choice.entry not in given)
    first, second = (entry_id or next(defaults, 0) for entry_id in given)
    context: dict[str, Any] = {"query": leading.query}
    if first and second:
        with limit_cpu_time(get_limit_subject(request, viewer)):
            comparison = compare_entry_pair(results, (first, second))
        differences = [*comparison.overall, *comparison.slices]
        context |= {
            "comparison": comparison,
            "choices": _complete_choices(results, choices, [comparison.first, comparison.second]),
            "summary": pair_tables.summarize_comparison(viewer.challenge, comparison),
            "tables": pair_tables.build_pair_tables(viewer.challenge, comparison),
            "notes": comparison_tables.explain_missing_tests(differences),
            "is_incomplete": Untested.NOT_COMPUTED in {d.missing_reason for d in differences},
        }
    return render_page(request, viewer, "entry_pair", **context)


def _complete_choices(
    results: VisibleResults, choices: Sequence[ComparedEntry], chosen: Sequence[ComparedEntry]
) -> list[ComparedEntry]:
    """Add the chosen entries and the viewer's own counted ones, wherever they rank."""
    own = results.challenge.scores.filter(entrant=results.viewer.entrant, counted=True)
    own_ids = own.order_by("pk").values_list("pk", flat=True)[:PAGE_SIZE]
    return list(dict.fromkeys([*choices, *chosen, *list_compared_entries(results, own_ids)]))


def _parse_query(request: HttpRequest) -> ComparisonQuery:
    parameters = {"entries": "best", "limit": str(DEFAULT_ENTRY_COUNT)} | request.GET.dict()
    require_choice("entries", parameters["entries"], ["best", "all"])
    if parameters["limit"] not in map(str, range(2, MAX_ENTRY_COUNT + 1)):
        raise InvalidRequestError(f"The limit must be a number from 2 to {MAX_ENTRY_COUNT}.")
    return ComparisonQuery.model_validate(parameters)


def _parse_entry_id(request: HttpRequest, name: str) -> int:
    """0 if the parameter `name` is absent."""
    text = request.GET.get(name) or "0"
    if not (text.isdecimal() and len(text) < 19):
        raise InvalidRequestError(f"The {name} entry must be given by its number.")
    return int(text)
