"""Listing stored files and the rows that reference them."""

import logging
from collections.abc import Collection, Iterable, Iterator

from django.apps import apps
from django.core.files.storage import Storage, storages
from django.db.models import FileField, Model

from challenge.errors import GoneError
from challenge.models import DatasetFiles, Entry
from challenge.models.entries import PREDICTIONS_SUFFIX, STATISTICS_SUFFIX
from challenge.storage import UnreadableFileError

logger = logging.getLogger(__name__)
STORAGE_ALIASES = ("default", "secret")


def iter_file_fields(models: Iterable[type[Model]]) -> Iterator[tuple[str, type[Model], str]]:
    """Yield the storage alias, model and name of each FileField."""
    for model in models:
        for field in model._meta.fields:
            if isinstance(field, FileField):
                alias = "secret" if field.storage is storages["secret"] else "default"
                yield alias, model, field.name


def list_referenced_files(models: Collection[type[Model]]) -> set[tuple[str, str]]:
    """Includes each entry's stored predictions and statistics, which may not exist."""
    files: set[tuple[str, str]] = set()
    for model in models:
        if hasattr(model, "table_manifest"):
            manifests = model._default_manager.values_list("table_manifest", flat=True)
            listed = (file for manifest in manifests if manifest for file in manifest["files"])
            files.update(("default", file["stored_name"]) for file in listed)
    for storage, model, field in iter_file_fields(models):
        names = [name for name in model._default_manager.values_list(field, flat=True) if name]
        if model._meta.label == Entry._meta.label:  # `model` may be a migration's
            files.update(("secret", name + STATISTICS_SUFFIX) for name in names)
            names += [name + PREDICTIONS_SUFFIX for name in names]
        files.update((storage, name) for name in names)
    return files


def is_derived_file(name: str) -> bool:
    """Whether the file is recreated on demand, so that losing it loses no data."""
    return name.endswith((PREDICTIONS_SUFFIX, STATISTICS_SUFFIX))


def describe_stored_file(name: str) -> str:
    """The row that references the file, such as "entry 12"."""
    for _, model, field in iter_file_fields(apps.get_models()):
        match model._default_manager.filter(**{field: name}).first():
            case Entry() as entry:
                return f"entry {entry.pk}"
            case DatasetFiles() as file_set:
                return f"dataset {file_set}"
    for file_set in DatasetFiles.objects.all():
        if any(file.stored_name == name for file in file_set.manifest.files):
            return f"dataset {file_set}"
    return "an organizer's upload or export"


def report_unreadable_file(error: UnreadableFileError) -> GoneError:
    """Log `error`, and return one for users. It omits the name, which can hash secret labels."""
    logger.error("%s", error)
    message = (
        f"A stored file of {describe_stored_file(error.name)} is missing or unreadable. "
        "The site's operator can find its name in the server log and restore it from a backup."
    )
    return GoneError(message)


def walk_storage(storage: Storage, directory: str = "") -> Iterator[str]:
    try:
        directories, names = storage.listdir(directory)
    except FileNotFoundError:
        return
    yield from (directory + name for name in names)
    for name in directories:
        yield from walk_storage(storage, f"{directory}{name}/")
