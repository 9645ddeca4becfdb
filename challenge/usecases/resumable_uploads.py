"""Organizers' files, uploaded in chunks that survive a dropped connection or a reload."""

from datetime import datetime
from typing import IO, cast
from uuid import uuid4

from django.template.defaultfilters import filesizeformat
from django.utils import timezone

from challenge.errors import (
    ForbiddenError,
    GoneError,
    InvalidRequestError,
    OverLimitError,
    TooLargeError,
)
from challenge.models import Membership, ResumableUpload, User
from challenge.storage import MissingPartsError, StorageBackend, get_secret_storage

CHUNK_BYTES = 8 * 2**20  # S3 takes at most 10,000 parts, of at least 5 MiB
MAX_FILE_BYTES = 64 * 2**30
MAX_UPLOAD_COUNT = 1000  # of one user, until a form uses them
EXPIRED_MESSAGE = "The upload has expired, or was already used. Choose the file again."


def can_upload_files(user: User) -> bool:
    is_organizer = user.memberships.filter(role=Membership.Role.ORGANIZER).exists
    return user.is_superuser or user.can_create_challenges or is_organizer()


def require_uploader(user: User) -> None:
    if not can_upload_files(user):
        raise ForbiddenError("Only organizers can upload data files.")


def start_upload(owner: User, name: str, size: int, fingerprint: str) -> ResumableUpload:
    """Return the owner's earlier upload of the same file, or else a new one."""
    identity = {"name": name, "size": size, "fingerprint": fingerprint}
    if earlier := owner.uploads.filter(**identity).first():
        return earlier
    if size == 0:
        raise InvalidRequestError(f"{name} is empty.")
    if size > MAX_FILE_BYTES:
        raise TooLargeError(f"{name} exceeds the limit of {filesizeformat(MAX_FILE_BYTES)}.")
    if owner.uploads.count() >= MAX_UPLOAD_COUNT:
        raise OverLimitError(
            f"You have {MAX_UPLOAD_COUNT} unused uploads. They expire in two days."
        )
    stored_name = f"uploads/{uuid4().hex}"
    multipart_id = _get_storage().start_multipart(stored_name, size)
    return owner.uploads.create(**identity, stored_name=stored_name, multipart_id=multipart_id)


def write_chunk(upload: ResumableUpload, offset: int, chunk: IO[bytes], chunk_size: int) -> None:
    """Store `chunk` if it is the next one. Either way, `upload.offset` is then the next needed."""
    if offset != upload.offset or offset == upload.size:
        return
    if chunk_size != (expected_size := min(CHUNK_BYTES, upload.size - offset)):
        message = f"The chunk at offset {offset} has {chunk_size} bytes, and needs {expected_size}."
        raise InvalidRequestError(message)
    try:
        _get_storage().write_part(
            upload.stored_name, upload.multipart_id, offset // CHUNK_BYTES, offset, chunk
        )
    except MissingPartsError:
        delete_upload(upload)
        raise GoneError(EXPIRED_MESSAGE) from None
    upload.offset += chunk_size
    row = ResumableUpload.objects.filter(pk=upload.pk, offset=offset)  # a retry may have overtaken
    row.update(offset=upload.offset, updated_at=timezone.now())


def finish_upload(owner: User, upload_id: str) -> ResumableUpload:
    """Make the owner's complete upload readable as `stored_name`."""
    is_id = upload_id.isdecimal() and len(upload_id) < 19
    if not (upload := owner.uploads.filter(pk=upload_id).first() if is_id else None):
        raise InvalidRequestError(EXPIRED_MESSAGE)
    if upload.offset < upload.size:
        raise InvalidRequestError(f"{upload.name} is incomplete. Choose it again to resume.")
    try:
        _get_storage().finish_multipart(upload.stored_name, upload.multipart_id)
    except MissingPartsError:
        delete_upload(upload)
        raise InvalidRequestError(EXPIRED_MESSAGE) from None
    return upload


def delete_upload(upload: ResumableUpload) -> None:
    _get_storage().abort_multipart(upload.stored_name, upload.multipart_id)
    upload.delete()


def delete_abandoned_uploads(cutoff: datetime) -> None:
    for upload in ResumableUpload.objects.filter(updated_at__lt=cutoff):
        delete_upload(upload)


def _get_storage() -> StorageBackend:
    return cast(StorageBackend, get_secret_storage())
