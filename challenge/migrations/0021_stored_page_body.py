from typing import Any

from django.db import migrations, models


def prepare_pages(apps: Any, schema_editor: Any) -> None:
    """Decompressing a page would take longer than the rest of its request."""
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute("ALTER TABLE challenge_storedpage ALTER body SET STORAGE EXTERNAL")
    schema_editor.execute("DELETE FROM challenge_storedpage")


class Migration(migrations.Migration):
    dependencies = [("challenge", "0020_table_datasets")]

    operations = [
        migrations.AddField(
            "leaderboardstate", "order_revision", models.BigIntegerField(default=0)
        ),
        migrations.AddField(
            "leaderboardstate", "order_hash", models.CharField(blank=True, max_length=64)
        ),
        migrations.RenameField("storedpage", "items", "body"),
        migrations.RunPython(prepare_pages, migrations.RunPython.noop),
    ]
