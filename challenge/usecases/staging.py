"""Organizers' uploads, held in the secret storage between a page and the job that uses them."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, Any, cast
from uuid import uuid4

from django.core.files import File
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from challenge.errors import InvalidRequestError
from challenge.models import StagedFile, User, WizardState
from challenge.models.queue import UNFINISHED
from challenge.storage import StorageBackend
from challenge.usecases import resumable_uploads
from client.errors import InputError

MAX_UPLOAD_BYTES = 2**30  # of tables or a zip, in one request
MAX_FILE_BYTES = resumable_uploads.MAX_FILE_BYTES
RETENTION_PERIOD = timedelta(days=2)


def stage_file(upload: File, **fields: Any) -> StagedFile:
    staged = StagedFile(name=upload.name or "upload", **fields)
    staged.file.save(f"staged/{uuid4().hex}", upload)
    return staged


def stage_uploads(
    owner: User, files: Sequence[File], upload_ids: Sequence[str], **fields: Any
) -> list[StagedFile]:
    """Stage a form's files, and the resumable uploads that its "upload" fields name."""
    uploads = [resumable_uploads.finish_upload(owner, each) for each in dict.fromkeys(upload_ids)]
    staged = [StagedFile(name=each.name, file=each.stored_name, **fields) for each in uploads]
    with transaction.atomic():
        deleted_count, _ = owner.uploads.filter(pk__in=[each.pk for each in uploads]).delete()
        if deleted_count != len(uploads):  # a concurrent request has staged one
            raise InvalidRequestError(resumable_uploads.EXPIRED_MESSAGE)
        StagedFile.objects.bulk_create(staged)
    return staged + [stage_file(file, **fields) for file in files]


def open_staged_file(staged: StagedFile) -> IO[bytes]:
    """A seekable file that transfers only the bytes that are read."""
    return cast(StorageBackend, staged.file.storage).open_seekable(str(staged.file)).file


def copy_staged_file(directory: Path, staged: StagedFile) -> Path:
    """A read-only copy or hard link, under the original name, which error messages quote."""
    path = directory / str(staged.pk) / Path(staged.name).name[-60:]
    path.parent.mkdir()
    with suppress(NotImplementedError, OSError):  # on S3, or on another file system
        path.hardlink_to(staged.file.path)
        path.touch()  # the cleanup of orphaned files judges further links by this time
        return path
    with open_staged_file(staged) as source, path.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return path


@contextmanager
def consume_staged_files(files: Sequence[StagedFile]) -> Iterator[None]:
    """For a job: delete `files` on exit, except after an error for which the job is retried."""
    try:
        yield
    except InputError:
        delete_staged_files(files)
        raise
    delete_staged_files(files)


def delete_staged_files(files: Iterable[StagedFile]) -> None:
    for staged in list(files):
        staged.file.delete(save=False)
        staged.delete()


def delete_wizard_state(wizard: WizardState) -> None:
    delete_staged_files(wizard.files.all())
    wizard.delete()


def delete_expired_uploads() -> None:
    """Files that an unfinished job may need are kept, however long the site was down."""
    cutoff = timezone.now() - RETENTION_PERIOD
    resumable_uploads.delete_abandoned_uploads(cutoff)
    stale_wizards = WizardState.objects.filter(updated_at__lt=cutoff).filter(
        Q(challenge=None) | Q(challenge__settings__access__draft=False)  # a draft can be rebuilt
    )
    for wizard in stale_wizards.exclude(job__status__in=UNFINISHED):
        delete_wizard_state(wizard)
    stale_files = StagedFile.objects.filter(wizard=None, created_at__lt=cutoff)
    delete_staged_files(stale_files.exclude(challenge__jobs__status__in=UNFINISHED))
