"""The job and training workers of a real site."""

import os
import signal

from tests.support.faults import KillableSite
from tests.support.live_site import load_toy
from tests.support.servers import wait_until

START_TRAINING = """
from challenge.usecases.entries.reference_entries import start_baseline
start_baseline(Challenge.objects.get(), "logistic", "agnostic", by=None)
"""
RUN_EXPORT = """
from challenge.usecases.publication.exports import start_export
from tests.support.servers import wait_until
job = start_export(Challenge.objects.get(), None)
wait_until(Job.objects.filter(pk=job.pk, status="done").exists)
print(Job.objects.get(kind=Job.TRAINING_KIND).is_unfinished)
"""


def test_jobs_do_not_wait_for_training_and_idle_workers_exit(tmp_path):
    site = KillableSite(tmp_path / "data", tmp_path / "log")
    load_toy(site)
    site.start()
    try:
        assert site.list_child_pids("training worker") == []
        site.run("shell", "-c", START_TRAINING)
        [trainer] = wait_until(lambda: site.list_child_pids("training worker"))
        os.killpg(trainer, signal.SIGSTOP)  # as if training took hours
        assert site.run("shell", "-v0", "-c", RUN_EXPORT).stdout == "True\n"
        for pid in site.list_child_pids("training worker"):
            os.killpg(pid, signal.SIGCONT)
        wait_until(lambda: not site.list_child_pids("(?:training|job) worker"), 120, interval=0.2)
        statuses = site.run("shell", "-v0", "-c", "print({j.status for j in Job.objects.all()})")
        assert statuses.stdout == "{'done'}\n"
    finally:
        site.kill()
