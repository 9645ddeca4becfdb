"""The wizard's form for the columns that a table publishes, and its slices."""

from collections.abc import Sequence
from typing import Any

from django import forms

from challenge.forms.wizard_answers import Answers, build_column_boxes
from challenge.forms.wizard_datasets import DatasetForm
from challenge.usecases.wizard.previews import DatasetPreviews
from challenge.usecases.wizard.staged_tables import Choices


def build_slices_field(columns: Sequence[str]) -> forms.Field:
    text = "Each value of such a column gets its own score."
    return build_column_boxes("Also score by", columns, text)


class ColumnsForm(DatasetForm[DatasetPreviews]):
    def __init__(self, answers: Answers, dataset: DatasetPreviews, choices: Choices) -> None:
        super().__init__(answers, dataset)
        self.has_images = dataset.get_overview()["has_images"]
        options, self.choices = dataset.get_column_options(choices), dict(choices)
        self.withheld = [leak for leak in options["leaks"] if leak["is_withheld"]]
        self.warnings = [leak for leak in options["leaks"] if not leak["is_withheld"]]
        if not self.has_images:
            self._add_fields(options)
        self.output = dataset.get_output(self.choices)
        self.error = self.output.get("error")

    def _add_fields(self, options: dict[str, Any]) -> None:
        self.choices["id_column"] = self.add_column_field(
            "id_column",
            "Id column",
            options["id_candidates"],
            options["id_column"],
            none_label="Generate ids",
            help_text="Submissions are joined on it. Generated ids reveal nothing about a row.",
        )
        kept = [leak["column"] for leak in self.withheld]
        published = [name for name in options["columns"] if name != self.choices["id_column"]]
        if kept:
            text = "Tick a column only if it is known before the target is."
            field = build_column_boxes("Publish even so", kept, text)
            self.choices["kept"] = self.add_field("kept", field, [])
        if published:
            text = "Names, and whatever is known only after the target."
            field = build_column_boxes("Leave out", published, text)
            self.choices["dropped"] = self.add_field("dropped", field, [])
        if candidates := options["slice_candidates"]:
            names = [n for n in options["slices"] if n not in self.choices.get("dropped", [])]
            self.choices["slices"] = self.add_field("slices", build_slices_field(candidates), names)
