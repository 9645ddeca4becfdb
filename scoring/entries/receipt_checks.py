"""Checks that apply only when an entry is received.

They reject a file, and never change the values that are read from it. A stored entry is parsed
without them, so a new check cannot invalidate an entry that a site or an archive already holds.
"""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np
import polars as pl

from client.errors import FileError, InputError
from client.formats.text import quote_text
from scoring.column import Column
from scoring.entries.schema import PredictionSchema
from scoring.metrics import Domain
from scoring.metrics.frames import list_columns
from scoring.tables.column_names import INDEX_NAMES
from scoring.tasks import TASKS

# Labels and scores of two similar models disagree on a few pairs; unrelated ones on half.
MAX_DISCORDANT_SHARE = 0.1
MATCHED_BY_POSITION = (
    "Predictions are matched to rows by position: put them in the order of the data file"
)

type NamedColumn = tuple[str, Column]


def check_domains(columns: Sequence[Column], values: pl.Series, domains: Sequence[Domain]) -> None:
    """`values` were parsed from `columns`: a struct has a field for each."""
    for domain in domains:
        for column, series in zip(columns, list_columns(values), strict=False):
            column.refuse(~domain.contains(series.to_numpy()), domain.requirement)


def check_id_column(name: str, file: str, schema: PredictionSchema) -> None:
    """`id` means a row number, which is ambiguous if the data has a column of that name."""
    if _is_data_column("id", schema):
        message = (
            f"The data has its own `id` column, so {quote_text(name)} cannot be read as a row "
            f"number. {MATCHED_BY_POSITION}, and remove this column."
        )
        raise FileError(file, message)


def check_headerless_index(index: Column, schema: PredictionSchema) -> None:
    """Consecutive numbers with no column name may be sorted ids."""
    start = _get_count_start(index, None)
    if start is not None and (start not in (0, 1) or _is_data_column("id", schema)):
        _reject_columns([("", index)])


def check_unread_columns(
    columns: Sequence[NamedColumn], ids: Column | None, schema: PredictionSchema
) -> None:
    """Reject columns that might identify rows, alone or as a composite key."""
    if copied := [each for each in columns if _is_data_column(each[0], schema)]:
        _reject_columns(copied)
    candidates = [each for each in columns if _may_be_key(*each, ids)]
    if candidates:
        keys = pl.DataFrame({str(n): column.cells for n, (_, column) in enumerate(candidates)})
        if keys.filter(pl.any_horizontal(pl.all() != "")).n_unique() > len(keys) / 2:
            _reject_columns(candidates)


def reject_merged_columns(names: Sequence[str], body: Column, row: int) -> NoReturn:
    """For a `row` such as `412,150500` under a header of several `names`."""
    advice = (
        f"The header names the columns {_join_names(names)}, so this is not one number. "
        f"{MATCHED_BY_POSITION}, in one column named `prediction`."
    )
    body.reject_row(row, advice)


def check_decimal_commas(body: Column, schema: PredictionSchema) -> None:
    """Reject `412,150500` throughout if it fits as a unique id and a prediction."""
    parts = body.cells.str.extract_groups(r"^(\d+),(0|[1-9]\d*)$").struct.unnest()
    ids, values = parts.get_columns()
    if len(body) == 1 or ids.has_nulls() or not ids.is_unique().all():
        return
    task, labels = TASKS[schema.task], schema.train_labels
    if schema.is_table:
        if not task.has_classes:
            return
    elif task.has_classes:
        try:
            classes = task.read_values(body.with_cells(values), schema.known_labels)
            if labels is not None:
                task.check_values(body, classes, labels)
        except InputError:
            return
    elif labels is None:
        return
    else:
        as_pair, as_decimal = (
            abs(np.median(body.with_cells(cells).to_numbers()) - np.median(labels))
            for cells in (values, ids + "." + values)
        )
        if as_decimal <= as_pair:
            return
    advice = (
        f"Each line fits as an id and a prediction. {MATCHED_BY_POSITION}, and remove the ids. "
        "If the comma is a decimal mark, write a decimal point."
    )
    body.reject_row(0, advice)


def check_scores_agree(column: Column, scores: np.ndarray, is_positive: np.ndarray) -> None:
    """Larger scores must mean the positive class. The decision threshold may be anywhere."""
    positives, negatives = scores.compress(is_positive), scores.compress(~is_positive)
    if not len(negatives):
        return
    highest_negative = negatives.max()
    is_separable = highest_negative <= positives.min(initial=np.inf)
    # The probability of the predicted class is never below 0.5.
    is_class_probability = 0.5 <= scores.min() <= scores.max() <= 1 and (
        not is_separable or highest_negative == 1 or (not len(positives) and highest_negative > 0.5)
    )
    if is_class_probability:
        cause = "No score is below 0.5, so it looks like the probability of the predicted class."
    elif not is_separable and _get_discordant_share(positives, negatives) > MAX_DISCORDANT_SHARE:
        cause = "Rows predicted negative often score above rows predicted positive."
    else:
        return
    advice = (
        f"This row is predicted negative, and the `score` column contradicts `prediction`. {cause} "
        "Write the probability of the positive class, or a score that is larger for that class."
    )
    column.reject_row((~is_positive & (scores == highest_negative)).argmax(), advice)


def _get_discordant_share(positives: np.ndarray, negatives: np.ndarray) -> float:
    """Of the untied (positive, negative) pairs, the share in which the negative scores higher."""
    positives, negatives = np.sort(positives), np.sort(negatives)
    discordant_count = positives.searchsorted(negatives).sum()
    return discordant_count / (discordant_count + negatives.searchsorted(positives).sum())


def _is_data_column(name: str, schema: PredictionSchema) -> bool:
    return bool(name) and name.lower() in {each.strip().lower() for each in schema.list_columns()}


def _may_be_key(name: str, column: Column, ids: Column | None) -> bool:
    """False for row numbers that agree with the row order, constants and real numbers."""
    start = _get_count_start(column, ids)
    if start in (0, 1) or (start is not None and name.lower() in INDEX_NAMES):
        return False
    numbers = column.to_numbers()
    is_real = np.isfinite(numbers).all() and (numbers != np.floor(numbers)).any()
    return not is_real and column.cells.n_unique() > 1


def _get_count_start(column: Column, ids: Column | None) -> float | None:
    """The first number, if the column counts up by one in file order or in the order of `ids`."""
    numbers = column.to_numbers()
    orders = [numbers] if ids is None else [numbers, numbers[np.argsort(ids.to_numbers())]]
    counts = (each for each in orders if (each == each[0] + np.arange(len(each))).all())
    return next((float(each[0]) for each in counts), None)


def _reject_columns(columns: Sequence[NamedColumn]) -> NoReturn:
    names, first = [name for name, _ in columns], columns[0][1]
    subject = f"The column{'s' * (len(names) > 1)} {_join_names(names)}"
    advice = (
        f"{'A column with no name' if names == [''] else subject} might identify the rows. "
        f"{MATCHED_BY_POSITION}, and remove {'these columns' if names[1:] else 'this column'}."
    )
    first.reject_row(0, advice)


def _join_names(names: Sequence[str]) -> str:
    return " and ".join(map(quote_text, names[:8]))
