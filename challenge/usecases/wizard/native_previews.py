"""What each step of the wizard suggests and shows for a ground truth in its own format."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from challenge.usecases.wizard.file_previews import Summary
from challenge.usecases.wizard.previews import CachedPreviews
from challenge.usecases.wizard.staged_tables import Choices
from client.formats.text import decode_text
from datasets.tables import metadata
from datasets.tables.archives import is_zip_name
from datasets.tables.file_names import is_table_name
from datasets.tables.given_splits import IGNORED, find_split_column, parse_splits
from datasets.tables.native_roles import (
    PUBLIC_ROLES,
    TRUTH_ROLES,
    NativeRole,
    decode_head,
    suggest_option_file,
)
from datasets.tables.native_writer import NativeWriter
from datasets.tables.table import Table, build_preview
from scoring.entries import write_sample
from scoring.tasks import TaskType

SAMPLE_BYTES, SAMPLE_LINE_COUNT = 2000, 4


class NativePreviews(CachedPreviews):
    def list_file_names(self, *roles: NativeRole) -> list[str]:
        return [self.files.files[key].name for role in roles for key in self.parts.get(role, [])]

    def list_option_files(self) -> list[str]:
        return [name for name in self.list_file_names(*PUBLIC_ROLES) if not is_zip_name(name)]

    def suggest_options(self, task: TaskType) -> dict[str, Any]:
        roles = {name: role for role in PUBLIC_ROLES for name in self.list_file_names(role)}
        roles = {name: roles[name] for name in self.list_option_files()}
        files = {name: suggest_option_file(name, roles) for name in task.file_options}

        def compute_options() -> Summary:
            content = self.files.read_decompressed(self.key)
            return task.suggest_options(self.file_name, decode_head(content, self.file_name))

        return self._get_cached("native options", {"task": task.name}, compute_options) | files

    def get_overview(self) -> Summary:
        def compute_overview() -> Summary:
            outline = self.files.get_outline(self.key)
            is_table = is_table_name(self.file_name) and "columns" in outline
            return {
                "task": self.files.get_profile(self.key).task,
                "columns": outline["columns"] if is_table else [],
                "split_column": is_table and _find_usage_column(self.files.read_table(self.key)),
            }

        return self._get_cached("native overview", {}, compute_overview)

    def get_task_summary(self, choices: Choices) -> Summary:
        def compute_summary(writer: NativeWriter) -> Summary:
            targets = list(writer.undivided.solution.targets.values())
            head = targets[-1].head()
            cells = writer.task.format_targets(head, writer.schema)
            if writer.schema.id_column:
                cells.insert_column(0, head["id"].alias(writer.schema.id_column))
            row_count = sum(map(len, targets))
            counts = {"row_count": row_count, "row_noun": writer.task.row_nouns[row_count != 1]}
            return {"preview": build_preview(cells.cast(pl.String)) | counts}

        return self._get_from_writer("native task", choices, compute_summary)

    def get_split_options(self, choices: Choices) -> Summary:
        def compute_options(writer: NativeWriter) -> Summary:
            uploaded, frame = writer.uploaded_metadata, writer.metadata
            if writer.given_splits is not None:
                uploaded, frame = (f.drop(writer.given_splits.name) for f in (uploaded, frame))
            return {
                "methods": writer.split_methods,
                "has_given_splits": True,
                "columns": metadata.list_group_candidates(frame),
                "group": metadata.suggest_group(frame),
                "slice_candidates": metadata.list_slice_candidates(frame),
                "slices": metadata.list_slice_candidates(uploaded),
                "preview": build_preview(uploaded) if uploaded.width else None,
            }

        return self._get_from_writer("native split options", choices, compute_options)

    def get_split_sizes(self, choices: Choices) -> Summary:
        return self._get_from_writer("native split sizes", choices, _summarize_output)

    def get_output(self, choices: Choices) -> Summary:
        secret_roles = (*TRUTH_ROLES, NativeRole.REFERENCE, NativeRole.METADATA)
        return self._get_from_writer("native output", choices, _summarize_output) | {
            "public_files": self.list_file_names(*PUBLIC_ROLES),
            "secret_files": self.list_file_names(*secret_roles),
        }

    def _get_from_writer(
        self, name: str, choices: Choices, compute: Callable[[NativeWriter], Summary]
    ) -> Summary:
        """The dataset is written to a temporary directory, and read by the site's own loader."""

        def compute_summary() -> Summary:
            with tempfile.TemporaryDirectory(prefix="heldout-") as directory:
                arguments = choices | {"parts": self.parts}
                plan = self.files.build_native_plan(arguments, Path(directory), is_preview=True)
                return compute(NativeWriter(Path(directory, "challenge"), plan))

        return self._get_cached(name, choices, compute_summary)


def _find_usage_column(table: Table) -> str | None:
    """A column of only Private and Ignored rows divides nothing."""
    name = find_split_column(table)
    splits = parse_splits(table.frame[name]) if name else None
    return None if splits is None or set(splits) == {"test", IGNORED} else name


def _summarize_output(writer: NativeWriter) -> Summary:
    dataset = writer.write_dataset()
    schema = dataset.get_schema()
    sample = decode_text(write_sample(schema, next(iter(schema.rows))))
    return {
        "row_counts": dataset.row_counts,
        "generated_files": list(writer.task.write_public_files(schema)),
        "sample_lines": sample[:SAMPLE_BYTES].splitlines()[:SAMPLE_LINE_COUNT],
    }
