"""The sandbox's configuration, and whether it works on this machine."""

import functools
import platform
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_cache_path

from scoring.programs.errors import SandboxUnavailableError
from scoring.programs.limits import Limits
from scoring.programs.seccomp import AUDIT_ARCHITECTURES
from scoring.programs.supervision import run_command

__all__ = ["Limits", "Sandbox", "get_unavailable_reason"]

_INSTRUCTIONS = (
    "Scoring programs need Linux 5.14 or later on x86-64 or ARM64, with bubblewrap 0.8 or later "
    "(`apt install bubblewrap`) and unprivileged user namespaces. For Docker, systemd and "
    "Ubuntu, see docs/scoring-programs.md."
)
_PROBE = "import importlib.util as u; assert u.find_spec('numpy'), 'NumPy is not readable'"


@dataclass(frozen=True)
class Sandbox:
    """`hidden_paths` stay invisible even under a mounted directory, as the project always does."""

    environments_directory: Path = field(
        default_factory=lambda: user_cache_path("heldout") / "environments"
    )
    hidden_paths: tuple[Path, ...] = ()
    limits: Limits = field(default_factory=Limits)


def get_unavailable_reason() -> str | None:
    """Return why no sandbox works here and how to get one, or None."""
    try:
        _probe_sandbox()
    except (SandboxUnavailableError, OSError) as error:
        return f"{str(error).removesuffix('.')}. {_INSTRUCTIONS}"
    return None


@functools.cache  # of success only, since the cause of a failure may be transient
def _probe_sandbox() -> None:
    if sys.platform != "linux" or platform.machine() not in AUDIT_ARCHITECTURES:
        machine = f"{platform.system()} on {platform.machine()}"
        raise SandboxUnavailableError(f"There is no sandbox for {machine}")
    with (
        tempfile.TemporaryDirectory() as directory,
        run_command(
            ["python", "-c", _PROBE], {"/app/program": Path(directory)}, (), Limits()
        ) as finished,
    ):
        if finished.exit_code:
            raise SandboxUnavailableError(f"Python failed in the sandbox: {finished.log}")
