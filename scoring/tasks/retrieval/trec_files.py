"""TREC runs and qrels: a record a line, with fields separated by any whitespace."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from client.errors import FileError
from client.formats.text import decode_text, iter_text_blocks, quote_text
from scoring.column import Column, parse_number
from scoring.tables import InputFile, TableLimits
from scoring.tables.csv_blocks import count_bytes
from scoring.tasks.retrieval.pairs import Pairs, is_grade, is_score, parse_grades, parse_scores

HEAD_BYTES = 4096
BLOCK_BYTES = 2**21
MIN_CSV_BYTES = 150_000  # below this, `str.split` ends before polars has started
_RECORD = re.compile(r"(?m)^[^\S\n]*[^#\s].*")


class Layout(NamedTuple):
    width: int
    indices: Sequence[int]
    """Of the query, the document and the value."""
    is_valid: Callable[[np.ndarray], np.ndarray]
    parse_values: Callable[[Column], np.ndarray]
    advice: str


RUN = Layout(
    6,
    (0, 2, 4),
    is_score,
    parse_scores,
    "A line of a TREC run has 6: query, Q0, document, rank, score and run name. A table needs a "
    "header, such as query,document,score or query,document,rank.",
)
QRELS = Layout(
    4,
    (0, 2, 3),
    is_grade,
    parse_grades,
    "A line of TREC qrels has 4: query, iteration, document and relevance. A table needs a "
    "header, such as query,document,relevance.",
)
SHORT_QRELS = Layout(
    3, (0, 1, 2), is_grade, parse_grades, "The first line has 3: query, document and relevance."
)


def matches_layout(content: bytes, layout: Layout) -> bool:
    """Whether the first line that is no comment is a record, and so not a table's header."""
    head = content[:HEAD_BYTES]
    record = _RECORD.search(head.decode() if _is_plain(head) else decode_text(head))
    fields = record[0].split() if record else []
    return (
        len(fields) == layout.width
        and not fields[0].startswith(("{", "PAR1", "PK\x03"))
        and not np.isnan(parse_number(fields[layout.indices[-1]]))
    )


def read_run(file: InputFile, limits: TableLimits) -> Pairs:
    return _read_pairs(file, RUN, limits)


def read_qrels(file: InputFile, limits: TableLimits) -> Pairs:
    is_short = matches_layout(file.content, SHORT_QRELS)
    return _read_pairs(file, SHORT_QRELS if is_short else QRELS, limits)


def write_run(ids: pl.Series, rankings: pl.Series) -> bytes:
    ranking = pl.col("ranking")
    rows = pl.DataFrame({"id": ids, "ranking": rankings}).filter(ranking.list.len() > 0)
    rows = rows.with_columns(
        rank=pl.int_ranges(1, ranking.list.len() + 1), length=ranking.list.len()
    ).explode("ranking", "rank")
    score = pl.col("length") + 1 - pl.col("rank")
    return _write_fields(rows, "id", pl.lit("Q0"), ranking, "rank", score, pl.lit("run"))


def write_qrels(ids: pl.Series, judgments: pl.Series) -> bytes:
    rows = pl.DataFrame({"id": ids, "judgment": judgments}).explode("judgment").unnest("judgment")
    return _write_fields(rows, "id", pl.lit(0), "document", "relevance")


def _write_fields(rows: pl.DataFrame, *fields: pl.Expr | str) -> bytes:
    lines = rows.select(pl.concat_str(fields, separator=" "))
    return lines.write_csv(include_header=False, quote_style="never").encode()


def _is_plain(content: bytes) -> bool:
    """Whether decoding would change nothing."""
    return content.isascii() and b"\0" not in content and b"\r" not in content


def _iter_blocks(content: bytes) -> Iterator[bytes]:
    """Whole lines in UTF-8, each ending in a line feed."""
    if _is_plain(content):
        start = 0
        while start < len(content):
            end = content.find(b"\n", start + BLOCK_BYTES) + 1 or len(content)
            yield content[start:end] + b"\n" * (content[end - 1] != ord("\n"))
            start = end
    else:
        yield from (text.removesuffix("\n").encode() + b"\n" for text in iter_text_blocks(content))


def _read_pairs(file: InputFile, layout: Layout, limits: TableLimits) -> Pairs:
    blocks, first_line = [], 1
    for block in _iter_blocks(file.content):
        end_line = first_line + count_bytes(block, "\n")
        limits.check_shape(file.name, row_count=end_line - 1)
        if len(block) > 2 * BLOCK_BYTES or b"\0" in block:
            message = "This is not text, or has a line of over 1 MB. Write one record a line."
            raise FileError(file.name, message)
        lines = np.arange(first_line, end_line, dtype=np.int32)
        blocks.append(_read_block(block, lines, layout, file.name))
        first_line = end_line
    if not any(len(each.values) for each in blocks):
        raise FileError(file.name, "This file lists no document. Write one a line.")
    if len(blocks) == 1:
        return blocks[0]
    all_lines = np.concatenate([each.queries.lines for each in blocks])
    queries = pl.concat([each.queries.cells for each in blocks], rechunk=True)
    documents = pl.concat([each.documents.cells for each in blocks], rechunk=True)
    values = np.concatenate([each.values for each in blocks])
    return Pairs(
        Column(file.name, queries, all_lines), Column(file.name, documents, all_lines), values
    )


def _read_block(block: bytes, lines: np.ndarray, layout: Layout, file: str) -> Pairs:
    """Tries the readers from the fastest to the most general, which reports errors."""

    def build_pairs(fields: list[pl.Series], lines: np.ndarray) -> Pairs:
        queries, documents, values = (Column(file, cells, lines) for cells in fields)
        return Pairs(queries, documents, layout.parse_values(values))

    if not (b"#" in block and (block.startswith(b"#") or b"\n#" in block)):
        fields = _read_as_csv(block, layout) if len(block) >= MIN_CSV_BYTES else None
        if fields and len(fields[0]) == len(lines) and layout.is_valid(fields[-1].to_numpy()).all():
            return build_pairs(fields, lines)
        if fields := _split_records(block.decode(), len(lines), layout):
            return build_pairs(fields, lines)
    return build_pairs(*_split_each_line(block.decode(), int(lines[0]), layout, file))


def _read_as_csv(block: bytes, layout: Layout) -> list[pl.Series] | None:
    """The values are floats. None unless every line is a record in ASCII."""
    if not block.isascii():
        return None
    schema: dict[str, Any] = dict.fromkeys(map(str, range(layout.width)), pl.String)
    schema[str(layout.indices[-1])] = pl.Float64
    content = _normalize_whitespace(block)
    try:
        frame = pl.read_csv(
            content, has_header=False, separator=" ", quote_char=None, schema=schema
        )
    except pl.exceptions.PolarsError:
        return None
    columns = frame.get_columns()
    return (
        None
        if any(each.has_nulls() for each in columns)
        else [columns[i].rechunk() for i in layout.indices]
    )


def _normalize_whitespace(block: bytes) -> bytes:
    """Tabs become spaces, and those that follow whitespace are removed."""
    codes = np.frombuffer(block, np.uint8)
    if b"\t" in block:
        codes = codes + (codes == ord("\t")).view(np.uint8) * np.uint8(ord(" ") - ord("\t"))
    is_kept = codes != ord(" ")
    is_kept[1:] |= codes[:-1] > ord(" ")
    return (codes if is_kept.all() else codes[is_kept]).tobytes()


def _split_records(text: str, line_count: int, layout: Layout) -> list[pl.Series] | None:
    """None unless every line is a record."""
    step, tokens = layout.width + 1, text.replace("\n", " \0 ").split()
    if len(tokens) != step * line_count or tokens[step - 1 :: step] != ["\0"] * line_count:
        return None
    return [pl.Series(tokens[index::step], dtype=pl.String) for index in layout.indices]


def _split_each_line(
    text: str, first_line: int, layout: Layout, file: str
) -> tuple[list[pl.Series], np.ndarray]:
    """Skips empty lines and comments, and names the first line that is no record."""
    records, lines = [], []
    for number, line in enumerate(text.split("\n"), first_line):
        if not (fields := line.split()) or line.startswith("#"):
            continue
        if len(fields) != layout.width:
            count = f"{len(fields):,} field" + "s" * (len(fields) > 1)
            message = f"Found {count} separated by whitespace: {quote_text(line.strip())}."
            raise FileError(file, f"{message} {layout.advice}", number)
        records.append(fields)
        lines.append(number)
    columns = [pl.Series([each[i] for each in records], dtype=pl.String) for i in layout.indices]
    return columns, np.array(lines, np.int32)
