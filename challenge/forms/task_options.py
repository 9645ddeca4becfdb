"""Form fields for a task's options, generated from its pydantic model."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from pydantic import ValidationError

from challenge.forms.wizard_answers import REFRESH, AnswerForm
from datasets.setting_errors import list_setting_errors
from scoring.tasks import TaskType

OPTION_PREFIX = "option_"


def add_option_fields(
    form: AnswerForm, task: TaskType, suggestions: Mapping[str, Any], file_names: Sequence[str] = ()
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the options that differ from their defaults, and error messages by field name.

    `file_names` are the choices of the options that name a public file.
    """
    schema, values = task.Options.model_json_schema(), {}
    for name, info in task.Options.model_fields.items():
        described = _resolve_schema(schema["properties"][name], schema.get("$defs", {}))
        suggestion = suggestions.get(name, described.get("default"))
        if name in task.file_options:
            described |= {"enum": file_names, "labels": {"": "None"}}
        field = _build_field(described, is_optional=info.default is None)
        field.label, field.help_text = described["title"], info.description or ""
        value = form.add_field(OPTION_PREFIX + name, field, _format_value(suggestion))
        if isinstance(value, str) and described.get("type") == "array":
            value = [item.strip() for item in value.split(",") if item.strip()]
        elif "enum" in described:
            value = next((each for each in described["enum"] if str(each) == value), "")
        if value not in ("", []):
            values[name] = value
    try:
        options = task.Options.model_validate(values)
    except ValidationError as error:
        errors = list_setting_errors(error, task.Options)
        return {}, {f"{OPTION_PREFIX}{path[0]}" if path else "": text for path, text in errors}
    return options.model_dump(mode="json", exclude_defaults=True), {}


def _resolve_schema(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Merge in the first type of a union, and the definition of a type alias."""
    merged = schema.get("anyOf", [{}])[0] | schema
    return dict(definitions.get(merged.get("$ref", "").rpartition("/")[2], {}) | merged)


def _build_field(schema: dict[str, Any], is_optional: bool) -> forms.Field:
    if "enum" in schema:
        labels = {str(value): label for value, label in schema.get("labels", {}).items()}
        choices = {"": labels.get("", "Automatic")} if is_optional else {}
        choices |= {str(value): labels.get(str(value), str(value)) for value in schema["enum"]}
        return forms.ChoiceField(choices=choices, required=False, widget=forms.Select(REFRESH))
    if schema.get("type") == "boolean":
        return forms.BooleanField(required=False, widget=forms.CheckboxInput(REFRESH))
    hint = {"placeholder": "Separated by commas"} if schema.get("type") == "array" else {}
    return forms.CharField(required=False, strip=False, widget=forms.TextInput(REFRESH | hint))


def _format_value(value: Any) -> str | bool:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return value if isinstance(value, bool) else "" if value is None else str(value)
