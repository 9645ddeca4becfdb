"""The wizard's forms for the splits of each dataset, and for their shares."""

from collections.abc import Sequence
from typing import Any

from django import forms

from challenge.forms.wizard_answers import REFRESH, AnswerForm, Answers, build_radios
from challenge.forms.wizard_datasets import DatasetForm
from challenge.usecases.wizard.native_previews import NativePreviews
from challenge.usecases.wizard.previews import DatasetPreviews
from challenge.usecases.wizard.staged_tables import Choices
from datasets.tables.plan import SplitMethod

METHOD_LABELS = {
    SplitMethod.RANDOM: "At random",
    SplitMethod.GROUP: "By group: all rows of one patient, household or site are in one split",
    SplitMethod.TIME: "By time: the earliest rows are for training",
    SplitMethod.GIVEN: "Keep my own public and private rows",
    SplitMethod.DRAWN: "Draw public and private rows at random, for a live public leaderboard",
    SplitMethod.TEST_ONLY: "Test only: no score is shown until you publish the results",
    SplitMethod.VALID_ONLY: "Validation only: the live leaderboard is also the final one",
}


class SplitForm[T: DatasetPreviews | NativePreviews](DatasetForm[T]):
    def __init__(self, answers: Answers, dataset: T, choices: Choices) -> None:
        super().__init__(answers, dataset)
        self.options = options = dataset.get_split_options(choices)
        self.method, self.row_counts = "", dict[str, int]()
        if error := options.get("error"):
            self.error = error
            return
        methods, columns = options["methods"], options["columns"]
        is_group_chosen = set(answers.get(self.add_prefix("group"), [])) & set(columns)
        suggestion = (
            SplitMethod.GROUP.value
            if is_group_chosen and SplitMethod.GROUP in methods
            else methods[0]
        )
        labels = {method.value: text for method, text in METHOD_LABELS.items() if method in methods}
        self.method = self.add_field(
            "split_method", build_radios("Split the rows", labels), suggestion
        )
        self.choices = choices | {"split_method": self.method, "group": ""}
        if self.method == SplitMethod.TIME:
            time_column = options["time_column"]
            self.choices["time_column"] = self.add_column_field(
                "time_column", "Time column", columns, time_column, none_label="Choose one"
            )
        if self.method != SplitMethod.RANDOM and columns:
            self.choices["group"] = self.add_column_field(
                "group",
                "Group column",
                columns,
                options["group"],
                none_label="Choose one" if self.method == SplitMethod.GROUP else "No groups",
                help_text="Drawn splits and confidence intervals treat each group as one unit.",
            )

    def apply_shares(self, shares: Choices) -> None:
        if self.error:
            return
        self.choices |= shares
        sizes = self.dataset.get_split_sizes(self.choices)
        self.error, self.row_counts = sizes.get("error"), sizes.get("row_counts", {})


class SharesForm(AnswerForm):
    """The shares that all datasets have in common."""

    def __init__(self, answers: Answers, split_forms: Sequence[SplitForm[Any]]) -> None:
        super().__init__(answers)
        if not all(form.options.get("has_given_splits", True) for form in split_forms):
            self._add_share_field("train", "Training", 50)
            self._add_share_field("valid", "Validation", 15)
            self._add_share_field("test", "Test", 35)
        if any(form.method == SplitMethod.DRAWN for form in split_forms):
            self._add_share_field("public", "Public rows", 30, margin=1)

    def clean(self) -> None:
        shares = [self.cleaned_data.get(split) for split in ("train", "valid", "test")]
        if None not in shares and abs((total := sum(filter(None, shares))) - 100) > 0.5:
            self.add_error("test", f"The shares add up to {total:g}. Make them 100.")

    def get_choices(self) -> Choices:
        data = self.cleaned_data
        shares = {"shares": [data["train"], data["valid"], data["test"]]} if "train" in data else {}
        return shares | ({"public_share": data["public"]} if "public" in data else {})

    def _add_share_field(self, name: str, label: str, default: int, margin: int = 0) -> None:
        field = forms.FloatField(
            label=f"{label} (%)",
            min_value=margin,
            max_value=100 - margin,
            widget=forms.NumberInput(REFRESH),
        )
        self.add_field(name, field, default)
