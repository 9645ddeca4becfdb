"""Order rows by a column of dates, times or numbers."""

import re

import numpy as np
import polars as pl

from client.formats.text import quote_text
from datasets.tables.dependence import encode_values
from datasets.tables.table import Table

_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y-%m", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y"),
    *("%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"),
)
_TIME_FORMATS = ("", " %H:%M", " %H:%M:%S%.f", " %H:%M:%S%.f%#z", " %I:%M %p", " %I:%M:%S %p")
_TIME_NAME = re.compile(r"(?i)date|time(stamp)?$|(^|[\W_])(year|month|week|day)$")
_DATE_PATTERN = r"^[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]"


def suggest_time_column(table: Table, columns: list[str]) -> str | None:
    dated = [n for n in columns if table.frame[n].head(20).str.contains(_DATE_PATTERN).any()]
    return next(iter(dated or filter(_TIME_NAME.search, columns)), None)


def rank_times(table: Table, name: str, rows: np.ndarray) -> np.ndarray:
    """Return the dense rank in time of each of `rows`, from 0 up."""
    values, title = table.get_values(name).gather(rows), quote_text(name)
    if values.has_nulls():
        message = f"This row has no {title}. Add it, or split in another way."
        table.raise_error(message, int(rows[values.is_null().arg_max()]))
    if values.dtype != pl.String:
        return encode_values(values)
    distinct = values.unique(maintain_order=True)
    texts = distinct.str.replace(r"([0-9])T([0-9])", "$1 $2")
    parsed = [_parse_times(texts, date_format) for date_format in _DATE_FORMATS]
    best = min(parsed, key=pl.Series.null_count)
    if best.has_nulls():
        cell = distinct[best.is_null().arg_true()[0]]
        message = f"Found {quote_text(cell)} in {title}. Write each date like 2027-03-01."
        table.raise_error(message, int(rows[(values == cell).arg_max()]))
    ranks = encode_values(best)
    if any(not each.has_nulls() and (encode_values(each) != ranks).any() for each in parsed):
        table.raise_error(
            f"In {title}, dates such as {quote_text(distinct[0])} could start with the day or "
            "with the month. Write them like 2027-03-01."
        )
    return values.replace_strict(distinct, pl.Series(ranks)).to_numpy()


def _parse_times(texts: pl.Series, date_format: str) -> pl.Series:
    """Null where a text does not have `date_format`, with or without a time."""

    def parse_texts(texts: pl.Series) -> pl.Series:
        formats = (date_format + time_format for time_format in _TIME_FORMATS)
        times = (
            texts.str.to_datetime(f, time_unit="us", time_zone="UTC", strict=False) for f in formats
        )
        return pl.select(pl.coalesce(times)).to_series()

    is_possible = parse_texts(texts.head(20)).count()
    return parse_texts(texts) if is_possible else pl.repeat(None, len(texts), eager=True)
