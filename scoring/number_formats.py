"""Decimal commas and thousands separators, as spreadsheets write them."""

import numpy as np
import polars as pl

from client.formats.text import cast_to_floats

DECIMAL_COMMA = r"^([+-]?\d+),(\d+(?:[eE][+-]?\d+)?)$"
# By thousands separator: numbers such as 1,234.5 or 1,234,567, in which it is no decimal mark.
GROUPED_NUMBERS = {
    ",": r"^[+-]?[1-9]\d{0,2}(?:(?:,\d{3})+\.\d+|(?:,\d{3}){2,})$",
    ".": r"^[+-]?[1-9]\d{0,2}(?:\.\d{3})+,\d+$",
}


def parse_numbers(cells: pl.Series, has_decimal_commas: bool = False) -> np.ndarray:
    """Floats, with NaN for a cell that is no number, or whose comma is ambiguous."""
    numbers = cast_to_floats(cells)
    if not np.isnan(numbers).any() or not cells.str.contains(",", literal=True).any():
        return numbers
    for separator, pattern in GROUPED_NUMBERS.items():
        if cells.str.contains(pattern).any():
            return cast_to_floats(remove_thousands_separators(cells, separator))
    if has_decimal_commas or not may_mark_thousands(cells):
        return cast_to_floats(replace_commas(cells, "$1.$2"))
    return numbers


def may_mark_thousands(cells: pl.Series) -> bool:
    """Whether every cell with a comma is like 1,234."""
    with_comma = cells.filter(cells.str.contains(",", literal=True))
    return with_comma.str.contains(r"^[+-]?[1-9]\d{0,2},\d{3}$").all()


def remove_thousands_separators(cells: pl.Series, separator: str) -> pl.Series:
    """A cell that is not a number with this `separator` becomes empty."""
    decimal_mark = "." if separator == "," else ","
    digits = rf"\d+|[1-9]\d{{0,2}}(?:[{separator}]\d{{3}})+"
    bare = cells.str.replace_all(separator, "", literal=True).str.replace(",", ".")
    return bare.set(~cells.str.contains(rf"^[+-]?(?:{digits})(?:[{decimal_mark}]\d+)?$"), "")


def replace_commas(cells: pl.Series, form: str) -> pl.Series:
    """`form` joins the digits before a comma, $1, and those after it, $2."""
    if cells.str.contains(r"\d\.\d").any():  # beside decimal points, a comma is an error
        return cells
    return cells.str.replace(DECIMAL_COMMA, form)
