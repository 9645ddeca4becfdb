"""Fault injection: `serve` with killable child processes, and a disk that can be filled."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.support.servers import Site, find_free_port, wait_until
from tests.support.services import is_responding


class KillableSite(Site):
    def __init__(self, data, log, **environment):
        super().__init__(data, **environment)
        self.port, self.log = find_free_port(), log
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self, *wrapper):
        command = [*wrapper, *self.command, "serve", f"--port={self.port}"]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)
        wait_until(lambda: is_responding(f"{self.url}/healthz"))

    def list_child_pids(self, name=""):
        """The running children whose name starts with the pattern `name`."""
        logged = re.findall(rf"Started the {name}.* as process (\d+)", self.log.read_text())
        children = psutil.Process(self.process.pid).children()
        return [child.pid for child in children if str(child.pid) in logged]

    def kill_child(self, name):
        kill_groups(self.list_child_pids(name))

    def kill(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGSTOP)  # so that it restarts no child
            self.kill_child("")
            self.process.kill()
        self.process.wait()


def kill_groups(group_ids):
    for group_id in group_ids:
        with suppress(ProcessLookupError):
            os.killpg(group_id, signal.SIGKILL)


@contextmanager
def mount_small_disk(path):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=300m", "heldout-tests", path]
    ).returncode:
        pytest.skip("filling a disk needs the right to mount a small one")
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


@contextmanager
def fill_disk(disk):
    filler = disk / "filler"
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while file.write(bytes(2**20)):
            pass
    yield
    filler.unlink()
