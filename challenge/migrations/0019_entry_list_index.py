from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("challenge", "0018_remove_snapshot_records"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="entry",
            name="challenge_e_challen_d48749_idx",
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                fields=["challenge", "status", "received_at", "id", "entrant"],
                name="challenge_e_challen_72f13b_idx",
            ),
        ),
        migrations.RemoveField(
            model_name="entry",
            name="revision",
        ),
    ]
