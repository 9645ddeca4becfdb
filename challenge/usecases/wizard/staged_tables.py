"""Read a wizard's staged files as tables, and as planned datasets."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from challenge.models import StagedFile
from challenge.usecases import staging
from client.errors import InputError
from datasets.tables.archives import Members, is_zip_name, list_members, open_zip
from datasets.tables.data_files import SourceFile
from datasets.tables.file_names import Role
from datasets.tables.images import read_image_table
from datasets.tables.joining import join_parts
from datasets.tables.native_roles import PUBLIC_ROLES
from datasets.tables.native_writer import NativePlan
from datasets.tables.plan import TablePlan
from datasets.tables.table import Table, read_single_column, read_table
from datasets.tables.writer import PlannedDataset
from scoring.tables import MAX_TABLE_BYTES, get_default_limits, read_first_rows
from scoring.tables.file_formats import decompress_table
from scoring.tasks import TASKS

type Parts = Mapping[str, list[int]]
"""The primary keys of a dataset's staged files, by role."""
type Choices = dict[str, Any]
"""Arguments of a TablePlan, with `parts` in place of the table."""


class StagedTables:
    """The files of a wizard by primary key, each read with the header line that was chosen."""

    def __init__(self, files: list[StagedFile], header_lines: Mapping[str, int | None]) -> None:
        self.files = {staged.pk: staged for staged in files}
        self.header_lines = {key: header_lines.get(str(key)) for key in self.files}
        # Only the latest is kept: a wizard may hold 20 large datasets.
        self._last_dataset: tuple[Any, Table] | None = None

    def read_content(self, key: int) -> bytes:
        with staging.open_staged_file(self.files[key]) as file:
            return bytes(file.read(MAX_TABLE_BYTES + 1))

    def read_decompressed(self, key: int) -> bytes:
        """Return the content as it is if it is too large or corrupt."""
        content = self.read_content(key)
        with suppress(InputError):
            return decompress_table(content, self.files[key].name, get_default_limits())
        return content

    def list_members(self, key: int) -> Members:
        """Return the members of a zip that are not staged files of their own."""
        staged = self.files[key]
        with staging.open_staged_file(staged) as stream, open_zip(stream, staged.name) as archive:
            members = list_members(archive, staged.name)
        extracted = staged.outline.get("extracted", [])
        return {path: member for path, member in members.items() if path not in extracted}

    def read_table(self, key: int) -> Table:
        name, header_line = self.files[key].name, self.header_lines[key]
        if is_zip_name(name) and (images := read_image_table(self.list_members(key), name)):
            return images
        content = self.read_content(key)
        if {len(cells) for _, cells in read_first_rows(content, name)} == {1}:
            return read_single_column(content, name, header_line)
        return read_table(content, name, header_line)

    def read_dataset(self, parts: Parts, target: str | None = None) -> Table:
        """`target` matters only where the solution names its label column differently."""
        if self._last_dataset:
            last_parts, table = self._last_dataset
            layout = table.layout
            is_current = not (target and layout and target in layout.empty_columns)
            if last_parts == parts and is_current:
                return table
        roles = {Role(role) for role in parts} - {Role.SAMPLE, Role.DATA}
        tables = {role: list(map(self.read_table, parts[role])) for role in roles}
        self._last_dataset = parts, join_parts(tables, target)
        return self._last_dataset[1]

    def build_plan(self, choices: Choices) -> TablePlan:
        arguments: dict[str, Any] = {"name": "", "task": "", "metrics": (), **choices}
        table = self.read_dataset(arguments.pop("parts"), choices["targets"][0])
        return TablePlan(table=table, **arguments)

    def get_seed(self, parts: Parts) -> int:
        """Stored names are random and secret, so each preview shows the splits that are written."""
        key = min(key for role, keys in parts.items() if role != Role.DATA for key in keys)
        return int.from_bytes(hashlib.sha256(self.files[key].file.name.encode()).digest())

    def build_dataset(self, choices: Choices, directory: Path) -> PlannedDataset:
        """The dataset's files are linked or copied into `directory`."""
        parts = choices["parts"]
        files = {Role(role): self._copy_files(keys, directory) for role, keys in parts.items()}
        return PlannedDataset(self.build_plan(choices), files, self.get_seed(parts))

    def build_native_plan(
        self, choices: Choices, directory: Path, is_preview: bool = False
    ) -> NativePlan:
        """A preview is parsed in the web process, so it reads no file above MAX_TABLE_BYTES.

        It omits such a file, or raises InputError if the file is secret or an option names it.
        """
        task, options = TASKS[choices["task"]], choices["options"]

        def is_needed(role: str, key: int) -> bool:
            name = self.files[key].name
            naming_options = {each for each in task.file_options if options.get(each) == name}
            is_required = role not in PUBLIC_ROLES or bool(naming_options)
            if not is_preview or (
                naming_options and naming_options <= {*task.reference_file_options}
            ):
                return True
            if not is_required and is_zip_name(name):
                return False
            try:
                (limits := get_default_limits()).check_byte_count(self.files[key].file.size, name)
                decompress_table(self.read_content(key), name, limits)
            except InputError:
                if is_required:
                    raise
                return False
            return True

        arguments = dict(choices)
        parts = arguments.pop("parts")
        files = {
            role: self._copy_files([key for key in keys if is_needed(role, key)], directory)
            for role, keys in parts.items()
        }
        return NativePlan(files, self.get_seed(parts), **arguments)

    def _copy_files(self, keys: list[int], directory: Path) -> list[SourceFile]:
        return [
            SourceFile(
                staged.name,
                staging.copy_staged_file(directory, staged),
                staged.outline.get("extracted") or None,
            )
            for staged in map(self.files.__getitem__, keys)
        ]
