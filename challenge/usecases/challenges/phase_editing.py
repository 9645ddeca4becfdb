"""Announcing, editing, opening and deleting a phase on the site."""

from typing import Any

from django.utils import timezone

from challenge.errors import ForbiddenError, InvalidRequestError
from challenge.models import Challenge, User
from challenge.phases import get_whole_spec
from challenge.timeline import Stage, get_stage
from challenge.usecases.challenges.deletion import delete_phase_rows
from challenge.usecases.challenges.editing import configure_challenge, set_announced_phases
from challenge.usecases.challenges.phase_overlaps import require_safe_overlaps
from challenge.usecases.challenges.phase_rows import update_phase_rows
from challenge.usecases.changes import lock_challenge, log_action
from challenge.usecases.people.copying import move_invitations
from datasets.phases import build_outlines, resolve_phases
from datasets.spec import MAX_PHASES, PhaseSpec

# A new phase inherits the others from the last one. These depend on its dataset, so it does not.
UNINHERITED_KEYS = {"ladder_step", "train_predictions", "milestones", "validation_labels"}
MISSING_MESSAGE = "That phase was changed or deleted meanwhile. Open the page again."


def announce_phase(
    challenge: Challenge,
    by: User | None,
    values: dict[str, Any],
    first: dict[str, str] | None = None,
) -> None:
    """Append a phase without data. `first` has a name and a title for the only existing phase."""
    with lock_challenge(challenge.root_id) as root:
        if first and not root.has_phases:
            root = edit_outline(root, by, first)
        phases = resolve_phases(get_whole_spec(root))
        if len(phases) >= MAX_PHASES:
            raise InvalidRequestError(f"A challenge has at most {MAX_PHASES} phases.")
        inherited = phases[-1].model_dump(exclude=UNINHERITED_KEYS | {"datasets"})
        _save_announced(root, by, [*root.announced, _build_phase(inherited | values)])


def edit_announced_phase(
    challenge: Challenge, by: User | None, name: str, values: dict[str, Any] | None
) -> None:
    """With `values` None, delete it."""
    with lock_challenge(challenge.root_id) as root:
        phases = {phase.name: phase for phase in root.announced}
        if name not in phases:
            raise InvalidRequestError(MISSING_MESSAGE)
        if values is None or values.get("name", name) != name:
            _require_no_entry_field(root, name)
        if values is None:
            del phases[name]
        else:
            phases[name] = _build_phase(phases[name].model_dump() | values)
        _save_announced(root, by, list(phases.values()))


def edit_outline(challenge: Challenge, by: User | None, values: dict[str, Any]) -> Challenge:
    """Change the name, title, description or `top_entrants` of a phase that has data."""
    with lock_challenge(challenge.pk) as challenge:
        phase = challenge.spec.phase
        if values.get("name", phase.name) != phase.name:
            _require_no_entry_field(challenge, phase.name)
        outlines = build_outlines(phase.model_dump() | values, phase.datasets)
        spec = challenge.spec.model_copy(update={"phases": outlines})
        return configure_challenge(challenge, by, spec)


def open_phase(challenge: Challenge, by: User | None) -> None:
    """Move the opening time of an upcoming phase to now."""
    opening = {"opens": timezone.now()}
    require_safe_overlaps(challenge, challenge.spec.schedule.model_copy(update=opening))
    with lock_challenge(challenge.pk) as challenge:
        if get_stage(challenge) is not Stage.UPCOMING:
            raise ForbiddenError("Only an upcoming phase of a launched challenge can be opened.")
        schedule = challenge.spec.schedule.model_copy(update=opening)
        configure_challenge(challenge, by, challenge.spec.model_copy(update={"schedule": schedule}))


def get_deletion_blocker(challenge: Challenge) -> str | None:
    if not challenge.parent_id or challenge != challenge.phases[-1]:
        return "Only the last of several phases with data can be deleted."
    return "A phase with entries cannot be deleted." if challenge.entries.exists() else None


def delete_phase(challenge: Challenge, by: User | None) -> None:
    with lock_challenge(challenge.pk) as challenge:
        if blocker := get_deletion_blocker(challenge):
            raise ForbiddenError(blocker)
        _require_no_entry_field(challenge, challenge.spec.phase.name)
        previous = challenge.phases[-2]
        if not previous.teams_frozen:
            move_invitations(challenge, previous)
        previous.teams_frozen = False  # as the last phase, it has the present teams
        previous.save(update_fields=["teams_frozen"])
        log_action(previous, by, f"Deleted the phase {challenge.spec.phase.label}.")
        delete_files = delete_phase_rows([challenge])
        update_phase_rows(previous)
    delete_files()


def _require_no_entry_field(challenge: Challenge, phase_name: str) -> None:
    """A field refers to its phases by name, and is part of the rules."""
    for field in challenge.phases[-1].spec.entry_fields or []:
        if phase_name in field.phases:
            message = f"The entry field {field.label} names this phase. Change that field first."
            raise InvalidRequestError(message)


def _build_phase(values: dict[str, Any]) -> PhaseSpec:
    """Without empty values, as `resolve_phases` gives a directory's phase."""
    return PhaseSpec.model_validate({key: value for key, value in values.items() if value})


def _save_announced(root: Challenge, by: User | None, phases: list[PhaseSpec]) -> None:
    set_announced_phases(root, phases, by)
    update_phase_rows(root)
