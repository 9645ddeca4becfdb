"""Adding uploaded data and ground truth to an announced phase."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.core.files import File
from django.urls import reverse

from challenge.errors import InvalidRequestError
from challenge.files.phase_directories import open_phase_directories
from challenge.models import Challenge, Job, StagedFile, User
from challenge.queue.cancellation import COMMIT_PROGRESS
from challenge.queue.jobs import register_job, start_job
from challenge.sandbox import get_sandbox
from challenge.usecases import staging
from challenge.usecases.challenges import editing, launch
from challenge.usecases.challenges.phase_editing import MISSING_MESSAGE
from challenge.usecases.challenges.phase_rows import update_phase_rows
from challenge.usecases.challenges.released_labels import find_released_labels
from challenge.usecases.changes import lock_challenge, log_action
from client.errors import CombinedError, Problem
from client.progress import Progress
from datasets.derived_datasets import SplitChoice, write_derived_dataset
from datasets.launch_check import check_launch
from datasets.loader import ChallengeDirectory, TableDataset, open_directory
from datasets.numbered_names import iter_numbered_names
from datasets.phase_leaks import find_phase_leaks
from datasets.phases import project_phase
from datasets.spec import serialize_spec
from datasets.unpacking import SPEC_FILE


def start_data_import(
    challenge: Challenge,
    by: User,
    name: str,
    ground_truth: Sequence[File],
    public_files: Sequence[File],
    **options: Any,
) -> Job:
    """`name` is the first announced phase's. `options` are those of `import_phase_data`."""
    root = challenge.root
    ids = [
        [staging.stage_file(file, challenge=root).pk for file in files]
        for files in (ground_truth, public_files)
    ]
    back_url = reverse("edit_phase", args=[root.slug, name])
    title = "Adding the phase's data"
    return start_job(import_phase_data, title, root, by, back_url, name=name, ids=ids, **options)


@register_job("import_phase_data")
def import_phase_data(
    job: Job,
    progress: Progress,
    name: str,
    ids: list[list[int]],
    template: str,
    split: SplitChoice,
    accept_leaks: bool,
) -> str:
    """`template` names a dataset of the last phase, and `ids` are of the staged files."""
    assert job.challenge
    staged = [list(StagedFile.objects.filter(pk__in=each)) for each in ids]
    root = job.challenge
    with staging.consume_staged_files([*staged[0], *staged[1]]):
        if name not in (phase.phase_name for phase in root.phases):  # or else this is a retry
            progress("Reading the files", 0)
            with (
                tempfile.TemporaryDirectory(prefix="heldout-") as parent,
                open_phase_directories(root.phases) as earlier,
            ):
                files = [[staging.copy_staged_file(Path(parent), f) for f in s] for s in staged]
                target = Path(parent, "phase")
                _write_directory(target, root, earlier[-1], name, template, split, files)
                with open_directory(target, is_temporary=True) as directory:
                    _add_phase(job, progress, directory, earlier, accept_leaks)
    return reverse("launch", args=[root.spec.slug], query={"phase": name})


def _write_directory(
    target: Path,
    root: Challenge,
    last: ChallengeDirectory,
    name: str,
    template_name: str,
    split: SplitChoice,
    files: list[list[Path]],
) -> None:
    template = last.track_datasets.get((last.spec.tracks[0], template_name))
    if not isinstance(template, TableDataset) or [p.name for p in root.announced[:1]] != [name]:
        raise InvalidRequestError(MISSING_MESSAGE)
    used = {dataset.name for phase in root.phases for dataset in phase.spec.datasets}
    dataset_name = next(each for each in iter_numbered_names(name[:35]) if each not in used)
    dataset = write_derived_dataset(target, dataset_name, last.root, template, split, *files)
    phase = root.announced[0].model_copy(update={"datasets": [dataset_name]})
    update = {"datasets": [dataset], "logo": None, "banner": None}  # the images are not copied
    spec = project_phase(last.spec.model_copy(update=update), phase)
    (target / SPEC_FILE).write_text(serialize_spec(spec), encoding="utf-8")
    if "rules" in last.pages:
        (target / "pages").mkdir()
        (target / "pages/rules.md").write_text(last.pages["rules"], encoding="utf-8", newline="")


def _add_phase(
    job: Job,
    progress: Progress,
    directory: ChallengeDirectory,
    earlier: list[ChallengeDirectory],
    accept_leaks: bool,
) -> None:
    assert job.challenge
    progress("Checking for leaks", 0.4)
    leaks = find_phase_leaks(directory, earlier)
    leaks += find_released_labels(directory, job.user or User())
    report = check_launch(directory, leaks, get_sandbox())
    if report.blockers and not accept_leaks:
        advice = "Nothing was added. Correct the files, or accept these findings."
        raise CombinedError(Problem(text) for text in [*report.blockers, advice])
    progress("Storing the data", COMMIT_PROGRESS)
    with (
        editing.store_new_data(job.challenge, directory) as file_sets,
        lock_challenge(job.challenge.pk) as root,
    ):
        if not root.announced or root.announced[0] != job.challenge.announced[0]:
            raise InvalidRequestError(MISSING_MESSAGE)
        row = editing.append_phase(root, directory, file_sets, job.user)
        editing.set_announced_phases(root, root.announced[1:], job.user)
        update_phase_rows(root)
        launch.store_launch_check(row, report)
        if report.blockers:
            log_action(row, job.user, f"Accepted these leaks: {' '.join(report.blockers)}")
