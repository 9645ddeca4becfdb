"""Sentences for stored changes of settings, such as "rules.last_entries from 5 to 3".

The audit log and the fingerprints store settings keys, as archives and commands show them.
"""

import re
from datetime import datetime, timedelta

from challenge.timeline import format_utc
from datasets.time_zones import get_zone_label
from scoring.metrics import get_metrics
from scoring.tasks import TASKS

LOG_PREFIX = "Changed: "
KEY = r"(?:required fields|[a-z_]+(?:\.[\w-]+)*)"
SEPARATOR = re.compile(rf"; (?={KEY} from |the (?:labels were|[^;]+ page was) )")
CHANGE = re.compile(rf"({KEY}) from (.*?) to (.*)", re.DOTALL)
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?[+-]\d\d:\d\d")
MAX_CLOSING_DELAY = timedelta(seconds=10)  # from the new closing time to the row that records it

SUBJECTS = {
    "schedule.opens": "the opening time",
    "schedule.closes": "the closing time",
    "schedule.milestones": "the milestones",
    "schedule.validation_labels": "the release of the validation labels",
    "schedule.time_zone": "the time zone",
    "rules.entries_per_day": "the daily quota",
    "rules.total_entries": "the total quota",
    "rules.last_entries": "the number of entries that count",
    "rules.counted": "the entries that count",
    "rules.overall": "the overall score",
    "rules.pool": "the pool in which ranks are taken",
    "rules.ladder_step": "the Ladder step",
    "rules.team_size": "the maximum team size",
    "phase.name": "the phase's name",
    "phase.title": "the phase's title",
    "phase.description": "the phase's description",
    "phase.top_entrants": "the number of entrants who qualify",
    "access.join": "who can join",
    "access.draft": "the draft state",
    "access.private": "private access",
    "access.forum": "the forum",
    "access.pseudonyms": "pseudonyms",
    "rules.train_predictions": "required training predictions",
    "rules.validation_slices": "validation scores by slice",
    "source": "the source of the data",
}
CHOICES = {
    "rules.counted": {"last": "the last ones", "picked": "those that the entrant picks"},
    "rules.overall": {
        "relative_rank": "the mean relative rank",
        "mean_rank": "the mean rank",
        "mean": "the mean value",
        "sum": "the sum of the values",
    },
    "rules.pool": {"counted": "the entries that count", "all": "all entries"},
    "access.join": {
        "open": "anyone",
        "code": "those with the join code",
        "approval": "those whom an organizer approves",
    },
}
SWITCHES = {  # the sentence for a new value of False, and of True
    "access.draft": ("Ended the draft", "Made the challenge a draft again"),
    "access.private": ("Made the challenge public", "Made the challenge private"),
    "access.forum": ("Turned the forum off", "Turned the forum on"),
    "access.pseudonyms": ("Turned pseudonyms off", "Turned pseudonyms on"),
    "rules.train_predictions": (
        "Stopped requiring training predictions",
        "Required training predictions in a complete entry",
    ),
    "rules.validation_slices": (
        "Hid the validation scores by slice",
        "Showed the validation scores by slice",
    ),
}
DATASET_SUBJECTS = {
    "metrics": "the metrics of {}",
    "titles": "the title of {}",
    "minimized_metrics": "the metrics of {} where lower is better",
    "time_limit": "the seconds that scoring {} may take",
}
FREE_TEXT_KEYS = ("summary", "summaries", "prizes", "logo", "banner")  # their values are omitted


def describe_log_entry(text: str, at: datetime) -> str:
    if not text.startswith(LOG_PREFIX):
        return text
    return describe_changes(text.removeprefix(LOG_PREFIX).removesuffix("."), at)


def describe_changes(text: str, at: datetime | None = None) -> str:
    """One sentence for each change in `text`. `at` is the time at which they were made."""
    sentences = (f"{_describe_change(part, at)}." for part in SEPARATOR.split(text) if part)
    return " ".join(dict.fromkeys(sentences))


def describe_setting(key: str) -> str:
    return SUBJECTS.get(key, f"the {re.sub('[._]', ' ', key)}")


def list_logged_changes(text: str) -> dict[str, tuple[str, str]]:
    """The old and the new value of each key that the log entry `text` changes."""
    if not text.startswith(LOG_PREFIX):
        return {}
    parts = SEPARATOR.split(text.removeprefix(LOG_PREFIX).removesuffix("."))
    return {match[1]: (match[2], match[3]) for match in map(CHANGE.fullmatch, parts) if match}


def parse_times(value: str) -> list[datetime]:
    return list(map(datetime.fromisoformat, TIMESTAMP.findall(value)))


def _describe_change(text: str, at: datetime | None) -> str:
    if not (match := CHANGE.fullmatch(text)):
        return text[0].upper() + text[1:]
    key, old, new = match.groups()
    section, _, name = key.partition(".")
    if key in SWITCHES:
        return SWITCHES[key][new == "True"]
    if section == "show_log":
        return f"{'Showed' if new == 'True' else 'Hid'} the logs of validation runs on {name}"
    if section == "fields":
        field, _, attribute = name.partition(".")
        verb = "Edited" if attribute else "Added" if old == "none" else "Removed"
        return f"{verb} the entry field {field}"
    if section in FREE_TEXT_KEYS:
        return f"Edited the summary of {name}" if name else f"Edited the {section}"
    if key == "schedule.closes" and at and is_just_before(new, at):
        return "Closed the challenge"
    subject = describe_setting(key)
    if section in DATASET_SUBJECTS:
        subject = DATASET_SUBJECTS[section].format(name)
    if new == "none":
        return f"Removed {subject} ({format_setting_value(key, old)})"
    if old == "none":
        return f"Set {subject} to {format_setting_value(key, new)}"
    old, new = format_setting_value(key, old), format_setting_value(key, new)
    return f"Changed {subject} from {old} to {new}"


def is_just_before(value: str, at: datetime) -> bool:
    if not TIMESTAMP.fullmatch(value):
        return False
    return timedelta(0) <= at - datetime.fromisoformat(value) < MAX_CLOSING_DELAY


def format_setting_value(key: str, value: str) -> str:
    if key == "schedule.time_zone":
        return get_zone_label(value)
    if key.startswith("schedule."):
        return TIMESTAMP.sub(lambda match: format_utc(datetime.fromisoformat(match[0])), value)
    if key.startswith("metrics."):
        return ", ".join(map(_get_metric_label, value.split(", ")))
    return CHOICES.get(key, {}).get(value, value)


def _get_metric_label(name: str) -> str:
    by_task = (get_metrics(task) for task in TASKS)
    return next((metrics[name].label for metrics in by_task if name in metrics), name)
