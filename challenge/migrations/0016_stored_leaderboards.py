import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("challenge", "0015_resumable_uploads"),
    ]

    operations = [
        migrations.CreateModel(
            name="LeaderboardState",
            fields=[
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=10,
                    ),
                ),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
                (
                    "challenge",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="leaderboard_state",
                        serialize=False,
                        to="challenge.challenge",
                    ),
                ),
                ("requested_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("built_revision", models.BigIntegerField(default=-1)),
                ("rules_revision", models.BigIntegerField(default=0)),
                ("values_revision", models.BigIntegerField(default=0)),
                ("values_hash", models.CharField(blank=True, max_length=64)),
                ("window_hash", models.CharField(blank=True, max_length=64)),
                ("closes", models.DateTimeField(null=True)),
                ("samples", models.JSONField(null=True)),
                ("bootstrap", models.JSONField(null=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="analysis",
            name="is_materialized",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="snapshot",
            name="entries_fingerprint",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="snapshot",
            name="is_frozen",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="snapshot",
            name="is_materialized",
            field=models.BooleanField(default=False),
        ),
        migrations.CreateModel(
            name="EntrantTotals",
            fields=[
                (
                    "entrant",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="totals",
                        serialize=False,
                        to="challenge.entrant",
                    ),
                ),
                ("revision", models.BigIntegerField()),
                ("scored_count", models.PositiveIntegerField()),
                ("competing_count", models.PositiveIntegerField()),
                ("complete_count", models.PositiveIntegerField()),
                ("counted_count", models.PositiveIntegerField()),
                (
                    "challenge",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="entrant_totals",
                        to="challenge.challenge",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="EntryUncertainty",
            fields=[
                (
                    "entry",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="challenge.entry",
                    ),
                ),
                ("content", models.TextField()),
                (
                    "challenge",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="challenge.challenge",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Score",
            fields=[
                (
                    "entry",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="challenge.entry",
                    ),
                ),
                ("kind", models.CharField(max_length=20)),
                ("complete", models.BooleanField()),
                ("counted", models.BooleanField()),
                ("content", models.TextField()),
                (
                    "challenge",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="scores",
                        to="challenge.challenge",
                    ),
                ),
                (
                    "entrant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="challenge.entrant",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FrozenEntries",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("entrant_id", models.BigIntegerField()),
                ("records", models.TextField()),
                (
                    "snapshot",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="frozen_entries",
                        to="challenge.snapshot",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("snapshot", "entrant_id"), name="frozen_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="MilestoneRow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("track", models.CharField(max_length=40)),
                ("index", models.PositiveIntegerField()),
                ("rank", models.PositiveIntegerField(null=True)),
                ("entrant_id", models.BigIntegerField()),
                ("entry_id", models.BigIntegerField()),
                ("score", models.FloatField(null=True)),
                ("results", models.JSONField()),
                (
                    "snapshot",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="milestone_rows",
                        to="challenge.snapshot",
                    ),
                ),
            ],
            options={
                "ordering": ["index"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("snapshot", "track", "index"), name="one_milestone_row"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="RankingInput",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("split", models.CharField(max_length=10)),
                ("listed", models.BinaryField()),
                ("uncounted_losses", models.BinaryField()),
                (
                    "challenge",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="challenge.challenge",
                    ),
                ),
                (
                    "entrant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="challenge.entrant",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("challenge", "split", "entrant"), name="one_ranking_input"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="StoredPage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("split", models.CharField(max_length=10)),
                ("track", models.CharField(max_length=40)),
                ("entries", models.CharField(max_length=4)),
                ("revision", models.BigIntegerField()),
                ("row_count", models.PositiveIntegerField()),
                ("offsets", models.BinaryField()),
                ("items", models.TextField()),
                (
                    "challenge",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="challenge.challenge",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("challenge", "split", "track", "entries"), name="one_stored_page"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="StoredTable",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("split", models.CharField(max_length=10)),
                ("track", models.CharField(max_length=40)),
                ("dataset", models.CharField(blank=True, max_length=40)),
                ("revision", models.BigIntegerField()),
                ("rows", models.BinaryField()),
                (
                    "challenge",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="challenge.challenge",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("challenge", "split", "track", "dataset"), name="one_stored_table"
                    )
                ],
            },
        ),
    ]
