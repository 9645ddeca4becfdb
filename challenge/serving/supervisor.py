"""Forks the site's processes, restarts those that die, and stops them."""

import ctypes
import gc
import logging
import mmap
import os
import shutil
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib import import_module
from multiprocessing.context import ForkProcess
from pathlib import Path

from celery.signals import worker_ready
from django.conf import settings
from django.db import DatabaseError, InterfaceError, connections
from django.utils import timezone

logger = logging.getLogger(__name__)
POLL_SECONDS = 0.25
RESTART_DELAY = timedelta(seconds=1)  # between two starts of a child
IDLE_TIMEOUT = timedelta(seconds=5)
START_TIMEOUT = timedelta(minutes=5)  # for a worker to become ready, on an overloaded host
STALL_TIMEOUT = timedelta(seconds=25)
STALL_CHECK_SECONDS = 5


@dataclass(frozen=True)
class ChildSpec:
    name: str
    target: Callable[[], object]
    has_work: Callable[[], bool] | None = None  # if given, the child runs only on demand
    is_stalled: Callable[[datetime], bool] | None = None  # since that time; it is then killed
    idle_timeout: timedelta = IDLE_TIMEOUT  # after which an on-demand child is stopped
    listener: socket.socket | None = None
    stop_timeout_seconds: float = 3  # an unfinished task is retried when its lease expires


class _Child:
    def __init__(self, spec: ChildSpec, listeners: set[socket.socket]) -> None:
        self.spec, self.foreign_listeners = spec, listeners - {spec.listener}
        self.process: ForkProcess | None = None
        self.started_at = self.busy_at = timezone.now() - RESTART_DELAY
        # A Unix time in shared memory. It is the end of START_TIMEOUT until the worker sets it.
        self.ready_at = ctypes.c_double.from_buffer(mmap.mmap(-1, ctypes.sizeof(ctypes.c_double)))
        self.is_stopping = False
        self.temporary_directory = ""  # of an on-demand child, which is often killed mid-task

    def reconcile(self) -> None:
        """Start the process if it is needed, and stop it once it is idle."""
        if self.process and not self.process.is_alive():
            if not self.is_stopping:
                logger.warning("The %s exited with %s", self.spec.name, self.process.exitcode)
            self.kill()
        if self.temporary_directory and not Path(self.temporary_directory).is_dir():
            self.terminate()  # the system deletes idle ones, and the next start creates another
        now = timezone.now()
        if self.spec.has_work is None or self.spec.has_work():
            self.busy_at = now
            if not self.process and abs(now - self.started_at) >= RESTART_DELAY:
                self._start()
        elif now - self.busy_at > self.spec.idle_timeout:
            self.terminate()

    def kill_if_stalled(self) -> None:
        """After some broker outages, a worker is alive but consumes no messages."""
        since, is_stalled = timezone.now() - STALL_TIMEOUT, self.spec.is_stalled
        is_started = self.ready_at.value < since.timestamp()
        if self.process and is_stalled and is_started and is_stalled(since):
            _kill_group(self.process)

    def terminate(self) -> None:
        if self.process and not self.is_stopping:
            self.is_stopping = True
            self.process.terminate()

    def kill(self) -> None:
        """Also delete its temporary files, which may be copies of secret labels."""
        if self.process:
            _kill_group(self.process)
        if self.temporary_directory:
            shutil.rmtree(self.temporary_directory, ignore_errors=True)
        self.process, self.temporary_directory = None, ""

    def _start(self) -> None:
        if self.spec.has_work and not self.temporary_directory:
            self.temporary_directory = tempfile.mkdtemp(prefix="heldout-")
        connections.close_all()  # a connection must not be shared across a fork
        self.ready_at.value = (timezone.now() + START_TIMEOUT).timestamp()
        # Forked, so that children start at once and share the imported modules' memory.
        self.process = ForkProcess(target=self._run_target, args=[os.getpid()])
        self.process.start()
        self.started_at, self.is_stopping = timezone.now(), False
        logger.info("Started the %s as process %s", self.spec.name, self.process.pid)

    def _run_target(self, parent_pid: int) -> None:
        os.setpgrp()  # only the supervisor gets Ctrl-C, and the group can be killed as a whole
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, signal.SIG_DFL)
        tempfile.tempdir = self.temporary_directory or tempfile.tempdir
        for listener in self.foreign_listeners:
            listener.close()
        threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
        worker_ready.connect(self._record_ready, weak=False)
        self.spec.target()

    def _record_ready(self, **_: object) -> None:
        self.ready_at.value = time.time()


def supervise_processes(
    specs: Sequence[ChildSpec], on_start: Callable[[], object] = lambda: None
) -> None:
    """Run until SIGINT or SIGTERM. A second signal skips the wait for the children."""
    signals: list[int] = []
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda number, _: signals.append(number))
    import_module(settings.ROOT_URLCONF)
    gc.freeze()  # otherwise the collector would dirty the children's copy-on-write pages
    listeners = {spec.listener for spec in specs if spec.listener}
    children = [_Child(spec, listeners) for spec in specs]
    try:
        _apply_to_children(_Child.reconcile, children)
        on_start()
        checked_at = time.monotonic()
        while not signals:
            time.sleep(POLL_SECONDS)
            _apply_to_children(_Child.reconcile, children)
            if time.monotonic() - checked_at > STALL_CHECK_SECONDS:
                checked_at = time.monotonic()
                _apply_to_children(_Child.kill_if_stalled, children)
    finally:
        for listener in listeners:
            listener.close()  # a proxy can retry a refused connection, unlike a reset one
        _stop_children(children, is_forced=lambda: len(signals) > 1)


def _apply_to_children(action: Callable[[_Child], None], children: list[_Child]) -> None:
    for child in children:
        try:
            action(child)
        except DatabaseError, InterfaceError:  # the sweep logs the outage
            connections.close_all()
        except OSError:
            logger.exception("Could not start the %s", child.spec.name)


def _stop_children(children: list[_Child], is_forced: Callable[[], bool]) -> None:
    for child in children:
        child.terminate()
    started_at = time.monotonic()
    for child in children:
        if process := child.process:
            deadline = started_at + child.spec.stop_timeout_seconds
            while process.is_alive() and time.monotonic() < deadline and not is_forced():
                process.join(0.1)
        child.kill()


def _exit_with_parent(parent_pid: int) -> None:
    """Release the port and the queue if the supervisor is killed."""
    while os.getppid() == parent_pid:
        time.sleep(0.5)
    os.killpg(0, signal.SIGKILL)


def _kill_group(process: ForkProcess) -> None:
    assert process.pid
    # macOS raises PermissionError if the group holds only zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
