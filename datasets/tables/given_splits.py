"""Splits that the organizer's data already has, as in Kaggle's `Usage` column."""

import re
from collections.abc import Sequence

import polars as pl

from datasets.tables.table import Table

HELD_OUT, IGNORED = "held out", "ignored"
"""Beside train, valid and test: rows for either valid or test, and rows for no split."""
_SPLITS_BY_PATTERN = {
    "private": "test",
    "public|^(valid|validation|val|dev)$": "valid",
    "^train(ing)?$": "train",
    "^test(ing)?$": HELD_OUT,
    "^ignored$": IGNORED,
}
MAX_SPLIT_NAMES = 10
_SPLIT_COLUMN_NAME = re.compile(r"(?i)(^|[\W_])(usage|split|set|subset|partition|fold)$")


def parse_splits(cells: pl.Series) -> pl.Series | None:
    """Return each row's split, or None unless the values of `cells` are names of splits.

    An unknown name gives null, which splitting reports, beside Private and another split, or
    beside Public or Private in a column named Usage.
    """
    values = cells.drop_nulls().unique()
    if not 0 < len(values) <= MAX_SPLIT_NAMES:
        return None
    splits = {value: _parse_split(value) for value in values}
    found = set(splits.values())
    is_usage = cells.name.lower() == "usage" and found & {"valid", "test"}
    if None in found and not (is_usage or ("test" in found and found & {"train", "valid"})):
        return None
    return cells.replace_strict(splits, return_dtype=pl.String)


def is_split_column_name(name: str) -> bool:
    return bool(_SPLIT_COLUMN_NAME.search(name))


def find_split_column(table: Table, excluded: Sequence[str] = ()) -> str | None:
    """The name must fit too: Public and Private may as well be kinds of school."""
    for name in filter(is_split_column_name, table.columns):
        splits = None if name in excluded else parse_splits(table.frame[name])
        if splits is not None and splits.drop_nulls().n_unique() > 1:
            return name
    return None


def _parse_split(value: str) -> str | None:
    patterns = (pattern for pattern in _SPLITS_BY_PATTERN if re.search(pattern, value.lower()))
    return _SPLITS_BY_PATTERN.get(next(patterns, ""))
