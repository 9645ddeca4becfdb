"""Whether a column names rows or subjects, as opposed to measuring them."""

import re

import numpy as np
import polars as pl

from datasets.label_order import compute_order_p_value

_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|row|no|nr|subject|patient|participant|speaker|person|user|customer))[.#]?$"
    r"|[a-z](Id|ID)$|(?i:^index)$"
)
_PERSON_NAME = re.compile(
    r"(?i)(^|[\W_])(subject|patient|participant|speaker|person|household)[\W_]?(id|no|nr|number)$"
    r"|^(patient|participant|speaker)$"
)
_CODE = r"^[\w./\\:#@-]*[0-9][\w./\\:#@-]*$"
_DATE_OR_QUANTITY = r"^[0-9]{1,4}([-/.][0-9]{1,2}[-/.][0-9]|(\.[0-9]+)?\p{L}{1,3}$)"
_DIGITS = "[0-9]{1,18}"
MIN_DISTINCT_SHARE = 0.9


def has_identifier_name(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(name))


def has_person_name(name: str) -> bool:
    """Such as `patient_id`: rows with one value are dependent, even if their targets differ."""
    return bool(_PERSON_NAME.search(name))


def is_subject_identifier(cells: pl.Series) -> bool:
    """Named like an identifier, or made of codes such as `p17`. Values may repeat."""
    if cells.dtype.is_float():
        return False
    if has_identifier_name(cells.name):
        return True
    return cells.dtype == pl.String and (
        _is_numbered_text(cells.unique()) and not cells.str.contains(_DATE_OR_QUANTITY).all()
    )


def is_row_identifier(cells: pl.Series) -> bool:
    """Nearly all distinct, and either a code or a running number."""
    if cells.dtype.is_float() or cells.n_unique() < MIN_DISTINCT_SHARE * len(cells):
        return False
    if cells.dtype != pl.String:
        return cells.is_sorted() or cells.is_sorted(descending=True) or _is_dense_range(cells)
    return _is_numbered_text(cells) or any(map(_is_dense_range, _extract_numbers(cells)))


def is_ordered_by(
    cells: pl.Series, classes: np.ndarray, max_p_value: float, *, cycles: bool = True
) -> bool:
    """Whether sorting by `cells`, or by a number within them, leaves a pattern in `classes`."""
    orders = (each.arg_sort().to_numpy() for each in [cells, *_extract_numbers(cells)])
    return len(cells) > 0 and any(
        compute_order_p_value(classes[order], cycles=cycles) < max_p_value for order in orders
    )


def _extract_numbers(cells: pl.Series) -> list[pl.Series]:
    """Return the first and the last run of digits in each cell, if every cell has one."""
    if cells.dtype != pl.String or not cells.str.contains("[0-9]").all():
        return []
    patterns = (f"({_DIGITS})", f"({_DIGITS})[^0-9]*$")
    return [cells.str.extract(pattern).cast(pl.Int64) for pattern in patterns]


def _is_numbered_text(cells: pl.Series) -> bool:
    """Codes such as `img_17.png`, or a few phrases with a number, such as `Sample no 17`."""
    if cells.str.contains(_CODE).all():
        return True
    if not cells.str.contains(r"^\p{L}.*[0-9]|[0-9].*\.\p{L}\w{1,3}$").all():
        return False
    return 10 * cells.str.replace_all("[0-9]+", "").n_unique() <= len(cells)


def _is_dense_range(numbers: pl.Series) -> bool:
    is_distinct = numbers.n_unique() >= MIN_DISTINCT_SHARE * len(numbers)
    return is_distinct and bool(np.ptp(numbers.to_numpy()) < 1.25 * len(numbers))
