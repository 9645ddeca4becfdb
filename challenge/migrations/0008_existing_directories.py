"""Give each challenge that was never edited on the site its current state as the merge base.

For any other, the directory's earlier state is unknown, so its next load asks about each difference.
"""

from typing import Any

from django.db import migrations

EDIT_PATTERN = r"^(Created the challenge|Changed:|Uploaded corrected labels|Replaced the labels)"


def record_unedited_challenges(apps: Any, schema_editor: Any) -> None:
    actions = apps.get_model("challenge", "Action").objects
    edited = actions.filter(text__regex=EDIT_PATTERN).exclude(actor="(site)").values("challenge")
    challenges = apps.get_model("challenge", "Challenge").objects.filter(published_at=None)
    for challenge in challenges.exclude(pk__in=edited):
        bundles = challenge.editions.latest("pk").bundles  # also if it awaits review
        apps.get_model("challenge", "LoadedDirectory").objects.create(
            challenge=challenge,
            settings=challenge.settings,
            pages=challenge.pages,
            files=list(bundles.values_list("download", "secret")),
        )


class Migration(migrations.Migration):
    dependencies = [("challenge", "0007_loaded_directory")]

    operations = [migrations.RunPython(record_unedited_challenges, migrations.RunPython.noop)]
