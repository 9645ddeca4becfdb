"""Historical records: the audit log, fingerprints, snapshots and analyses."""

from functools import cached_property

from django.db import models
from django.utils import timezone

from challenge.models.challenges import Challenge, LabelVersion
from datasets.rules import build_ranking_rules
from datasets.spec import ChallengeSpec
from scoring.standings import RankingRules


class AuditLogEntry(models.Model):
    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="audit_log")
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=150)  # a name, which outlives the account
    text = models.TextField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.text


class Fingerprint(models.Model):
    """Salted hashes of the secret labels and of the rules. A change to either adds a row."""

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="fingerprints")
    at = models.DateTimeField(default=timezone.now)
    labels = models.CharField(max_length=64)
    rules = models.CharField(max_length=64)
    change = models.TextField(blank=True)  # public

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.labels[:8]} {self.rules[:8]}"


class Snapshot(models.Model):
    """A frozen ranking on the final split. Read only through challenge.results."""

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="snapshots")
    at = models.DateTimeField()
    is_final = models.BooleanField()
    # The rules and labels in use at its creation. Without a label version, the current one applies.
    settings = models.JSONField()
    label_version = models.ForeignKey(LabelVersion, models.SET_NULL, null=True, related_name="+")
    is_frozen = models.BooleanField(default=False)  # all its `FrozenEntries` are stored
    # What pages show is stored too: a milestone's rows, or the final ranking's fingerprint.
    is_materialized = models.BooleanField(default=False)
    entries_fingerprint = models.CharField(max_length=64, blank=True)
    ranks_published = models.BooleanField(default=False)

    class Meta:
        ordering = ["at"]
        constraints = [
            models.UniqueConstraint(name="one_snapshot", fields=["challenge", "at", "is_final"]),
            models.UniqueConstraint(
                name="one_final_snapshot", fields=["challenge"], condition=models.Q(is_final=True)
            ),
        ]

    def __str__(self) -> str:
        return "final ranking" if self.is_final else f"milestone of {self.at:%Y-%m-%d %H:%M} UTC"

    @cached_property
    def scheme(self) -> RankingRules:
        return build_ranking_rules(ChallengeSpec.model_validate(self.settings))


class FrozenEntries(models.Model):
    """The inputs of a snapshot's ranking from one entrant. They outlive deleted entries."""

    snapshot = models.ForeignKey(
        Snapshot, models.CASCADE, related_name="frozen_entries", db_index=False
    )
    entrant_id = models.BigIntegerField()
    records = models.TextField()  # a list of `ScoredEntry`, as JSON

    class Meta:
        constraints = [
            models.UniqueConstraint(name="frozen_once", fields=["snapshot", "entrant_id"])
        ]

    def __str__(self) -> str:
        return f"entrant {self.entrant_id}"


class MilestoneRow(models.Model):
    """An entrant's best entry in a milestone's overall ranking. Derived from `FrozenEntries`."""

    snapshot = models.ForeignKey(
        Snapshot, models.CASCADE, related_name="milestone_rows", db_index=False
    )
    track = models.CharField(max_length=40)
    index = models.PositiveIntegerField()
    rank = models.PositiveIntegerField(null=True)
    entrant_id = models.BigIntegerField()
    entry_id = models.BigIntegerField()
    score = models.FloatField(null=True)
    results = models.JSONField()

    class Meta:
        ordering = ["index"]
        constraints = [
            models.UniqueConstraint(name="one_milestone_row", fields=["snapshot", "track", "index"])
        ]

    def __str__(self) -> str:
        return f"entry {self.entry_id} at rank {self.rank}"


class Analysis(models.Model):
    """A job's result, derived from secret labels. Read only through challenge.results."""

    class Kind(models.TextChoices):
        BOOTSTRAP = "bootstrap"
        SIMILARITY = "similarity"
        LABEL_ERRORS = "label_errors"

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="analyses")
    kind = models.CharField(max_length=12, choices=Kind)
    at = models.DateTimeField()  # the job's start time, which determines the entries covered
    input_hash = models.CharField(max_length=64)  # identifies the inputs
    content = models.JSONField()
    is_materialized = models.BooleanField(default=False)  # a rebuild has read this `content`

    class Meta:
        constraints = [models.UniqueConstraint(name="one_analysis", fields=["challenge", "kind"])]

    def __str__(self) -> str:
        return self.kind
