"""The API operations that compare entries."""

from typing import Annotated

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from challenge.access import get_viewer
from challenge.api.schemas import declare_public
from challenge.errors import InvalidRequestError
from challenge.results.comparisons import require_comparison_access
from challenge.results.entry_pairs import ComparedEntry, PairComparison, compare_entry_pair
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.significance import ComparedPair, ComparisonQuery, LeadingEntries
from challenge.sign_in import get_limit_subject
from challenge.usecases.rate_limits import limit_cpu_time

router = Router(tags=["rankings"])
EntryId = Annotated[int | None, Field(ge=1, lt=2**63)]


class SignificanceMatrix(BaseModel):
    entries: list[ComparedEntry] = Field(description="In the order of the leaderboard.")
    pairs: list[ComparedPair]


@router.get(
    "/challenges/{slug:slug}/comparison", url_name="comparison", **declare_public(PairComparison)
)
def read_comparison(
    request: HttpRequest, slug: str, first: EntryId = None, second: EntryId = None
) -> PairComparison:
    """Entry `first` less entry `second` on the final split, as a whole and by slice.

    Both are required. `interval` has 95% confidence, and `p_value` is two-sided and at least 1e-6.
    Where they are null, `missing_reason` says why. For organizers only until publication.
    """
    results = VisibleResults(get_viewer(request, slug))
    require_comparison_access(results)
    if first is None or second is None:
        raise InvalidRequestError("Give the ids of two entries as `first` and `second`.")
    with limit_cpu_time(get_limit_subject(request, results.viewer)):
        return compare_entry_pair(results, (first, second))


@router.get(
    "/challenges/{slug:slug}/significance",
    url_name="significance",
    **declare_public(SignificanceMatrix),
)
def read_significance(
    request: HttpRequest, slug: str, query: Query[ComparisonQuery]
) -> SignificanceMatrix:
    """Every pair of the leading counted and reference entries, on the ranking metric.

    `adjusted_p_value` has Holm's correction for all the pairs. For organizers only until
    publication.
    """
    leading = LeadingEntries(VisibleResults(get_viewer(request, slug)), query)
    if not leading.has_matrix:
        datasets = ", ".join(leading.rules.metrics)
        raise InvalidRequestError(
            f"An overall score made of ranks has no paired test. Choose a dataset from: {datasets}."
        )
    entries = [ComparedEntry(row.entry, row.entrant, row.name) for row in leading.rows]
    with limit_cpu_time(get_limit_subject(request, leading.results.viewer)):
        return SignificanceMatrix(entries=entries, pairs=leading.pairs)
