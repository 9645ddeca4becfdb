"""The inputs of an entry's fields, and the organizer's form that defines one."""

from typing import Any

from django import forms
from django.http import HttpRequest, QueryDict
from django.utils.text import slugify

from challenge.forms.settings_base import SectionForm
from challenge.models import Challenge
from challenge.results.entry_fields import Attachment, Values, format_value
from challenge.usecases.challenges import configuration
from challenge.usecases.entries.field_values import FieldInputs
from datasets import entry_fields as schema
from datasets.entry_fields import EntryField
from datasets.numbered_names import iter_numbered_names

FIELD_PREFIX, REMOVAL_PREFIX = "field.", "remove."
TYPE_LABELS = {
    "text": "Text",
    "url": "URL",
    "number": "Number",
    "choice": "Choice",
    "boolean": "Yes or no",
    "file": "Attachment",
}
VISIBILITY_LABELS = {
    "private": "Only the entrant and the organizers",
    "published": "Everyone, once the results are published",
    "public": "Everyone",
}


def parse_field_inputs(request: HttpRequest) -> FieldInputs:
    """The parameters `field.NAME`, which the pages and the API share."""
    parameters = request.POST.dict() | request.FILES.dict()
    return {
        key.removeprefix(FIELD_PREFIX): value  # type: ignore[misc]
        for key, value in parameters.items()
        if key.startswith(FIELD_PREFIX)
    }


def parse_edited_inputs(
    request: HttpRequest, values: Values, fields: list[EntryField]
) -> FieldInputs:
    """The inputs that differ from `values`. A browser submits an unused file input as empty."""
    inputs = dict(parse_field_inputs(request))
    for field in fields:
        if field.type != "file":
            if inputs.get(field.name) == format_value(values.get(field.name)):
                del inputs[field.name]  # it may be a choice that is no longer offered
        elif inputs.get(field.name, "") == "":
            inputs.pop(field.name, None)
            if REMOVAL_PREFIX + field.name in request.POST:
                inputs[field.name] = ""
    return inputs


class FieldValuesForm(forms.Form):
    """Only renders the inputs, and keeps them after an error. `stage_values` validates them."""

    def __init__(
        self, fields: list[EntryField], values: Values | None = None, data: QueryDict | None = None
    ) -> None:
        super().__init__(data)
        for field in fields:
            value = (values or {}).get(field.name)
            self.fields[FIELD_PREFIX + field.name] = forms.Field(
                label=field.label,
                required=False,
                initial=format_value(value),
                widget=_build_widget(field, format_value(value)),
                help_text=_describe_field(field, value),
            )
            if isinstance(value, Attachment):
                removal = forms.BooleanField(label=f"Remove {value.filename}", required=False)
                self.fields[REMOVAL_PREFIX + field.name] = removal


class FieldDefinitionForm(SectionForm):
    """Edits the field `name`, or adds a field if `name` is empty."""

    section = "entry_fields"

    title = forms.CharField(max_length=schema.MAX_LABEL_LENGTH, help_text="Such as “Paper”.")
    type = forms.ChoiceField(choices=list(TYPE_LABELS.items()))
    choices = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 3}), help_text="One on each line."
    )
    max_megabytes = forms.IntegerField(
        label="Size limit in MB", min_value=1, max_value=schema.MAX_MEGABYTES
    )
    help = forms.CharField(label="Instructions", max_length=500, required=False)
    visibility = forms.ChoiceField(
        label="Who sees it",
        choices=list(VISIBILITY_LABELS.items()),
        widget=forms.RadioSelect,
        help_text="A public paper or link can identify an entrant who has a pseudonym, and public "
        "code can be copied while the challenge is open.",
    )
    required = forms.BooleanField(
        label="Required for the final ranking",
        required=False,
        help_text="An entry without it is accepted and scored, and gets no final rank. Entrants "
        "can add it until you publish the results.",
    )
    column = forms.BooleanField(
        label="A column on the leaderboard and in its exports, for those who see it", required=False
    )
    phases = forms.MultipleChoiceField(
        label="Only in these phases", required=False, widget=forms.CheckboxSelectMultiple
    )

    def __init__(self, challenge: Challenge, data: QueryDict | None, name: str = "") -> None:
        self.field_name = name
        super().__init__(challenge, data)
        current = EntryField.model_validate(self.original.get(name) or {"name": "new"})
        self.initial = current.model_dump() | {"choices": "\n".join(current.choices)}
        self.initial["title"] = current.label if name else ""
        self.is_deletion = bool(name and data and "delete" in data)
        self.fields["type"].disabled = bool(name)  # stored values have the type
        phases = [(row.spec.phase.name, row.spec.phase.label) for row in challenge.phases]
        phases += [(each, each) for each in current.phases if each not in dict(phases)]
        self.fields["phases"].choices = phases  # type: ignore[attr-defined]
        if len(phases) < 2:
            del self.fields["phases"]
        if self.is_deletion:
            self.fields.clear()

    def get_current_values(self) -> configuration.Values:
        return {self.field_name: super().get_current_values().get(self.field_name)}

    def clean_choices(self) -> list[str]:
        if self.cleaned_data.get("type") != "choice":
            return []
        lines = (line.strip() for line in self.cleaned_data["choices"].splitlines())
        choices = list(dict.fromkeys(filter(None, lines)))
        if not 2 <= len(choices) <= schema.MAX_CHOICE_COUNT:
            raise forms.ValidationError(f"List from 2 to {schema.MAX_CHOICE_COUNT} choices.")
        if max(map(len, choices)) > schema.MAX_LABEL_LENGTH:
            raise forms.ValidationError(f"A choice can have {schema.MAX_LABEL_LENGTH} characters.")
        return choices

    def clean_title(self) -> str:
        title, fields = self.cleaned_data["title"], self.challenge.spec.entry_fields
        if title.casefold() in (f.label.casefold() for f in fields if f.name != self.field_name):
            raise forms.ValidationError("There is a field with this title. Edit that one.")
        if not self.field_name and len(fields) >= schema.MAX_FIELD_COUNT:
            raise forms.ValidationError(f"An entry can have {schema.MAX_FIELD_COUNT} fields.")
        return title

    def get_submitted_values(self) -> configuration.Values:
        if self.is_deletion:
            return {self.field_name: None}
        name = self.field_name or self._generate_name()
        return {name: EntryField(name=name, **self.cleaned_data).model_dump(mode="json")}

    def _generate_name(self) -> str:
        stem = slugify(self.cleaned_data["title"]).replace("-", "_")[:36] or "field"
        used = {field.name for field in self.challenge.spec.entry_fields}
        return next(name for name in iter_numbered_names(stem, "_") if name not in used)


def _build_widget(field: EntryField, current: str) -> forms.Widget:
    match field.type:
        case "url":
            return forms.URLInput({"maxlength": schema.MAX_URL_LENGTH})
        case "number":
            return forms.NumberInput({"step": "any"})
        case "file":
            return forms.FileInput()
        case "choice" | "boolean":
            options = dict.fromkeys(["", *(field.choices or ["yes", "no"]), current])
            return forms.Select(choices=[(option, option or "—") for option in options])
    return forms.Textarea({"rows": 2, "maxlength": schema.MAX_TEXT_LENGTH})


def _describe_field(field: EntryField, value: Any) -> str:
    sentences = [
        field.help,
        "Required for the final ranking." * field.required,
        f"Up to {field.max_megabytes} MB." * (field.type == "file"),
        f"A new file replaces {value.filename}." if isinstance(value, Attachment) else "",
        f"Who sees it: {VISIBILITY_LABELS[field.visibility].lower()}.",
    ]
    return " ".join(filter(None, sentences))
