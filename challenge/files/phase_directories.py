"""One challenge directory with the stored files of all phases."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from challenge.errors import InvalidRequestError
from challenge.files.dataset_files import iter_challenge_files, write_challenge_directory
from challenge.models import Challenge, DatasetFiles
from challenge.phases import get_whole_spec
from challenge.storage import compute_sha256
from challenge.timeline import include_extensions
from client.zips import Member
from datasets.loader import ChallengeDirectory, open_directory
from datasets.unpacking import SPEC_FILE


def iter_whole_directory(challenge: Challenge) -> Iterator[Member]:
    """Including the secret labels."""
    return iter_challenge_files(*_join_phases(challenge))


def write_whole_directory(challenge: Challenge, target: Path) -> None:
    """Public files other than tables may be hard links to stored files: do not modify them."""
    joined, file_sets = _join_phases(challenge)
    write_challenge_directory(joined, target, file_sets)


@contextmanager
def open_phase_directories(phases: list[Challenge]) -> Iterator[list[ChallengeDirectory]]:
    """Write and load a temporary directory for each of `phases`."""
    with TemporaryDirectory(prefix="heldout-") as root, ExitStack() as stack:
        for phase in phases:
            write_challenge_directory(phase, Path(root, phase.slug))
        yield [
            apply_extensions(stack.enter_context(open_directory(Path(root, phase.slug))), phase)
            for phase in phases
        ]


def apply_extensions(directory: ChallengeDirectory, phase: Challenge | None) -> ChallengeDirectory:
    """For leak checks: the phase takes entries until its last extension ends."""
    if not phase:
        return directory
    schedule = include_extensions(phase, directory.spec.schedule)
    return replace(directory, spec=directory.spec.model_copy(update={"schedule": schedule}))


def _join_phases(challenge: Challenge) -> tuple[Challenge, list[DatasetFiles]]:
    """An unsaved row with the settings of all phases, and one file set for each dataset."""
    phases = challenge.phases
    if len(phases) > 1:
        _require_equal_shared_files(phases)
    settings = get_whole_spec(challenge).model_dump(mode="json")
    file_sets = {(f.track, f.dataset): f for phase in phases for f in phase.file_sets}
    joined = Challenge(parent=phases[0], settings=settings, pages=phases[-1].pages)
    return joined, list(file_sets.values())


def _require_equal_shared_files(phases: list[Challenge]) -> None:
    """Phases may name the same path, and a correction changes that file in one of them only."""

    def iter_data_files() -> Iterator[Member]:
        for phase in phases:
            members = iter_challenge_files(phase, phase.file_sets)
            yield from (m for m in members if m[0] != SPEC_FILE and not m[0].startswith("pages/"))

    counts, digests = Counter(path for path, _, _ in iter_data_files()), dict[str, str]()
    for path, _, file in iter_data_files():
        if counts[path] > 1:
            digest = compute_sha256(file)
            if digests.setdefault(path, digest) != digest:
                raise InvalidRequestError(
                    f"Two phases have different versions of {path}, so no one directory can hold "
                    "both. Apply the same correction to both phases, or download each phase's "
                    "directory under Corrections."
                )
