"""The files of scoring programs and their reference data that a correction changes."""

from collections.abc import Iterable
from dataclasses import dataclass

from challenge.files.dataset_sources import get_sources
from challenge.files.program_files import read_secret_checksums
from challenge.models import Challenge, LabelVersion
from datasets.label_names import is_program_file, locate_label_file


@dataclass(frozen=True, order=True)
class ChangedFile:
    path: str  # in the challenge directory
    change: str
    is_code: bool


def describe_correction(files: Iterable[ChangedFile]) -> str:
    """The clause that the rules page shows once the correction is applied."""
    has_code = any(file.is_code for file in files)
    return "the scoring program was replaced" if has_code else "the labels were corrected"


def list_changed_files(challenge: Challenge, version: LabelVersion) -> list[ChangedFile]:
    """Of a table dataset, only metric files: `find_label_changes` compares its solution."""
    spec, changes = challenge.spec, set()
    current = get_sources(spec, challenge.file_sets)
    for key, source in get_sources(spec, version.file_sets.all()).items():
        if not (dataset := source.spec).runs_programs:
            continue
        old, new = (read_secret_checksums(each.file_set) for each in (current[key], source))
        for name in (name for name in old | new if old.get(name) != new.get(name)):
            change = "added" if name not in old else "changed" if name in new else "removed"
            if (is_code := is_program_file(dataset, name)) or dataset.is_program:
                changes.add(ChangedFile(locate_label_file(dataset, name) or name, change, is_code))
    return sorted(changes)
