"""Search text in any format for hidden targets: references, tag sequences, horizons and boxes."""

import html
import io
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from client.formats.text import decode_text
from scoring.tables.parquet import is_parquet

MAX_PHRASES, MIN_PHRASES, MAX_PHRASE_CHARACTERS = 200, 5, 2000
# Conditions under which a phrase is unlikely to occur by chance.
MIN_TEXT_BYTES, MIN_DISTINCT_NUMBERS, MIN_DISTINCT_BIGRAMS = 40, 4, 7
# A source may be right as it is, as in error correction. Equal numbers are rarely a coincidence.
MIN_FOUND_TEXT_SHARE, MIN_FOUND_NUMBER_SHARE = 0.9, 0.3
BLOCK_CHARACTERS, MAX_COLUMNS, MAX_PARQUET_ROWS = 4 << 20, 6, 500_000
_JSON_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[nrt])")


@dataclass(frozen=True)
class PhraseSet:
    """A normalized phrase for each of some examples."""

    phrases: frozenset[str]
    min_found_share: float


def build_phrase_sets(targets: pl.Series, perfect: pl.Series) -> Iterator[PhraseSet]:
    """`perfect` are the predictions that equal `targets`."""
    if perfect.dtype == pl.String:
        streams = [targets]
        if targets.dtype == pl.List:
            count = min(targets.list.len().to_numpy().max(), MAX_COLUMNS)
            streams = [targets.list.get(index, null_on_oob=True) for index in range(count)]
        for stream in streams:
            long_texts = stream.filter(stream.str.len_bytes() >= MIN_TEXT_BYTES)
            # If most are short, they may be answers that are extracted from public passages.
            if 2 * len(long_texts) >= len(stream):
                yield from _build_set(_sample_rows(long_texts).to_list(), MIN_FOUND_TEXT_SHARE)
    elif perfect.dtype == pl.List(pl.String):
        rows = _sample_rows(perfect, 10 * MAX_PHRASES).to_list()
        texts = [" ".join(row) for row in rows if len(set(pairwise(row))) >= MIN_DISTINCT_BIGRAMS]
        yield from _build_set(texts, MIN_FOUND_TEXT_SHARE)
    elif targets.dtype == pl.List:
        rows = list(map(_list_numbers, _sample_rows(targets, 10 * MAX_PHRASES).to_list()))
        texts = [" ".join(map(str, row)) for row in rows if len(set(row)) >= MIN_DISTINCT_NUMBERS]
        yield from _build_set(texts, MIN_FOUND_NUMBER_SHARE)


def contains_targets(content: bytes, phrase_sets: list[PhraseSet]) -> bool:
    """Whether a file has enough of one set's phrases, along its lines or down a column."""
    text = _extract_text(content) if phrase_sets else ""
    phrases, found = sorted({p for each in phrase_sets for p in each.phrases}), set[str]()
    for start in range(0, len(text), BLOCK_CHARACTERS):
        streams = _normalize_texts(_list_streams(text[start : start + BLOCK_CHARACTERS]))
        found.update(streams.str.extract_many(phrases, overlapping=True).explode().unique())
    return any(len(s.phrases & found) >= s.min_found_share * len(s.phrases) for s in phrase_sets)


def _extract_text(content: bytes) -> str:
    """Empty for a binary file other than Parquet."""
    if is_parquet(content):
        with suppress(pl.exceptions.PolarsError, OSError):
            frame = pl.read_parquet(io.BytesIO(content), n_rows=MAX_PARQUET_ROWS)
            frame = frame.select(~pl.selectors.binary())
            has_lists = any(dtype.is_nested() for dtype in frame.dtypes)
            return frame.write_ndjson() if has_lists else frame.write_csv()
    is_binary = b"\0" in content[:1024] and not content.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    return "" if is_binary else decode_text(content)


def _sample_rows(series: pl.Series, count: int = MAX_PHRASES) -> pl.Series:
    return series.gather_every(1 + len(series) // count)


def _list_numbers(items: list) -> list[float]:
    """The floats of a list, or those of its first struct."""
    values = items[0].values() if items and isinstance(items[0], dict) else items
    return [value for value in values if isinstance(value, float)]


def _build_set(texts: list[str], min_found_share: float) -> Iterator[PhraseSet]:
    sample = _sample_rows(pl.Series(texts, dtype=pl.String))
    normalized = _normalize_texts(list(map(_unescape_text, sample))).str.head(MAX_PHRASE_CHARACTERS)
    if len(phrases := frozenset(normalized) - {" "}) >= MIN_PHRASES:
        yield PhraseSet(phrases, min_found_share)


def _list_streams(text: str) -> list[str]:
    """The text itself, and each of its first columns."""
    text = _unescape_text(text)
    cell = "[^,\n]+" if text.count(",") > text.count(" ") + text.count("\t") else r"\S+"
    first_cells = rf"(?m)^(?:{cell}[ \t,]*){{1,{MAX_COLUMNS}}}"
    cells = pl.Series([text]).str.extract_all(first_cells).explode().str.extract_all(cell)
    columns = (cells.list.get(index, null_on_oob=True) for index in range(MAX_COLUMNS))
    return [text, *(column.str.join(" ").item() for column in columns)]


def _unescape_text(text: str) -> str:
    def decode(match: re.Match[str]) -> str:
        code = int(match[1][1:], 16) if match[1][0] == "u" else ord(" ")
        return " " if 0xD800 <= code <= 0xDFFF else chr(code)

    return html.unescape(_JSON_ESCAPE.sub(decode, text))


def _normalize_texts(texts: list[str]) -> pl.Series:
    """Only letters and digits, with numbers in one spelling, and a space at either end."""
    series = " " + pl.Series(texts, dtype=pl.String).str.to_lowercase() + " "
    series = series.str.replace_all(r"(\.[0-9]*[1-9])0+\b|\.0+\b", "${1}")
    return series.str.replace_all(r"[^\p{L}\p{N}]+", " ")
