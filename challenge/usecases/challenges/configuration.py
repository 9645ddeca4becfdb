"""Editing one section of the settings, with detection of concurrent edits."""

from collections.abc import Iterator
from copy import copy
from typing import Any

from django.template.defaultfilters import pluralize

from challenge.markdown import render_markdown
from challenge.models import Challenge, Membership, User
from challenge.results.change_warnings import get_change_warnings
from challenge.usecases.challenges.editing import configure_challenge
from challenge.usecases.challenges.phase_overlaps import require_safe_overlaps
from challenge.usecases.changes import lock_challenge
from challenge.usecases.people.members import is_joining_open
from datasets.spec import ChallengeSpec, parse_spec

Values = dict[str, Any]
GENERAL_KEYS = ("title", "summary", "host", "prizes")


class EditConflictError(Exception):
    """A concurrent edit changed the same keys, to the values in `current_values`."""

    def __init__(self, current_values: Values) -> None:
        self.current_values = current_values


class UnconfirmedChangeError(Exception):
    """The change has `effects` that the organizer has not confirmed."""

    def __init__(self, effects: list[str]) -> None:
        self.effects = effects


def get_sections(challenge: Challenge) -> dict[str, Values]:
    """The editable settings, as JSON values by section and key."""
    settings = challenge.spec.model_dump(mode="json")
    datasets = settings["datasets"]
    return {name: settings[name] for name in ("schedule", "rules", "access")} | {
        "general": {key: settings.get(key) for key in GENERAL_KEYS}
        | {f"summary_{dataset['name']}": dataset["summary"] for dataset in datasets},
        "metrics": {dataset["name"]: dataset["metrics"] for dataset in datasets},
        "pages": dict(challenge.pages),
        "entry_fields": {field["name"]: field for field in settings.get("entry_fields", [])},
    }


def edit_section(
    challenge: Challenge,
    by: User | None,
    section: str,
    initial: Values,
    submitted: Values,
    accepted: list[str],
) -> bool:
    """Apply the keys that differ between `initial` and `submitted`. Return whether any changed.

    Concurrent edits of other keys are preserved.
    """
    if section == "pages":
        for text in filter(None, submitted.values()):
            render_markdown(text)  # cached, so that the lock is not held while rendering
    if section == "schedule" and challenge.has_phases:
        sections = get_sections(challenge)
        sections[section] |= {k: v for k, v in submitted.items() if v != initial.get(k)}
        require_safe_overlaps(challenge, _build_spec(challenge, sections).schedule)
    with lock_challenge(challenge.pk) as challenge:
        sections = get_sections(challenge)
        current = sections[section]
        changes = {k: v for k, v in submitted.items() if v not in (initial.get(k), current.get(k))}
        if not changes:
            return False
        if current_values := {
            key: current.get(key) for key in changes if current.get(key) != initial.get(key)
        }:
            raise EditConflictError(current_values)
        sections[section] = current | changes
        spec = _build_spec(challenge, sections)
        effects = [*get_change_warnings(challenge, spec), *_get_admission_warnings(challenge, spec)]
        if not set(effects) <= set(accepted):
            raise UnconfirmedChangeError(effects)
        pages = {name: text for name, text in sections["pages"].items() if text is not None}
        configure_challenge(challenge, by, spec, pages)
        return True


def _get_admission_warnings(challenge: Challenge, spec: ChallengeSpec) -> Iterator[str]:
    changed = copy(challenge)
    changed.settings = spec.model_dump(mode="json")
    changed.clear_cached_settings()
    count = challenge.memberships.filter(role=Membership.Role.APPLICANT).count()
    if count and is_joining_open(changed):
        yield f"{count:,} waiting applicant{pluralize(count)} would be admitted at once."


def _build_spec(challenge: Challenge, sections: dict[str, Values]) -> ChallengeSpec:
    general, metrics = sections["general"], sections["metrics"]
    datasets = [
        d.model_dump() | {"metrics": metrics[d.name], "summary": general[f"summary_{d.name}"]}
        for d in challenge.spec.datasets
    ]
    return parse_spec(
        challenge.settings
        | {name: sections[name] for name in ("schedule", "rules", "access")}
        | {key: general[key] for key in GENERAL_KEYS}
        | {"datasets": datasets}
        | {"entry_fields": [field for field in sections["entry_fields"].values() if field]}
    )
