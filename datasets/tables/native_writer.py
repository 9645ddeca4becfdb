"""Write a dataset whose ground truth is used as it was uploaded."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import polars as pl

from client.errors import CombinedError, FileError, InputError
from datasets.directory_reader import DirectoryReader
from datasets.spec import ChallengeSpec, DatasetSpec
from datasets.table_dataset import TableDataset, load_table_dataset
from datasets.tables.data_files import SourceFile, link_file, publish_data_file
from datasets.tables.dependence import encode_values
from datasets.tables.file_names import Role, is_table_name, parse_split_name
from datasets.tables.frames import choose_name
from datasets.tables.given_splits import is_split_column_name, parse_splits
from datasets.tables.metadata import read_metadata
from datasets.tables.native_roles import NativeRole
from datasets.tables.plan import SplitMethod
from datasets.tables.splitting import divide_rows
from scoring.tables import InputFile, get_default_limits
from scoring.tables.file_formats import decompress_table
from scoring.tasks import TASKS

MIN_DRAWN_EXAMPLES = 20
"""With fewer, the suggestion is not to divide them."""


@dataclass(frozen=True)
class NativePlan:
    files: Mapping[str, Sequence[SourceFile]]
    """By NativeRole."""
    seed: int
    task: str
    metrics: Sequence[str]
    name: str = "data"
    options: Mapping[str, Any] = field(default_factory=dict)
    """The value of a file option is the name of one of `files`."""
    id_column: str = ""
    targets: Sequence[str] = ()
    split_column: str = ""
    """Of a ground truth table that has its own public and private rows."""
    split_method: str = ""
    public_share: float = 30
    group: str = ""
    slices: Sequence[str] = ()
    column_names: Mapping[str, str] = field(default_factory=dict)
    """New names for metadata columns."""


class NativeWriter:
    """The constructor places the plan's files below `root`, and raises InputError if unusable."""

    def __init__(self, root: Path, plan: NativePlan) -> None:
        self.root, self.plan, self.task = root, plan, TASKS[plan.task]
        self._solutions = self._write_solutions()
        published = self._write_public_files()
        options = {
            name: published[value] if name in self.task.file_options else value
            for name, value in plan.options.items()
        }
        first, *others = self._solutions.values()
        self._keys: dict[str, Any] = {
            "name": plan.name,
            "task": plan.task,
            "metrics": plan.metrics,
            "solution": self._solutions if others else first,
            "data_directory": f"public/{plan.name}",
            "id_column": plan.id_column or None,
            "target_columns": plan.targets or None,
            "split_column": None if others else plan.split_column or None,
            "options": options or None,
        }
        self.undivided = self._load_dataset(self._keys)
        self.schema = self.undivided.get_schema()
        self._ids = pl.concat(self.schema.ids.values()).cast(pl.String)
        targets = self.undivided.solution.targets.values()
        self._scored_ids = pl.concat(each["id"] for each in targets).cast(pl.String)

    @cached_property
    def uploaded_metadata(self) -> pl.DataFrame:
        """The columns of the metadata files, with a row for each id of the schema."""
        sources = self.plan.files.get(NativeRole.METADATA, [])
        files = [InputFile(source.name, source.path.read_bytes()) for source in sources]
        files.sort(key=lambda file: parse_split_name(file.name) is not Role.VALID)
        frames = self._read_metadata(files)
        if len({frozenset(frame.columns) for frame in frames}) > 1:
            first, second = (", ".join(frame.columns) for frame in frames)
            message = f"Its columns ({second}) differ from those of {files[0].name} ({first})."
            raise FileError(files[1].name, f"{message} Give both files the same columns.")
        return pl.concat(frames, how="diagonal") if frames else pl.DataFrame()

    @cached_property
    def metadata(self) -> pl.DataFrame:
        """Also has the unused columns of the ground truth."""
        columns = {column.name: column for column in self.uploaded_metadata}
        used = [*self.schema.target_columns, self.plan.split_column]
        columns |= {c.name: c for c in self._unused_columns if c.name not in used}
        return pl.DataFrame(list(columns.values()))

    @cached_property
    def _unused_columns(self) -> pl.DataFrame:
        """The columns that the first ground truth file of every split has."""
        if not (id_column := self.schema.id_column):
            return pl.DataFrame()
        files = []
        with suppress(InputError):  # the task may read more formats than the wizard
            for paths in self._solutions.values():
                path = self.root / (paths if isinstance(paths, str) else paths[0])
                file = InputFile(path.name, path.read_bytes())
                if not is_table_name(path.name):
                    content = decompress_table(file.content, file.name, get_default_limits())
                    table = self.task.read_attributes(InputFile(file.name, content), id_column)
                    if table is None:
                        return pl.DataFrame()
                    file = InputFile("attributes.csv", table.write_csv().encode())
                files.append(file)
            frames = self._read_metadata(files)
            names = [n for n in frames[0].columns if all(n in frame for frame in frames)]
            return pl.concat(frame.select(names) for frame in frames)
        return pl.DataFrame()

    @cached_property
    def given_splits(self) -> pl.Series | None:
        """The splits of the metadata file, if it has public and private rows."""
        for name in filter(is_split_column_name, self.uploaded_metadata.columns):
            splits = parse_splits(self.uploaded_metadata[name])
            if (
                splits is not None
                and {"valid", "test"} <= set(splits)
                and len(self.schema.ids) == 1
            ):
                return self.uploaded_metadata[name]
        return None

    @property
    def split_methods(self) -> list[SplitMethod]:
        """The methods that suit the files, the suggested one first."""
        if len(self.schema.ids) > 1:
            return [SplitMethod.GIVEN]
        if self._keys["split_column"]:
            return [SplitMethod.GIVEN, SplitMethod.DRAWN]
        methods = [SplitMethod.DRAWN, SplitMethod.TEST_ONLY, SplitMethod.VALID_ONLY]
        if self.given_splits is not None:
            return [SplitMethod.GIVEN, *methods]
        return [methods.pop(1), *methods] if len(self._scored_ids) < MIN_DRAWN_EXAMPLES else methods

    def write_dataset(self) -> TableDataset:
        """Write the splits, groups and slices as a secret metadata file, and load the result."""
        plan, keys, id_column = self.plan, dict(self._keys), self.schema.id_column
        method = plan.split_method or self.split_methods[0]
        columns = [self._ids.alias(id_column or "row")]

        def add_column(name: str, cells: pl.Series) -> str:
            used_names = [column.name for column in columns]
            columns.append(cells.alias(choose_name(plan.column_names.get(name, name), used_names)))
            return columns[-1].name

        if method == SplitMethod.DRAWN:
            # A column of the ground truth with the same name would take precedence.
            name = choose_name("Usage", [plan.split_column, *self._unused_columns.columns])
            keys["split_column"] = add_column(name, self._draw_public_rows())
            if plan.split_column and self.task.has_target_cells:
                keys["target_columns"] = self.schema.target_columns
        elif method == SplitMethod.GIVEN and self.given_splits is not None:
            keys["split_column"] = keys["split_column"] or add_column("Usage", self.given_splits)
        elif method == SplitMethod.VALID_ONLY:
            keys["solution"] = {"valid": keys["solution"]}
        names = {name: add_column(name, self.metadata[name]) for name in plan.slices}
        keys["slice_columns"] = list(names.values()) or None
        if plan.group:
            keys["group_column"] = names.get(plan.group) or add_column(plan.group, self._groups)
        if len(columns) > 1:
            keys["metadata"] = f"secret/{plan.name}/metadata.csv"
            frame = pl.DataFrame(columns)
            frame = frame.unique(id_column, maintain_order=True) if id_column else frame
            frame.write_csv(self.root / keys["metadata"])
        return self._load_dataset(keys)

    @property
    def _groups(self) -> pl.Series:
        """An example with no group is a group of its own."""
        own = "Row " + pl.int_range(len(self._ids), eager=True).cast(pl.String)
        cells = self.metadata[self.plan.group] if self.plan.group else own
        return cells.replace("", None).fill_null(own)

    def _draw_public_rows(self) -> pl.Series:
        rows = self._ids.is_in(self._scored_ids.implode()).arg_true().to_numpy()
        strata = np.zeros(len(rows), int)
        if self.task.has_classes:
            targets = pl.concat(self.undivided.solution.targets.values())
            targets = targets.sort("row") if "row" in targets else targets
            strata = encode_values(targets["target"].cast(pl.String))
        shares = [self.plan.public_share, 100 - self.plan.public_share]
        groups, rng = encode_values(self._groups[rows]), np.random.default_rng(self.plan.seed)
        usages = pl.repeat("Ignored", len(self._ids), eager=True)
        parts = divide_rows(strata, groups, shares, rng)
        for usage, part in zip(("Public", "Private"), parts, strict=True):
            if not len(part):
                noun = "groups" if self.plan.group else self.task.row_nouns[1]
                message = f"There are too few {noun} to draw {usage.lower()} ones."
                raise InputError(f"{message} Change the share, or choose another way to split.")
            usages = usages.scatter(np.sort(rows[part]), usage)
        return usages

    def _read_metadata(self, files: Sequence[InputFile]) -> list[pl.DataFrame]:
        """`files` has one file for all examples, or one for each split in the schema's order."""
        ids = [self._ids] if len(files) == 1 else list(self.schema.ids.values())
        id_column, noun, frames = self.schema.id_column, self.task.row_nouns[1], []
        for index, file in enumerate(files):
            file_ids = ids[index].cast(pl.String)
            scored_ids = self._scored_ids.filter(self._scored_ids.is_in(file_ids.implode()))
            frames.append(read_metadata(file, file_ids, id_column, scored_ids, noun))
        return frames

    def _write_solutions(self) -> dict[str, str | list[str]]:
        """Return the paths by split, the validation split first."""
        files = self.plan.files
        roles = {"valid": NativeRole.VALID_TRUTH, "test": NativeRole.TEST_TRUTH}
        by_split = {split: list(files[role]) for split, role in roles.items() if role in files}
        for source in files.get(NativeRole.REFERENCE, []):
            if not self.task.allows_several_solutions:
                message = "This task type has one ground truth file for each split. Choose another"
                raise InputError(f"{source.name}: {message} type, or another role for this file.")
            is_valid = parse_split_name(source.name) is Role.VALID and "valid" in by_split
            by_split["valid" if is_valid else [*by_split][-1]].append(source)
        solutions: dict[str, str | list[str]] = {}
        for split, sources in by_split.items():
            paths = []
            for number, source in enumerate(sources, 1):
                paths.append(f"secret/{self.plan.name}/{split}{number}/{source.path.name}")
                (self.root / paths[-1]).parent.mkdir(parents=True)
                link_file(source.path, self.root / paths[-1])
            solutions[split] = paths if len(paths) > 1 else paths[0]
        return solutions

    def _write_public_files(self) -> dict[str, str]:
        """Return each file's path by its uploaded name."""
        directory, files, paths = f"public/{self.plan.name}", self.plan.files, {}
        (self.root / directory).mkdir(parents=True)
        truth = (files.get(NativeRole.TEST_TRUTH) or files[NativeRole.VALID_TRUTH])[0]
        for role in (NativeRole.TRAIN, NativeRole.DATA):
            for source in files.get(role, []):
                path = PurePosixPath(
                    source.name.removeprefix(f"{PurePosixPath(truth.name).parent}/")
                )
                if role is NativeRole.TRAIN and parse_split_name(str(path)) is not Role.TRAIN:
                    path = path.with_name(f"train_{path.name}")  # the loader judges by the name
                publish_data_file(replace(source, name=str(path)), self.root / directory)
                paths[source.name] = f"{directory}/{path}"
        return paths

    def _load_dataset(self, keys: dict[str, Any]) -> TableDataset:
        """Errors name the uploaded files."""
        reader, dataset = DirectoryReader(self.root), DatasetSpec.model_validate(keys)
        spec = ChallengeSpec(slug="draft", title="Draft", datasets=[dataset])
        if loaded := load_table_dataset(reader, spec, spec.tracks[0], dataset):
            return loaded
        raise CombinedError(
            replace(each, file=each.file and PurePosixPath(each.file).name)
            for each in reader.problems
        )
