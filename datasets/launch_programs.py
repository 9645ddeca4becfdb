"""The launch check's runs of a scoring program or metric files, on a sample entry."""

import io

from pydantic import BaseModel

from client.errors import InputError
from client.zips import build_zip
from datasets.evaluation import compute_results, parse_entry
from datasets.loader import ChallengeDirectory, ProgramDataset, TableDataset
from datasets.program_dataset import locate_sample_entry
from datasets.program_evaluation import ProgramRuns, Upload, list_packages, run_programs
from scoring.entries import ParsedEntry, read_entry_at, write_sample
from scoring.programs.sandbox import Sandbox
from scoring.split_names import SPLIT_LABELS
from scoring.tasks import TASKS

SAMPLE = "Sample entry"


class ProgramRunReport(BaseModel):
    split: str
    entry: str
    """The sample's path, or a phrase if it is generated."""
    scores: dict[str, float] = {}
    failure: str = ""
    log: str = ""
    seconds: float = 0.0


def run_sample_entry(
    sandbox: Sandbox,
    directory: ChallengeDirectory,
    key: tuple[str, str],
    errors: list[str],
    warnings: list[str],
) -> list[ProgramRunReport]:
    """Appends to `errors` and `warnings`."""
    source = directory.track_datasets[key]
    assert isinstance(source, TableDataset)
    try:
        label, runs, builtin_scores = _run_sample(sandbox, directory, key, source)
    except InputError as error:
        errors.append(f"The sample entry could not be scored: {error.problems[0]}")
        return []
    if not runs:
        warnings.append(
            "There is no sample entry, so the scoring program has not been run. Add a public file "
            "named like sample_submission.zip, or submit an entry yourself."
        )
    if source.spec.is_program and any(
        not r.failure and r.per_example is None for r in runs.values()
    ):
        warnings.append(
            "The scoring program writes no per_example.csv, so entries get no confidence "
            "intervals, rank intervals or paired tests."
        )
    reports = []
    for (_, split), run in runs.items():
        failure = run.failure.message if run.failure else ""
        if failure:
            errors.append(f"The sample entry fails on the {SPLIT_LABELS[split]} split. {failure}")
        scores = builtin_scores.get(split, {}) | run.scores
        facts = {"scores": scores, "failure": failure, "log": run.log, "seconds": run.seconds}
        reports.append(ProgramRunReport.model_validate({"split": split, "entry": label} | facts))
    return reports


def _run_sample(
    sandbox: Sandbox, directory: ChallengeDirectory, key: tuple[str, str], source: TableDataset
) -> tuple[str, ProgramRuns, dict[str, dict[str, float]]]:
    """The sample's label, its runs, and the values of the built-in metrics by split."""
    spec = directory.spec.model_copy(update={"datasets": [source.spec]})
    (track, name), sources = key, directory.track_datasets
    upload: Upload
    parsed: ParsedEntry
    if not isinstance(source, ProgramDataset):
        label, upload = _build_table_sample(source)
        parsed = parse_entry(spec, sources, {name: track}, upload)
    elif path := locate_sample_entry(directory.root, source):
        label, upload = path.relative_to(directory.root).as_posix(), path
        parsed = read_entry_at(path, {name: source.get_schema()})
    else:
        list_packages(sandbox, source.spec, source)  # so that a bad requirement shows now
        return "", {}, {}
    runs = run_programs(sandbox, spec, sources, {name: track}, parsed, upload)
    return label, runs, compute_results(spec, sources, {name: track}, parsed).get(name, {})


def _build_table_sample(source: TableDataset) -> tuple[str, tuple[str, io.BytesIO]]:
    """The organizer's sample submission, if one file covers every part, or else the site's."""
    schema = source.get_schema()
    paths = {source.find_sample_file(part) for part in schema.rows}
    if len(schema.rows) == 1 and (path := paths.pop()):
        return path, (path, io.BytesIO((source.public_directory / path).read_bytes()))
    suffix = TASKS[schema.task].get_suffix(schema)
    files = ((f"{part}.{suffix}", write_sample(schema, part)) for part in schema.rows)
    return "random predictions", ("entry.zip", io.BytesIO(build_zip(files, level=0)))
