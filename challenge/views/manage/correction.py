"""Label corrections: download the labels, upload changes, preview, then apply or discard."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from challenge.access import Viewer, get_authenticated_user
from challenge.downloads import serve_zip
from challenge.errors import InvalidRequestError
from challenge.files import dataset_files
from challenge.files.phase_directories import iter_whole_directory
from challenge.forms.corrections import RowCorrectionsForm
from challenge.models import CorrectionPreview, LabelVersion, Status
from challenge.queue.jobs import filter_jobs, get_unfinished_job
from challenge.results.label_changes import find_label_changes, preview_label_changes
from challenge.results.program_changes import describe_correction, list_changed_files
from challenge.results.rank_changes import COMPARISONS_ADAPTER
from challenge.upload_limits import get_data_limit, limit_upload
from challenge.usecases.corrections import label_uploads, rescoring
from challenge.usecases.staging import MAX_FILE_BYTES
from challenge.views.helpers import (
    add_errors_to_form,
    paginate_items,
    render_page,
    require_organizer,
)


@require_organizer
@limit_upload(get_data_limit)
def show_correction(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    challenge, user = viewer.challenge, get_authenticated_user(request)
    files, upload_ids = request.FILES.getlist("file"), request.POST.getlist("upload")
    if files or upload_ids:
        return redirect(
            label_uploads.start_correction(challenge, user, files, upload_ids=upload_ids)
        )
    form = RowCorrectionsForm(challenge, request.POST or None)
    if form.is_valid():
        with add_errors_to_form(form):
            return redirect(label_uploads.start_correction(challenge, user, **form.cleaned_data))

    # Query in this order: the import job creates the version and starts rescoring before it ends.
    job = get_unfinished_job(challenge, label_uploads.import_correction)
    label_version = rescoring.get_pending_version(challenge)
    if label_version and not job:
        job = get_unfinished_job(challenge, rescoring.rescore_entries, rescoring.delete_version)
    if label_version and not (job or form.errors):
        return _render_preview(request, viewer, label_version)
    last_job = filter_jobs(challenge, label_uploads.import_correction).last()
    if last_job and last_job.status == Status.FAILED and last_job.arguments["rows"]:
        form.initial |= last_job.arguments
    context = {"form": form, "job": job, "last_job": last_job, "max_bytes": MAX_FILE_BYTES}
    return render_page(request, viewer, "manage/correction", label_version=label_version, **context)


@require_POST
@require_organizer
def resolve_correction(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    label_version = rescoring.get_pending_version(viewer.challenge)
    if not label_version or str(label_version.pk) != request.POST.get("label_version"):
        raise InvalidRequestError("That correction has been applied, discarded or replaced.")
    if "rescore" in request.POST:
        rescoring.restart_rescoring(viewer.challenge, viewer.user)
        return redirect("correction", viewer.challenge.slug)
    if "apply" in request.POST:
        rescoring.apply_correction(viewer.challenge, viewer.user)
        messages.success(request, "The correction is applied. Consider announcing that.")
    elif job := rescoring.discard_correction(viewer.challenge, viewer.user):
        return redirect(job)
    else:
        messages.success(request, "The correction is discarded. Nothing has changed.")
    return redirect("manage", viewer.challenge.slug)


@require_safe
@require_organizer
def download_directory(request: HttpRequest, viewer: Viewer) -> StreamingHttpResponse:
    """With all phases, unless the parameter `only_phase` is present."""
    challenge = viewer.challenge
    if "only_phase" in request.GET:
        files = dataset_files.iter_challenge_files(challenge, challenge.file_sets)
        return serve_zip(files, f"{challenge.slug}-folder.zip")
    return serve_zip(iter_whole_directory(challenge), f"{challenge.spec.slug}-folder.zip")


@require_safe
@require_organizer
def download_labels(request: HttpRequest, viewer: Viewer) -> StreamingHttpResponse:
    current = viewer.challenge.file_sets
    files = (file for each in current for file in dataset_files.iter_label_files(each, each.track))
    return serve_zip(files, f"{viewer.challenge.slug}-secret-labels.zip")


def _render_preview(request: HttpRequest, viewer: Viewer, version: LabelVersion) -> HttpResponse:
    changes = list(find_label_changes(viewer.challenge, version))
    page = paginate_items(request, range(sum(len(each.rows) for each in changes)))
    stored = CorrectionPreview.objects.filter(pk=version.pk).first()
    tables = COMPARISONS_ADAPTER.validate_python(stored.tables) if stored else []
    later = version.evaluations.filter(pk__gt=stored.last_evaluation_id) if stored else None
    files = list_changed_files(viewer.challenge, version)
    context = {
        "label_version": version,
        "files": files,
        "public_description": describe_correction(files),
        "page": page,
        "previews": list(preview_label_changes(changes, page.start_index() - 1, page.end_index())),
        "has_ranks": bool(tables),
        "changed_tables": [table for table in tables if table.has_changes],
        "rescore_job": filter_jobs(viewer.challenge, rescoring.rescore_entries).last(),
        "compared_at": stored and stored.created_at,
        "later_entry_count": 0 if later is None else later.count(),
    }
    return render_page(request, viewer, "manage/correction_preview", **context)
