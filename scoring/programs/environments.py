"""The packages of a program's requirements.txt, installed once into a cached directory."""

import fcntl
import hashlib
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from scoring.programs.errors import ProgramError
from scoring.programs.logs import decode_text
from scoring.programs.results import FailureKind, ProgramFailedError

RUNTIME_PACKAGES = ("numpy", "pandas", "psutil", "pyyaml", "scikit-learn", "scipy")
MAX_REQUIREMENTS_BYTES = 64 * 1024
INSTALL_TIMEOUT_SECONDS = 1800
POLL_SECONDS = 0.1  # a job's cancellation cannot interrupt a blocking system call

_COMMENT_PATTERN = re.compile(r"(^|\s)#.*")
# These are valid in a package's name, but pip reads such a name as a file's.
_ARCHIVE_PATTERN = re.compile(r"\.(whl|zip|tar|tgz|tbz|txz|tlz|gz|bz2|xz|lz|lzma)$", re.IGNORECASE)
_INDEX_URL_PATTERN = re.compile(r"\w+://\S+")


def read_requirements(program_directory: Path) -> list[str]:
    """Return the normalized lines of requirements.txt, if there is one."""
    path = program_directory / "requirements.txt"
    if not path.is_file():
        return []
    if path.stat().st_size > MAX_REQUIREMENTS_BYTES:
        raise ProgramError(f"requirements.txt is larger than {MAX_REQUIREMENTS_BYTES // 1024} kB.")
    data = path.read_bytes()
    # `pip freeze > requirements.txt` writes UTF-16 in Windows PowerShell.
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    lines = data.decode(encoding, errors="replace").splitlines()
    texts = (_COMMENT_PATTERN.sub("", line).strip() for line in lines)
    requirements = [_parse_line(text, number) for number, text in enumerate(texts, 1) if text]
    return sorted({str(requirement) for requirement in requirements if requirement})


def _parse_line(text: str, line_number: int) -> Requirement | None:
    """Return None if the line's environment marker excludes this machine."""
    try:
        requirement = Requirement(text)
        is_plain = not requirement.url and not re.search(r"[/\\$]", str(requirement.specifier))
        if is_plain and not _ARCHIVE_PATTERN.search(requirement.name):
            marker, requirement.marker = requirement.marker, None
            requirement.name = canonicalize_name(requirement.name)
            return requirement if marker is None or marker.evaluate() else None
    except InvalidRequirement, ValueError, KeyError, RecursionError:
        pass
    raise ProgramError(
        f"Line {line_number} of requirements.txt must be a package name with an optional version, "
        f"such as jiwer==4.0.0, not {text[:80]!r}. URLs, paths and pip options are not allowed."
    )


def prepare_environment(environments_directory: Path, program_directory: Path) -> Path | None:
    """Return the directory of the program's packages, or None if it requires none."""
    requirements = read_requirements(program_directory)
    if not requirements:
        return None
    key = "\n".join([sysconfig.get_config_var("SOABI"), *requirements])
    directory = environments_directory.absolute() / hashlib.sha256(key.encode()).hexdigest()[:32]
    if not directory.exists():
        environments_directory.mkdir(parents=True, exist_ok=True)
        with _lock_file(directory.with_suffix(".lock")) as lock_descriptor:
            if not directory.exists():
                _install_packages(requirements, directory, lock_descriptor)
    return directory


def list_versions(environments_directory: Path, program_directory: Path | None) -> dict[str, str]:
    """Return the version of Python and of each package that the program runs with."""
    versions = {name: metadata.version(name) for name in RUNTIME_PACKAGES}
    try:
        path = program_directory and prepare_environment(environments_directory, program_directory)
    except ProgramFailedError as error:
        raise ProgramError(error.failure.message) from error
    for distribution in metadata.distributions(path=[str(path)] if path else []):
        versions[canonicalize_name(distribution.name)] = distribution.version
    return {"python": platform.python_version(), **dict(sorted(versions.items()))}


@contextmanager
def _lock_file(path: Path) -> Iterator[int]:
    with path.open("w") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(POLL_SECONDS)
        yield file.fileno()


def _install_packages(requirements: Sequence[str], directory: Path, lock_descriptor: int) -> None:
    """Unpack wheels, which runs none of their code, and rename the result to `directory`."""
    staging = directory.with_suffix(".partial")
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    command = [sys.executable, "-I", "-m", "pip", "install", "--quiet", "--no-input"]
    command += ["--only-binary=:all:", "--no-warn-conflicts", "--root-user-action=ignore"]
    command += ["--disable-pip-version-check", "--target=packages", "--", *requirements]
    try:
        with subprocess.Popen(
            command,
            cwd=staging,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            umask=0o022,
            pass_fds=[lock_descriptor],  # pip keeps the lock if this process is killed
        ) as process:
            try:
                output = _wait_for_installer(process)
            finally:
                process.kill()
        if process.returncode:
            # The index's URL is the operator's, and may contain a token.
            detail = _INDEX_URL_PATTERN.sub("[URL]", decode_text(output)).strip()[-2000:]
            raise ProgramFailedError(
                FailureKind.REQUIREMENTS,
                "requirements.txt could not be installed from wheels for Python "
                f"{platform.python_version()}:\n{detail}",
            )
        (staging / "packages").rename(directory)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _wait_for_installer(process: subprocess.Popen[bytes]) -> bytes:
    deadline = time.monotonic() + INSTALL_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=POLL_SECONDS)[0]
    raise ProgramFailedError(
        FailureKind.REQUIREMENTS,
        f"Installing requirements.txt took longer than {INSTALL_TIMEOUT_SECONDS} seconds.",
    )
