"""The roster's upload, and the choices in its preview."""

from collections.abc import Mapping

from django import forms
from django.utils.text import Truncator

from challenge.files.roster_columns import RosterColumns, suggest_columns
from scoring.tables import NO_HEADER, TABLE_EXTENSIONS, NumberedRow, TextTable

COLUMN_LABELS = {
    "name": "Full name",
    "first": "First name",
    "last": "Last name",
    "email": "E-mail address",
    "number": "Student id",
    "role": "Role, to leave out staff",
}
MAX_OPTION_LENGTH = 70


class RosterUploadForm(forms.Form):
    file = forms.FileField(
        label="Roster (CSV or Excel)",
        widget=forms.FileInput({"accept": ",".join(TABLE_EXTENSIONS)}),
        help_text="A name column, and an e-mail or student id column. Importing again updates "
        "the students already here, and their links stay the same.",
    )


class RosterHeaderForm(forms.Form):
    header_line = forms.TypedChoiceField(
        label="Header row", coerce=int, empty_value=None, required=False
    )

    def __init__(self, first_rows: list[NumberedRow], data: Mapping[str, str]) -> None:
        super().__init__(data)
        rows = [(line, f"Line {line}: {', '.join(cells)}") for line, cells in first_rows]
        choices = [("", "Detect it"), *rows, (NO_HEADER, "The file has no header")]
        self.fields["header_line"].choices = _truncate_labels(choices)  # type: ignore[attr-defined]

    def get_header_line(self) -> int | None:
        return self.cleaned_data["header_line"] if self.is_valid() else None


class RosterColumnsForm(forms.Form):
    chosen_for_line = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, table: TextTable, data: Mapping[str, str]) -> None:
        """The choices in `data` are discarded if they were made under another header row."""
        if data.get("chosen_for_line") != str(table.header_line):
            initial = {"chosen_for_line": table.header_line, **suggest_columns(table)}
            data = {name: str(value) for name, value in initial.items()}
        super().__init__(data)
        columns = [
            (str(index), heading.strip() or f"Column {index + 1}: {table.cells[0, index]}")
            for index, heading in enumerate(table.header)
        ]
        choices = _truncate_labels([("", "None"), *columns])
        for name, label in COLUMN_LABELS.items():
            self.fields[name] = forms.TypedChoiceField(
                label=label, choices=choices, coerce=int, empty_value=None, required=False
            )

    def get_columns(self) -> RosterColumns:
        values = self.cleaned_data if self.is_valid() else {}
        return {name: values[name] for name in COLUMN_LABELS if values.get(name) is not None}


def _truncate_labels[T](choices: list[tuple[T, str]]) -> list[tuple[T, str]]:
    return [(value, Truncator(label).chars(MAX_OPTION_LENGTH)) for value, label in choices]
