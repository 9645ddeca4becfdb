"""The schema of competition.yaml, with Codabench's defaults. Unknown keys are ignored, as there."""

from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from typing import Annotated, Any, Literal

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    ValidationError,
    model_validator,
)

from client.errors import CombinedError, FileError, Problem
from client.formats.text import decode_text, quote_text
from datasets.codabench.dates import parse_date
from datasets.directory_reader import MAX_TEXT_BYTES
from datasets.setting_errors import list_setting_errors

MAX_NODE_COUNT = 100_000  # with aliases expanded

type SubmissionRule = Literal[
    "Add",
    "Add_And_Delete",
    "Add_And_Delete_Multiple",
    "Force_Last",
    "Force_Latest_Multiple",
    "Force_Best",
]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_values(cls, data: Any) -> Any:
        """An empty key has its default, except that an empty quota is no quota."""
        if not isinstance(data, dict):
            return data
        quotas = ("max_submissions", "max_submissions_per_day")
        return {
            key: 0 if value is None else value
            for key, value in data.items()
            if value is not None or key in quotas
        }


class Page(Section):
    title: str = ""
    file: str


class Task(Section):
    index: int
    name: str = ""
    description: str = ""
    key: str = ""  # of a task in Codabench's database
    scoring_program: str = ""
    reference_data: str = ""
    input_data: str = ""
    ingestion_program: str = ""
    ingestion_only_during_scoring: bool = False

    @property
    def label(self) -> str:
        return f"the task {quote_text(self.name) if self.name else self.index}"


class Solution(Section):
    """An example submission."""

    tasks: list[int] = []
    path: str = ""


def _check_date(value: Any) -> Any:
    parse_date(value)
    return value


class Phase(Section):
    index: int = 0
    name: str = ""
    description: str = ""
    start: Annotated[Any, BeforeValidator(_check_date)]
    end: Annotated[Any, BeforeValidator(_check_date)] = None
    tasks: list[int] = Field(min_length=1, max_length=100)
    max_submissions: NonNegativeInt = 100  # 0 for no limit
    max_submissions_per_day: NonNegativeInt = 5
    max_submissions_scope: str = "participant"
    auto_migrate_to_this_phase: bool = False
    execution_time_limit: NonNegativeInt = 0
    hide_output: bool = False
    hide_score_output: bool = False
    hide_scores: bool = False  # our own key, which Codabench ignores
    accepts_only_result_submissions: bool = False
    public_data: str = ""
    starting_kit: str = ""

    @property
    def label(self) -> str:
        return f"the phase {quote_text(self.name) if self.name else self.index}"

    @property
    def opens(self) -> datetime | None:
        return parse_date(self.start)

    @property
    def closes(self) -> datetime | None:
        return parse_date(self.end)


def _split_indexes(value: Any) -> Any:
    """The documentation has a list, the unpacker takes "0,1", and a dump may have [""]."""
    parts = str(value).split(",") if isinstance(value, str | int) else value
    return [part for part in parts if part != ""] if isinstance(parts, list) else value


class Column(Section):
    title: str = ""
    key: str = Field(min_length=1)
    index: int
    sorting: Literal["desc", "asc"] = "desc"
    computation: Literal["", "sum", "avg", "min", "max", "avg_rank"] = ""
    computation_indexes: Annotated[list[int], BeforeValidator(_split_indexes)] = []
    hidden: bool = False


class Leaderboard(Section):
    primary_index: int = 0
    hidden: bool = False
    submission_rule: SubmissionRule = "Add"
    columns: list[Column] = Field(min_length=1, max_length=100)


class Competition(Section):
    title: str = Field(min_length=1)
    description: str = ""
    image: str = ""
    terms: str = ""
    reward: str = ""
    contact_email: str = ""
    docker_image: str = "codalab/codalab-legacy:py37"
    registration_auto_approve: bool = False
    make_programs_available: bool = False
    make_input_data_available: bool = False
    enable_detailed_results: bool = False
    auto_run_submissions: bool = True
    forum_enabled: bool = True
    queue: Any = None
    tags: Any = None
    fact_sheet: Any = None
    pages: list[Page] = Field(default=[], max_length=100)
    tasks: list[Task] = Field(min_length=1, max_length=100)
    solutions: list[Solution] = Field(default=[], max_length=100)
    phases: list[Phase] = Field(min_length=1, max_length=20)
    leaderboards: list[Leaderboard] = Field(min_length=1)

    @property
    def ordered_phases(self) -> list[Phase]:
        return sorted(self.phases, key=lambda phase: phase.index)

    def get_tasks(self, phase: Phase) -> list[Task]:
        by_index = {task.index: task for task in self.tasks}
        return [by_index[index] for index in dict.fromkeys(phase.tasks)]


def read_competition(content: bytes, file: str) -> Competition:
    data = _load_yaml(decode_text(content), file)
    if not isinstance(data, dict):
        raise FileError(file, "This must hold keys such as version, title, tasks and phases.")
    if str(data.get("version")) != "2":
        message = (
            "Only a Codabench bundle with `version: 2` can be imported. Upload a CodaLab bundle "
            "to Codabench first, and download it from there as a dump."
        )
        raise FileError(file, message)
    try:
        competition = Competition.model_validate(data)
    except ValidationError as error:
        errors = list_setting_errors(error, Competition)
        messages = [f"{_format_key(key)}: {message}" for key, message in errors]
    else:
        messages = [*_check_tasks(competition), *_check_dates(competition)]
        messages += _check_columns(competition.leaderboards[0])
        if not messages:
            return competition
    raise CombinedError(Problem(message, file) for message in messages)


def _load_yaml(text: str, file: str) -> Any:
    if len(text) > MAX_TEXT_BYTES:
        raise FileError(file, f"Keep this file under {MAX_TEXT_BYTES >> 20} MB.")
    try:
        pending, node_count = [yaml.compose(text, yaml.SafeLoader)], 0
        while pending:
            if isinstance(node := pending.pop(), yaml.CollectionNode):
                is_mapping = isinstance(node, yaml.MappingNode)
                pending += [n for pair in node.value for n in pair] if is_mapping else node.value
                if (node_count := node_count + len(node.value)) > MAX_NODE_COUNT:
                    raise FileError(file, f"This has over {MAX_NODE_COUNT:,} values. Remove some.")
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise FileError(file, f"This is not valid YAML: {error.problem}.", line) from None
    except (yaml.YAMLError, ValueError, KeyError, AttributeError, RecursionError) as error:
        # PyYAML lets the errors of its constructors through, as for the date 2027-02-30.
        raise FileError(file, f"This is not valid YAML: {error}.") from None


def _format_key(key: tuple[str | int, ...]) -> str:
    return ", ".join(f"item {part + 1}" if isinstance(part, int) else part for part in key)


def _check_tasks(competition: Competition) -> Iterator[str]:
    indexes = [task.index for task in competition.tasks]
    if len(set(indexes)) < len(indexes):
        yield "Two tasks have the same index. Give each its own."
    for phase in competition.phases:
        for index in sorted(set(phase.tasks) - set(indexes)):
            yield f"No task has the index {index}, which {phase.label} lists. Correct it."
    used = {index for phase in competition.phases for index in phase.tasks}
    for task in (task for task in competition.tasks if task.index in used):
        if task.key:
            yield (
                f"The files of {task.label} are on Codabench's server. Download a dump with "
                "files instead of keys, or replace `key` with scoring_program and reference_data."
            )
        elif not task.scoring_program:
            yield f"Add a scoring_program to {task.label}."


def _check_dates(competition: Competition) -> Iterator[str]:
    for phase in competition.phases:
        if not phase.opens:
            yield f"Add a start to {phase.label}."
        elif phase.closes and phase.closes <= phase.opens:
            yield f"The end of {phase.label} is not after its start. Dates are read month first."
    for previous, phase in pairwise(competition.ordered_phases):
        if not previous.closes:
            yield f"Add an end to {previous.label}: only the last phase may have none."
        elif phase.opens and phase.opens < previous.closes:
            yield f"The start of {phase.label} is before the end of {previous.label}. Correct one."


def _check_columns(leaderboard: Leaderboard) -> Iterator[str]:
    columns = {column.index: column for column in leaderboard.columns}
    if len({column.key for column in columns.values()}) < len(leaderboard.columns):
        yield "Two leaderboard columns have the same index or key. Give each its own."
    for column in (column for column in leaderboard.columns if column.computation):
        sources = [columns.get(index) for index in column.computation_indexes]
        if not sources or not all(
            each and (not each.computation or each.index < column.index) for each in sources
        ):
            yield (
                f"computation_indexes of the column {quote_text(column.key)} must list columns "
                "that the scoring program writes, or earlier computed ones."
            )
