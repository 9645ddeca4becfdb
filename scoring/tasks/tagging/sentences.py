"""Tagged sentences, from CoNLL columns or from a table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from client.errors import FileError
from client.formats.text import decode_text, quote_text
from scoring.column import Column
from scoring.tables import InputFile, TableLimits
from scoring.tables.column_names import ColumnNames, join_names
from scoring.tables.file_formats import is_delimited
from scoring.tables.keyed import KeyedTable, RowGroups, open_keyed_table
from scoring.tasks.ragged import split_into_lists
from scoring.tasks.tagging.conll import ConllFile, check_field_count
from scoring.tasks.tagging.schemes import OUTSIDE

TOKEN_NAMES = ("tokens", "token", "words", "word")
TAG_NAMES = ("tags", "tag", "labels", "label", "ner_tags", "prediction", "target")
_LIST_ITEM = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s,\[\]]+"""
_HEADER_BYTES = 4096


@dataclass(frozen=True)
class Sentences:
    """`tags` and `tokens` have an item for each token, sentence by sentence."""

    tags: Column
    tokens: pl.Series | None
    lengths: np.ndarray
    ids: Column | None = None
    tag_name: str = TAG_NAMES[0]
    annotations: Mapping[str, Column] = field(default_factory=dict)

    @classmethod
    def from_conll(cls, conll: ConllFile, tag_index: int) -> Sentences:
        """A file of one column has only tags."""
        starts = np.flatnonzero(conll.is_sentence_start)
        tokens = conll.get_column(conll.token_index).cells if conll.column_count > 1 else None
        return cls(conll.get_column(tag_index), tokens, np.diff(starts, append=len(conll.lines)))

    def to_frame(self) -> pl.DataFrame:
        """The lists `tags`, `tokens` and `lines` of each sentence. Unknown tokens are null."""
        tokens = self.tags.cells.clear(len(self.tags)) if self.tokens is None else self.tokens
        columns = {"tags": self.tags.cells, "tokens": tokens, "lines": pl.Series(self.tags.lines)}
        return pl.DataFrame({k: split_into_lists(v, self.lengths) for k, v in columns.items()})


def open_table(
    file: InputFile,
    id_column: str,
    tag_names: Sequence[str],
    limits: TableLimits,
    annotation_names: Sequence[str] = (),
) -> KeyedTable | None:
    """None for CoNLL columns, in which any word may be a token, even the name of `id_column`."""
    is_csv = bool(re.search(r"(?i)\.csv(\.\w+)?$", file.name))
    if is_delimited(file.content) and not is_csv:
        head = decode_text(file.content[:_HEADER_BYTES]).lstrip().partition("\n")[0]
        if not is_table_header(head, id_column, tag_names):
            return None
    return open_keyed_table(file, id_column, limits, annotation_names)


def is_table_header(line: str, id_column: str, tag_names: Sequence[str]) -> bool:
    names = ColumnNames("", 1, [name.strip('" ') for name in re.split(r"[,;\t]", line)])
    return names.has_name(id_column) and any(map(names.has_name, tag_names))


def read_table_sentences(
    table: KeyedTable, tag_names: Sequence[str], limits: TableLimits
) -> Sentences:
    """A row is a sentence or, if any id is repeated, a token."""
    tag_index = table.names.find_index(*tag_names)
    # Tokens are public, so a column of tags with a name such as `word` must not pass for them.
    names = table.names if tag_index is None else table.names.without_column(tag_index)
    token_index = names.find_index(*TOKEN_NAMES)
    others = [index for index in table.names.list_data_indices() if index != token_index]
    if tag_index is None:
        if len(others) != 1:
            table.names.require_indices(tag_names[:1], "Give the column of tags that name.")
        [tag_index] = others
    indices = [tag_index] if token_index is None else [tag_index, token_index]
    columns = table.read_columns(indices, as_text=True)
    table.ids.require_rows()
    groups = RowGroups(table.ids)
    if len(groups.ids) < len(table.ids):
        order = np.argsort(groups.indices, kind="stable")
        if columns[0].cells.str.contains(r"[\s\[].").any():
            is_repeated = ~table.ids.cells.is_first_distinct().to_numpy()
            table.ids.refuse(is_repeated, "This id is repeated. Write one row for each sentence.")
        tags, *tokens = (column[order] for column in columns)
        lengths = np.bincount(groups.indices)
    else:
        for column in columns:
            check_field_count(column.cells, limits, column.file)
        (tags, *tokens), lengths = _split_cells(columns)
    for column in tokens:
        column.refuse((column.cells == "").to_numpy(), "A token cannot be empty. Write it.")
    name, annotations = table.names.names[tag_index], table.read_annotations()
    return Sentences(
        tags, tokens[0].cells if tokens else None, lengths, groups.ids, name, annotations
    )


def select_tag_index(conll: ConllFile, tag_column: int | None) -> int:
    """The index of a solution's tags. Without `tag_column`, it must be unambiguous."""
    first_line, count = int(conll.lines[0]), conll.column_count
    if count == 1:
        message = "Found one column. Write each token, then a tab or a space, and then its tag."
        raise FileError(conll.file, message, first_line)
    if tag_column is not None:
        if not conll.token_index + 1 < tag_column <= count:
            message = (
                f"The tag column is set to {tag_column}, but this file has its tokens in column "
                f"{conll.token_index + 1} of {count}. Set it to a later column of the file."
            )
            raise FileError(conll.file, message, first_line)
        return tag_column - 1
    advice = "Set the tag column (`options.tag_column`) to the number of the one with the true tags"
    if conll.is_conllu:
        message = f"The last column of CoNLL-U holds no tags. {advice}: 4 for UPOS."
        raise FileError(conll.file, message, first_line)
    if (other := find_similar_column(conll)) is not None:
        examples = join_names(conll.get_column(other).cells.unique(maintain_order=True).head(3))
        message = (
            f"Columns {other + 1} and {count} both hold tags such as {examples}. {advice}. "
            f"In a file for conlleval that is {count - 1}, since the last holds predictions."
        )
        raise FileError(conll.file, message, first_line)
    return count - 1


def find_similar_column(conll: ConllFile) -> int | None:
    """The index of another column with the tags of the last, as truth beside predictions has."""
    tags = conll.get_column(-1).cells
    tags = tags.filter(tags != OUTSIDE) if (tags != OUTSIDE).any() else tags
    for index in range(conll.column_count - 2, conll.token_index, -1):
        names = conll.get_column(index).cells.unique()
        if 2 * tags.is_in(names.implode()).sum() > len(tags):
            return index
    return None


def _split_cells(columns: Sequence[Column]) -> tuple[list[Column], np.ndarray]:
    """The items of each column, and their count in each row. The first column holds tags."""
    lists = [_split_items(column.cells) for column in columns]
    lengths, *token_counts = (each.list.len().to_numpy().astype(np.int64) for each in lists)
    columns[0].refuse(lengths == 0, "Write a tag for each token, separated by spaces.")
    for counts in token_counts:
        if len(rows := np.flatnonzero(counts != lengths)):
            row = int(rows[0])
            message = (
                f"This sentence has {counts[row]:,} tokens and {lengths[row]:,} tags: "
                f"{quote_text(columns[1].cells[row])}. Write a tag for each token."
            )
            raise FileError(columns[0].file, message, int(columns[0].lines[row]))
    lines = columns[0].lines.repeat(lengths)
    return [Column(columns[0].file, each.explode(), lines) for each in lists], lengths


def _split_items(cells: pl.Series) -> pl.Series:
    """Every cell is a JSON or Python list, or else has items that are separated by spaces."""
    if not cells.str.contains(r"""(?s)^\[(?:["'\d].*)?\]$|^$""").all():
        return cells.str.extract_all(r"[^ \t\r\n]+")
    item = pl.element().str.replace(r"""(?s)^["'](.*)["']$""", "$1")
    return cells.str.extract_all(_LIST_ITEM).list.eval(
        item.str.replace_all(r"""\\(["'\\/])""", "$1")
    )
