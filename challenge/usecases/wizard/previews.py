"""What each step of the wizard suggests and shows for a dataset, given the choices so far."""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np

from challenge.usecases.wizard.file_previews import FilePreviews, Summary
from challenge.usecases.wizard.staged_tables import Choices, Parts
from client.errors import InputError
from datasets.tables.columns import Columns
from datasets.tables.file_names import Role
from datasets.tables.frames import build_frames
from datasets.tables.images import LABEL_COLUMN
from datasets.tables.plan import Examples
from datasets.tables.splitting import split_examples
from datasets.tables.table import Table, build_preview
from datasets.tables.target import MAX_NUMBERED_CLASSES
from datasets.tables.targets import Targets, suggest_metrics, suggest_targets
from datasets.tables.times import suggest_time_column

MAX_SPELLINGS_SHOWN, MAX_CLASSES_SHOWN = 5, 12


class CachedPreviews:
    """The dataset whose main file has the primary key `key`."""

    def __init__(self, files: FilePreviews, key: int, parts: Parts) -> None:
        self.files, self.key, self.parts = files, key, parts

    @property
    def file_name(self) -> str:
        return self.files.files[self.key].name

    def _get_cached(self, name: str, choices: Choices, compute: Callable[[], Summary]) -> Summary:
        header_lines = [
            self.files.header_lines[key] for keys in self.parts.values() for key in keys
        ]
        return self.files.get_cached(self.key, name, [self.parts, header_lines, choices], compute)


class DatasetPreviews(CachedPreviews):
    """A dataset whose files the site writes from tables."""

    def get_overview(self) -> Summary:
        def compute_overview() -> Summary:
            table, sample = self.files.read_dataset(self.parts), self._read_sample()
            targets = suggest_targets(table, sample.columns if sample else [])
            overview = {
                "columns": [LABEL_COLUMN] if table.has_images else table.columns,
                "targets": targets,
                "has_images": table.has_images,
            }
            try:
                Targets(table, targets).check_held_out_labels()
            except InputError as error:
                return overview | {"warning": str(error)}
            return overview

        return self._get_cached("overview", {}, compute_overview)

    def get_target_summary(self, choices: Choices) -> Summary:
        """`choices` has `targets`, `marker_classes` and `merge_spellings`."""

        def compute_summary() -> Summary:
            targets = self._build_targets(choices)
            first, table = targets.columns[0], targets.table
            is_discrete = not first.is_numeric or len(first.classes) <= MAX_NUMBERED_CLASSES
            is_single = is_discrete and len(targets.names) == 1
            others = [name for name in table.columns if name not in targets.names]
            return {
                "task": targets.suggest_task(),
                "is_numeric": first.is_numeric,
                "markers": list(first.markers.items()) if is_single else [],
                "spellings": first.spellings[:MAX_SPELLINGS_SHOWN] if is_single else [],
                "classes": list(first.classes.items())[:MAX_CLASSES_SHOWN] if is_single else [],
                "class_count": len(first.classes),
                "positive": first.suggest_positive(),
                "preview": None
                if table.has_images
                else build_preview(table.frame.select(*targets.names, *others)),
            }

        return self._get_cached("target", choices, compute_summary)

    def get_task_summary(self, choices: Choices) -> Summary:
        """`choices` also has `task`."""

        def compute_summary() -> Summary:
            targets, task = self._build_targets(choices), choices["task"]
            summary = {
                "metrics": suggest_metrics(task, len(targets.names), self._read_sample()),
                "unsuitable_metrics": targets.list_unsuitable_metrics(task),
                "is_categorical": targets.is_categorical(task),
            }
            try:
                targets.build_options(task, None)
                targets.build_labels(task)
            except InputError as error:
                return summary | {"error": str(error)}
            return summary

        return self._get_cached("task", choices, compute_summary)

    def get_split_options(self, choices: Choices) -> Summary:
        def compute_options() -> Summary:
            examples = self._build_examples(choices)
            return {
                "methods": examples.split_methods,
                "has_given_splits": examples.all_splits is not None,
                "split_column": examples.split_column,
                "columns": examples.other_columns,
                "group": examples.suggested_group,
                "time_column": suggest_time_column(examples.plan.table, examples.other_columns),
            }

        return self._get_cached("split options", choices, compute_options)

    def get_split_sizes(self, choices: Choices) -> Summary:
        def compute_sizes() -> Summary:
            splits = split_examples(self._build_examples(choices), self._create_rng())
            return {"row_counts": {split: len(rows) for split, rows in splits.items()}}

        return self._get_cached("split sizes", choices, compute_sizes)

    def get_column_options(self, choices: Choices) -> Summary:
        def compute_options() -> Summary:
            examples = self._build_examples(choices)
            columns, targets = Columns(examples), choices["targets"]
            published = {*examples.layout.train_columns, *examples.feature_columns} - {*targets}
            return {
                "columns": [n for n in examples.plan.table.columns if n in published],
                "leaks": [
                    asdict(leak) for leak in columns.leaks if leak.column != examples.split_column
                ],
                "id_candidates": columns.id_candidates,
                "id_column": columns.suggested_id,
                "slice_candidates": columns.slice_candidates,
                "slices": columns.suggest_slices(),
            }

        return self._get_cached("columns", choices, compute_options)

    def get_output(self, choices: Choices) -> Summary:
        """Return the first rows of the tables that the complete `choices` would write."""

        def compute_output() -> Summary:
            plan = self.files.build_plan(choices | {"parts": self.parts})
            frames = build_frames(plan, self._create_rng(), Role.DATA in self.parts)
            return {
                "train": None if frames.train is None else build_preview(frames.train),
                "test": build_preview(frames.test),
                "solution": build_preview(frames.solution),
                "notes": frames.notes,
            }

        return self._get_cached("output", choices, compute_output)

    def _read_sample(self) -> Table | None:
        keys = self.parts.get(Role.SAMPLE, [])
        return self.files.read_table(keys[0]) if keys else None

    def _build_targets(self, choices: Choices) -> Targets:
        table = self.files.read_dataset(self.parts, choices["targets"][0])
        return Targets(
            table, choices["targets"], choices["marker_classes"], choices["merge_spellings"]
        )

    def _build_examples(self, choices: Choices) -> Examples:
        return Examples(self.files.build_plan(choices | {"parts": self.parts}))

    def _create_rng(self) -> np.random.Generator:
        return np.random.default_rng(self.files.get_seed(self.parts))
