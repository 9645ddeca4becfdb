"""The wizard. Each of its modes writes a challenge directory for the common loader."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from challenge.errors import ForbiddenError, InvalidRequestError
from challenge.models import Job, User, WizardState
from challenge.queue.cancellation import COMMIT_PROGRESS
from challenge.queue.jobs import register_job, start_job
from challenge.sandbox import get_sandbox
from challenge.usecases import staging
from challenge.usecases.challenges import launch
from challenge.usecases.challenges.editing import create_challenge, require_unused_slug
from challenge.usecases.programs.permissions import require_program_permission
from challenge.usecases.wizard import drafts
from challenge.usecases.wizard.staged_tables import Choices, StagedTables
from client.progress import Progress
from datasets import recipes
from datasets.loader import open_directory
from datasets.phase_leaks import check_phase_launches
from datasets.program_writer import ProgramRole, add_metric_file, write_program_challenge
from datasets.spec import Access, parse_spec
from datasets.tables.data_files import SourceFile
from datasets.tables.writer import write_table_challenge


def require_creator(user: User) -> None:
    if not user.can_create_challenges:
        raise ForbiddenError("Your account cannot create challenges. Ask the operator.")


def start_wizard(owner: User, kind: str) -> WizardState:
    """Reuses a blank wizard of the same `kind`."""
    require_creator(owner)
    blank = owner.wizards.filter(kind=kind, files=None, job=None, challenge=None).first()
    return blank or owner.wizards.create(kind=kind)


def save_answers(wizard: WizardState, answers: dict[str, list[str]]) -> None:
    wizard.answers, wizard.updated_at = answers, timezone.now()
    wizard.save(update_fields=["answers", "updated_at"])


def finish_wizard(wizard: WizardState, overrides: dict[str, Any], **options: Any) -> Job:
    """Start the job that creates the challenge. `overrides` replace the directory's settings."""
    with transaction.atomic():
        wizard = WizardState.objects.select_for_update().get(pk=wizard.pk)
        if not (wizard.job and wizard.job.is_unfinished):  # a second click starts nothing
            wizard.job = start_job(
                build_challenge,
                "Updating the draft" if wizard.challenge else "Creating the challenge",
                user=wizard.owner,
                back_url=f"{wizard.get_absolute_url()}?step=details",
                wizard_id=wizard.pk,
                overrides=overrides,
                options=options,
            )
            wizard.save(update_fields=["job"])
        return wizard.job


@register_job("create_challenge")
def build_challenge(
    job: Job, progress: Progress, wizard_id: int, overrides: dict[str, Any], options: dict[str, Any]
) -> str:
    wizard = WizardState.objects.filter(pk=wizard_id).first()
    if wizard is None:
        raise InvalidRequestError("This draft was discarded.")
    if draft := wizard.challenge:
        overrides = {"slug": draft.spec.slug, "title": draft.spec.title}
    with tempfile.TemporaryDirectory(prefix="heldout-") as parent:
        path, notes = Path(parent, "challenge"), []
        if wizard.kind == WizardState.Kind.TABLES:
            notes = _write_tables(wizard, path, overrides, progress, **options)
        elif wizard.kind == WizardState.Kind.PROGRAM:
            _write_program(wizard, path, overrides, **options)
        elif wizard.kind == WizardState.Kind.RECIPE:
            _write_recipe(path, progress, **options)
        else:
            path = staging.copy_staged_file(Path(parent), wizard.files.get())
        progress("Checking the challenge directory", 0.8)
        with open_directory(path, is_temporary=True) as directory:
            notes += directory.import_notes
            access = _get_draft_access(wizard, directory.spec.access)
            spec = parse_spec(directory.spec.model_dump() | overrides | {"access": access})
            if not draft:
                require_unused_slug(spec.slug)
            directory = replace(directory, spec=spec)
            require_program_permission(directory, wizard.owner, draft)
            reports = check_phase_launches(directory, get_sandbox())
            progress("Storing the data", COMMIT_PROGRESS)
            if draft:
                challenge = drafts.replace_datasets(draft, directory, wizard.owner)
            else:
                challenge = create_challenge(directory, wizard.owner)
    for phase, report in zip(challenge.phases, reports, strict=False):  # a draft may have more
        launch.store_launch_check(phase, report, notes=notes)
        launch.report_released_labels(phase, wizard.owner)
    if wizard.kind == WizardState.Kind.TABLES:
        WizardState.objects.filter(pk=wizard.pk).update(challenge=challenge)
    else:
        staging.delete_wizard_state(wizard)
    return reverse("launch", args=[challenge.slug])


def _get_draft_access(wizard: WizardState, access: Access) -> dict[str, Any]:
    """Where identities cannot be verified, open joining would give anyone a quota per sign-up."""
    draft = access.model_dump() | {"draft": True}
    is_explicit = wizard.kind == WizardState.Kind.DIRECTORY and "join" in access.model_fields_set
    if not (settings.SENDS_MAIL or settings.OIDC_URL or is_explicit):
        draft["join"] = "code"
    return draft


def _write_tables(
    wizard: WizardState,
    target: Path,
    overrides: dict[str, Any],
    progress: Progress,
    plans: list[Choices],
    header_lines: dict[str, int | None],
    is_native: bool = False,
    metric_files: dict[str, dict[str, Any]] | None = None,
) -> list[str]:
    staged, datasets = StagedTables(list(wizard.files.all()), header_lines), []
    build_plan = staged.build_native_plan if is_native else staged.build_dataset
    for index, choices in enumerate(plans):
        progress(f"Reading the files of {choices['name']}", 0.4 * index / len(plans))
        datasets.append(build_plan(choices, target.parent))
    progress("Splitting the rows and writing the files", 0.4)
    notes = write_table_challenge(target, overrides, datasets)
    for name, arguments in (metric_files or {}).items():
        add_metric_file(target, name, **arguments)
    return notes


def _write_program(
    wizard: WizardState,
    target: Path,
    overrides: dict[str, Any],
    keys: dict[str, Any],
    roles: dict[str, str],
) -> None:
    """`roles` are by the primary key of the staged file."""
    files: dict[ProgramRole, list[SourceFile]] = {}
    for staged in wizard.files.filter(pk__in=roles):
        source = SourceFile(staged.name, staging.copy_staged_file(target.parent, staged))
        files.setdefault(ProgramRole(roles[str(staged.pk)]), []).append(source)
    write_program_challenge(target, overrides, keys, files)


def _write_recipe(target: Path, progress: Progress, recipe: str, synthetic: bool) -> None:
    recipes.build_recipe(
        recipe,
        target,
        synthetic=synthetic,
        sources=None if synthetic else settings.RECIPE_SOURCES,
        progress=lambda step, fraction: progress(step, 0.8 * fraction),
    )
