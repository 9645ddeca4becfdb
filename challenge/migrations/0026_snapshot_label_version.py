import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("challenge", "0025_binary_page_body"),
    ]

    operations = [
        migrations.AddField(
            model_name="snapshot",
            name="label_version",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="challenge.labelversion",
            ),
        ),
        migrations.AlterField(
            model_name="analysis",
            name="kind",
            field=models.CharField(
                choices=[
                    ("bootstrap", "Bootstrap"),
                    ("similarity", "Similarity"),
                    ("label_errors", "Label Errors"),
                ],
                max_length=12,
            ),
        ),
    ]
