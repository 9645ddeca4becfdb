"""Backup and restore: one zip with database-independent rows and the files that they reference.

Rows are read and written through the migrations' own models, so a later release restores a backup
at the schema that it was made with, and then migrates it.
"""

import base64
import io
import json
import tempfile
import zipfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import batched
from pathlib import Path

from django.apps import apps as installed_apps
from django.core.files import File
from django.core.files.storage import storages
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import JSONField, Model

from challenge.connections import open_read_transaction
from challenge.durability import sync_paths
from challenge.errors import InvalidRequestError, is_outage
from challenge.files.stored_files import (
    describe_stored_file,
    is_derived_file,
    list_referenced_files,
)
from challenge.files.zips import build_file_member
from client.errors import FileError
from client.progress import Progress
from client.zips import Member, build_member, write_zip

FORMAT_VERSION = 1
APPS = ("challenge", "account", "socialaccount")  # sessions and rate limits are excluded
MISSING_FILES_MEMBER = "missing.json"  # present only if some file could not be read
MigrationKey = tuple[str, str]
FileKey = tuple[str, str]  # storage alias and name


def write_backup(target: Path, progress: Progress) -> set[FileKey]:
    """Write all rows and all readable files, and return the files that could not be read.

    Safe while the site runs: rows come from one snapshot, and stored files never change.
    """
    if target.exists():
        raise FileError(str(target), "This path already exists. Name a new file.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".heldout-") as directory:
        temporary_path = Path(directory, "backup.zip")
        temporary_path.touch(0o600)
        missing_files: set[FileKey] = set()
        while True:
            with closing(_iter_members(missing_files, progress)) as members:
                write_zip(temporary_path, members, level=1)
            # A file that is no longer referenced was deleted with its row after the snapshot.
            if missing_files <= list_referenced_files(installed_apps.get_models()):
                break
        sync_paths(temporary_path)
        temporary_path.rename(target)
    return missing_files


def restore_backup(source: Path, progress: Progress) -> set[FileKey]:
    """Returns the files that were already missing when the backup was written."""
    executor = MigrationExecutor(connection)
    _require_empty_site(executor)
    try:
        with zipfile.ZipFile(source) as archive:
            manifest = json.loads(archive.read("backup.json"))
            nodes = [(app, name) for app, name in manifest["migrations"]]
            is_newer = not set(nodes) <= set(executor.loader.graph.nodes)
            if manifest["format"] > FORMAT_VERSION or is_newer:
                raise FileError(str(source), "A later release made this. Upgrade heldout.")
            if archive.testzip():
                raise zipfile.BadZipFile
            for node in nodes:  # one at a time: each app may migrate forwards or backwards
                MigrationExecutor(connection).migrate([node])
            return _load_archive(archive, _list_models(executor, nodes), progress)
    except zipfile.BadZipFile, KeyError:
        raise FileError(str(source), "This is damaged, or not a heldout backup.") from None


def format_missing_files(missing_files: set[FileKey]) -> str:
    """One line per file, with its path under the data directory or the bucket's prefix."""
    directories = {"default": "files", "secret": "secret"}
    return "\n".join(
        f"  {directories[storage]}/{name} ({describe_stored_file(name)})"
        for storage, name in sorted(missing_files)
    )


def _iter_members(missing_files: set[FileKey], progress: Progress) -> Generator[Member]:
    """Replaces the content of `missing_files` with the files that could not be read."""
    missing_files.clear()
    executor = MigrationExecutor(connection)
    nodes = [node for node in executor.loader.graph.leaf_nodes() if node[0] in APPS]
    models = _list_models(executor, nodes)
    manifest = {"format": FORMAT_VERSION, "migrations": nodes}
    yield build_member("backup.json", json.dumps(manifest).encode())
    progress("Reading the database", 0)
    with open_read_transaction():
        for model in models:
            with tempfile.TemporaryFile() as table:
                for row in model._default_manager.values().iterator():
                    table.write(json.dumps(row, default=_encode_value).encode() + b"\n")
                yield build_file_member(_get_member_name(model), table)
        files = sorted(list_referenced_files(models))
    for index, (storage, name) in enumerate(files):
        progress("Copying files", index / len(files))
        try:
            with storages[storage].open(name) as file:
                while file.read(2**20):  # a read error in `write_zip` would abort the backup
                    pass
                yield build_file_member(f"files/{storage}/{name}", file)
        except OSError as error:
            if is_outage(error):
                raise
            if not is_derived_file(name):
                missing_files.add((storage, name))
    if missing_files:
        yield build_member(MISSING_FILES_MEMBER, json.dumps(sorted(missing_files)).encode())


def _encode_value(value: object) -> str:
    """In the form that the field's `to_python` reads."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def _load_archive(
    archive: zipfile.ZipFile, models: list[type[Model]], progress: Progress
) -> set[FileKey]:
    missing_files: set[FileKey] = set()
    if MISSING_FILES_MEMBER in archive.namelist():
        missing_files = set(map(tuple, json.loads(archive.read(MISSING_FILES_MEMBER))))
    with transaction.atomic():
        progress("Writing the database", 0)
        for model in models:
            model._default_manager.all()._raw_delete(connection.alias)  # the unused operator
            with archive.open(_get_member_name(model)) as member:
                rows = _parse_rows(model, io.TextIOWrapper(member, "utf-8"))
                for batch in batched(rows, 1000, strict=False):
                    model._default_manager.bulk_create(batch)
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), models):
                cursor.execute(statement)
        files = sorted(list_referenced_files(models) - missing_files)
        members = set(archive.namelist())
        for index, (storage, name) in enumerate(files):
            progress("Copying files", index / len(files))
            if is_derived_file(name) and f"files/{storage}/{name}" not in members:
                continue
            with archive.open(f"files/{storage}/{name}") as member:
                storages[storage].delete(name)  # may remain from an interrupted restore
                storages[storage].save(name, File(member))
    return missing_files


def _parse_rows(model: type[Model], lines: Iterable[str]) -> Iterator[Model]:
    fields = {field.attname: field for field in model._meta.fields}
    for field in fields.values():  # only on the migration's model, to preserve stored timestamps
        vars(field).update(auto_now=False, auto_now_add=False)
    typed_names = [name for name, field in fields.items() if not isinstance(field, JSONField)]
    for row in map(json.loads, lines):
        yield model(**row | {name: fields[name].to_python(row[name]) for name in typed_names})


def _require_empty_site(executor: MigrationExecutor) -> None:
    """Empty means no challenge, and no account but the operator's that `serve` makes."""
    applied = [node for node in executor.loader.applied_migrations if node[0] == "challenge"]
    if not applied:
        return
    apps = executor.loader.project_state(max(applied)).apps
    accounts = apps.get_model("challenge", "User").objects
    unused_operator = {"is_superuser": True, "last_login": None}
    has_users = accounts.exclude(**unused_operator).exists()
    if has_users or apps.get_model("challenge", "Challenge").objects.exists():
        message = "This site has data, and restore overwrites nothing. Use a new data directory"
        raise InvalidRequestError(f"{message} (HELDOUT_DATA), and database and bucket if set.")


def _list_models(executor: MigrationExecutor, nodes: list[MigrationKey]) -> list[type[Model]]:
    apps = executor.loader.project_state(nodes).apps
    return [model for model in apps.get_models() if model._meta.app_label in APPS]


def _get_member_name(model: type[Model]) -> str:
    return f"rows/{model._meta.label_lower}.jsonl"
