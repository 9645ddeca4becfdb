"""A later phase may publish an earlier one's labels only while the two do not overlap."""

from itertools import combinations

from challenge.errors import InvalidRequestError
from challenge.files.phase_directories import open_phase_directories
from challenge.models import Challenge
from challenge.timeline import format_schedule_time, include_extensions
from datasets.phase_leaks import are_overlapping, find_published_labels
from datasets.spec import Schedule


def require_safe_overlaps(challenge: Challenge, schedule: Schedule) -> None:
    """Raise if `schedule` makes a phase take entries while another publishes its labels.

    Call before taking the lock: for a new overlap, this reads the data of both phases.
    """
    if not challenge.has_phases:
        return
    old = {phase: include_extensions(phase, phase.spec.schedule) for phase in challenge.phases}
    new = old | {challenge: include_extensions(challenge, schedule)}
    for earlier, later in combinations(challenge.phases, 2):
        was_overlapping = are_overlapping(old[earlier], old[later])
        if earlier.published_at or was_overlapping or not are_overlapping(new[earlier], new[later]):
            continue
        with open_phase_directories([earlier, later]) as directories:
            leaks = find_published_labels(*directories)
        if leaks:
            label, later_label = earlier.spec.phase.label, later.spec.phase.label
            opens = new[later].opens
            at = f", {format_schedule_time(later, opens)}" if opens else ""
            raise InvalidRequestError(
                f"The files of the phase {later_label} reveal the labels of {label}. So {label} "
                f"must close, extensions included, by the time that {later_label} opens{at}."
            )
