"""Tag schemes, and the spans that a sequence of tags encodes."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from scoring.column import Column

type SchemeName = Literal["iob1", "iob2", "iobes", "bilou", "bmes", "plain"]

OUTSIDE, PLAIN = "O", "plain"
MAX_TAG_LENGTH = 200
PREFIXES = {"iob1": "BI", "iob2": "BI", "iobes": "BIES", "bilou": "BILU", "bmes": "BMES"}
SCHEME_LABELS = {name: name.upper() for name in PREFIXES} | {PLAIN: "Plain tags, without prefixes"}
TYPED_TAG = r"^[BIESLUM]-."
_FIRST_PREFIXES, _LAST_PREFIXES = ["B", "S", "U"], ["E", "L", "S", "U"]
_NO_TYPE = -1


class Spans(NamedTuple):
    """Each array has an item for each token."""

    is_start: np.ndarray
    end_indices: np.ndarray
    """The index of the next token that ends a span, this one included."""
    type_codes: np.ndarray


def encode_tags(tags: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct tags, and each token's index among them."""
    names = tags.unique()
    return names, tags.cast(pl.Enum(names)).to_physical().to_numpy()


def find_spans(
    names: pl.Series, codes: np.ndarray, sentence_starts: np.ndarray, is_plain: bool
) -> Spans:
    """By conlleval's rules: a tag that cannot continue the open span starts a new one.

    `codes` are indices in `names`. With `is_plain`, each tag but O is a span of one token.
    """
    if is_plain:
        names = ("S-" + names).set(names == OUTSIDE, OUTSIDE)
    prefixes = names.str.head(1)
    types = names.str.slice(2).rank("dense").cast(pl.Int32).set(names == OUTSIDE, _NO_TYPE)
    type_codes: np.ndarray = types.to_numpy()[codes]
    is_first: np.ndarray = prefixes.is_in(_FIRST_PREFIXES).to_numpy()[codes]
    is_last: np.ndarray = prefixes.is_in(_LAST_PREFIXES).to_numpy()[codes]

    is_first[1:] |= is_last[:-1] | (type_codes[1:] != type_codes[:-1])
    is_first[sentence_starts] = True
    segment_starts = np.flatnonzero(is_first)
    segment_ends = np.append(segment_starts[1:], len(codes)) - 1
    end_indices = np.repeat(segment_ends, segment_ends - segment_starts + 1)
    return Spans(is_first & (type_codes != _NO_TYPE), end_indices, type_codes)


def detect_scheme(tags: pl.Series) -> str:
    """The scheme that allows the most tags. It is plain unless most but O have a prefix."""
    counts = tags.filter(tags != OUTSIDE).rename("tag").value_counts()
    allowed = {
        name: counts["count"].filter(_is_allowed(counts["tag"], name)).sum() for name in PREFIXES
    }
    scheme = max(allowed, key=allowed.__getitem__)
    if 2 * allowed[scheme] < counts["count"].sum():
        return PLAIN
    if PREFIXES[scheme] != PREFIXES["iob1"]:
        return scheme
    is_inside = tags.str.starts_with("I")
    follows_outside = (tags.shift(fill_value=OUTSIDE) == OUTSIDE) & (tags != OUTSIDE)
    return "iob1" if 2 * (follows_outside & is_inside).sum() > follows_outside.sum() else "iob2"


def check_tags(tags: Column, scheme: str) -> None:
    names = tags.cells.unique()

    def reject_names(is_invalid: pl.Series, advice: str) -> None:
        if is_invalid.any():
            tags.refuse(tags.cells.is_in(names.filter(is_invalid).implode()).to_numpy(), advice)

    is_malformed = ~names.str.contains(r"^\S+$") | (names.str.len_chars() > MAX_TAG_LENGTH)
    reject_names(is_malformed, f"Write one tag of at most {MAX_TAG_LENGTH} characters, no spaces.")
    if scheme != PLAIN:
        reject_names(~_is_allowed(names, scheme), describe_scheme(scheme))


def describe_scheme(scheme: str) -> str:
    *others, last = (f"{prefix}-" for prefix in PREFIXES[scheme])
    return (
        f"In the {SCHEME_LABELS[scheme]} scheme, a tag is the letter {OUTSIDE}, or "
        f"{', '.join(others)} or {last} followed by the span's type."
    )


def _is_allowed(names: pl.Series, scheme: str) -> pl.Series:
    return names.str.contains(rf"^(?:{OUTSIDE}|[{PREFIXES[scheme]}](?:-.+)?)$")
