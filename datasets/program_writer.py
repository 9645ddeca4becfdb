"""Write an organizer's scoring program or metric file into a challenge directory."""

import re
import shlex
from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from client.errors import FileError
from datasets.spec import ChallengeSpec, parse_spec, read_spec, serialize_spec
from datasets.tables.archives import is_zip_name
from datasets.tables.data_files import SourceFile, publish_data_file
from datasets.unpacking import SPEC_FILE
from datasets.writer import create_directory
from scoring.programs.metadata import METADATA_NAMES, find_metadata_file


class ProgramRole(StrEnum):
    PROGRAM = "program"
    VALID_REFERENCE = "valid"
    TEST_REFERENCE = "test"
    SAMPLE = "sample"
    PUBLIC = "public"


# The first match decides. No name suggests a public role, so that nothing is published by default.
_NAME_PATTERNS = {
    ProgramRole.PROGRAM: r"scor|program|evaluat|\.py$|^metadata(\.yaml)?$|^requirements\.txt$",
    ProgramRole.SAMPLE: r"sample|submission",
    ProgramRole.VALID_REFERENCE: r"(?=.*(ref|truth|solution|label|gold))(?=.*(val|dev|feedback))",
    ProgramRole.TEST_REFERENCE: r"(?=.*(ref|truth|solution|label|gold))(?=.*(test|final))",
}


def suggest_program_role(filename: str) -> ProgramRole | None:
    matches = (role for role, text in _NAME_PATTERNS.items() if re.search(text, filename.lower()))
    return next(matches, None)


def write_program_challenge(
    target: Path,
    settings: Mapping[str, Any],
    keys: Mapping[str, Any],
    files: Mapping[ProgramRole, Sequence[SourceFile]],
) -> None:
    """Write a directory with one `program` dataset, whose keys other than paths are `keys`.

    A zip of the program or of reference data is unpacked. A public file is served as it is.
    """
    paths = {role: f"secret/{role}" for role in ProgramRole} | {ProgramRole.PUBLIC: "public"}
    references = (ProgramRole.VALID_REFERENCE, ProgramRole.TEST_REFERENCE)
    dataset = {
        **keys,
        "task": "program",
        "program": paths[ProgramRole.PROGRAM],
        "solution": {role.value: paths[role] for role in references if files.get(role)},
        "data_directory": paths[ProgramRole.PUBLIC],
    }
    for sample in files.get(ProgramRole.SAMPLE, []):
        dataset["sample_entry"] = f"{paths[ProgramRole.SAMPLE]}/{sample.name}"
    spec: ChallengeSpec = parse_spec({**settings, "datasets": [dataset]})
    with create_directory(target, spec) as directory:
        (directory.root / paths[ProgramRole.PUBLIC]).mkdir(exist_ok=True)
        for role, sources in files.items():
            is_unpacked = role not in (ProgramRole.SAMPLE, ProgramRole.PUBLIC)
            for source in sources:
                members: list[str] | None = [] if is_unpacked and is_zip_name(source.name) else None
                source = SourceFile(source.name, source.path, members)
                publish_data_file(source, directory.root / paths[role])
        _add_default_command(directory.root / paths[ProgramRole.PROGRAM])
        directory.write_spec(spec)


def add_metric_file(
    root: Path, dataset_name: str, source_code: str, metric: dict[str, Any]
) -> None:
    """Rank a dataset of the challenge directory `root` by `metric`, as `source_code` defines it."""
    path = f"secret/{dataset_name}/metric.py"
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(source_code, encoding="utf-8")
    settings = read_spec((root / SPEC_FILE).read_bytes()).model_dump()
    dataset = next(each for each in settings["datasets"] if each["name"] == dataset_name)
    dataset["metrics"] = [metric | {"file": path}, *dataset["metrics"]]
    (root / SPEC_FILE).write_text(serialize_spec(parse_spec(settings)), encoding="utf-8")


def _add_default_command(program: Path) -> None:
    """A program without a metadata file must be one script, apart from modules in directories."""
    if find_metadata_file(program):
        return
    scripts = list(program.glob("*.py"))
    if len(scripts) != 1:
        message = "Add this file to the program, with the command that starts it."
        raise FileError(METADATA_NAMES[0], f"{message} Only a single script needs none.")
    command = shlex.join(["python3", str(PurePosixPath("/app/program", scripts[0].name))])
    (program / METADATA_NAMES[0]).write_text(yaml.safe_dump({"command": command}), "utf-8")
