from django.db import migrations, models

import challenge.storage


class Migration(migrations.Migration):
    dependencies = [
        ("challenge", "0019_entry_list_index"),
    ]

    operations = [
        migrations.AddField(
            model_name="datasetfiles",
            name="schema",
            field=models.FileField(default="", max_length=200, upload_to=""),
        ),
        migrations.AddField(
            model_name="datasetfiles",
            name="table_manifest",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="datasetfiles",
            name="targets",
            field=models.FileField(
                default="",
                max_length=200,
                storage=challenge.storage.get_secret_storage,
                upload_to="",
            ),
        ),
    ]
