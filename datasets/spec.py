"""The settings of a challenge: the schema of challenge.toml."""

import re
import tomllib
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

import tomli_w
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    StringConstraints,
    ValidationError,
    model_serializer,
    model_validator,
)
from pydantic_core import PydanticCustomError, PydanticKnownError

from client.errors import CombinedError, FileError
from client.formats.text import decode_text
from datasets.declared_metrics import (
    DeclaredMetric,
    extract_declarations,
    get_metric_name,
    inline_declarations,
)
from datasets.entry_fields import MAX_FIELD_COUNT, EntryField
from datasets.setting_errors import (
    build_problem,
    find_key_lines,
    list_setting_errors,
)
from datasets.table_settings import is_below
from datasets.time_zones import resolve_zone_alias

if TYPE_CHECKING:
    from scoring.metrics import Metric

DEFAULT_PHASE_NAME = "main"
MAX_PHASES = 20
Slug = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9-]{0,49}$")]
Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]{0,39}$")]


def _reject_timestamp(value: Any) -> Any:
    """Pydantic reads a number such as 20270601 as seconds since 1970."""
    if re.fullmatch(r"\s*[+-]?[\d._]+(e[+-]?\d+)?\s*", str(value)):
        raise PydanticKnownError("datetime_type")
    return value


def _check_utc_range(time: datetime) -> datetime:
    """The database stores UTC."""
    try:
        time.astimezone(UTC)
    except OverflowError:
        message = "In UTC, this time is outside the years 1 to 9999."
        raise PydanticCustomError("time_range", message) from None
    return time


Time = Annotated[
    AwareDatetime, BeforeValidator(_reject_timestamp), AfterValidator(_check_utc_range)
]


def _check_solution_type(value: Any) -> Any:
    """Report one error, where Pydantic would report one for each type of the union."""
    is_by_split = isinstance(value, dict) and value and value.keys() <= {"valid", "test"}
    for paths in value.values() if is_by_split else [value]:
        if not all(isinstance(path, str) for path in _list_paths(paths)):
            message = 'Write a path, or a path for each split: { valid = "…", test = "…" }'
            raise PydanticCustomError("solution_type", "{message}", {"message": message})
    return value


def _list_paths(paths: Any) -> list[Any]:
    return paths if isinstance(paths, list) and paths else [paths]


SolutionPaths = Annotated[
    str | list[str] | dict[Literal["valid", "test"], str | list[str]],
    BeforeValidator(_check_solution_type),
]

# The default of a key that is not serialized unless it is set.
OMITTED: Any = Field(default=None, exclude_if=lambda value: value is None)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Schedule(Section):
    opens: Time | None = None
    milestones: list[Time] = []
    validation_labels: Time | None = None
    closes: Time | None = None
    time_zone: Annotated[str | None, BeforeValidator(resolve_zone_alias)] = OMITTED  # for display


class PhaseRules(Section):
    """The rules that a phase can override."""

    last_entries: int = Field(default=5, ge=1, le=1000)
    counted: Literal["last", "picked"] = "last"
    overall: Literal["relative_rank", "mean_rank", "mean", "sum"] = "relative_rank"
    pool: Literal["counted", "all"] = "counted"
    train_predictions: bool = False
    entries_per_day: int = Field(default=5, ge=1)
    total_entries: int | None = Field(default=None, ge=1)
    ladder_step: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    validation_slices: bool = False  # whether participants see them before publication


class Rules(PhaseRules):
    team_size: int = Field(default=1, ge=1, le=100)


class PhaseOutline(Section):
    name: Name
    title: str = Field(default="", max_length=100)
    description: str = Field(default="", max_length=2000)  # Markdown
    datasets: list[str] = []  # none for a phase that is announced before its data exists
    top_entrants: int | None = Field(default=None, ge=1)  # of the previous phase, who may enter

    @property
    def label(self) -> str:
        return self.title or re.sub("[-_]", " ", self.name).capitalize()


class PhaseSpec(PhaseRules, Schedule, PhaseOutline):
    """Keys that are not set are inherited: see `datasets.phases.resolve_phases`."""

    @model_serializer(mode="wrap")
    def _omit_inherited_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        values: dict[str, Any] = serialize(self)
        return {key: value for key, value in values.items() if key in self.model_fields_set}


class Access(Section):
    draft: bool = False
    private: bool = False
    join: Literal["open", "code", "approval"] = "open"
    pseudonyms: bool = False
    forum: bool = True


class DatasetSpec(Section):
    name: Name
    title: Annotated[str, StringConstraints(max_length=100)] | None = OMITTED
    task: str = "binary"
    metrics: list[Annotated[str, BeforeValidator(get_metric_name)]] = Field(min_length=1)
    summary: str = Field(default="", max_length=300)
    grouped: bool = False  # rows are not independent, which every confidence interval assumes
    # A dataset with a `solution` is a table dataset. The keys below apply to those only.
    solution: SolutionPaths | None = OMITTED
    data_directory: str | None = OMITTED
    id_column: str | None = OMITTED
    target_columns: list[str] | None = OMITTED
    split_column: str | None = OMITTED
    group_column: str | None = OMITTED
    slice_columns: list[str] | None = OMITTED
    metadata: str | None = OMITTED
    metadata_columns: list[str] | None = OMITTED  # the header of a metadata file that has none
    options: dict[str, Any] | None = OMITTED
    program: str | None = OMITTED
    sample_entry: str | None = OMITTED
    # For a program or metric files.
    declared_metrics: list[DeclaredMetric] | None = OMITTED  # written as tables in `metrics`
    time_limit: Annotated[int, Field(ge=1)] | None = OMITTED  # seconds a run
    show_log: bool | None = OMITTED  # whether participants see the validation run's log

    _extract_declarations = model_validator(mode="before")(extract_declarations)

    @property
    def is_program(self) -> bool:
        return self.task == "program"

    @property
    def runs_programs(self) -> bool:
        """Whether it has a scoring program or a metric file."""
        return bool(self.declared_metrics)

    @property
    def builtin_metrics(self) -> list[str]:
        """The names in `metrics` that the registry has, plug-ins included."""
        declared = {metric.name for metric in self.declared_metrics or ()}
        return [name for name in self.metrics if name not in declared]

    def build_declared_metrics(self) -> list[Metric]:
        """In the order of `metrics`."""
        from scoring.metrics.declared import build_declared_metric  # the schema needs no NumPy

        declared = {metric.name: metric for metric in self.declared_metrics or ()}
        return [
            build_declared_metric(self.task, m.name, m.title or m.name, m.higher_is_better)
            for m in filter(None, map(declared.get, self.metrics))
        ]

    def get_metrics(self) -> Mapping[str, Metric]:
        """Every metric that `metrics` may name."""
        from scoring.metrics import get_metrics

        return get_metrics(self.task, self.build_declared_metrics())

    @property
    def is_table(self) -> bool:
        return self.solution is not None

    @property
    def label(self) -> str:
        return self.title or self.name

    @property
    def secret_paths(self) -> dict[str, str]:
        """A table dataset's secret files by role: `solution` or a split, and `metadata`.

        The further files of a list are numbered, as in `solution2`.
        """
        paths = self.solution if isinstance(self.solution, dict) else {"solution": self.solution}
        return {
            f"{role}{number if number > 1 else ''}": path
            for role, listed in [*paths.items(), ("metadata", self.metadata)]
            for number, path in enumerate(_list_paths(listed), 1)
            if path is not None
        }

    @property
    def program_paths(self) -> dict[str, str]:
        """The other secret paths by role: `program`, `sample`, `metric1` and so on."""
        files = sorted({metric.file for metric in self.declared_metrics or () if metric.file})
        paths = {f"metric{number}": path for number, path in enumerate(files, 1)}
        if self.program is not None:
            paths["program"] = self.program
        if self.sample_entry and is_below(self.sample_entry, "secret"):
            paths["sample"] = self.sample_entry
        return paths

    @property
    def all_secret_paths(self) -> dict[str, str]:
        return self.secret_paths | self.program_paths

    @property
    def scored_splits(self) -> tuple[str, ...]:
        """The splits that have secret labels. The last one decides the final ranking."""
        if isinstance(self.solution, dict):
            return tuple(split for split in ("valid", "test") if split in self.solution)
        return ("test",) if self.solution and not self.split_column else ("valid", "test")


class Prize(Section):
    title: str = Field(min_length=1, max_length=100)
    award: str = Field(min_length=1, max_length=200)


class ChallengeSpec(Section):
    slug: Slug
    title: str = Field(min_length=1, max_length=200)
    summary: str = Field(default="", max_length=500)
    host: Annotated[str, StringConstraints(max_length=200)] | None = OMITTED
    logo: str | None = OMITTED  # the name of a file in pages/images
    banner: str | None = OMITTED
    prizes: Annotated[list[Prize], Field(max_length=20)] | None = OMITTED
    tracks: list[Name] = Field(default=["main"], min_length=1)
    source: Literal["private", "public", "synthetic"] = "private"
    schedule: Schedule = Schedule()
    rules: Rules = Rules()
    access: Access = Access()
    datasets: list[DatasetSpec] = Field(min_length=1)
    phases: list[PhaseSpec] = Field(
        default=[], max_length=MAX_PHASES, exclude_if=lambda value: not value
    )
    entry_fields: list[EntryField] = Field(
        default=[], max_length=MAX_FIELD_COUNT, exclude_if=lambda value: not value
    )

    @property
    def active_fields(self) -> list[EntryField]:
        """The entry fields of a one-phase spec's phase."""
        return [f for f in self.entry_fields if not f.phases or self.phase.name in f.phases]

    @property
    def required_field_keys(self) -> list[tuple[str, str]]:
        """The names and types of `required_fields`, on which alone a ranking depends."""
        return sorted((field.name, field.type) for field in self.required_fields)

    @property
    def max_attachment_bytes(self) -> int:
        return sum(field.max_bytes for field in self.active_fields)

    @property
    def required_fields(self) -> list[EntryField]:
        return [field for field in self.active_fields if field.required]

    @property
    def phase(self) -> PhaseSpec:
        """The name and texts of a one-phase spec's phase."""
        names = [dataset.name for dataset in self.datasets]
        return self.phases[0] if self.phases else PhaseSpec(name=DEFAULT_PHASE_NAME, datasets=names)

    @property
    def has_only_programs(self) -> bool:
        """If so, the site can read neither predictions nor labels."""
        return all(dataset.is_program for dataset in self.datasets)

    @property
    def grouped_datasets(self) -> list[str]:
        """Those whose rows come in groups that no column names, so that none can be resampled."""
        return [d.name for d in self.datasets if d.grouped and not d.group_column]

    @property
    def runs_programs(self) -> bool:
        return any(dataset.runs_programs for dataset in self.datasets)

    def get_dataset(self, name: str) -> DatasetSpec:
        return next(dataset for dataset in self.datasets if dataset.name == name)

    def get_dataset_label(self, name: str) -> str:
        return next((dataset.label for dataset in self.datasets if dataset.name == name), name)

    def copy_with_draft(self, is_draft: bool) -> ChallengeSpec:
        access = self.access.model_copy(update={"draft": is_draft})
        return self.model_copy(update={"access": access})


def read_spec(content: bytes, file: str = "challenge.toml") -> ChallengeSpec:
    text = decode_text(content)
    try:
        data = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        message = f"This is not valid TOML: {error}. Text needs straight double quotes."
        raise FileError(file, message, int(line[1]) if line else None) from None
    return parse_spec(data, file, text)


def parse_spec(data: dict[str, Any], file: str = "challenge.toml", text: str = "") -> ChallengeSpec:
    """Validate settings. Given their TOML `text`, problems have line numbers."""
    from datasets.spec_checks import check_spec  # which imports this module

    try:
        spec = ChallengeSpec.model_validate(data)
    except ValidationError as error:
        errors = list_setting_errors(error, ChallengeSpec)
    else:
        errors = check_spec(spec)
        if not errors:
            return spec
    lines = find_key_lines(text)
    raise CombinedError(build_problem(key, message, file, lines) for key, message in errors)


def serialize_spec(spec: ChallengeSpec) -> str:
    settings = spec.model_dump(exclude_none=True)
    settings["datasets"] = list(map(inline_declarations, settings["datasets"]))
    # One at a time, as sections: tomli_w would write one inline array.
    sections = [
        tomli_w.dumps({key: item}).replace(f"[{key}]", f"[[{key}]]", 1)
        for key in ("datasets", "phases", "entry_fields")
        for item in settings.pop(key, [])
    ]
    return "\n".join([tomli_w.dumps(settings), *sections])
