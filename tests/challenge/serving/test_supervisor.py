import os
import shutil
import signal
import subprocess
import sys
import time
from datetime import timedelta
from multiprocessing import get_context

import pytest
from celery.signals import worker_ready
from django.utils import timezone

from challenge.serving import supervisor
from tests.support.servers import wait_until

SUPERVISE_WORKER = """
import os, tempfile, time
from django.conf import settings

settings.configure(ROOT_URLCONF="json", USE_TZ=True)
from challenge.serving.supervisor import ChildSpec, supervise_processes

def run_task():
    with tempfile.TemporaryDirectory(prefix=f"task-{os.getpid()}-"):
        time.sleep(300)

supervise_processes([ChildSpec("worker", run_task, has_work=lambda: True)])
"""


@pytest.mark.full_size
def test_temporary_files_of_a_killed_worker_are_deleted(tmp_path, pytestconfig):
    def wait_for_task(previous=None):
        return wait_until(
            lambda: next((p for p in tmp_path.rglob("task-*") if p != previous), None)
        )

    environment = os.environ | {"TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", SUPERVISE_WORKER]
    with subprocess.Popen(command, env=environment, cwd=pytestconfig.rootpath) as process:
        try:
            first = wait_for_task()
            os.kill(int(first.name.split("-")[1]), signal.SIGKILL)
            second = wait_for_task(first)
            assert not first.exists()
            shutil.rmtree(second.parent)  # as systemd-tmpfiles does
            wait_for_task(second)
        finally:
            process.terminate()
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("becomes_ready", [True, False])
def test_worker_is_not_killed_as_stalled_during_its_start(becomes_ready, monkeypatch):
    context = get_context("fork")
    is_running, may_start, is_ready = context.Event(), context.Event(), context.Event()

    def run_worker():
        is_running.set()
        may_start.wait(60)
        worker_ready.send(sender=None)
        is_ready.set()
        time.sleep(60)

    def is_killed_after(delay, timeout_seconds=0.1):
        now = timezone.now() + delay
        with monkeypatch.context() as patch:
            patch.setattr(timezone, "now", lambda: now)
            child.kill_if_stalled()
        child.process.join(timeout_seconds)
        return child.process.exitcode == -signal.SIGKILL

    monkeypatch.setattr(supervisor.connections, "close_all", lambda: None)
    spec = supervisor.ChildSpec("worker", run_worker, is_stalled=lambda since: True)
    child, margin = supervisor._Child(spec, set()), timedelta(seconds=1)
    child.reconcile()
    try:
        assert is_running.wait(30)
        assert not is_killed_after(supervisor.STALL_TIMEOUT + margin)
        if becomes_ready:
            may_start.set()
            assert is_ready.wait(30)
            assert not is_killed_after(timedelta(0))
        start_delay = timedelta(0) if becomes_ready else supervisor.START_TIMEOUT
        assert is_killed_after(start_delay + supervisor.STALL_TIMEOUT + margin, 30)
    finally:
        child.kill()
