"""Run a scoring program or a metric file in the sandbox, and return its result."""

import re
import shutil
import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from scoring.programs import output, runtime
from scoring.programs.environments import prepare_environment
from scoring.programs.errors import SandboxUnavailableError
from scoring.programs.limits import Limits
from scoring.programs.metadata import read_command
from scoring.programs.results import Failure, FailureKind, ProgramFailedError, ProgramResult
from scoring.programs.sandbox import Sandbox, get_unavailable_reason
from scoring.programs.supervision import FinishedCommand, run_command

# The last line of a traceback, when the kernel enforced a limit before the supervisor polled.
_LIMIT_PATTERNS = {
    FailureKind.MEMORY: re.compile(r"[\w.]*MemoryError\b"),
    FailureKind.PROCESSES: re.compile(r"BlockingIOError: \[Errno 11\]|RuntimeError: can't start"),
    FailureKind.DISK: re.compile(r"OSError: \[Errno 28\]"),
}


def run_program(
    sandbox: Sandbox,
    program_directory: Path,
    reference_directory: Path,
    submission_directory: Path,
    metric_names: Sequence[str],
) -> ProgramResult:
    """Run the command in the program's metadata.yaml. An interruption ends all its processes."""
    directories = (program_directory, reference_directory, submission_directory)
    command = read_command(program_directory)
    return _run_scoring_command(sandbox, command, directories, metric_names)


def run_metric_file(
    sandbox: Sandbox,
    metric_file: Path,
    solution: pl.DataFrame,
    submission: pl.DataFrame,
    id_column: str,
    metric_name: str,
) -> ProgramResult:
    """Call `score(solution, submission, id_column)`. pandas infers the types from CSV text."""
    with tempfile.TemporaryDirectory(prefix="heldout-") as name:
        directories = (Path(name, "program"), Path(name, "ref"), Path(name, "res"))
        for directory in directories:
            directory.mkdir()
        shutil.copyfile(metric_file, directories[0] / "metric.py")
        solution.write_csv(directories[1] / "table.csv")
        submission.write_csv(directories[2] / "table.csv")
        command = ["python", f"{runtime.GUEST_TARGET}/metric_runner.py", id_column, metric_name]
        return _run_scoring_command(sandbox, command, directories, [metric_name])


def _run_scoring_command(
    sandbox: Sandbox,
    command: Sequence[str],
    directories: tuple[Path, Path, Path],
    metric_names: Sequence[str],
) -> ProgramResult:
    if reason := get_unavailable_reason():
        raise SandboxUnavailableError(reason)
    targets = ("/app/program", "/app/input/ref", "/app/input/res")
    inputs = dict(zip(targets, directories, strict=True))
    try:
        packages = prepare_environment(sandbox.environments_directory, directories[0])
    except ProgramFailedError as error:
        return ProgramResult(failure=error.failure)
    if packages:
        inputs[runtime.REQUIREMENTS_TARGET] = packages
    limits = sandbox.limits
    with run_command(command, inputs, sandbox.hidden_paths, limits) as finished:
        try:
            failure = _find_failure(finished, limits)
            if failure is None:
                directory = finished.output_descriptor
                scores = output.read_scores(directory, metric_names)
                per_example = output.read_per_example(directory, scores, limits.output_bytes)
                return ProgramResult(scores, per_example, finished.log, seconds=finished.seconds)
        except ProgramFailedError as error:
            failure = error.failure
        return ProgramResult(log=finished.log, failure=failure, seconds=finished.seconds)


def _find_failure(finished: FinishedCommand, limits: Limits) -> Failure | None:
    if finished.exceeded_limit:
        return limits.build_failure(finished.exceeded_limit)
    if message := output.read_participant_error(finished.output_descriptor, limits.output_bytes):
        return Failure(FailureKind.REJECTED, message)
    if finished.exit_code == 0:
        return None
    last_line = finished.log.rstrip().rpartition("\n")[2]
    for kind, pattern in _LIMIT_PATTERNS.items():
        if pattern.match(last_line):
            return limits.build_failure(kind)
    signal_number = finished.exit_code - 128
    if signal_number in signal.Signals:
        cause = f"was ended by {signal.Signals(signal_number).name}"
    else:
        cause = f"exited with status {finished.exit_code}"
    return Failure(FailureKind.CRASH, f"The scoring program {cause}.")
