"""Forms for the general, rules and access settings, and for deleting a challenge."""

from typing import Any, cast

from django import forms
from django.http import QueryDict

from challenge.forms.prizes import PrizesField
from challenge.forms.settings_base import SectionForm
from challenge.models import Challenge

KAGGLE_RULE = {"counted": "picked", "last_entries": 2}


def build_summary_field(max_length: int = 500, **options: Any) -> forms.CharField:
    widget = forms.Textarea({"rows": 2})
    return forms.CharField(max_length=max_length, required=False, widget=widget, **options)


class GeneralForm(SectionForm):
    section = "general"

    title = forms.CharField(max_length=200)
    summary = build_summary_field(help_text="A sentence or two for the list of challenges.")
    host = forms.CharField(
        max_length=200,
        required=False,
        empty_value=None,
        help_text="The workshop, course or company that runs the challenge.",
    )
    prizes = PrizesField(help_text="Shown on the overview. Empty a row to remove its prize.")

    def __init__(self, challenge: Challenge, data: QueryDict | None) -> None:
        super().__init__(challenge, data)
        for dataset in challenge.spec.datasets:
            label = f"What {dataset.label} is about"
            self.fields[f"summary_{dataset.name}"] = build_summary_field(300, label=label)


class RulesForm(SectionForm):
    section = "rules"

    entries_per_day = forms.IntegerField(
        label="Tries a day",
        min_value=1,
        help_text="For each entrant, in a UTC day. The more there are, the more an entrant can "
        "tune to the validation split.",
    )
    total_entries = forms.IntegerField(
        label="Tries in all", min_value=1, required=False, help_text="Empty for no limit."
    )
    counted = forms.ChoiceField(label="Which entries count", widget=forms.RadioSelect)
    last_entries = forms.IntegerField(
        label="Entries that count",
        min_value=1,
        max_value=1000,
        help_text="Each entrant's window. Its best entry in the window decides its rank.",
    )
    train_predictions = forms.BooleanField(
        label="A complete entry predicts the training split too",
        required=False,
        help_text="These predictions show overfitting, and rank nothing.",
    )
    overall = forms.ChoiceField(
        label="Overall score",
        widget=forms.RadioSelect,
        choices={
            "relative_rank": "Mean relative rank: each rank is divided by the size of its pool",
            "mean_rank": "Mean rank",
            "mean": "Mean of the metric's values",
            "sum": "Sum of the metric's values",
        },
        help_text="How several datasets make one ranking. Ranks suit metrics of unlike scales.",
    )
    pool = forms.ChoiceField(
        label="Ranks are taken among",
        widget=forms.RadioSelect,
        choices={"counted": "The entries that count", "all": "All entries received in time"},
        help_text="With all entries in the pool, junk entries can change the winner.",
    )
    ladder_step = forms.FloatField(
        label="Ladder step",
        required=False,
        help_text="An entrant's validation result moves only when it improves by more than this, "
        "which curbs tuning to that split. Half the validation error bar in the launch check is "
        "a fair choice. Empty shows every result.",
    )
    validation_slices = forms.BooleanField(
        label="Show validation scores by slice",
        required=False,
        help_text="Before publication, participants then see their scores on slices of at least 50 "
        "examples. Each is one more thing to tune to. They are never shown under the Ladder.",
    )
    team_size = forms.IntegerField(
        label="Largest team",
        min_value=1,
        max_value=100,
        help_text="1 means no teams. A team has one quota and one window.",
    )

    def __init__(self, challenge: Challenge, data: QueryDict | None) -> None:
        super().__init__(challenge, data)
        spec, splits = challenge.spec, challenge.scheme.splits
        fallback = "best on validation" if "valid" in splits else "last ones"
        choices = {
            "last": "The last complete ones before the close",
            "picked": f"Those that the entrant picks, or else its {fallback}",
        }
        if len(splits) > 1:
            choices["kaggle"] = (
                "Kaggle's rule: two that the entrant selects, or else its best on validation "
                "(the public leaderboard)"
            )
            if KAGGLE_RULE.items() <= self.original.items():
                self.initial["counted"] = "kaggle"
        cast(forms.ChoiceField, self.fields["counted"]).choices = list(choices.items())
        has_several_datasets = len(spec.datasets) > 1
        for name, applies in {
            "train_predictions": not any(dataset.solution for dataset in spec.datasets),
            "overall": has_several_datasets,
            "pool": has_several_datasets,
            "ladder_step": "valid" in splits,
            "validation_slices": "valid" in splits and any(d.slice_columns for d in spec.datasets),
        }.items():
            if not applies:
                del self.fields[name]

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if data.get("counted") == "kaggle":
            if data.get("last_entries") not in (None, 2, self.original["last_entries"]):
                message = "Under Kaggle's rule, two entries count. Enter 2, or choose another rule."
                self.add_error("last_entries", message)
            data |= KAGGLE_RULE
        return data


class AccessForm(SectionForm):
    section = "access"

    private = forms.BooleanField(
        required=False,
        help_text="Only members see the challenge, and joining needs the link with the code.",
    )
    join = forms.ChoiceField(
        label="Who can join",
        widget=forms.RadioSelect,
        choices={
            "open": "Anyone who can see the challenge",
            "code": "Anyone who has the join code",
            "approval": "Those whom an organizer approves",
        },
    )
    pseudonyms = forms.BooleanField(
        required=False,
        help_text="Entrants appear to each other under names such as Amber Heron 4821.",
    )
    forum = forms.BooleanField(
        required=False,
        help_text="Members can post, and all who see the challenge can read. Turning it off hides "
        "the posts, and deletes none.",
    )


class DeletionForm(forms.Form):
    slug = forms.CharField(widget=forms.TextInput({"autocomplete": "off"}))
    entries = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, challenge: Challenge, data: Any, entries: int) -> None:
        super().__init__(data, initial={"entries": entries})
        self.challenge = challenge
        self.fields["slug"].label = f"To confirm, type “{challenge.spec.slug}”"

    def clean_slug(self) -> str:
        if self.cleaned_data["slug"] != self.challenge.spec.slug:
            raise forms.ValidationError("That is not this challenge's slug.")
        return self.challenge.spec.slug
