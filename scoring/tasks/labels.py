"""Match labels to class names, and parse probabilities."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field, StringConstraints

from client.errors import FileError
from client.formats.labels import MAX_CLASS_NAME_LENGTH
from client.formats.text import quote_text
from scoring.column import Column
from scoring.tables.column_names import MAX_NAMES_SHOWN, ColumnNames, join_names

DEFAULT_THRESHOLD = 0.5


def _to_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


Label = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_CLASS_NAME_LENGTH),
    BeforeValidator(_to_text),
]
Threshold = Annotated[float, Field(gt=0, lt=1)]


def normalize_labels(labels: pl.Series) -> pl.Series:
    """Lower case, with single spaces, and numbers in one spelling: 3.0 and 03 become 3."""
    text = pl.col("text").str.normalize("NFC").str.to_lowercase().str.replace_all(r"\s+", " ")
    number = pl.col("text").cast(pl.Float64, strict=False)
    normalized = (
        pl.when(number.abs() < 2**53)
        .then((number + 0.0).cast(pl.String).str.strip_suffix(".0"))
        .otherwise(text)
    )
    return labels.to_frame("text").select(normalized).to_series()


def match_labels(labels: pl.Series, classes: Sequence[str] | None) -> pl.Series:
    """The class of each label, by any spelling that fits only one, or else null.

    Without `classes`, every label is a class, in its normalized spelling.
    """
    distinct = labels.unique()
    if classes is None:
        matched = normalize_labels(distinct)
    else:
        names = pl.Series(classes, dtype=pl.String)
        if (is_exact := distinct.is_in(names.implode())).all():
            return labels
        keys = normalize_labels(names)
        by_key = normalize_labels(distinct).replace_strict(
            keys.filter(keys.is_unique()),
            names.filter(keys.is_unique()),
            default=None,
            return_dtype=pl.String,
        )
        matched = distinct.zip_with(is_exact, by_key)
    return labels.replace_strict(distinct, matched, return_dtype=pl.String)


def match_hidden_labels(labels: pl.Series, classes: Sequence[str] | None, file: str) -> pl.Series:
    """A label that is not among the public `classes` is kept, and nobody can predict it."""
    if classes is None:
        distinct = labels.unique().sort()
        keys = normalize_labels(distinct)
        if len(repeated := keys.filter(keys.is_duplicated())):
            first, second, *_ = map(quote_text, distinct.filter(keys == repeated[0]))
            message = (
                f"The labels {first} and {second} differ only in spelling. Write them alike, or "
                "list the classes in `options.classes`."
            )
            raise FileError(file, message)
    matched = match_labels(labels, classes)
    if classes and len(labels) and not matched.count():
        message = (
            f"No label is one of the classes {join_names(classes)}: found {quote_text(labels[0])}. "
            "Write the labels as the public files do, or list the classes in `options.classes`."
        )
        raise FileError(file, message)
    return matched.fill_null(labels)


def sort_classes(labels: Iterable[str]) -> list[str]:
    """The distinct `labels`: numbers by value, then words."""
    names = pl.Series(sorted(set(labels)), dtype=pl.String)
    frame = pl.DataFrame({"number": names.cast(pl.Float64, strict=False), "name": names})
    return frame.sort("number", "name", nulls_last=True)["name"].to_list()


def make_class_predicate(classes: Sequence[str] | None) -> Callable[[str], bool]:
    """Whether text is a label, and so neither a header nor several columns."""
    if classes is None:
        return lambda cell: not re.search(r"(?i)[\t,;]|^(id|prediction|label|target)$", cell)
    return lambda cell: match_labels(pl.Series([cell]), classes)[0] is not None


def find_class_columns(names: ColumnNames, classes: Sequence[str]) -> list[int] | None:
    """The column of each class, named after it, with or without a prefix such as `prob_`."""
    header = pl.Series(names.names)
    for candidates in (
        header,
        header.str.replace(r"(?i)^(p|prob\w*?|score|class|label)[_ .-]", ""),
    ):
        matched = match_labels(candidates, classes).to_list()
        indices = {name: index for index, name in enumerate(matched) if name is not None}
        if len(indices) == len(classes) == len(matched) - matched.count(None):
            return [indices[name] for name in classes]
    return None


def list_class_columns(classes: Sequence[str], id_column: str | None) -> list[str]:
    """The column name of each class. A class with the name of `id_column` gets a prefix."""
    return [f"prob_{name}" if name == (id_column or "id") else name for name in classes]


def parse_probabilities(
    column: Column, advice: str = "Write a probability, from 0 to 1.", allows_booleans: bool = False
) -> np.ndarray:
    numbers = column.to_numbers_or_booleans() if allows_booleans else column.to_numbers()
    if not (numbers.min(initial=0) >= 0 and numbers.max(initial=0) <= 1):
        column.refuse(~((numbers >= 0) & (numbers <= 1)), advice)
    return numbers


def format_code(text: str) -> str:
    """An organizer's text as a Markdown code span, from which it cannot escape."""
    return f"`{' '.join(text.replace('`', "'").split())}`"


def format_code_list(texts: Sequence[str], max_count: int = MAX_NAMES_SHOWN) -> str:
    more = f" and {len(texts) - max_count:,} more" if len(texts) > max_count else ""
    return ", ".join(map(format_code, texts[:max_count])) + more
