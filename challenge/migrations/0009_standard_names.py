from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("challenge", "0008_existing_directories")]

    operations = [
        migrations.RemoveConstraint("bundle", "one_bundle"),
        migrations.RemoveConstraint("evaluation", "scored_once"),
        migrations.RenameModel("Action", "AuditLogEntry"),
        migrations.RenameModel("Bundle", "DatasetFiles"),
        migrations.RenameModel("Edition", "LabelVersion"),
        migrations.RenameModel("Setup", "WizardState"),
        *(
            migrations.RenameField(model, old_name, new_name)
            for model, old_name, new_name in [
                ("analysis", "basis", "input_hash"),
                ("challenge", "overhaul", "generation"),
                ("challenge", "edition", "label_version"),
                ("datasetfiles", "edition", "label_version"),
                ("entrant", "extra_tries", "extra_quota"),
                ("entry", "edition", "label_version"),
                ("entry", "used_extra_try", "used_extra_quota"),
                ("evaluation", "edition", "label_version"),
                ("job", "function", "kind"),
                ("launchcheck", "basis", "input_hash"),
                ("snapshot", "places_published", "ranks_published"),
                ("stagedfile", "setup", "wizard"),
                ("wizardstate", "touched_at", "updated_at"),
            ]
        ),
        *(
            migrations.AlterField(
                model, field, models.ForeignKey(to, models.CASCADE, related_name=name)
            )
            for model, field, to, name in [
                ("auditlogentry", "challenge", "challenge.challenge", "audit_log"),
                ("datasetfiles", "label_version", "challenge.labelversion", "file_sets"),
                ("wizardstate", "owner", "challenge.user", "wizards"),
            ]
        ),
        migrations.AlterField(
            "labelversion",
            "challenge",
            models.ForeignKey("challenge.challenge", models.CASCADE, related_name="label_versions"),
        ),
        migrations.AlterField(
            "wizardstate",
            "kind",
            models.CharField(
                choices=[("tables", "Tables"), ("folder", "Directory"), ("recipe", "Recipe")],
                max_length=10,
            ),
        ),
        migrations.AddConstraint(
            "datasetfiles",
            models.UniqueConstraint(
                fields=("label_version", "track", "dataset"), name="one_file_set"
            ),
        ),
        migrations.AddConstraint(
            "evaluation",
            models.UniqueConstraint(fields=("entry", "label_version"), name="scored_once"),
        ),
    ]
