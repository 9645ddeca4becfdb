"""HTML that is rendered once and stored."""

from django.db import models

from challenge.models.challenges import Challenge


class RenderedPage(models.Model):
    """The HTML of one item of `Challenge.pages`, apart from the row that every request loads."""

    challenge = models.ForeignKey(Challenge, models.CASCADE, related_name="rendered_pages")
    name = models.TextField()
    html = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(name="one_rendered_page", fields=["challenge", "name"])
        ]

    def __str__(self) -> str:
        return self.name


class StoredReport(models.Model):
    """The result of the report job. It holds test results: read it through report.stored."""

    challenge = models.OneToOneField(Challenge, models.CASCADE, primary_key=True, related_name="+")
    is_public = models.BooleanField()  # computed for anonymous users, or else for organizers
    # The challenge's counters when the computation started.
    revision = models.PositiveBigIntegerField()
    generation = models.PositiveBigIntegerField()
    started_at = models.DateTimeField()
    finished_at = models.DateTimeField()
    body = models.TextField()
    standalone_body = models.TextField()
    downloads = models.JSONField()  # each table's text, by file name

    def __str__(self) -> str:
        return f"report of challenge {self.challenge_id}"
