"""All entries as one zip, and the gradebook for Canvas or Moodle."""

from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.http import require_safe

from challenge import organizer_downloads
from challenge.access import Viewer
from challenge.errors import InvalidRequestError
from challenge.forms.gradebooks import LmsGradebookForm
from challenge.results.grading import GradingOptions
from challenge.views.helpers import require_organizer


@require_safe
@require_organizer
def download_entries(request: HttpRequest, viewer: Viewer) -> HttpResponseBase:
    return organizer_downloads.serve_entries(viewer.challenge)


@require_safe
@require_organizer
def download_lms_gradebook(request: HttpRequest, viewer: Viewer) -> HttpResponseBase:
    form = LmsGradebookForm(request.GET)
    if not form.is_valid():
        raise InvalidRequestError("Choose Canvas or Moodle, and give points and scores as numbers.")
    fields = form.cleaned_data
    options = GradingOptions(**{key: value for key, value in fields.items() if value is not None})
    return organizer_downloads.serve_gradebook(viewer, fields["split"], fields["format"], options)
