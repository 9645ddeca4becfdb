"""Run a command in the sandbox, and end it when it exceeds a limit."""

import ctypes
import os
import select
import signal
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from pathlib import Path

from scoring.programs import runtime
from scoring.programs.bubblewrap import prepare_invocation
from scoring.programs.errors import SandboxUnavailableError
from scoring.programs.limits import (
    Limits,
    SandboxDescriptors,
    find_exceeded_limit,
)
from scoring.programs.logs import BoundedLog
from scoring.programs.results import FailureKind

POLL_SECONDS = 0.02
STARTUP_TIMEOUT_SECONDS = 60
PIDFD_SEND_SIGNAL = 424  # the system call's number on every architecture


@dataclass(frozen=True)
class FinishedCommand:
    exit_code: int
    exceeded_limit: FailureKind | None
    log: str
    seconds: float
    output_descriptor: int  # /app/output


@contextmanager
def run_command(
    command: Sequence[str], inputs: Mapping[str, Path], hidden_paths: Iterable[Path], limits: Limits
) -> Iterator[FinishedCommand]:
    """Yield once every process has exited. The output is discarded when the context exits."""
    with ExitStack() as stack:
        invocation = stack.enter_context(prepare_invocation(inputs, hidden_paths, limits))
        receiver, sender = map(stack.enter_context, socket.socketpair())
        # The kernel's limits are a backstop between polls. They are above the polled ones, which
        # name the cause: by the launcher and one process, and by allocated but unused pages.
        launcher_arguments = (sender.fileno(), limits.process_count + 2, 2 * limits.memory_bytes)
        launcher = [runtime.PYTHON, "-I", "-S", f"{runtime.GUEST_TARGET}/launcher.py"]
        process = subprocess.Popen(
            [*invocation.arguments, *launcher, *map(str, launcher_arguments), *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={},
            cwd="/",
            pass_fds=[*invocation.descriptors, sender.fileno()],
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        sender.close()
        assert process.stdout is not None
        log_descriptor, log = process.stdout.fileno(), BoundedLog()

        descriptors = _receive_descriptors(receiver, stack)
        if descriptors is None:
            process.kill()
            _read_remaining_log(log_descriptor, log)
            raise SandboxUnavailableError(f"The sandbox did not start: {log.get_text().strip()}")
        start_time = time.monotonic()
        try:
            exceeded_limit = _poll_until_exit(descriptors, log_descriptor, log, limits)
        finally:
            _kill_namespace(descriptors.init_process)
            process.wait()  # returns once the namespace is empty
        seconds = time.monotonic() - start_time
        _read_remaining_log(log_descriptor, log)
        exceeded_limit = exceeded_limit or find_exceeded_limit(descriptors, limits)
        yield FinishedCommand(
            process.returncode, exceeded_limit, log.get_text(), seconds, descriptors.output
        )


def _receive_descriptors(receiver: socket.socket, stack: ExitStack) -> SandboxDescriptors | None:
    receiver.settimeout(STARTUP_TIMEOUT_SECONDS)
    try:
        _, descriptors, _, _ = socket.recv_fds(receiver, 1, len(fields(SandboxDescriptors)))
    except TimeoutError:
        return None
    for descriptor in descriptors:
        stack.callback(os.close, descriptor)
        os.set_inheritable(descriptor, False)
    return SandboxDescriptors(*descriptors) if descriptors else None


def _poll_until_exit(
    descriptors: SandboxDescriptors, log_descriptor: int, log: BoundedLog, limits: Limits
) -> FailureKind | None:
    """Return the limit that the program exceeded, or None when it has exited."""
    poller = select.poll()
    poller.register(log_descriptor, select.POLLIN)
    start_time = measurement_time = time.monotonic()
    while True:
        if poller.poll(1000 * POLL_SECONDS):
            chunk = os.read(log_descriptor, 1 << 16)
            if not chunk:  # bubblewrap holds the pipe open until the command exits
                return None
            log.append(chunk)
        if log.byte_count > limits.output_bytes:
            return FailureKind.OUTPUT_TOO_LARGE
        now = time.monotonic()
        if now - start_time > limits.timeout_seconds:
            return FailureKind.TIMEOUT
        if now - measurement_time >= POLL_SECONDS:
            measurement_time = now
            if kind := find_exceeded_limit(descriptors, limits):
                return kind


def _kill_namespace(init_process: int) -> None:
    # Portable builds of Python lack signal.pidfd_send_signal. This fails if init has exited.
    ctypes.CDLL(None).syscall(PIDFD_SEND_SIGNAL, init_process, signal.SIGKILL, None, 0)


def _read_remaining_log(descriptor: int, log: BoundedLog) -> None:
    while chunk := os.read(descriptor, 1 << 16):
        log.append(chunk)
