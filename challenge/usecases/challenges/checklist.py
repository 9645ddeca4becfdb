"""The organizer's checklist, computed from a challenge's state."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.template.defaultfilters import pluralize

from challenge.models import Analysis, Challenge, Entrant, LaunchCheck, Membership, Status
from challenge.models.entries import INTERNAL_FAILURE
from challenge.queue.jobs import filter_jobs
from challenge.timeline import Stage, get_stage
from challenge.usecases.challenges.launch import get_reported_blockers, list_check_inputs
from challenge.usecases.corrections.rescoring import get_pending_version
from challenge.usecases.programs.failures import filter_failed_runs
from challenge.usecases.publication import exports


@dataclass(frozen=True)
class ChecklistItem:
    title: str
    route: str  # the name of a URL that takes the challenge's slug
    is_done: bool
    reason: str  # shown until it is done
    is_optional: bool = False


@dataclass(frozen=True)
class ChecklistGroup:
    title: str
    items: list[ChecklistItem]
    is_current: bool

    @property
    def done_count(self) -> int:
        return sum(item.is_done for item in self.items)


def build_checklist(challenge: Challenge) -> list[ChecklistGroup]:
    stage = get_stage(challenge)
    is_over = stage in (Stage.CLOSED, Stage.PUBLISHED)
    return [
        ChecklistGroup("Prepare", list(_list_preparation(challenge)), stage is Stage.DRAFT),
        ChecklistGroup(
            "Run", list(_list_running(challenge)), stage in (Stage.UPCOMING, Stage.OPEN)
        ),
        ChecklistGroup("Finish", list(_list_finishing(challenge, is_over)), is_over),
    ]


def list_alerts(challenge: Challenge) -> Iterator[ChecklistItem]:
    """What waits for an organizer, in any stage."""
    if get_pending_version(challenge):
        reason = "It is not in use yet."
        yield ChecklistItem("Review the correction", "correction", False, reason)
    if count := challenge.memberships.filter(role=Membership.Role.APPLICANT).count():
        title = f"Answer {count:,} request{pluralize(count)} to join"
        yield ChecklistItem(title, "people", False, "Applicants cannot take part until then.")
    if not challenge.published_at and (count := challenge.entries.filter(INTERNAL_FAILURE).count()):
        title = f"Score {count:,} failed entr{pluralize(count, 'y,ies')} again"
        yield ChecklistItem(title, "manage", False, "A failed entry cannot count.")
    runs = filter_failed_runs(challenge).filter(is_excluded=False)
    if challenge.spec.runs_programs and not challenge.published_at and (count := runs.count()):
        title = f"Resolve {count:,} failed run{pluralize(count)} of the scoring program"
        yield ChecklistItem(title, "programs", False, "The results cannot be published until then.")


def _list_preparation(challenge: Challenge) -> Iterator[ChecklistItem]:
    spec = challenge.spec
    has_overview = "overview" in challenge.pages
    yield ChecklistItem("Write the overview", "edit_pages", has_overview, "People read it first.")
    has_host = bool(spec.host or spec.prizes)
    reason = "They are shown on the overview."
    yield ChecklistItem("Name the host or prizes", "edit_general", has_host, reason, True)
    reason = f"Without one, the {_get_noun(challenge)} runs until you close it."
    has_close = bool(spec.schedule.closes)
    yield ChecklistItem("Set a closing time", "edit_schedule", has_close, reason, True)
    has_reference = challenge.entrants.filter(kind=Entrant.Kind.REFERENCE).exists()
    reason = "It gives entrants a score to beat."
    yield ChecklistItem("Add a reference entry", "references", has_reference, reason, True)
    yield ChecklistItem("Pass the launch check", "launch", *_get_launch_check_state(challenge))
    reason = "Only organizers can see a draft. After the opening, changes to the rules are public."
    yield ChecklistItem("Launch the challenge", "launch", not spec.access.draft, reason)


def _get_launch_check_state(challenge: Challenge) -> tuple[bool, str]:
    """Whether the check has passed, and otherwise why not."""
    if not (check := LaunchCheck.objects.filter(challenge=challenge).defer("report").first()):
        return False, "It looks for leaks and scores trial entries."
    if get_reported_blockers(challenge):
        return False, "The last check found a leak or an error."
    return check.input_hash == list_check_inputs(challenge), "The data or metrics have changed."


def _list_running(challenge: Challenge) -> Iterator[ChecklistItem]:
    has_participants = challenge.memberships.filter(role=Membership.Role.PARTICIPANT).exists()
    reason = "Nobody has joined yet. Share the link, or import a roster."
    yield ChecklistItem("Invite participants", "people", has_participants, reason)
    has_announced = challenge.root.announcements.exists()
    reason = "Announcements appear on the overview."
    yield ChecklistItem("Post an announcement", "announcements", has_announced, reason, True)
    if not challenge.spec.has_only_programs:
        has_searched = _has_analysis(challenge, Analysis.Kind.LABEL_ERRORS)
        reason = "Labels can be corrected until the results are published."
        yield ChecklistItem("Search for label errors", "label_errors", has_searched, reason, True)


def _list_finishing(challenge: Challenge, is_closed: bool) -> Iterator[ChecklistItem]:
    has_close = bool(challenge.spec.schedule.closes)
    reason = "It closes by itself at the closing time." if has_close else "No closing time is set."
    yield ChecklistItem(f"Close the {_get_noun(challenge)}", "review", is_closed, reason)
    if not challenge.spec.has_only_programs:
        is_done = _has_analysis(challenge, Analysis.Kind.SIMILARITY)
        reason = "Entrants can be disqualified until the results are published."
        yield ChecklistItem("Look for similar entries", "similar_entries", is_done, reason, True)
    published_at = challenge.published_at
    reason = "This freezes the final ranking."
    yield ChecklistItem("Publish the results", "review", bool(published_at), reason)
    is_released = challenge.test_labels_released
    reason = "While they are secret, post-challenge entries remain a fair benchmark."
    yield ChecklistItem("Release the secret labels", "review", is_released, reason, True)
    jobs = filter_jobs(challenge, exports.store_archive).filter(status=Status.DONE)
    has_archive = bool(published_at) and jobs.filter(created_at__gte=published_at).exists()
    reason = "An archive of the published results lets anyone recompute them."
    yield ChecklistItem("Write the archive", "archive", has_archive, reason, True)


def _get_noun(challenge: Challenge) -> str:
    return "phase" if challenge.has_phases else "challenge"


def _has_analysis(challenge: Challenge, kind: str) -> bool:
    return challenge.analyses.filter(kind=kind, input_hash=challenge.label_version_id).exists()
