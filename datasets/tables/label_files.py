"""Match a file of labels, such as a solution, to the table whose rows it labels."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from client.formats.text import quote_text
from datasets.tables.given_splits import parse_splits
from datasets.tables.identifiers import has_identifier_name
from datasets.tables.table import Table
from datasets.tables.target import TARGET_NAMES, collapse_one_hot, suggest_target


def find_key_column(labels: Table) -> str | None:
    """Return the id column of a file of labels: the one named so, or else a unique first one."""
    if len(labels.columns) == 1:
        return None
    first = labels.columns[0]
    named = [name for name in labels.columns if has_identifier_name(name)]
    unique = [name for name in [*named, first] if labels.get_ids(name).is_unique().all()]
    return next(
        iter([name for name in unique if not labels.get_values(name).dtype.is_float()] or named),
        None,
    )


def match_label_columns(
    solution: Table, feature_columns: Sequence[str], train: Table | None, target: str | None
) -> Table:
    """Return `solution` with its labels under the name, and in the form, that `train` uses."""
    names = {
        name.casefold(): name for name in [*(train.columns if train else []), *feature_columns]
    }
    for name in solution.columns:
        if (known := names.get(name.casefold(), name)) not in solution.columns:
            solution = solution.rename_column(name, known)
    if train is None:
        return solution
    key = find_key_column(solution)
    missing = [name for name in train.columns if name not in [*feature_columns, key]]
    extra = [
        name
        for name in solution.columns
        if name not in [*feature_columns, key] and parse_splits(solution.frame[name]) is None
    ]
    if not missing or not extra or any(name in missing for name in solution.columns if name != key):
        return solution
    name = target if target in missing else suggest_target(train, missing)
    assert name
    classes = set(train.get_ids(name).unique())
    if len(one_hot := [each for each in extra if each in classes]) > 1:
        labels = collapse_one_hot(solution, one_hot).alias(name)
        return solution.drop_column(*one_hot).add_text_column(labels)
    named = [each for each in extra if each.casefold() in TARGET_NAMES]
    return solution.rename_column((named or extra)[0], name)


def attach_labels(table: Table, labels: Table) -> tuple[Table, str | None]:
    """Return `table` with the columns of `labels`, and the column by which rows were matched.

    Errors about a row of the result name the line of `labels`.
    """
    notes = [*table.notes, *labels.notes]
    key, label_key = _find_keys(table, labels)
    if key and label_key:
        rows, labels = _match_rows(table, key, labels, label_key), labels.drop_column(label_key)
        if unmatched_count := labels.row_count - len(rows):
            notes.append(f"Rows that {table.file} does not have are left out: {unmatched_count:,}.")
    else:
        rows, key = _match_positions(table, labels, label_key), label_key
        notes.append(f"Its rows are matched to those of {table.file} by position.")
    return replace(
        table,
        file=labels.file,
        cells=table.cells.with_columns(labels.cells[rows]),
        frame=table.frame.with_columns(labels.frame[rows]),
        column_types=table.column_types | labels.column_types,
        lines=pl.Series(labels.lines).gather(rows).to_list(),
        row_numbers=pl.Series(labels.row_numbers).gather(rows).to_list(),
        notes=notes,
    ), key


def _find_keys(table: Table, labels: Table) -> tuple[str | None, str | None]:
    """Return the id columns of `table` and `labels`, whose names may differ."""
    label_key = find_key_column(labels)
    if label_key in table.columns:
        return label_key, label_key
    for name in labels.columns:
        if name in table.columns and table.get_ids(name).is_unique().all():
            return name, name
    if label_key:
        ids = labels.get_ids(label_key).implode()
        for name in table.columns:
            candidates = table.get_ids(name)
            if candidates.head(20).is_in(ids).all() and candidates.is_unique().all():
                return name, label_key
    return None, label_key


def _match_rows(table: Table, key: str, labels: Table, label_key: str) -> pl.Series:
    """Return the row of `labels` for each row of `table`."""
    for each, name in ((labels, label_key), (table, key)):
        ids = each.get_ids(name)
        if ids.has_nulls():
            each.raise_error(f"This row has no {name}. Add one.", ids.is_null().arg_true()[0])
        if (is_repeat := ~ids.is_first_distinct()).any():
            row = is_repeat.arg_true()[0]
            each.raise_error(f"{name} {quote_text(ids[row])} is listed twice. Keep one.", row)
    ids, label_ids = table.get_ids(key), labels.get_ids(label_key)
    rows = ids.replace_strict(label_ids, pl.int_range(len(label_ids), eager=True), default=None)
    if rows.has_nulls():
        row = rows.is_null().arg_true()[0]
        table.raise_error(f"{key} {quote_text(ids[row])} has no row in {labels.file}. Add it.", row)
    return rows


def _match_positions(table: Table, labels: Table, label_key: str | None) -> pl.Series:
    """Accept labels with no ids, or with ids that number the rows of `table` from 0 or 1."""
    numbers = pl.int_range(labels.row_count, eager=True)
    ids = labels.get_values(label_key) if label_key else numbers
    is_numbered = ids.dtype.is_integer() and any(ids.sort().equals(numbers + n) for n in (0, 1))
    has_own_ids = any(
        has_identifier_name(n) and table.get_ids(n).is_unique().all() for n in table.columns
    )
    if not is_numbered or labels.row_count != table.row_count or (label_key and has_own_ids):
        labels.raise_error(
            f"This file needs a column that identifies each row of {table.file}, under the same "
            f"name in both files. It has {labels.row_count:,} rows, and {table.file} has "
            f"{table.row_count:,}."
        )
    return ids.arg_sort()
