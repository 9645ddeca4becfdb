"""Read and write CoNLL columns: a token a line, and an empty line between sentences."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from client.errors import FileError
from client.formats.text import decode_text, split_lines
from scoring.column import Column
from scoring.tables import InputFile, TableLimits
from scoring.tasks.tagging.schemes import TYPED_TAG

MAX_LINE_BYTES, MAX_COLUMN_COUNT = 100_000, 100
_BOUNDARY = r"^(?:-DOCSTART-|-X-)(?:[ \t]|$)"
_CONLLU_COLUMN_COUNT = 10


@dataclass(frozen=True)
class ConllFile:
    file: str
    fields: pl.Series
    """A list of `column_count` cells for each token."""
    lines: np.ndarray
    is_sentence_start: np.ndarray
    column_count: int
    token_index: int
    """0, or 1 if the first column numbers the tokens of each sentence."""

    @property
    def is_conllu(self) -> bool:
        """Whether this is CoNLL-U or CoNLL-X, whose last column is not a tag."""
        return self.token_index == 1 and self.column_count == _CONLLU_COLUMN_COUNT

    def get_column(self, index: int) -> Column:
        return Column(self.file, self.fields.list.get(index), self.lines)


def read_conll(file: InputFile, limits: TableLimits) -> ConllFile:
    """Comments, -DOCSTART- lines and CoNLL-U's multiword ranges are not tokens."""
    rows = _read_token_lines(file, limits)
    check_field_count(rows["text"], limits, file.name)
    # A token may contain a space if tabs separate the columns.
    by_space = _split_fields(rows, r"[ \t]+", file.name)
    rows, column_count = _drop_comments(by_space)
    if not _has_column_count(rows, column_count).all() and b"\t" in file.content:
        by_tab, tab_count = _drop_comments(_split_fields(by_space, r" *\t[ \t]*", file.name))
        if tab_count > 1 and _has_column_count(by_tab, tab_count).all():
            rows, column_count = by_tab, tab_count
    if rows.is_empty():
        message = "Found no tokens. Write a token and its tag on each line."
        raise FileError(file.name, message)
    if len(irregular := rows.filter(~_has_column_count(rows, column_count))):
        advice = (
            f"Most tokens have {column_count} columns, and this line has "
            f"{len(irregular['fields'][0]):,}. Give every token the same columns, separated by "
            "tabs or spaces."
        )
        Column(file.name, irregular["text"], irregular["line"].to_numpy()).reject_row(0, advice)
    words = _select_numbered_words(rows) if column_count > 2 else None
    rows = rows if words is None else words
    is_start = rows["sentence"].is_first_distinct().to_numpy()
    token_index = int(words is not None)
    return ConllFile(
        file.name, rows["fields"], rows["line"].to_numpy(), is_start, column_count, token_index
    )


def check_field_count(texts: pl.Series, limits: TableLimits, file: str) -> None:
    """Call before splitting `texts`, which takes 16 bytes for each field."""
    if texts.str.len_bytes().cast(pl.Int64).sum() > 2 * limits.max_cells:
        limits.check_cell_count(int(texts.str.count_matches(r"[^ \t,]+|,").sum()), file)


def write_conll(columns: list[pl.Series]) -> bytes:
    """Each of `columns` has a list for each sentence."""
    lines = pl.select(pl.concat_str([each.explode() for each in columns], separator="\t"))
    is_last = np.zeros(len(lines), bool)
    is_last[columns[0].list.len().to_numpy().cumsum() - 1] = True
    line_ends = pl.Series(["\n", "\n\n"]).gather(is_last.astype(np.uint32))
    return (lines.to_series() + line_ends).str.join("").item().encode()


def _read_token_lines(file: InputFile, limits: TableLimits) -> pl.DataFrame:
    """The `text`, `line` and `sentence` of each line that is not a sentence boundary."""
    text = decode_text(file.content)
    if "\0" in text:
        raise FileError(file.name, "This is not a text file. Save it as UTF-8 text.")
    if text.count("\n") > limits.max_rows:
        message = f"This file may have at most {limits.max_rows:,} lines."
        raise FileError(file.name, f"{message} {limits.advice}")
    lines = split_lines(text).str.strip_chars(" \t")
    if len(too_long := (lines.str.len_bytes() > MAX_LINE_BYTES).arg_true()):
        message = f"A line has at most {MAX_LINE_BYTES:,} bytes. Write one token a line."
        raise FileError(file.name, message, too_long[0] + 1)
    is_boundary = (lines == "") | lines.str.contains(_BOUNDARY)
    rows = pl.DataFrame({"text": lines, "sentence": is_boundary.cum_sum()})
    return rows.with_row_index("line", offset=1).filter(~is_boundary)


def _split_fields(rows: pl.DataFrame, separator_pattern: str, file: str) -> pl.DataFrame:
    """Add `fields`. Splitting at a literal is several times faster than at a pattern."""
    text = rows["text"]
    if not text.str.contains("\t", literal=True).any() and not text.str.contains("  ").any():
        separator = " "
    elif text.str.contains(" |\t\t").any():
        text, separator = text.str.replace_all(separator_pattern, "\t"), "\t"
    else:
        separator = "\t"
    long_lines = rows.with_columns(text).filter(text.str.len_bytes() > 2 * MAX_COLUMN_COUNT)
    too_wide = long_lines.filter(
        pl.col("text").str.count_matches(separator, literal=True) >= MAX_COLUMN_COUNT,
        ~pl.col("text").str.starts_with("#"),
    )
    if len(too_wide):
        message = f"A line has at most {MAX_COLUMN_COUNT} columns. Write one token a line."
        raise FileError(file, message, too_wide["line"][0])
    return rows.with_columns(fields=text.str.split(separator))


def _drop_comments(rows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """The tokens, and their most common column count.

    A comment starts with # and precedes its sentence. So may a token such as # or #hashtag, which
    differs by having the columns of the other tokens, and a tag in the last.
    """
    text, widths = rows["text"], rows["fields"].list.len()
    has_hash = text.str.starts_with("#")
    counted_widths = widths if has_hash.all() else widths.filter(~has_hash)
    column_count = int(np.bincount(counted_widths.to_numpy(), minlength=1).argmax())
    if not has_hash.any():
        return rows, column_count
    starts_run = rows["sentence"].is_first_distinct() | ~has_hash
    is_leading = has_hash.set(~starts_run, None).forward_fill()
    last_fields = rows["fields"].list.last()
    is_token = ~is_leading
    candidates = (is_leading & (widths == column_count)).arg_true()
    tags, candidate_text = last_fields.gather(candidates), text.gather(candidates)
    has_tag = (
        tags.is_in(last_fields.filter(is_token).unique().implode())
        | tags.str.contains(rf"{TYPED_TAG}|^[A-Z#]+$")
        | candidate_text.str.contains("^[^=]*\t[^=]*$")
    )
    has_tag &= ~candidate_text.str.contains(" = ", literal=True)
    return rows.filter(is_token.scatter(candidates, has_tag)), column_count


def _has_column_count(rows: pl.DataFrame, column_count: int) -> pl.Series:
    return rows["fields"].list.len() == column_count


def _select_numbered_words(rows: pl.DataFrame) -> pl.DataFrame | None:
    """The rows whose first column counts from 1 in each sentence, or None if it does not."""
    number = pl.col("fields").list.first()
    if rows.head(1).select(~number.str.contains(r"^[01]([-.]\d+)?$")).item():
        return None
    words = rows.filter(~number.str.contains(r"^\d+[-.]\d+$"))
    expected = pl.int_range(1, pl.len() + 1).over("sentence").cast(pl.String)
    return words if len(words) > 1 and words.select((number == expected).all()).item() else None
