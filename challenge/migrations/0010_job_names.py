"""Replace each job's dotted path with its registered name, and rename its arguments."""

from typing import Any

from django.db import migrations

NAMES_BY_PATH = {
    "mail.send": "send_mail",
    "corrections.rescore": "rescore_entries",
    "relabelling.correct": "import_correction",
    "exports.export_and_keep": "export_archive",
    "baselines.train_and_enter": "train_baseline",
    "uncertainty.resample_ranking": "compute_bootstrap",
    "similarity.compare_entries": "compare_entries",
    "launch.run_check": "check_launch",
    "setups.make_challenge": "create_challenge",
}


NEW_ARGUMENT_NAMES = {
    "letters": "messages",
    "setup_id": "wizard_id",
    "chosen": "overrides",
    "how": "options",
}


def rename_jobs(apps: Any, schema_editor: Any) -> None:
    jobs = apps.get_model("challenge", "Job").objects
    for path, name in NAMES_BY_PATH.items():
        jobs.filter(kind=f"challenge.usecases.{path}").update(kind=name)
    for pk, arguments in list(jobs.values_list("pk", "arguments")):
        renamed = {NEW_ARGUMENT_NAMES.get(key, key): value for key, value in arguments.items()}
        if renamed != arguments:
            jobs.filter(pk=pk).update(arguments=renamed)


class Migration(migrations.Migration):
    dependencies = [("challenge", "0009_standard_names")]
    # `restore` reverses this on an empty database only.
    operations = [migrations.RunPython(rename_jobs, migrations.RunPython.noop)]
