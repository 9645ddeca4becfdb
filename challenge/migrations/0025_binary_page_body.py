from django.db import migrations, models

# The sweep then stores the pages again.
DISCARD_PAGES = [
    "DELETE FROM challenge_storedpage",
    "UPDATE challenge_leaderboardstate SET built_revision = -1",
]


class Migration(migrations.Migration):
    dependencies = [("challenge", "0024_wizard_jobs")]

    operations = [
        migrations.RunSQL([*DISCARD_PAGES], [*DISCARD_PAGES]),
        migrations.AlterField("storedpage", "body", models.BinaryField()),
    ]
