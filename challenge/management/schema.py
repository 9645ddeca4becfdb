"""The schema of an empty database, created from the models: the migrations take many seconds."""

from django.apps import apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder


def create_schema() -> None:
    """Create every table and record every migration as applied, in one transaction."""
    with connection.schema_editor() as editor:
        for model in apps.get_models():
            editor.create_model(model)
        record_all_migrations()


def record_all_migrations() -> None:
    recorder = MigrationRecorder(connection)
    recorder.ensure_schema()
    recorder.migration_qs.bulk_create(
        recorder.Migration(app=app, name=name)
        for app, name in sorted(MigrationLoader(None).disk_migrations)
    )
