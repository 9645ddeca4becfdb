"""The API operation that reads an entry's scores by slice."""

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from challenge.access import get_entry
from challenge.api.auth import TOKEN
from challenge.api.schemas import declare_public
from challenge.results.entry_reports import build_entry_report
from challenge.results.hidden_test_results import VisibleResults
from challenge.results.slices import get_slice_tables
from scoring.statistics.slices import SliceResults

router = Router(tags=["entries"], auth=TOKEN)


class EntrySlices(BaseModel):
    slices: SliceResults = Field(
        description="By dataset and split, those that you may see. "
        "`row_count` is null where it is secret."
    )


@router.get("/entries/{int:entry_id}/slices", url_name="slices", **declare_public(EntrySlices))
def read_slices(request: HttpRequest, entry_id: int) -> EntrySlices:
    """The entry's results on the examples that share a value of a slice column."""
    viewer, entry = get_entry(request, entry_id)
    results, slices = VisibleResults(viewer), EntrySlices(slices={}).slices
    for table in get_slice_tables(results, build_entry_report(results, entry)):
        slices.setdefault(table.dataset, {})[table.split] = table.scores
    return EntrySlices(slices=slices)
