"""Recognize relevance judgments among the wizard's uploads."""

import re

from scoring.tables.column_names import ColumnNames
from scoring.tasks.retrieval.tables import DOCUMENT_NAMES, QUERY_NAMES, RELEVANCE_NAMES

MAX_LINES = 200
_GRADE = re.compile(r"-?\d(\.0)?")
_ITERATION = re.compile(r"Q?\d+(\.\d+)?")


def is_judgment_file(head: str) -> bool:
    """`head` is the start of a file, whose last line may be cut off."""
    lines = [line for line in head.splitlines()[:MAX_LINES] if line.strip() and line[0] != "#"]
    return bool(lines) and (
        _is_qrels(lines[:-1] or lines) or _is_judgment_table(lines[:-1] or lines)
    )


def _is_qrels(lines: list[str]) -> bool:
    records = [line.split() for line in lines]
    return (
        all(len(r) == 4 and _ITERATION.fullmatch(r[1]) and _GRADE.fullmatch(r[3]) for r in records)
        # A table of numbers varies in its second column.
        and len({record[1] for record in records}) <= (len(records) + 1) // 2
    )


def _is_judgment_table(lines: list[str]) -> bool:
    header, *rows = (re.split(r"[,;\t]", line.replace('"', "")) for line in lines)
    cells = [ColumnNames("", 1, [name]) for name in header]  # `find_index` may raise
    query_names = [name for name in QUERY_NAMES if name != "id"]
    columns = [
        [index for index, cell in enumerate(cells) if any(map(cell.has_name, group))]
        for group in (query_names, DOCUMENT_NAMES, RELEVANCE_NAMES)
    ]
    if not all(columns):
        return False
    query, document, grade = (indices[0] for indices in columns)
    return all(
        len(row) == len(header)
        and " " not in row[query] + row[document]
        and _GRADE.fullmatch(row[grade])
        for row in rows
    )
