"""The job that computes the report. Views request it, at a bounded rate."""

from datetime import timedelta

from django.urls import reverse
from django.utils import timezone

from challenge.access import Viewer
from challenge.models import Challenge, Job, Status, StoredReport
from challenge.queue.jobs import filter_jobs, register_job, start_job
from challenge.usecases.changes import lock_challenge
from challenge.usecases.leaderboards import update_leaderboards
from client.progress import Progress

# Between two jobs that others request, the worker rests this many times the first one's duration.
COOLDOWN_FACTOR = 10
FAILURE_COOLDOWN = timedelta(minutes=5)


def request_report(viewer: Viewer) -> Job | None:
    """Start the job unless one is unfinished or cooling down. Return the latest job."""
    job = filter_jobs(viewer.challenge, store_report).last()
    if job and not _can_start_after(job, viewer):
        return job
    with lock_challenge(viewer.challenge.pk) as challenge:
        jobs = filter_jobs(challenge, store_report)
        if (latest := jobs.last()) != job:
            return latest  # a concurrent request started it
        new_job = start_job(store_report, "Computing the report", challenge)
        jobs.exclude(pk=new_job.pk).delete()
        return new_job


@register_job("compute_report")
def store_report(job: Job, progress: Progress) -> str:
    assert job.challenge_id
    report = compute_report(Challenge.objects.get(pk=job.challenge_id))
    with lock_challenge(job.challenge_id) as challenge:
        if not StoredReport.objects.filter(pk=challenge.pk, revision__gt=report.revision).exists():
            report.save()
    return reverse("report", args=[challenge.slug])


def compute_report(challenge: Challenge) -> StoredReport:
    from challenge.report.document import build_report  # keeps plotly out of web processes

    update_leaderboards(challenge)
    return build_report(challenge)


def _can_start_after(job: Job, viewer: Viewer) -> bool:
    if not job.finished_at:
        return False
    if job.status == Status.FAILED:
        return timezone.now() >= job.finished_at + FAILURE_COOLDOWN
    # A report from an earlier generation is not served, so its replacement must not wait.
    reports = StoredReport.objects.filter(generation__gte=viewer.challenge.generation)
    times = reports.filter(pk=job.challenge_id).values_list("started_at", "finished_at")
    return viewer.is_organizer or all(
        timezone.now() >= end + COOLDOWN_FACTOR * (end - start) for start, end in times
    )
