"""The wizard's form for one uploaded file: its role, its dataset and its header row."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.utils.text import Truncator

from challenge.forms.wizard_answers import AnswerForm, Answers, build_select
from challenge.usecases.wizard.file_previews import FilePreviews
from datasets.tables.file_names import HELD_OUT_ROLES, Role
from scoring.tables import NO_HEADER

ROLE_LABELS = {
    Role.TRAIN: "Labelled data for training, or to split",
    Role.TRAIN_LABELS: "Labels of the training data",
    Role.VALID: "Validation data",
    Role.TEST: "Test data",
    Role.SOLUTION: "Solution: the secret labels",
    Role.SAMPLE: "Sample submission",
    Role.DATA: "Public file, served as it is",
    Role.UNUSED: "Not used",
}
_PASSIVE_ROLES = (Role.DATA, Role.UNUSED)
_ROLES_BY_KIND = {"table": tuple(Role), "images": (Role.TRAIN, *HELD_OUT_ROLES, *_PASSIVE_ROLES)}


def get_prefix(key: int) -> str:
    return f"table{key}"


def parse_number_answer(answers: Answers, key: int, name: str) -> int | None:
    text = "".join(answers.get(f"{get_prefix(key)}-{name}", [])[-1:])
    return int(text) if text.isdecimal() and len(text) < 10 else None


def list_roles(previews: FilePreviews, key: int) -> tuple[Role, ...]:
    return _ROLES_BY_KIND.get(previews.get_outline(key).get("kind", ""), _PASSIVE_ROLES)


def parse_role_answer[T: str](answers: Answers, key: int, roles: Iterable[T]) -> T | None:
    stored = answers.get(f"{get_prefix(key)}-role", [])
    return next((role for role in roles if role in stored), None)


class RoleForm(AnswerForm):
    def __init__(
        self,
        answers: Answers,
        previews: FilePreviews,
        key: int,
        role: str,
        owner: int | None,
        dataset_names: Mapping[int, str],
        role_labels: Mapping[Any, str],
    ) -> None:
        """`owner` is the key of the file's dataset, in `dataset_names`."""
        super().__init__(answers, get_prefix(key))
        self.staged, self.outline = previews.files[key], previews.get_outline(key)
        roles = {str(each): label for each, label in role_labels.items()}
        self.add_field("role", build_select("Role", roles), str(role))
        if owner not in (None, key) and len(dataset_names) > 1:
            choices = {str(each): name for each, name in dataset_names.items()}
            self.add_field("owner", build_select("Belongs with", choices))
            self.initial["owner"] = str(owner)
        if owner is None and dataset_names and role != Role.UNUSED:
            self.error = "Every dataset has such a file already. Change its role."


class FileForm(RoleForm):
    def __init__(
        self,
        answers: Answers,
        previews: FilePreviews,
        key: int,
        role: str,
        owner: int | None,
        dataset_names: Mapping[int, str],
    ) -> None:
        labels = {each: ROLE_LABELS[each] for each in list_roles(previews, key)}
        super().__init__(answers, previews, key, role, owner, dataset_names, labels)
        if first_rows := self.outline.get("first_rows"):
            lines = {
                str(line): Truncator(f"Line {line}: {', '.join(cells)}").chars(50)
                for line, cells in first_rows
            }
            choices = {"": "Detect it", **lines, str(NO_HEADER): "None: every row is data"}
            text = "The row that names the columns. Rows above it are left out."
            self.add_field("header_line", build_select("Header row", choices, text), "")
            self.fields["header_line"].required = False
        if role not in _PASSIVE_ROLES:
            self.error = self.outline.get("error") or self.error
