"""The wizard's fields for a scoring program with its reference data, and for a metric file."""

from collections import Counter
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from challenge.errors import InvalidRequestError
from challenge.forms.programs import SHOW_LOG_HELP, SHOW_LOG_LABEL
from challenge.forms.wizard import DetailsForm
from challenge.forms.wizard_answers import REFRESH, AnswerForm, Answers
from challenge.models import StagedFile, WizardState
from client.formats.text import decode_text
from datasets.program_writer import ProgramRole, suggest_program_role

ROLE_LABELS = {
    "": "Choose a role",
    ProgramRole.PROGRAM.value: "Scoring program",
    ProgramRole.VALID_REFERENCE.value: "Secret reference data: validation",
    ProgramRole.TEST_REFERENCE.value: "Secret reference data: test",
    ProgramRole.SAMPLE.value: "Secret sample submission",
    ProgramRole.PUBLIC.value: "Public file, served as it is",
}
DIRECTIONS = {"": "Choose one", "higher": "Higher is better", "lower": "Lower is better"}
MIN_METRIC_ROWS, MAX_METRIC_ROWS = 3, 20
MAX_METRIC_FILE_BYTES = 200_000
METRIC_FILE_FIELD, METRIC_CODE_FIELD = "own_metric_file", "own_metric_code"


class ProgramForm(DetailsForm):
    dataset = forms.RegexField(
        r"^[a-z0-9][a-z0-9_-]*$",
        label="Dataset name",
        initial="data",
        max_length=40,
        strip=True,
        help_text="It heads the dataset's column on the leaderboard.",
        error_messages={"invalid": "Use lower-case letters, digits and hyphens."},
    )
    show_log = forms.BooleanField(label=SHOW_LOG_LABEL, required=False, help_text=SHOW_LOG_HELP)

    def __init__(self, state: WizardState, zone: str) -> None:
        super().__init__(state, zone)
        for staged in self.uploads:
            field = forms.ChoiceField(
                label=staged.name,
                choices=ROLE_LABELS,
                error_messages={"required": "Choose this file's role, or remove it."},
            )
            self.add_field(f"role{staged.pk}", field, str(suggest_program_role(staged.name) or ""))
        named = [i for i in range(MAX_METRIC_ROWS) if any(self.answers.get(f"metric{i}", []))]
        # An empty row follows the last one with a name.
        self.metric_row_count = min(
            max(MIN_METRIC_ROWS, max(named, default=0) + 2), MAX_METRIC_ROWS
        )
        for index in range(self.metric_row_count):
            self._add_metric_row(index)

    @property
    def role_fields(self) -> list[tuple[StagedFile, forms.BoundField]]:
        return [(staged, self[f"role{staged.pk}"]) for staged in self.uploads]

    @property
    def metric_fields(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        indices = range(self.metric_row_count)
        return [(self[f"metric{index}"], self[f"direction{index}"]) for index in indices]

    def clean(self) -> None:
        super().clean()
        counts = Counter(self._get_roles().values())
        if not counts[ProgramRole.PROGRAM]:
            self.add_error(None, "Upload the scoring program.")
        if not (counts[ProgramRole.VALID_REFERENCE] or counts[ProgramRole.TEST_REFERENCE]):
            self.add_error(None, "Upload the reference data for validation, for test, or for both.")
        if counts[ProgramRole.SAMPLE] > 1:
            self.add_error(None, "Upload the sample submission as one file, such as a zip.")
        names: set[str] = set()
        for index in range(self.metric_row_count):
            if (name := self.cleaned_data.get(f"metric{index}")) and name in names:
                self.add_error(f"metric{index}", "Another metric has this name.")
            names.add(name or "")

    def get_job_arguments(self) -> dict[str, Any]:
        data = self.cleaned_data
        metrics = [
            {"name": name, "higher_is_better": data[f"direction{index}"] == "higher"}
            for index in range(self.metric_row_count)
            if (name := data[f"metric{index}"])
        ]
        keys = {"name": data["dataset"], "metrics": metrics, "show_log": data["show_log"] or None}
        return {"keys": keys, "roles": self._get_roles()}

    def _get_roles(self) -> dict[str, str]:
        """By the primary key of the staged file."""
        return {str(f.pk): self.cleaned_data.get(f"role{f.pk}", "") for f in self.uploads}

    def _add_metric_row(self, index: int) -> None:
        name_field = forms.CharField(
            label=f"Metric {index + 1}" if index else "Ranked by",
            max_length=100,
            required=not index,
            widget=forms.TextInput(REFRESH if index >= MIN_METRIC_ROWS - 1 else {}),
        )
        name = self.add_field(f"metric{index}", name_field, "")
        self.add_field(f"direction{index}", _build_direction_field(bool(name)), "")


class MetricFileForm(AnswerForm):
    """A Kaggle metric for one table dataset. Its source code is stored as an answer."""

    def __init__(self, answers: Answers, prefix: str | None) -> None:
        super().__init__(answers, prefix)
        code_field = forms.CharField(
            label="Or paste its code",
            required=False,
            strip=False,
            max_length=MAX_METRIC_FILE_BYTES,
            widget=forms.Textarea({"rows": 6, "class": "code", "spellcheck": "false"}),
        )
        self.code: str = self.add_field(METRIC_CODE_FIELD, code_field, "")
        name_field = forms.CharField(label="Its name", max_length=100)
        self.add_field("own_metric_name", name_field, "score")
        self.add_field("own_metric_direction", _build_direction_field(bool(self.code.strip())), "")

    @property
    def file_input_name(self) -> str:
        return self.add_prefix(METRIC_FILE_FIELD)

    def get_metric_file(self) -> dict[str, Any] | None:
        """The arguments of `add_metric_file`, if there is any code."""
        data = self.cleaned_data
        is_higher = data["own_metric_direction"] == "higher"
        metric = {"name": data["own_metric_name"], "higher_is_better": is_higher}
        return {"source_code": self.code, "metric": metric} if self.code.strip() else None


def read_metric_uploads(files: dict[str, UploadedFile]) -> Answers:
    """The answers for those of `files` that are metric files. Keys are HTML names."""
    answers = {}
    for name, file in files.items():
        if name.endswith(METRIC_FILE_FIELD):
            content = file.read(MAX_METRIC_FILE_BYTES + 1)
            if len(content) > MAX_METRIC_FILE_BYTES or "\0" in (code := decode_text(content)):
                limit = f"{MAX_METRIC_FILE_BYTES // 1000} kB"
                raise InvalidRequestError(f"A metric file is Python source code of up to {limit}.")
            answers[name.removesuffix(METRIC_FILE_FIELD) + METRIC_CODE_FIELD] = [code]
    return answers


def _build_direction_field(is_required: bool) -> forms.ChoiceField:
    """It has no default, since a wrong direction reverses the ranking."""
    messages = {"required": "Choose whether a higher or a lower value is better."}
    return forms.ChoiceField(
        label="Direction", choices=DIRECTIONS, required=is_required, error_messages=messages
    )
