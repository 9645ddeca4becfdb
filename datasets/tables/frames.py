"""Build a dataset's training table, test table and solution from a plan."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from client.formats.text import quote_text
from datasets.label_order import compute_order_p_value
from datasets.tables.columns import Columns
from datasets.tables.images import IMAGE_DIRECTORY, PATH_COLUMN, get_extension
from datasets.tables.leaks import get_keys
from datasets.tables.plan import Examples, SplitMethod, TablePlan
from datasets.tables.splitting import Splits, split_examples
from datasets.tables.targets import compute_strata
from scoring.split_names import SPLIT_LABELS
from scoring.tasks import TASKS

MAX_ROW_ORDER_P_VALUE, SHARE_TOLERANCE = 1e-3, 0.05
_USAGES = {"valid": "Public", "test": "Private"}


@dataclass(frozen=True, eq=False)
class DatasetFrames:
    """Every column is String. `solution` has the rows of `test`, in the same order."""

    examples: Examples
    train: pl.DataFrame | None
    test: pl.DataFrame
    solution: pl.DataFrame
    row_counts: dict[str, int]
    keys: dict[str, Any]
    """The keys of the DatasetSpec that describe these tables."""
    source_rows: np.ndarray
    """The row of the plan's table for each row of `train`, and then of `test`."""
    notes: list[str]
    leak_notes: list[str]


def build_frames(
    plan: TablePlan, rng: np.random.Generator, has_data_files: bool = False
) -> DatasetFrames:
    examples, table = Examples(plan), plan.table
    options = examples.targets.build_options(plan.task, plan.positive) | dict(plan.options)
    splits, columns = split_examples(examples, rng), Columns(examples)
    hidden, own_id = columns.list_hidden(), columns.id_column
    features = [name for name in examples.feature_columns if name not in hidden]
    is_data_elsewhere = own_id and (has_data_files or examples.layout.has_solution)
    if not (table.has_images or set(features) - {own_id} or is_data_elsewhere):
        message = (
            "No column is left to predict from. Add one or a data file, or publish one even so."
        )
        table.raise_error(" ".join([*columns.describe_leaks(), message]))

    usages = _assign_usages(examples, splits, has_own_ids=bool(own_id))
    train_rows = _order_train_rows(examples, splits, rng)
    test_rows = _order_test_rows(examples, usages, own_id, rng)
    rows, train_count = np.concatenate([train_rows, test_rows]), len(train_rows)
    labels = examples.all_labels[rows]
    frame = table.frame.drop(plan.targets)[rows].with_columns(labels)
    train_columns = [
        n for n in examples.layout.train_columns if n in frame.columns and n not in hidden
    ]
    train_columns += [name for name in labels.columns if name not in train_columns]

    id_column = own_id or choose_name("id", [*train_columns, *features, *plan.slices])
    ids = (
        table.get_ids(own_id).gather(rows)
        if own_id
        else pl.int_range(1, len(rows) + 1, eager=True).cast(pl.String)
    )
    secret = _build_secret_columns(examples, rows, id_column, has_own_ids=bool(own_id))
    frame = frame.with_columns(ids.alias(id_column))
    if table.has_images:
        extensions = pl.Series(map(get_extension, frame[PATH_COLUMN]))
        frame = frame.with_columns(
            (f"{IMAGE_DIRECTORY}/" + ids + "." + extensions).alias(PATH_COLUMN)
        )
        features, train_columns = [PATH_COLUMN], [PATH_COLUMN, *labels.columns]
    if not own_id:
        features, train_columns = [id_column, *features], [id_column, *train_columns]

    keys: dict[str, Any] = {"id_column": id_column, "target_columns": labels.columns}
    solution = frame.select(id_column, *labels.columns).with_columns(secret.values())[train_count:]
    if _USAGES.keys() <= splits.keys():
        keys["split_column"] = choose_name("Usage", solution.columns)
        solution.insert_column(
            1 + labels.width, usages.gather(test_rows).alias(keys["split_column"])
        )
    if "group" in secret and secret["group"][train_count:].is_duplicated().any():
        keys["group_column"] = secret["group"].name
    if plan.slices:
        keys["slice_columns"] = [secret[f"slice {name}"].name for name in plan.slices]
    if not train_count and TASKS[plan.task].has_classes and "positive_class" not in options:
        options["classes"] = sorted(examples.labels.to_series().unique())
    return DatasetFrames(
        examples,
        frame.select(train_columns)[:train_count] if train_count else None,
        frame.select(features)[train_count:],
        solution,
        {split: len(indices) for split, indices in splits.items()},
        keys | ({"options": options} if options else {}),
        rows,
        [*_describe_rows(examples, splits), *columns.describe_ids(has_data_files)],
        columns.describe_leaks(),
    )


def _assign_usages(examples: Examples, splits: Splits, has_own_ids: bool) -> pl.Series:
    """Return Public, Private or Ignored for the rows of test.csv, and null for other rows."""
    usages = pl.repeat(None, examples.plan.table.row_count, dtype=pl.String, eager=True)
    # A prepared test file keeps its unscored rows, where the solution has a column to mark them.
    if examples.layout.has_solution and has_own_ids and _USAGES.keys() <= splits.keys():
        assert examples.all_splits is not None
        usages = usages.scatter(examples.all_splits.ne_missing("train").arg_true(), "Ignored")
    for split in _USAGES.keys() & splits.keys():
        usages = usages.scatter(np.sort(examples.rows[splits[split]]), _USAGES[split])
    return usages


def _order_train_rows(examples: Examples, splits: Splits, rng: np.random.Generator) -> np.ndarray:
    indices = np.sort(splits.get("train", np.array([], dtype=int)))
    if examples.split_method is SplitMethod.TIME:
        indices = indices[np.argsort(examples.time_ranks[indices], kind="stable")]
    elif examples.all_splits is None or examples.plan.table.has_images:
        indices = rng.permutation(indices)
    return examples.rows[indices]


def _order_test_rows(
    examples: Examples, usages: pl.Series, own_id: str | None, rng: np.random.Generator
) -> np.ndarray:
    """A prepared test file keeps its order, unless that reveals more than its ids do."""
    rows = usages.is_not_null().arg_true().to_numpy()
    if not (examples.layout.has_solution and own_id):
        return rng.permutation(rows)
    if examples.plan.table.get_values(own_id).gather(rows).is_sorted():
        return rows
    scored = rows[(usages.gather(rows) != "Ignored").to_numpy()]
    is_public = (usages.gather(scored) == "Public").cast(pl.Int64).to_numpy()
    strata = compute_strata(examples.all_labels[scored], examples.is_categorical)
    secrets = (is_public, strata, strata[is_public == 0], strata[is_public == 1])
    p_value = min(compute_order_p_value(each) for each in secrets if len(each))
    return rng.permutation(rows) if p_value < MAX_ROW_ORDER_P_VALUE else rows


def _build_secret_columns(
    examples: Examples, rows: np.ndarray, id_column: str, has_own_ids: bool
) -> dict[str, pl.Series]:
    """Return the solution's columns beside the id, the labels and the split, by purpose."""
    plan, table = examples.plan, examples.plan.table
    columns = {f"slice {name}": table.frame[name].gather(rows) for name in plan.slices}
    if examples.group:
        groups = get_keys(table.get_values(examples.group).gather(rows)).cast(pl.String)
        # Each row with no group is a group of its own. Keys are in lower case.
        columns["group"] = groups.fill_null("Row " + pl.Series(rows).cast(pl.String))
    if plan.has_metric_file:
        included = {*plan.targets, *plan.slices, examples.group, id_column if has_own_ids else None}
        extra = (name for name in examples.layout.solution_columns if name not in included)
        columns |= {f"metric {name}": table.frame[name].gather(rows) for name in extra}
    if table.has_images:
        columns["source"] = table.frame[PATH_COLUMN].gather(rows).alias("source_id")
    elif not has_own_ids:
        columns["source"] = pl.Series("source_row", table.row_numbers).gather(rows).cast(pl.String)
    names = [id_column, *examples.all_labels.columns]
    for purpose, column in columns.items():
        names.append(choose_name(column.name, names))
        columns[purpose] = column.alias(names[-1])
    return columns


def choose_name(name: str, used_names: Collection[str]) -> str:
    used = {each.casefold() for each in used_names}
    while name.casefold() in used:
        name = f"row_{name}"
    return name


def _describe_rows(examples: Examples, splits: Splits) -> list[str]:
    plan, table, notes = examples.plan, examples.plan.table, []
    if missing_count := (~examples.is_labelled).sum():
        row = (~examples.is_labelled).arg_true()[0]
        notes.append(
            f"Rows with no {quote_text(plan.targets[0])} are left out: {missing_count:,}, "
            f"the first on line {table.lines[row]} of {table.get_file(row)}."
        )
    if ignored_count := table.row_count - missing_count - len(examples.rows):
        notes.append(f"Rows marked as ignored are not scored: {ignored_count:,}.")
    if examples.split_method is SplitMethod.GROUP:
        notes.append(
            f"Rows with the same {quote_text(examples.group or '')} are kept in one split."
        )
    if table.has_images:
        groups = examples.get_group_numbers()
        is_copy = np.isin(groups, groups[splits.get("train", [])])
        if copy_count := is_copy.sum() - len(splits.get("train", [])):
            notes.append(f"Held-out images that are copies of a training image: {copy_count:,}.")
        if len(set(map(get_extension, table.frame[PATH_COLUMN]))) > 1:
            notes.append("The images have several formats. Convert them if a format marks a class.")
    if examples.all_splits is None:
        actual = {split: len(rows) / len(examples.rows) for split, rows in splits.items()}
        expected = np.array([share for share in plan.shares if share]) / sum(plan.shares)
        if abs(expected - list(actual.values())).max() > SHARE_TOLERANCE:
            listed = ", ".join(f"{SPLIT_LABELS[s]} {share:.0%}" for s, share in actual.items())
            notes.append(f"The nearest that the shares could be met is {listed}.")
    return notes
