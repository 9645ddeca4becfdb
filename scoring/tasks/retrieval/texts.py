"""The public files of queries and documents: TREC markup, a table, or an id and a text a line."""

import html
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from client.errors import FileError
from client.formats.text import decode_text, split_lines
from scoring.column import Column
from scoring.tables import ColumnReader, InputFile, TableLimits, read_first_rows
from scoring.tables.column_names import ColumnNames
from scoring.tables.file_formats import decompress_table
from scoring.tasks.retrieval.tables import DOCUMENT_NAMES, QUERY_NAMES

TEXT_NAMES = ["title", "text", "contents", "content", "body", "abstract", "query", "question"]
_RECORD_START = re.compile(r"(?i)<(?:top|topic|doc)(?=[\s>])")
_RECORD_ID = re.compile(
    r"""(?i)^[^>]*\b(?:number|id)=["']([^"']+)|<num>\s*Number:\s*0*([^\s<]+)"""
    r"|<(?:num|docno)>\s*([^\s<]+)"
)
_TOPIC_TEXT = re.compile(r"(?i)<(?:title|query)>\s*(?:Topic:)?([^<]*)")
_MARKUP = re.compile(r"(?i)<docno>[^<]*|<[^<>]*>")


def read_queries(file: InputFile, limits: TableLimits) -> tuple[Column, pl.Series]:
    """The ids and the texts. Of a TREC topic, the text is its title."""
    return _read_texts(file, limits, ["_id", *QUERY_NAMES], is_topics=True)


def read_documents(file: InputFile, limits: TableLimits) -> tuple[Column, pl.Series]:
    return _read_texts(file, limits, ["_id", "id", *DOCUMENT_NAMES], is_topics=False)


def _read_texts(
    file: InputFile, limits: TableLimits, id_names: Sequence[str], is_topics: bool
) -> tuple[Column, pl.Series]:
    file = InputFile(file.name, decompress_table(file.content, file.name, limits))
    if decode_text(file.content[:256]).lstrip().startswith("<") and b"</" in file.content:
        ids, texts = _read_markup(file, is_topics)
    elif _has_header(file, id_names):
        ids, texts = _read_table(ColumnReader(file, limits, id_names), id_names)
    else:
        ids, texts = _read_lines(file)
    if not len(ids):
        raise FileError(file.name, "Found no id. Write an id, a tab and a text on each line.")
    is_valid = ids.cells.str.contains(r"^\S+$").to_numpy()
    ids.refuse(~is_valid, "Write an id without spaces, then a tab and the text.")
    is_first = ids.cells.is_first_distinct().to_numpy()
    ids.refuse(~is_first, "This id is repeated. Give each text its own.")
    return ids, texts


def _has_header(file: InputFile, id_names: Sequence[str]) -> bool:
    first_rows = read_first_rows(file.content, file.name, 1)
    return any(
        any(map(ColumnNames(file.name, line, cells).has_name, id_names))
        for line, cells in first_rows
    ) or file.content.lstrip().startswith(b"{")


def _read_table(reader: ColumnReader, id_names: Sequence[str]) -> tuple[Column, pl.Series]:
    if (id_index := reader.names.find_index(*id_names)) is None:
        reader.names.reject("Found no column of ids. Name it 'id'.")
    others = reader.names.without_column(id_index)
    indices = [index for name in TEXT_NAMES if (index := others.find_index(name)) is not None]
    ids, *columns = reader.read_columns(
        [id_index, *(indices or others.list_data_indices())], as_text=True
    )
    texts = pl.repeat("", len(ids), eager=True)
    for column in columns:
        texts = texts + " " + column.cells
    return ids, texts


def _read_lines(file: InputFile) -> tuple[Column, pl.Series]:
    """The id ends at the first tab, or failing that at a comma, semicolon, colon or space."""
    lines = split_lines(decode_text(file.content)).str.strip_chars()
    rows = (lines != "").arg_true()
    lines = lines[rows]
    end = r"\t" if lines.str.contains("\t", literal=True).any() else r",;:\s"
    ids = lines.str.extract(rf"^([^{end}]*)").str.strip_chars().str.strip_chars('"')
    column = Column(file.name, ids, rows.to_numpy().astype(np.int32) + 1)
    return column, lines.str.replace(rf"^[^{end}]*", "")


def _read_markup(file: InputFile, is_topics: bool) -> tuple[Column, pl.Series]:
    before, *records = _RECORD_START.split(decode_text(file.content))
    ids, texts, lines, line = [], [], [], 1 + before.count("\n")
    for record in records:
        if not (match := _RECORD_ID.search(record)):
            message = "This record has no id. Give it a <num> or a <DOCNO>."
            raise FileError(file.name, message, line)
        body = record.partition(">")[2]
        title = _TOPIC_TEXT.search(body) if is_topics else None
        ids.append(next(filter(None, match.groups())))
        texts.append(html.unescape(title[1] if title else _MARKUP.sub(" ", body)))
        lines.append(line)
        line += record.count("\n")
    column = Column(file.name, pl.Series(ids, dtype=pl.String), np.array(lines, np.int32))
    return column, pl.Series(texts, dtype=pl.String)
