from importlib import import_module
from inspect import signature

import pytest
import time_machine
from django.apps import apps
from django.utils import timezone

from challenge import tasks
from challenge.celery import QUEUES
from challenge.models import Job
from challenge.queue import jobs, leases
from challenge.usecases.entries.reference_entries import run_baseline_job
from challenge.usecases.mail import send_mail
from challenge.usecases.wizard.workflow import build_challenge


@pytest.mark.parametrize(
    ("path", "arguments", "function"),
    [
        ("mail.send", {"subject": "News", "letters": [["a@x.org", "Hello"]]}, send_mail),
        ("setups.make_challenge", {"setup_id": 7, "chosen": {}, "how": {}}, build_challenge),
    ],
)
def test_migrated_arguments_match_job_signature(db, path, arguments, function):
    Job.objects.create(kind=f"challenge.usecases.{path}", arguments=arguments)
    import_module("challenge.migrations.0010_job_names").rename_jobs(apps, None)
    bound = signature(function).bind(None, None, **Job.objects.get().arguments)
    assert list(bound.args[2:]) == list(arguments.values())


def test_training_row_is_moved_from_job_queue_to_its_own(db, monkeypatch):
    """Release 0.1.0 sent training to `run_job`, and such a message may outlast the upgrade."""
    queues = []
    monkeypatch.setattr(leases, "send_message", lambda task, pk: queues.append(QUEUES[task]) or 1)
    training = Job.objects.create(kind=jobs._get_job_name(run_baseline_job))
    Job.objects.create(kind=jobs._get_job_name(send_mail))
    tasks.run_job(training.pk)
    leases.recover_overdue_tasks(Job)
    assert (Job.objects.get(pk=training.pk).attempts, queues) == (0, ["training", "jobs"])


def test_training_outlasts_a_delayed_lease_renewal(db):
    training = Job.objects.create(kind=Job.TRAINING_KIND)

    def perform(job):
        with time_machine.travel(timezone.now() + 3 * leases.LEASE_DURATION):
            leases.recover_overdue_tasks(Job)
        assert leases.finish_task(job)

    leases.attempt_task(Job, training.pk, perform)
    assert Job.objects.get().status == "done"


def test_queue_is_not_stalled_while_job_modules_are_imported(db, monkeypatch):
    job, stall_checks = Job.objects.create(kind="example"), []

    def import_job_modules():
        stall_checks.append(leases.is_queue_stalled(Job, timezone.now() + leases.RESEND_DELAY))
        monkeypatch.setitem(jobs._JOB_FUNCTIONS, "example", lambda job, progress: "/next/")

    monkeypatch.setattr(tasks, "import_job_modules", import_job_modules)
    assert leases.is_queue_stalled(Job, timezone.now() + leases.RESEND_DELAY)
    tasks.run_job(job.pk)
    assert (stall_checks, Job.objects.get().next_url) == ([False], "/next/")
