"""The images of a challenge: uploading, deleting, and choosing the logo and the banner."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from challenge.access import Viewer
from challenge.forms.images import BrandingForm, ImageUploadForm
from challenge.upload_limits import get_image_limit, limit_upload
from challenge.usecases.challenges import images
from challenge.usecases.challenges.editing import configure_challenge
from challenge.usecases.changes import lock_challenge
from challenge.views.helpers import add_errors_to_form, render_page, require_organizer


@require_organizer
@limit_upload(get_image_limit)
def edit_images(request: HttpRequest, viewer: Viewer) -> HttpResponse:
    """The page editor uploads with htmx, so that its unsaved text stays."""
    challenge, is_fragment = viewer.challenge, "HX-Request" in request.headers
    context = get_image_context(viewer)
    branding_form = BrandingForm(challenge, request.POST if "branding" in request.POST else None)
    if "delete" in request.POST:
        images.delete_image(challenge, viewer.user, request.POST["delete"].replace("\0", ""))
        return redirect(request.path)
    if branding_form.is_valid():
        choices = {key: name or None for key, name in branding_form.cleaned_data.items()}
        with lock_challenge(challenge.root_id) as root:
            configure_challenge(root, viewer.user, root.spec.model_copy(update=choices))
        messages.success(request, "Saved.")
        return redirect(request.path)
    if request.method == "POST" and not branding_form.is_bound:
        form = ImageUploadForm(request.POST, request.FILES)
        if form.is_valid():
            with add_errors_to_form(form):
                file = form.cleaned_data["image"]
                images.upload_image(challenge, viewer.user, file.name, file.read())
        if form.errors:
            context["upload_form"] = form
        elif not is_fragment:
            return redirect(request.path)
    template = "manage/settings/image_picker" if is_fragment else "manage/images"
    return render_page(request, viewer, template, branding_form=branding_form, **context)


def get_image_context(viewer: Viewer) -> dict[str, Any]:
    stored = viewer.challenge.root.images.defer("content")
    return {"images": stored, "upload_form": ImageUploadForm()}
