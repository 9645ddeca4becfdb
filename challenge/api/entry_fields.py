"""API operations on the fields and attachments of an entry."""

from django.http import HttpRequest, HttpResponseBase
from ninja import Form, Router
from pydantic import BaseModel, Field

from challenge import downloads
from challenge.access import get_entry
from challenge.api.auth import OPTIONAL_TOKEN, TOKEN
from challenge.api.entries import EntryDetail, read_entry
from challenge.api.schemas import declare_download, declare_responses
from challenge.errors import InvalidRequestError
from challenge.forms.entry_fields import parse_field_inputs
from challenge.upload_limits import get_attachment_limit, limit_upload
from challenge.usecases.entries.field_edits import update_fields

router = Router(tags=["entries"], auth=TOKEN)
DOWNLOAD = declare_download("application/octet-stream")


class FieldOptions(BaseModel):
    fill_counted: bool = Field(
        False, description="Also give your other counted entries the values that they lack."
    )


@router.post(
    "/entries/{int:entry_id}/fields", response=declare_responses(EntryDetail), url_name="fields"
)
@limit_upload(get_attachment_limit)
def set_fields(request: HttpRequest, entry_id: int, form: Form[FieldOptions]) -> EntryDetail:
    """Send a form with a text or a file as `field.NAME` for each field to change.

    An empty text removes the value. 403: the entry is part of the published results.
    """
    viewer, entry = get_entry(request, entry_id)
    viewer.require_owner(entry)
    if not ((inputs := parse_field_inputs(request)) or form.fill_counted):
        raise InvalidRequestError("No field came with the request. Send form fields `field.NAME`.")
    update_fields(viewer, entry, inputs, form.fill_counted)
    return read_entry(request, entry_id)


@router.get(
    "/entries/{int:entry_id}/attachments/{slug:name}",
    url_name="attachment",
    auth=OPTIONAL_TOKEN["auth"],
    response=DOWNLOAD["response"],
    openapi_extra=DOWNLOAD["openapi_extra"] | OPTIONAL_TOKEN["openapi_extra"],
)
def download_attachment(request: HttpRequest, entry_id: int, name: str) -> HttpResponseBase:
    return downloads.serve_field_attachment(request, *get_entry(request, entry_id), name)
