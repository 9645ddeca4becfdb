"""The base form of the wizard, whose fields show a stored answer or else a suggestion."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from django import forms
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict

REFRESH = {
    "hx-post": "",
    "hx-params": "not file",
    "hx-sync": "#wizard:drop",
    "hx-select": "#step",
    "hx-target": "#step",
    "hx-swap": "outerHTML",
}
"""Re-renders the step when a field changes. wizard.js repeats a change that hx-sync drops."""
NO_COLUMN = "*"
"""The choice of no column. The table reader gives no column this name."""

type Answers = dict[str, list[str]]
"""The values that the organizer changed, by HTML name. Suggestions are never stored."""


class AnswerForm(forms.Form):
    """Unbound until `validate` is called."""

    dependent_fields: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Prefixes of the names of the answers that a change of each field discards."""

    def __init__(self, answers: Answers, prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        self.answers = answers
        self.error: str | None = None
        """Why the data does not suit the values."""

    def add_field(self, name: str, field: forms.Field, suggestion: Any = None) -> Any:
        """Return the field's value: the stored answer while it is a choice, else `suggestion`."""
        stored, value = self.answers.get(self.add_prefix(name)), suggestion
        if stored is not None and isinstance(field, forms.MultipleChoiceField):
            value = list(filter(field.valid_value, stored))
        elif stored is not None and isinstance(field, forms.BooleanField):
            value = bool(stored)
        elif stored and (not isinstance(field, forms.ChoiceField) or field.valid_value(stored[-1])):
            value = stored[-1]
        field.show_hidden_initial = True
        self.fields[name], self.initial[name] = field, value
        return value

    def record_answers(self, posted: QueryDict) -> bool:
        """Update `answers`. Return whether a change brings new suggestions to review."""
        changed, prefixes = set(), list[str]()
        for field in self:
            key = field.html_name
            is_checkbox = isinstance(field.field, forms.MultipleChoiceField | forms.BooleanField)
            if key not in posted and not is_checkbox:
                continue
            shown = field.field.hidden_widget().value_from_datadict(
                posted, MultiValueDict(), field.html_initial_name
            )
            if field.field.has_changed(
                shown, field.field.widget.value_from_datadict(posted, {}, key)
            ):
                changed.add(key)
                prefixes += map(self.add_prefix, self.dependent_fields.get(field.name, ()))
            if key in changed or key in self.answers:
                self.answers[key] = posted.getlist(key)
        for key in self.answers.keys() - changed:
            if key.startswith(tuple(prefixes)):
                del self.answers[key]
        return bool(prefixes)

    def validate(self) -> bool:
        values = {self.add_prefix(name): value for name, value in self.initial.items()}
        self.data = MultiValueDict(
            {k: v if isinstance(v, list) else [v] for k, v in values.items()}
        )
        self.is_bound = True
        self.full_clean()
        return self.is_valid() and not self.error


def build_select(label: str, choices: Mapping[Any, str], help_text: str = "") -> forms.ChoiceField:
    widget = forms.Select(REFRESH)
    return forms.ChoiceField(label=label, choices=dict(choices), widget=widget, help_text=help_text)


def build_radios(label: str, choices: Mapping[Any, str]) -> forms.ChoiceField:
    return forms.ChoiceField(
        label=label,
        choices=dict(choices),
        widget=forms.RadioSelect(REFRESH),
        error_messages={"required": "Choose one."},
    )


def build_column_boxes(label: str, names: Iterable[str], help_text: str = "") -> forms.Field:
    return forms.MultipleChoiceField(
        label=label,
        choices={name: name for name in names},
        help_text=help_text,
        required=False,
        widget=forms.CheckboxSelectMultiple({"class": "boxes"} | REFRESH),
    )
