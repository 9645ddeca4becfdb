import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("challenge", "0010_job_names"),
    ]

    operations = [
        migrations.CreateModel(
            name="CorrectionPreview",
            fields=[
                (
                    "label_version",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="challenge.labelversion",
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("last_evaluation_id", models.PositiveBigIntegerField()),
                ("tables", models.JSONField()),
            ],
        ),
        migrations.AddField(
            model_name="entry",
            name="parser_version",
            field=models.PositiveSmallIntegerField(default=1),
        ),
    ]
