"""The JSON endpoints of static/resumable-upload.js."""

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, JsonResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.views.decorators.http import require_POST

from challenge.access import get_authenticated_user
from challenge.forms.uploads import ChunkForm, UploadStartForm, clean_form
from challenge.models import ResumableUpload
from challenge.upload_limits import get_chunk_limit, limit_upload
from challenge.usecases import resumable_uploads


@require_POST
@login_required
def start_upload(request: HttpRequest) -> JsonResponse:
    user = get_authenticated_user(request)
    resumable_uploads.require_uploader(user)
    fields = clean_form(UploadStartForm(request.POST))
    return _serialize_upload(resumable_uploads.start_upload(user, **fields))


@require_POST
@login_required
@limit_upload(get_chunk_limit)
def upload_chunk(request: HttpRequest, upload_id: int) -> JsonResponse:
    user = get_authenticated_user(request)
    resumable_uploads.require_uploader(user)
    upload = get_object_or_404(user.uploads, pk=upload_id)
    fields = clean_form(ChunkForm(request.POST, request.FILES))
    resumable_uploads.write_chunk(upload, fields["offset"], fields["chunk"], fields["chunk"].size)
    return _serialize_upload(upload)


def _serialize_upload(upload: ResumableUpload) -> JsonResponse:
    return JsonResponse(
        {
            "id": upload.pk,
            "url": reverse("upload_chunk", args=[upload.pk]),
            "offset": upload.offset,
            "chunk_bytes": resumable_uploads.CHUNK_BYTES,
        }
    )
