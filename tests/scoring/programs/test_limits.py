"""Each program here is bounded even if the limit that it exceeds were not enforced."""

import _thread
import signal
import subprocess
import sys
import threading
import time
import uuid

import psutil
import pytest

from scoring.programs import limits, logs, runtime
from scoring.programs.limits import MEGABYTE
from tests.support.programs import needs_sandbox, write_program

pytestmark = [needs_sandbox, pytest.mark.full_size]

START_DAEMON = """
    import subprocess
    subprocess.Popen(["sh", "-c", "sleep 30; :", {marker!r}], start_new_session=True)
    print("started")
"""
FORK_CHILDREN = """
    {before}
    for _ in range({count}):
        if os.fork() == 0:
            {in_child}
            time.sleep({seconds})
            os._exit(0)
    for _ in range({count}):
        os.wait()
    write_score()
"""


def count_processes(marker):
    return sum(marker in (each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_timeout_ends_every_process(run_source):
    marker = uuid.uuid4().hex
    source = START_DAEMON.format(marker=marker) + "    os.close(1); os.close(2); time.sleep(30)"
    result = run_source(source, timeout_seconds=1.5)
    assert result.failure.message == "The scoring program exceeded the time limit of 1.5 seconds."
    assert result.log == "started\n"
    assert 1.5 <= result.seconds < 10
    assert count_processes(marker) == 0


def test_daemon_ends_with_the_program(run_source):
    marker = uuid.uuid4().hex
    result = run_source(START_DAEMON.format(marker=marker) + "    write_score()")
    assert (result.scores, count_processes(marker)) == ({"score": 1}, 0)
    assert result.seconds < 10


def test_interruption_ends_the_run(run_source, request):
    marker = uuid.uuid4().hex

    def interrupt_once_started():
        wait_until(lambda: count_processes(marker))
        _thread.interrupt_main(signal.SIGUSR2)  # as the cancellation of a job does

    previous_handler = signal.signal(signal.SIGUSR2, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGUSR2, previous_handler))
    threading.Thread(target=interrupt_once_started).start()
    with pytest.raises(KeyboardInterrupt):
        run_source(START_DAEMON.format(marker=marker) + "    time.sleep(30)")
    assert count_processes(marker) == 0


def test_program_ends_when_its_supervisor_is_killed(tmp_path):
    marker = uuid.uuid4().hex
    program = write_program(
        tmp_path, START_DAEMON.format(marker=marker) + "    import time\n    time.sleep(30)"
    )
    source = (
        "import sys, pathlib; from scoring.programs.running import *; "
        "run_program(Sandbox(), *[pathlib.Path(sys.argv[1])] * 3, [])"
    )
    command = [sys.executable, "-c", source, program]
    with subprocess.Popen(command, cwd=runtime.PROJECT_DIRECTORY) as supervisor:
        try:
            wait_until(lambda: count_processes(marker) == 1)
        finally:
            supervisor.kill()
    wait_until(lambda: count_processes(marker) == 0)


@pytest.mark.parametrize(
    "source",
    [
        "data = b'x' * (60 << 20); time.sleep(10)",
        "data = b'x' * (200 << 20); time.sleep(10)",  # the kernel denies this at once
        "import mmap; data = mmap.mmap(-1, 60 << 20)\n"
        "for _ in range(60): data.write(b'x' * (1 << 20))\ntime.sleep(10)",
        FORK_CHILDREN.format(before="", count=4, in_child="data = b'x' * (20 << 20)", seconds=10),
    ],
    ids=["heap", "one allocation", "shared mapping", "sum over processes"],
)
def test_memory_limit(run_source, source):
    result = run_source(source, memory_bytes=50 * MEGABYTE)
    assert result.failure.message == "The scoring program exceeded the memory limit of 50 MB."


def test_memory_shared_by_forked_processes_counts_once(run_source):
    before = "data = b'x' * (20 << 20)"
    source = FORK_CHILDREN.format(before=before, count=4, in_child="", seconds=0.2)
    assert run_source(source, memory_bytes=60 * MEGABYTE).scores == {"score": 1}


def test_process_limit_is_exact(run_source):
    source = FORK_CHILDREN.format(before="", count=4, in_child="", seconds=0.2)
    assert run_source(source, process_count=5).scores == {"score": 1}
    source = FORK_CHILDREN.format(before="", count=5, in_child="", seconds=10)
    assert run_source(source, process_count=5).failure.kind == "processes"


def test_threads_count_as_processes(run_source):
    source = """
        import threading
        for _ in range(8):
            threading.Thread(target=time.sleep, args=[10]).start()
    """
    assert run_source(source, process_count=5).failure.kind == "processes"


def test_kernel_bounds_processes_between_polls(run_source, monkeypatch):
    monkeypatch.setattr("scoring.programs.supervision.find_exceeded_limit", lambda *_: None)
    source = """
        for count in range(20):
            try:
                if os.fork() == 0:
                    time.sleep(10)
                    os._exit(0)
            except BlockingIOError:
                break
        write_score(count)
    """
    assert run_source(source, process_count=5).scores == {"score": 5}


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({"/tmp/a": 3 * MEGABYTE}, "disk"),
        ({"/dev/shm/a": 3 * MEGABYTE}, "disk"),
        ({"/tmp/a": 600_000, "/dev/shm/a": 600_000}, "disk"),
        ({"/app/output/a": 600_000, "/app/output/b": 600_000}, "output_too_large"),
        ({"/dev/stdout": 3 * MEGABYTE}, "output_too_large"),
        ({"/tmp/a": MEGABYTE, "/app/output/a": 900_000}, None),
    ],
)
def test_disk_and_output_limits(run_source, sizes, expected):
    source = f"""
        write_score()
        for path, size in {sizes!r}.items():
            with open(1 if path == "/dev/stdout" else path, "wb") as file:
                file.write(b"x" * size)
    """
    result = run_source(source, disk_bytes=MEGABYTE, output_bytes=MEGABYTE)
    assert (result.failure and result.failure.kind) == expected


def test_empty_files_count_towards_the_disk_limit(run_source, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_COUNT", 50)
    assert run_source("for n in range(60): Path(f'/tmp/{n}').touch()").failure.kind == "disk"


def test_log_keeps_its_start_and_end(run_source):
    result = run_source("print('start', 'x' * 1_000_000, '\\0\\x1b[31mend'); write_score()")
    assert result.log.startswith("start x")
    assert result.log.endswith("x end\n")
    assert "bytes omitted]" in result.log
    assert len(result.log) < logs.HEAD_BYTES + logs.TAIL_BYTES + 100
