"""Reuse the rows and stored files that an expensive fixture created in an earlier test."""

from copy import deepcopy
from datetime import timedelta

from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import storages
from django.core.management.color import no_style
from django.db import connection, transaction
from django.utils import timezone

from challenge.files.backups import APPS
from challenge.files.stored_files import list_referenced_files

# Restored timestamps are unchanged. This also rejects a snapshot made under another mocked time.
MAX_AGE = timedelta(seconds=15)
_snapshots = {}


def build_or_restore(key, build):
    """Return `build()`, or restore its earlier effects and return a deep copy of its result.

    `build` may change only the database and the storages. It always runs if a row exists.
    """
    models = [model for model in apps.get_models() if model._meta.app_label in APPS]
    if _has_rows(models):
        return build()
    snapshot = _snapshots.get(key)
    if snapshot and abs(timezone.now() - snapshot.started_at) < MAX_AGE:
        return snapshot.restore()
    started_at = timezone.now()
    result = build()
    _snapshots[key] = _Snapshot(models, started_at, result)
    return result


def _has_rows(models):
    with connection.cursor() as cursor:
        tests = (f"EXISTS (SELECT 1 FROM {model._meta.db_table})" for model in models)
        cursor.execute(f"SELECT {' OR '.join(tests)}")
        return cursor.fetchone()[0]


class _Snapshot:
    def __init__(self, models, started_at, result):
        self.started_at, self.result = started_at, deepcopy(result)
        self.rows, self.files = {}, {}
        with connection.cursor() as cursor:
            for model in models:
                cursor.execute(f"SELECT * FROM {model._meta.db_table}")
                if rows := cursor.fetchall():
                    self.rows[model] = rows
        for alias, name in list_referenced_files(models):
            self.files[alias, name] = None  # a derived file that a test may create
            if storages[alias].exists(name):
                with storages[alias].open(name) as file:
                    self.files[alias, name] = file.read()

    def restore(self):
        with transaction.atomic(), connection.cursor() as cursor:
            for model, rows in self.rows.items():
                placeholders = ", ".join(["%s"] * len(rows[0]))
                table = model._meta.db_table
                cursor.executemany(f"INSERT INTO {table} VALUES ({placeholders})", rows)
            for statement in connection.ops.sequence_reset_sql(no_style(), self.rows):
                cursor.execute(statement)
        for (alias, name), content in self.files.items():  # a test may have damaged any of them
            storages[alias].delete(name)
            if content is not None:
                storages[alias].save(name, ContentFile(content))
        return deepcopy(self.result)
