from collections import defaultdict
from json import dumps
from typing import Any

from django.db import migrations


def split_records_by_entrant(apps: Any, schema_editor: Any) -> None:
    snapshots = apps.get_model("challenge", "Snapshot").objects
    frozen_entries = apps.get_model("challenge", "FrozenEntries")
    for pk in list(snapshots.values_list("pk", flat=True)):
        by_entrant = defaultdict(list)
        for record in snapshots.get(pk=pk).records:
            by_entrant[record["entrant"]].append(record)
        frozen_entries.objects.bulk_create(
            frozen_entries(snapshot_id=pk, entrant_id=entrant_id, records=dumps(records))
            for entrant_id, records in by_entrant.items()
        )
    snapshots.update(is_frozen=True)


class Migration(migrations.Migration):
    dependencies = [("challenge", "0016_stored_leaderboards")]

    operations = [migrations.RunPython(split_records_by_entrant, migrations.RunPython.noop)]
