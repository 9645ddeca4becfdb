"""Column types. Text stays as typed; numbers keep their digits, in the notation of a CSV file."""

import polars as pl

from client.errors import FileError
from client.formats.text import quote_text

MISSING_MARKER = r"(?i)^(na|n/a|nan|null|\?|#n/a|#div/0!|#value!|#ref!|#num!|#name\?)$"
"""Text that may stand for a missing value. Only in a column of numbers is that certain."""
_MISSING_NUMBER = rf"{MISSING_MARKER}|^(-|--|–|—|\.|none|missing|n\.a\.)$"
_THOUSANDS_SEPARATORS = {".": r"[,'’\s]", ",": r"[.'’\s]"}
"""By decimal mark."""
_CODE = r"^0[0-9]+$|^[0-9]{19,}$"
"""Postcodes and long serial numbers, whose digits would be lost in a number."""
_NUMBER_WITH_SYMBOLS = r"^\W*[0-9][0-9.,'’\s]*([eE][+-]?[0-9]+)?\W*$"


def parse_columns(
    cells: pl.DataFrame, separator: str, file: str, lines: list[int]
) -> tuple[pl.DataFrame, dict[str, str]]:
    """Return the cells to publish, and each column's type: integer, number or text."""
    figures = cells.select(pl.when(~pl.all().str.contains(_MISSING_NUMBER)).then(pl.all()))
    matches = {
        mark: figures.select(pl.all().str.contains(_get_number_pattern(mark)).all())
        for mark in _THOUSANDS_SEPARATORS
    }
    marks = {name: [mark for mark in matches if matches[mark][name][0]] for name in cells.columns}
    proven_marks = {found[0] for found in marks.values() if len(found) == 1}

    columns, column_types = [], {}
    for text, figure in zip(cells, figures, strict=True):
        if not marks[text.name] or not figure.count() or figure.str.contains(_CODE).any():
            columns.append(text)
            column_types[text.name] = "text"
            continue
        if len(candidates := marks[text.name]) > 1:
            candidates = list(proven_marks)
        if len(candidates) != 1:
            _reject_ambiguous_numbers(figure, separator, file, lines)
            candidates = ["."]
        numbers = figure.str.replace_all(_THOUSANDS_SEPARATORS[candidates[0]], "")
        columns.append(numbers.str.replace_many([",", "−"], [".", "-"]))
        is_integer = columns[-1].str.contains("^[+-]?[0-9]{1,18}$").all()
        column_types[text.name] = "integer" if is_integer else "number"
    return pl.DataFrame(columns), column_types


def find_number_like_cells(cells: pl.Series) -> pl.Series:
    """True for `12`, `12%` and `$1,200`; null for an empty cell or a missing-value marker."""
    return cells.set(cells.str.contains(_MISSING_NUMBER), None).str.contains(_NUMBER_WITH_SYMBOLS)


def find_first_non_number(cells: pl.Series) -> int | None:
    """Return the first row that is not a number in the notation of most other rows."""
    figures = cells.set(cells.str.contains(_MISSING_NUMBER), None)
    matches = (figures.str.contains(_get_number_pattern(mark)) for mark in _THOUSANDS_SEPARATORS)
    return next(iter((~max(matches, key=pl.Series.sum)).arg_true()), None)


def normalize_spelling(cells: pl.Series) -> pl.Series:
    """Return keys that are equal for text that differs only in letter case or spaces."""
    return cells.str.normalize("NFC").str.replace_all(r"\s+", " ").str.to_lowercase()


def _get_number_pattern(mark: str) -> str:
    whole = rf"[1-9][0-9]{{0,2}}({_THOUSANDS_SEPARATORS[mark]}[0-9]{{3}})+|[0-9]+"
    finite = rf"(({whole})([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][+-]?[0-9]{{1,3}})?"
    return rf"^[+−-]?({finite}|(?i:inf(inity)?))$"


def _reject_ambiguous_numbers(
    figures: pl.Series, separator: str, file: str, lines: list[int]
) -> None:
    """Both notations allow 1,234. A comma-separated file implies a decimal point."""
    ambiguous_rows = figures.str.contains("[.,]" if separator == ";" else ",").arg_true()
    if separator != "," and len(ambiguous_rows):
        column, cell = quote_text(figures.name), quote_text(figures[ambiguous_rows[0]])
        message = (
            f"In the column {column}, {cell} could have decimals or thousands. "
            "Save it with no thousands separator, or with four decimals."
        )
        raise FileError(file, message, lines[ambiguous_rows[0]])
