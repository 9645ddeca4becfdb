"""Convert the arguments of stored jobs that create a challenge from tables."""

from typing import Any

from django.db import migrations


def convert_plans(apps: Any, schema_editor: Any) -> None:
    for job in apps.get_model("challenge", "Job").objects.filter(kind="create_challenge"):
        options = job.arguments["options"]
        if "shares" not in options:  # a recipe or a directory
            continue
        plans = []
        for key, plan in sorted(options["plans"].items(), key=lambda item: int(item[0])):
            plan["targets"], plan["group"] = [plan.pop("target")], plan["group"] or None
            plans.append(plan | {"parts": {"train": [int(key)]}, "shares": options["shares"]})
        job.arguments["options"] = {"plans": plans, "header_lines": options.get("header_lines", {})}
        job.save(update_fields=["arguments"])


class Migration(migrations.Migration):
    dependencies = [("challenge", "0023_wizard_draft")]
    # `restore` reverses this on an empty database only.
    operations = [migrations.RunPython(convert_plans, migrations.RunPython.noop)]
