"""A later phase's dataset: new files, with the task, columns and metrics of an earlier one."""

import shutil
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from client.errors import InputError
from datasets.loader import TableDataset
from datasets.public_files import list_files, list_train_candidates
from datasets.spec import DatasetSpec
from datasets.unpacking import extract_zip
from scoring.entries.program_entries import find_top_directory

type SplitChoice = Literal["test", "valid", "column"]
"""The split of all rows, or "column" for the template's `split_column`."""


def write_derived_dataset(
    target: Path,
    name: str,
    template_root: Path,
    template: TableDataset,
    split: SplitChoice,
    ground_truth: Sequence[Path],
    public_files: Sequence[Path],
) -> DatasetSpec:
    """Write the files below `target`. The template's training data and programs are copied."""
    secret, public = f"secret/phase-{name}", f"public-{name}"
    spec, keys = template.spec, dict[str, Any](name=name, data_directory=public, sample_entry=None)
    _add_files(target / public, public_files)
    if template.train_file and not list_train_candidates(list_files(target / public)):
        _copy_missing_file(template.public_directory / template.train_file, target / public)
    if template.option_files:
        keys["options"] = options = dict(spec.options or {})
        for option, path in template.option_files.items():
            _copy_missing_file(template.public_directory / path, target / public)
            options[option] = f"{public}/{PurePosixPath(path).name}"

    reference = f"{secret}/reference"
    _add_files(target / reference, ground_truth)
    paths = [f"{reference}/{path}" for path in list_files(target / reference)]
    solution: str | list[str] = paths[0] if len(paths) == 1 else paths
    if spec.is_program:  # the program expects the template's layout of entries and references
        inherited = template.get_schema().options  # with the sample entry's `top_directory`
        keys["options"] = {key: value for key, value in inherited.items() if value} or None
        tops = [_find_top_directory(template_root / path) for path in spec.secret_paths.values()]
        top = _find_top_directory(target / reference)
        solution = f"{reference}/{top}" if top and top not in tops else reference
    keys["solution"] = solution if split == "column" else {split: solution}
    if split != "column":
        keys["split_column"] = None
    if spec.metadata:
        keys |= dict.fromkeys(["metadata", "metadata_columns", "group_column", "slice_columns"])
    return spec.model_copy(update=keys | _copy_programs(spec, template_root, target, secret))


def _add_files(directory: Path, files: Sequence[Path]) -> None:
    """A zip that is the only file is unpacked."""
    directory.mkdir(parents=True)
    if len(files) == 1 and files[0].suffix.lower() == ".zip":
        extract_zip(files[0], directory)
        return
    for file in files:
        if (directory / file.name).exists():
            raise InputError(f"Two files are named {file.name}. Rename one.")
        shutil.copyfile(file, directory / file.name)


def _find_top_directory(directory: Path) -> str | None:
    return find_top_directory(list_files(directory))


def _copy_missing_file(file: Path, directory: Path) -> None:
    if not (directory / file.name).exists():
        shutil.copyfile(file, directory / file.name)


def _copy_programs(spec: DatasetSpec, root: Path, target: Path, secret: str) -> dict[str, Any]:
    """Each phase gets its own copy, so that a correction of one leaves the other as it is."""
    paths = {}
    for role, path in spec.program_paths.items():
        if role != "sample":
            paths[path] = f"{secret}/{role}{PurePosixPath(path).suffix * (root / path).is_file()}"
            (root / path).copy(target / paths[path])
    metrics = [
        m.model_copy(update={"file": paths.get(m.file or "")}) for m in spec.declared_metrics or ()
    ]
    return {"program": paths.get(spec.program or ""), "declared_metrics": metrics or None}
