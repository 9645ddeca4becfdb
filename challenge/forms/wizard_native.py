"""The wizard's forms for a ground truth that is used as it is, in its task's own format."""

from collections.abc import Collection, Mapping

from django import forms

from challenge.forms.task_options import OPTION_PREFIX
from challenge.forms.wizard_answers import AnswerForm, Answers, build_column_boxes, build_radios
from challenge.forms.wizard_columns import build_slices_field
from challenge.forms.wizard_datasets import DatasetForm, TaskForm
from challenge.forms.wizard_files import RoleForm
from challenge.usecases.wizard.file_previews import FilePreviews
from challenge.usecases.wizard.native_previews import NativePreviews
from challenge.usecases.wizard.staged_tables import Choices
from datasets.tables.identifiers import has_identifier_name
from datasets.tables.metadata import UNNAMED_COLUMN
from datasets.tables.native_roles import PUBLIC_ROLES, NativeRole
from scoring.tables import MAX_TABLE_BYTES
from scoring.tasks import TASKS, TaskType

ROLE_LABELS = {
    NativeRole.TEST_TRUTH: "Secret: test ground truth",
    NativeRole.VALID_TRUTH: "Secret: validation ground truth",
    NativeRole.REFERENCE: "Secret: a further reference",
    NativeRole.METADATA: "Secret: metadata for slices and groups",
    NativeRole.TRAIN: "Public: training data",
    NativeRole.DATA: "Public: other data",
    NativeRole.UNUSED: "Not used",
}
FORMAT_LABELS = {
    "tables": "A table or images, from which the site writes train.csv and test.csv",
    "native": "In the task's own format, and used as it is",
}


class FormatForm(AnswerForm):
    dependent_fields = {"format": ("table",)}

    def __init__(self, answers: Answers, is_native_suggested: bool) -> None:
        super().__init__(answers)
        field = build_radios("The ground truth is", FORMAT_LABELS)
        suggestion = "native" if is_native_suggested else "tables"
        self.is_native = self.add_field("format", field, suggestion) == "native"


class NativeFileForm(RoleForm):
    def __init__(
        self,
        answers: Answers,
        previews: FilePreviews,
        key: int,
        role: str,
        owner: int | None,
        dataset_names: Mapping[int, str],
    ) -> None:
        super().__init__(answers, previews, key, role, owner, dataset_names, ROLE_LABELS)
        self.first_lines = previews.get_recognition(key).get("first_lines")
        if self.error and role == NativeRole.METADATA:
            self.error = (
                "A dataset takes one metadata file, or one for each of its two ground truth files, "
                "with “dev” and “test” in their names. Rename or merge the metadata files, or "
                "change this one's role."
            )
        is_read = role not in (*PUBLIC_ROLES, NativeRole.UNUSED)
        if is_read and self.staged.file.size > MAX_TABLE_BYTES:
            self.error = (
                f"The wizard reads secret files of up to {MAX_TABLE_BYTES >> 20} MB. Upload a "
                "part of this one, or choose Upload a directory, under New challenge."
            )


class NativeTaskForm(TaskForm[NativePreviews]):
    dependent_fields = {"task": ("metric", "others", "more_", "id_column", OPTION_PREFIX)}

    def __init__(
        self, answers: Answers, dataset: NativePreviews, used_names: Collection[str]
    ) -> None:
        super().__init__(answers, dataset, used_names)
        overview = dataset.get_overview()
        tasks = [task for task in TASKS.values() if task.supports_tables]
        task = self.add_task_field(tasks, overview["task"] or tasks[0].name)
        if task.solution_format:
            self.fields["task"].help_text = f"Ground truth: {task.solution_format}."
        self.metrics = self.add_metric_fields(task.name, task.default_metrics)
        self.choices |= {"metrics": self.metrics, "split_column": overview["split_column"] or ""}
        if columns := overview["columns"]:
            self._add_column_fields(task, columns)
        self.add_options(task, dataset.suggest_options(task), dataset.list_option_files())
        self.summary = {} if self.option_errors else dataset.get_task_summary(self.choices)
        self.error = self._replace_setting_keys(self.summary.get("error", ""))

    def _replace_setting_keys(self, message: str) -> str:
        """The loader's messages name keys of challenge.toml, which are fields here."""
        for name, field in self.fields.items():
            key = name.replace(OPTION_PREFIX, "options.").replace("more_targets", "target_columns")
            message = message.replace(f"`{key}`", f"“{field.label}”")
        return message

    def _add_column_fields(self, task: TaskType, columns: list[str]) -> None:
        suggestion = "id" if "id" in columns else next(filter(has_identifier_name, columns), None)
        if not task.has_target_cells:  # it knows its own columns
            suggestion = None
        id_column = self.choices["id_column"] = self.add_column_field(
            "id_column", "Id column", columns, suggestion, none_label="Automatic"
        )
        others = [n for n in columns if n not in (id_column, self.choices["split_column"])]
        text = "With none ticked, the task type finds them by their names."
        field = build_column_boxes("Columns with the ground truth", others, text)
        self.choices["targets"] = self.add_field("more_targets", field, [])


class NativeColumnsForm(DatasetForm[NativePreviews]):
    def __init__(
        self, answers: Answers, dataset: NativePreviews, choices: Choices, options: Choices
    ) -> None:
        """`options` is the result of `get_split_options`."""
        super().__init__(answers, dataset)
        slices, names = [], {}
        if candidates := options["slice_candidates"]:
            slices = self.add_field("slices", build_slices_field(candidates), options["slices"])
        for name in filter(UNNAMED_COLUMN.fullmatch, dict.fromkeys([*slices, choices["group"]])):
            field = forms.RegexField(
                r"^\w[\w -]*$",
                label=f"Name of {name}",
                max_length=40,
                strip=True,
                help_text=f"For the {'slices' if name in slices else 'groups'}, on pages.",
                error_messages={"invalid": "Use letters, digits, spaces and hyphens."},
            )
            suggestion = "slice" if slices == [name] else name if name in slices else "group"
            names[name] = self.add_field(name.replace(" ", "_"), field, suggestion).strip()
        self.choices = choices | {"slices": slices}
        self.output = dataset.get_output(self.choices)
        self.choices["column_names"] = names
        self.error = self.output.get("error")
