"""Detect what one phase of a challenge directory reveals about another."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import product

from datasets.label_leaks import find_exposed_labels, find_label_leaks
from datasets.launch_check import LaunchReport, check_launch
from datasets.loader import ChallengeDirectory, LoadedDataset
from datasets.public_files import list_files
from datasets.spec import Schedule
from datasets.table_leaks import MIN_MINORITY_COUNT, MIN_ROW_COUNT
from scoring.programs.sandbox import Sandbox
from scoring.tasks import TASKS


def check_phase_launches(
    directory: ChallengeDirectory, sandbox: Sandbox | None = None
) -> list[LaunchReport]:
    """A report for each result of `directory.split_phases()`."""
    phases = directory.split_phases()
    return [
        check_launch(p, find_phase_leaks(p, phases[:index]), sandbox)
        for index, p in enumerate(phases)
    ]


def find_phase_leaks(
    phase: ChallengeDirectory,
    earlier_phases: Sequence[ChallengeDirectory],
    later_phases: Sequence[ChallengeDirectory] = (),
) -> list[str]:
    """The leaks within `phase`, and those between it and each of the other phases."""
    leaks = find_label_leaks(phase)
    for earlier in earlier_phases:
        leaks += _compare_phases(earlier, phase)
    for later in later_phases:
        leaks += _compare_phases(phase, later)
    return list(dict.fromkeys(leaks))


def are_overlapping(earlier: Schedule, later: Schedule) -> bool:
    return not (earlier.closes and later.opens and earlier.closes <= later.opens)


def find_published_labels(earlier: ChallengeDirectory, later: ChallengeDirectory) -> list[str]:
    """The labels of `earlier` in the public files of `later`, commonly as its training data."""
    return [
        leak
        for key, source in later.track_datasets.items()
        if key not in earlier.track_datasets
        for earlier_key in earlier.track_datasets
        for leak in find_exposed_labels(earlier, earlier_key, source)
    ]


def _compare_phases(earlier: ChallengeDirectory, later: ChallengeDirectory) -> Iterator[str]:
    label, later_label = earlier.spec.phase.label, later.spec.phase.label
    pairs = product(later.track_datasets.items(), earlier.track_datasets.values())
    for (key, source), other in pairs:
        if key in earlier.track_datasets:  # `datasets.phases` checks a shared dataset
            continue
        subject = later.describe_dataset(key)
        if _reveals_final_split(source, other):
            yield (
                f"{subject}: {other.spec.name} in the phase {label} has the same ground truth, "
                "so one phase's scores reveal the labels behind the other's final ranking. "
                "Give each phase its own examples."
            )
        path = source.public_directory.relative_to(later.root)
        other_path = other.public_directory.relative_to(earlier.root)
        if path.is_relative_to(other_path) and list_files(source.public_directory):
            relation = "also" if path == other_path else "inside"
            yield (
                f"{subject}: Its data directory is {relation} that of the phase {label}, so it can "
                "be downloaded before this phase opens. Give each phase its own, side by side."
            )
            continue
        for leak in find_exposed_labels(later, key, other):
            yield f"{leak} That file belongs to the phase {label}."
    if are_overlapping(earlier.spec.schedule, later.spec.schedule):
        for leak in find_published_labels(earlier, later):
            yield (
                f"{leak} That file belongs to the phase {later_label}, which opens before "
                f"{label} closes."
            )


def _reveals_final_split(source: LoadedDataset, earlier: LoadedDataset) -> bool:
    """Two phases may share validation labels, if the later one's final ranking has others."""
    splits = source.spec.scored_splits
    return any(
        _share_ground_truth(source, split, earlier, other_split)
        for split, other_split in product(splits, earlier.spec.scored_splits)
        if split == splits[-1] or other_split == "test"
    )


def _share_ground_truth(
    source: LoadedDataset, split: str, other: LoadedDataset, other_split: str
) -> bool:
    if not all(map(_has_rows_with_ids, (source, other))):
        return _hash_ground_truth(source, split) == _hash_ground_truth(other, other_split)
    frames = source.get_targets(split), other.get_targets(other_split)
    rows, other_rows = (frame.select("id", "target") for frame in frames)
    if rows.schema != other_rows.schema:
        return False
    common = rows.join(other_rows, "id")
    # Ids may be equal by coincidence, and then so may a few targets, or nearly constant ones.
    return (
        len(common) >= MIN_ROW_COUNT
        and common["target"].equals(common["target_right"])
        and len(common) - common["target"].unique_counts().sort()[-1] >= MIN_MINORITY_COUNT
    ) or rows.equals(other_rows)


def _has_rows_with_ids(source: LoadedDataset) -> bool:
    return bool(source.get_schema().id_column) and not TASKS[source.task].is_native


def _hash_ground_truth(source: LoadedDataset, split: str) -> set[bytes]:
    prefixes = tuple(f"{source.spec.name}_{role}" for role in (split, "solution"))
    digests = set()
    for name, path in source.secret_files.items():
        if name.startswith(prefixes):
            with path.open("rb") as file:
                digests.add(hashlib.file_digest(file, "sha256").digest())
    return digests
