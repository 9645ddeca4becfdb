"""Wording of a rejected reload for pages. The stored error names settings keys and options."""

import re

from challenge.change_text import CHOICES, SUBJECTS, describe_setting, format_setting_value

DIFFERENCE = re.compile(
    r": ([a-z_]+(?:\.[\w-]+)*) \((.*?) on the site, (.*?) in the directory\)(?=\. )"
)
# Each pattern matches the advice for `load_challenge` and the API.
FORM_ADVICE = {
    re.compile(r"To load the directory all the same, add --yes\..*"): (
        "To go ahead, send it again with “Apply the changes that were listed” ticked."
    ),
    re.compile(r"load them with --accept-leaks\..*"): (
        "send them again with “Accept the leaks that were listed” ticked."
    ),
}
SWITCH_VALUES = {"true": "enabled", "false": "disabled"}


def describe_reload_error(text: str) -> str:
    for pattern, advice in FORM_ADVICE.items():
        text = pattern.sub(advice, text)
    return DIFFERENCE.sub(_describe_difference, text)


def _describe_difference(match: re.Match[str]) -> str:
    key, (section, *names) = match[1], match[1].split(".")
    subject = describe_setting(key)
    if section == "datasets" and len(names) > 1:
        key = f"{names[1]}.{names[0]}"
        subject = f"{describe_setting(names[1])} of {names[0]}"
    elif section == "phases" and len(names) > 1:
        keys = [f"{each}.{names[1]}" for each in ("schedule", "rules", "phase")]
        key = next((each for each in keys if each in SUBJECTS), names[1])
        subject = f"{describe_setting(key)} for the phase {names[0]}"
    site, directory = (_format_value(key, value) for value in match.groups()[1:])
    return f": {subject} ({site} on the site, {directory} in the directory)"


def _format_value(key: str, value: str) -> str:
    if key in ("entry_fields", "prizes"):
        return "none" if value == "none" else f"{value.count(',') + 1} listed"
    if key in CHOICES or key.startswith(("metrics.", "schedule.")):
        value = value.replace("'", "")
    if value == "none":
        return value
    return SWITCH_VALUES.get(value) or format_setting_value(key, value)
