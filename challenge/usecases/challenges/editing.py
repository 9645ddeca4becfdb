"""Creating a challenge from its directory, and changing its data, settings and pages."""

import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any, cast

from django.db import IntegrityError, transaction
from django.db.models import Q

from challenge.errors import ForbiddenError, InvalidRequestError
from challenge.files.dataset_files import delete_unused_files, list_file_names
from challenge.files.dataset_storing import store_dataset_files
from challenge.markdown import render_markdown
from challenge.models import Challenge, DatasetFiles, LabelVersion, LoadedDirectory, User
from challenge.models.challenges import PHASE_SEPARATOR
from challenge.phases import find_phases
from challenge.timeline import has_opened, require_unpublished
from challenge.usecases.challenges.images import store_directory_images
from challenge.usecases.challenges.layout import get_layout, require_same_shape
from challenge.usecases.challenges.metric_changes import apply_metric_change
from challenge.usecases.challenges.phase_rows import update_phase_rows
from challenge.usecases.changes import (
    add_fingerprint,
    lock_challenge,
    lock_for_change,
    log_action,
    record_change,
)
from challenge.usecases.corrections import rescoring
from challenge.usecases.people.copying import copy_people
from challenge.usecases.people.members import add_organizer, approve_applicants_if_open
from datasets.fingerprint import hash_labels, serialize_rules
from datasets.loader import ChallengeDirectory
from datasets.phases import copy_shared_settings, list_announced_phases
from datasets.spec import ChallengeSpec, PhaseSpec


def create_challenge(directory: ChallengeDirectory, owner: User | None = None) -> Challenge:
    """Create all phases, and return the first."""
    slug, phases = directory.spec.slug, directory.split_phases()
    files: list[list[DatasetFiles]] = []
    try:
        files += map(store_dataset_files, phases)
        with transaction.atomic():
            root = _create_row(phases[0], files[0], slug=slug)
            if Challenge.objects.filter(slug__startswith=slug + PHASE_SEPARATOR).exists():
                raise IntegrityError
            log_action(root, owner, "Created the challenge.")
            if owner:
                add_organizer(root, owner, by=owner)
            record_load(root, phases[0], files[0])
            for phase, file_sets in zip(phases[1:], files[1:], strict=True):
                record_load(append_phase(root, phase, file_sets, owner), phase, file_sets)
            set_announced_phases(root, list_announced_phases(directory.spec), owner)
            record_announced_phases(root, directory.spec)
            update_phase_rows(root)
            return root
    except IntegrityError:
        require_unused_slug(slug)
        raise
    finally:
        delete_unused_files(chain.from_iterable(files))


def append_phase(
    challenge: Challenge,
    directory: ChallengeDirectory,
    file_sets: list[DatasetFiles],
    by: User | None,
) -> Challenge:
    """Add a row after the last. Hold the lock, and call `update_phase_rows` afterwards."""
    rows = Challenge.objects.filter(Q(pk=challenge.root_id) | Q(parent=challenge.root_id))
    previous = rows.latest("pk")
    spec = copy_shared_settings(previous.spec, directory.spec)
    source, source_pages = (
        (spec, directory.pages) if previous.published_at else (previous.spec, previous.pages)
    )
    spec, pages = copy_shared_rules(source, source_pages, spec, previous.pages)
    row = _create_row(
        replace(directory, spec=spec, pages=pages),
        file_sets,
        slug=spec.slug + PHASE_SEPARATOR + spec.phase.name,
        parent_id=challenge.root_id,
        join_code=previous.join_code,
        joining_reopened=previous.joining_reopened,
    )
    copy_people(previous, row)
    log_action(row, by, f"Added the phase {spec.phase.label}.")
    return row


def set_announced_phases(root: Challenge, phases: list[PhaseSpec], by: User | None) -> None:
    """Hold the lock, and call `update_phase_rows` afterwards."""
    values = [phase.model_dump(mode="json") for phase in phases]
    if values != root.announced_phases:
        root.announced_phases = values
        root.save(update_fields=["announced_phases"])
        labels = ", ".join(phase.label for phase in phases) or "none"
        log_action(root, by, f"Changed the announced phases, which are now: {labels}.")


def copy_shared_rules(
    source: ChallengeSpec,
    source_pages: Mapping[str, str],
    spec: ChallengeSpec,
    pages: Mapping[str, str],
) -> tuple[ChallengeSpec, dict[str, str]]:
    """`spec` and `pages` with what the source shares and publication freezes.

    That is the team size, the entry fields and the rules page.
    """
    rules = spec.rules.model_copy(update={"team_size": source.rules.team_size})
    rules_page = {"rules": source_pages["rules"]} if "rules" in source_pages else {}
    other_pages = {name: text for name, text in pages.items() if name != "rules"}
    update = {"rules": rules, "entry_fields": source.entry_fields}
    return spec.model_copy(update=update), other_pages | rules_page


def require_unused_slug(slug: str) -> None:
    if find_phases(slug):
        message = f"There is already a challenge with the slug {slug!r}. Choose another."
        raise InvalidRequestError(message)


def _create_row(
    directory: ChallengeDirectory, file_sets: list[DatasetFiles], **fields: Any
) -> Challenge:
    settings = directory.spec.model_dump(mode="json")
    challenge = Challenge.objects.create(settings=settings, pages=directory.pages, **fields)
    _store_rendered_pages(challenge, old_pages={})
    version = _create_label_version(challenge, hash_labels(directory), file_sets)
    rescoring.activate_version(challenge, version)
    add_fingerprint(challenge)
    return challenge


def record_announced_phases(root: Challenge, loaded: ChallengeSpec) -> None:
    phases = list_announced_phases(loaded)
    root.loaded_announced_phases = [phase.model_dump(mode="json") for phase in phases]
    root.save(update_fields=["loaded_announced_phases"])


def record_load(
    challenge: Challenge, directory: ChallengeDirectory, file_sets: list[DatasetFiles]
) -> None:
    state = {
        "settings": directory.spec.model_dump(mode="json"),
        "pages": directory.pages,
        "files": list_file_names(file_sets),
    }
    LoadedDirectory.objects.update_or_create(challenge=challenge, defaults=state)
    store_directory_images(challenge, directory.images)


@contextmanager
def store_new_data(
    challenge: Challenge, directory: ChallengeDirectory
) -> Iterator[list[DatasetFiles]]:
    """Store the directory's files. On exit, delete the old and new ones that are unreferenced."""
    file_sets = store_dataset_files(directory)
    previous = list(DatasetFiles.objects.filter(label_version__challenge=challenge))
    try:
        yield file_sets
    finally:
        delete_unused_files([*file_sets, *previous])


def correct_data(
    challenge: Challenge,
    directory: ChallengeDirectory,
    by: User | None,
    require_review: bool = False,
) -> None:
    """Replace the data and labels with the directory's. Settings and pages are unchanged."""
    with store_new_data(challenge, directory) as files, lock_for_change(challenge.pk) as challenge:
        changes = replace_data(challenge, directory, files, by, require_review)
        add_fingerprint(challenge, "; ".join(changes), is_public=has_opened(challenge))


def replace_data(
    challenge: Challenge,
    directory: ChallengeDirectory,
    file_sets: list[DatasetFiles],
    by: User | None,
    require_review: bool = False,
) -> list[str]:
    """Call with the challenge's lock. Returns the changes for `add_fingerprint`.

    New labels wait for review if the challenge has entries, or if `require_review` is set.
    """
    digest, has_entries = hash_labels(directory), challenge.entries.exists()
    if has_entries:
        require_same_shape(challenge, directory)
    if challenge.label_versions.filter(applied_at=None).delete()[0]:
        log_action(challenge, by, "Discarded the corrected labels that awaited review.")
    assert challenge.label_version
    if digest == challenge.label_version.labels_digest:
        challenge.file_sets.delete()
        _attach_files(file_sets, challenge.label_version)
        log_action(challenge, by, "Replaced the public files.")
        return []
    if has_entries or require_review:
        rescoring.start_rescoring(
            challenge, _create_label_version(challenge, digest, file_sets), by
        )
        return []
    require_unpublished(challenge)
    rescoring.activate_version(challenge, _create_label_version(challenge, digest, file_sets))
    challenge.label_versions.exclude(pk=challenge.label_version.pk).delete()
    log_action(challenge, by, "Replaced the data and labels.")
    return ["the labels were replaced"]


def configure_challenge(
    challenge: Challenge,
    by: User | None,
    spec: ChallengeSpec | None = None,
    pages: Mapping[str, str] | None = None,
) -> Challenge:
    """Apply a validated `spec`, `pages` or both. Nothing is logged if nothing differs."""
    with lock_challenge(challenge.pk) as challenge, ExitStack() as stack:
        was_open, spec = has_opened(challenge), spec or challenge.spec
        if _dump_without_text(spec) != _dump_without_text(challenge.spec):
            challenge = stack.enter_context(lock_for_change(challenge.pk))
        if get_layout(spec) != get_layout(challenge.spec):
            raise InvalidRequestError(
                "Tracks and datasets change only with the challenge directory."
            )
        has_new_metrics = _get_metrics(spec) != _get_metrics(challenge.spec)
        changes = change_settings(challenge, spec, challenge.pages if pages is None else pages, by)
        if has_new_metrics:
            apply_metric_change(challenge)
        add_fingerprint(challenge, "; ".join(changes), is_public=was_open)
        update_phase_rows(challenge)
        return challenge


def change_settings(
    challenge: Challenge, spec: ChallengeSpec, pages: Mapping[str, str], by: User | None
) -> list[str]:
    """Call with the challenge's lock. Saves, logs, and returns the changes to the rules.

    The settings and pages that all phases share are saved in the other phases too.
    """
    old, old_pages = challenge.spec, challenge.pages
    if (spec, pages) == (old, old_pages):
        return []
    changes = _save_settings(challenge, spec, pages)
    log_action(challenge, by, f"Changed: {'; '.join(changes)}.")
    for phase in challenge.phases:
        if phase != challenge:
            _share_settings(challenge, phase)
    approve_applicants_if_open(challenge)
    return _select_rule_changes(changes)


def _share_settings(source: Challenge, phase: Challenge) -> None:
    """A published phase keeps the rules under which it ran, and passes them to no other."""
    was_open, old = has_opened(phase), phase.spec
    owner = phase if phase.published_at or source.published_at else source
    spec = copy_shared_settings(source.spec, old)
    spec, pages = copy_shared_rules(owner.spec, owner.pages, spec, source.pages)
    if (spec, pages) != (old, phase.pages):
        changes = _select_rule_changes(_save_settings(phase, spec, pages))
        add_fingerprint(phase, "; ".join(changes), is_public=was_open)
        if _dump_without_text(spec) != _dump_without_text(old):
            record_change(phase.pk)


def _save_settings(
    challenge: Challenge, spec: ChallengeSpec, pages: Mapping[str, str]
) -> list[str]:
    old, old_pages = challenge.spec, challenge.pages
    if challenge.published_at and serialize_rules(spec, pages) != serialize_rules(old, old_pages):
        raise ForbiddenError("The results are published, so the rules cannot change.")
    old_top, top = old.phase.top_entrants or math.inf, spec.phase.top_entrants or math.inf
    if top < old_top and challenge.entries.filter(entrant__kind__in=["person", "team"]).exists():
        raise ForbiddenError("The phase has entries, so it cannot be limited to fewer entrants.")
    if challenge.entries.exists() and _get_metrics(spec) != _get_metrics(old):
        message = "Entries were scored with the present metrics: reorder those, but keep them all."
        raise ForbiddenError(message)
    challenge.settings, challenge.pages = spec.model_dump(mode="json"), dict(pages)
    challenge.save(update_fields=["settings", "pages"])
    challenge.clear_cached_settings()
    _store_rendered_pages(challenge, old_pages)

    changes = list(_describe_differences(_dump_for_diff(old), _dump_for_diff(spec)))
    for name in sorted({*pages, *old_pages}):
        if pages.get(name) != old_pages.get(name):
            changes.append(f"the {name} page was {'edited' if name in pages else 'deleted'}")
    return changes


def _select_rule_changes(changes: list[str]) -> list[str]:
    rule_prefixes = (
        "schedule.",
        "rules.",
        "tracks",
        "time_limit.",
        "show_log.",
        "minimized_metrics.",
        "metrics.",
        "the rules page",
        "required fields",
        "phase.top_",
    )
    return [c for c in changes if c.startswith(rule_prefixes) and "time_zone from" not in c]


def _store_rendered_pages(challenge: Challenge, old_pages: Mapping[str, str]) -> None:
    challenge.rendered_pages.exclude(name__in=list(challenge.pages)).delete()
    for name, text in challenge.pages.items():
        if text != old_pages.get(name):
            defaults = {"html": render_markdown(text)}
            challenge.rendered_pages.update_or_create(name=name, defaults=defaults)


def _dump_without_text(spec: ChallengeSpec) -> dict[str, Any]:
    """The settings apart from the descriptive ones, on which no result depends."""
    keys = ("title", "summary", "host", "logo", "banner", "prizes")
    text = dict.fromkeys(keys, True) | {"datasets": {"__all__": {"title", "summary"}}}
    return spec.model_dump(exclude=cast(Any, text | {"schedule": {"time_zone"}}))


def _dump_for_diff(spec: ChallengeSpec) -> dict[str, Any]:
    return spec.model_dump(exclude={"datasets", "phases", "entry_fields"}) | {
        "fields": {field.name: field.model_dump() for field in spec.entry_fields},
        "required fields": [field.label for field in spec.required_fields],
        "phase": spec.phase.model_dump(exclude={"datasets"}),
        "metrics": {dataset.name: dataset.metrics for dataset in spec.datasets},
        "summaries": {dataset.name: dataset.summary for dataset in spec.datasets},
        "titles": {dataset.name: dataset.title for dataset in spec.datasets},
        "time_limit": {dataset.name: dataset.time_limit for dataset in spec.datasets},
        "show_log": {dataset.name: dataset.show_log or None for dataset in spec.datasets},
        "minimized_metrics": {
            d.name: [m.name for m in d.declared_metrics or () if not m.higher_is_better] or None
            for d in spec.datasets
        },
    }


def _describe_differences(old: Any, new: Any, key: str = "") -> Iterator[str]:
    def format_value(value: Any) -> str:
        if isinstance(value, list):
            return ", ".join(map(format_value, value)) or "none"
        return "none" if value in (None, "") else str(value)

    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            path = f"{key}.{name}".lstrip(".")
            yield from _describe_differences(old.get(name), new.get(name), path)
    elif old != new:
        yield f"{key} from {format_value(old)} to {format_value(new)}"


def _get_metrics(spec: ChallengeSpec) -> dict[str, set[str]]:
    return {dataset.name: set(dataset.metrics) for dataset in spec.datasets}


def _create_label_version(
    challenge: Challenge, digest: str, file_sets: list[DatasetFiles]
) -> LabelVersion:
    label_version = challenge.label_versions.create(labels_digest=digest)
    _attach_files(file_sets, label_version)
    return label_version


def _attach_files(file_sets: list[DatasetFiles], label_version: LabelVersion) -> None:
    for file_set in file_sets:
        file_set.label_version = label_version
    DatasetFiles.objects.bulk_create(file_sets)
