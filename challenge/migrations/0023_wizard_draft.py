import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("challenge", "0022_evaluation_slices"),
    ]

    operations = [
        migrations.AddField(
            model_name="wizardstate",
            name="challenge",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="wizard",
                to="challenge.challenge",
            ),
        ),
    ]
