"""The forms for a phase's texts, dates and data."""

from datetime import datetime
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.text import slugify

from challenge.forms.datetimes import (
    build_time_field,
    build_zone_field,
    format_local_time,
    parse_local_time,
)
from challenge.models import Challenge
from datasets.spec import PhaseSpec

MAX_QUOTA = 1_000_000


def build_phase_name(title: str, default: str) -> str:
    return slugify(title.replace("_", " "))[:40].strip("-") or default


class OutlineForm(forms.Form):
    """For a phase with data, whose dates and rules are in the settings."""

    title = forms.CharField(max_length=100)
    description = forms.CharField(
        max_length=2000,
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="Markdown, for the overview.",
    )
    top_entrants = forms.IntegerField(
        label="Only the top entrants of the previous phase",
        min_value=1,
        max_value=MAX_QUOTA,
        required=False,
        help_text="How many, by its published final ranking. Ties at the last rank all qualify. "
        "If empty, every participant may enter.",
    )


class AnnouncedPhaseForm(OutlineForm):
    zone = build_zone_field()
    opens = build_time_field("Opens", "Its data is hidden until then.")
    closes = build_time_field("Closes", "If empty, you close it when you publish.")
    entries_per_day = forms.IntegerField(label="Tries a day", min_value=1, max_value=MAX_QUOTA)
    total_entries = forms.IntegerField(
        label="Entries in all", min_value=1, max_value=MAX_QUOTA, required=False
    )

    def __init__(self, phase: PhaseSpec, data: QueryDict | None, browser_zone: str) -> None:
        """`phase` has the initial values."""
        self.phase, zone = phase, phase.time_zone or browser_zone
        initial = {key: value for key, value in phase if key in self.base_fields}
        for key in ("opens", "closes"):
            initial[key] = initial[key] and format_local_time(initial[key].isoformat(), zone)
        super().__init__(data, initial=initial | {"zone": zone})
        self.fields["opens"].required = True

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        if not (zone := values.pop("zone", None)):
            return values
        for key in ("opens", "closes"):
            try:
                values[key] = self._parse_time(key, zone)
            except forms.ValidationError as error:
                self.add_error(key, error)
        if values.get("opens") and values.get("closes") and values["closes"] <= values["opens"]:
            self.add_error("closes", "The phase closes before it opens. Correct one time.")
        return values | {"time_zone": zone}

    def _parse_time(self, key: str, zone: str) -> datetime | None:
        """An unedited time keeps its seconds, so that it equals the previous phase's close."""
        text, original = self.cleaned_data.get(key), getattr(self.phase, key)
        if original and text == format_local_time(original.isoformat(), zone):
            return original
        return datetime.fromisoformat(parse_local_time(text, zone)) if text else None


class NewPhaseForm(AnnouncedPhaseForm):
    first_title = forms.CharField(
        label="Title of the present phase",
        max_length=100,
        initial="Development",
        help_text="The present data, entries and leaderboard become the first phase.",
    )

    def __init__(
        self, challenge: Challenge, last: PhaseSpec, data: QueryDict | None, browser_zone: str
    ) -> None:
        keys = {"entries_per_day", "total_entries", "time_zone"}
        phase = PhaseSpec(name="new", opens=last.closes, **last.model_dump(include=keys))
        super().__init__(phase, data, browser_zone)
        if challenge.has_phases or challenge.spec.phases:
            del self.fields["first_title"]


class PhaseDataForm(forms.Form):
    """The files are read from the request, since a form field takes only one."""

    template = forms.ChoiceField()
    split = forms.ChoiceField()
    accept_leaks = forms.BooleanField(
        label="Add the data even if the check finds a leak or an error", required=False
    )

    def __init__(self, last: Challenge, data: QueryDict | None) -> None:
        datasets = [dataset for dataset in last.spec.datasets if dataset.is_table]
        super().__init__(data, initial={"template": next((d.name for d in datasets), None)})
        self.has_templates = bool(datasets)
        self.fields["template"] = forms.ChoiceField(
            label="Task, columns and metrics as in",
            choices={dataset.name: dataset.label for dataset in datasets},
            widget=forms.Select if len(datasets) > 1 else forms.HiddenInput,
        )
        choices = {
            "test": "Hidden until you publish the phase (a private leaderboard)",
            "valid": "Shown at once (a public leaderboard, which is also the final one)",
        }
        if all(dataset.split_column and not dataset.metadata for dataset in datasets):
            choices["column"] = "Public and private rows, by the same column as before"
        self.fields["split"] = forms.ChoiceField(
            label="Scores", choices=choices, widget=forms.RadioSelect, initial="test"
        )
