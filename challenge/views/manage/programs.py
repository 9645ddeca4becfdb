"""The scoring program's page: its options, and rescoring or excluding its failures."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from challenge.access import Viewer
from challenge.forms.programs import ProgramOptionsForm
from challenge.models import Status
from challenge.models.entries import FREE_FAILURES_PER_DAY
from challenge.results.program_runs import build_run_reports
from challenge.sandbox import get_sandbox
from challenge.usecases.entries.retries import retry_program_failures
from challenge.usecases.programs import failures
from challenge.usecases.programs.options import change_program_options
from challenge.usecases.programs.permissions import can_upload_programs
from challenge.views.helpers import (
    add_errors_to_form,
    get_posted_id,
    paginate_items,
    render_page,
    require_organizer,
)


@require_organizer
def show_programs(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    challenge = viewer.challenge
    form = ProgramOptionsForm(challenge.spec, request.POST or None)
    if form.is_valid():
        with add_errors_to_form(form):
            change_program_options(challenge, viewer.user, form.get_options())
            messages.success(request, "Saved.")
            return redirect("programs", challenge.slug)
    runs = failures.filter_failed_runs(challenge)
    page = paginate_items(
        request, runs.select_related("entry__entrant").order_by("is_excluded", "pk")
    )
    failed_entries = challenge.entries.filter(status=Status.FAILED, runs_programs=True)
    context = {
        "form": form,
        "page": page,
        "rows": [(run, build_run_reports(viewer, run)) for run in page],
        "run_count": runs.filter(is_excluded=False).count(),
        "unfinished_count": failures.count_unfinished_runs(challenge),
        "failed_entry_count": failed_entries.count(),
        "free_failure_count": FREE_FAILURES_PER_DAY,
        "limits": get_sandbox().limits,
        "can_replace": can_upload_programs(viewer.user),
    }
    return render_page(request, viewer, "manage/programs", **context)


@require_POST
@require_organizer
def resolve_failures(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    """`rescore` and `exclude` hold a run's id. Only `rescore` may be "all"."""
    challenge, by = viewer.challenge, viewer.user
    if "retry" in request.POST:
        count, outcome = retry_program_failures(challenge, by), "back in the queue"
    elif "exclude" in request.POST:
        run_id = get_posted_id(request, "exclude")
        count, outcome = failures.exclude_runs(challenge, [run_id], by), "excluded"
    else:
        is_all = request.POST.get("rescore") == "all"
        run_ids = None if is_all else [get_posted_id(request, "rescore")]
        count, outcome = failures.rescore_runs(challenge, run_ids, by), "back in the queue"
    messages.success(request, f"{count} entr{pluralize(count, 'y is,ies are')} {outcome}.")
    return redirect("review" if "review" in request.POST else "programs", challenge.slug)
