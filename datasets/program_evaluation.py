"""Run an entry's scoring programs and metric files, for the site, `verify` and `score`."""

import shutil
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import BinaryIO

from client.zips import BLOCK_BYTES
from datasets import metric_files
from datasets.evaluation import DatasetSource, Sources, list_splits, select_predictions
from datasets.label_names import find_role
from datasets.spec import ChallengeSpec, DatasetSpec
from scoring.entries import ParsedEntry
from scoring.entries.program_entries import list_entry_files, open_entry_files, write_entry_files
from scoring.programs.environments import list_versions
from scoring.programs.results import ProgramResult
from scoring.programs.running import run_metric_file, run_program
from scoring.programs.sandbox import Sandbox
from scoring.standings import Results
from scoring.tables import InputFile

type ProgramRuns = dict[tuple[str, str], ProgramResult]
"""By dataset and split."""

type Upload = tuple[str, BinaryIO] | Path
"""A file's name and content, or offline, the path of a file or a directory."""


def run_programs(
    sandbox: Sandbox,
    spec: ChallengeSpec,
    sources: Sources,
    tracks: Mapping[str, str],
    parsed: ParsedEntry,
    upload: Upload,
    splits: Container[str] | None = None,
) -> ProgramRuns:
    """Each of `splits`, by default all, has its own run, which sees that split's reference only.

    A program's failure is a result. Raises SandboxUnavailableError.
    """
    runs, covered = {}, list_splits(parsed)
    for dataset in (each for each in spec.datasets if each.runs_programs and each.name in covered):
        source, limited = sources[tracks[dataset.name], dataset.name], _limit_time(sandbox, dataset)
        for split in (each for each in covered[dataset.name] if splits is None or each in splits):
            runs[dataset.name, split] = (
                _run_scoring_program(limited, dataset, source, split, upload)
                if dataset.is_program
                else _run_metric_files(limited, dataset, source, split, parsed)
            )
    return runs


def merge_results(results: Results, runs: ProgramRuns) -> Results:
    """`results` of `compute_results`, with the scores of `runs`. A failed run adds none."""
    return {
        dataset: {
            split: values | (runs[dataset, split].scores if (dataset, split) in runs else {})
            for split, values in splits.items()
        }
        for dataset, splits in results.items()
    }


def list_packages(sandbox: Sandbox, dataset: DatasetSpec, source: DatasetSource) -> dict[str, str]:
    """The versions that the dataset's code runs with. Installs its requirements if necessary."""
    if not dataset.is_program:
        return list_versions(sandbox.environments_directory, None)
    with _copy_secret_files(dataset, source, ["program"]) as root:
        return list_versions(sandbox.environments_directory, root / "program")


def _limit_time(sandbox: Sandbox, dataset: DatasetSpec) -> Sandbox:
    """An organizer can only lower the operator's limit."""
    seconds = sandbox.limits.timeout_seconds
    limits = replace(sandbox.limits, timeout_seconds=min(seconds, dataset.time_limit or seconds))
    return replace(sandbox, limits=limits)


def _run_scoring_program(
    sandbox: Sandbox, dataset: DatasetSpec, source: DatasetSource, split: str, upload: Upload
) -> ProgramResult:
    role, options = _get_solution_role(dataset, split), source.get_schema().options
    with _copy_secret_files(dataset, source, ["program", role]) as root:
        if isinstance(upload, Path):
            with open_entry_files(upload) as files:
                write_entry_files(files, options, root / "entry")
        else:
            write_entry_files(list_entry_files([upload]), options, root / "entry")
        directories = root / "program", root / role, root / "entry"
        return run_program(sandbox, *directories, dataset.metrics)


def _run_metric_files(
    sandbox: Sandbox, dataset: DatasetSpec, source: DatasetSource, split: str, parsed: ParsedEntry
) -> ProgramResult:
    """One run for each metric, up to the first failure."""
    schema, targets = source.get_schema(), source.get_targets(split)
    predictions = select_predictions(parsed, dataset.name, split, targets)
    assert predictions is not None
    submission = metric_files.build_submission_table(schema, targets, predictions)
    role, id_column = _get_solution_role(dataset, split), metric_files.get_id_column(schema)
    roles_by_path = {path: each for each, path in dataset.program_paths.items()}
    total = ProgramResult()
    with _copy_secret_files(dataset, source, [role, *roles_by_path.values()]) as root:
        [path] = (root / role).iterdir()
        file = InputFile(path.name, path.read_bytes())
        solution = metric_files.build_solution_table(file, schema, targets, dataset.split_column)
        for metric in dataset.declared_metrics or ():
            [path] = (root / roles_by_path[metric.file or ""]).iterdir()
            tables = solution, submission
            run = run_metric_file(sandbox, path, *tables, id_column, metric.name)
            scores = {} if run.failure else total.scores | run.scores
            log, seconds = total.log + run.log, total.seconds + run.seconds
            total = ProgramResult(scores, None, log, run.failure, seconds)
            if run.failure:
                break
    return total


def _get_solution_role(dataset: DatasetSpec, split: str) -> str:
    return split if split in dataset.secret_paths else "solution"


@contextmanager
def _copy_secret_files(
    dataset: DatasetSpec, source: DatasetSource, roles: Container[str]
) -> Iterator[Path]:
    """Yield a temporary directory with a subdirectory for each of `roles`.

    A run gets copies even offline, so that it sees exactly the files that are fingerprinted.
    """
    with TemporaryDirectory(prefix="heldout-") as directory:
        for name, _, content in source.iter_label_files():
            role, relative_path = find_role(dataset, name) or ("", "")
            if role not in roles:
                continue
            file_name = relative_path or PurePosixPath(dataset.all_secret_paths[role]).name
            (path := Path(directory, role, file_name)).parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as copy:
                shutil.copyfileobj(content, copy, BLOCK_BYTES)
            if role == "program":  # stored files have no modes, and the command may be one
                path.chmod(0o755)
        yield Path(directory)
