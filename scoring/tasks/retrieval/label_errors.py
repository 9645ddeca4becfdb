"""Documents that most strong entries rank high, and that are unjudged or judged not relevant."""

import re
from collections.abc import Sequence

import polars as pl

from client.errors import InputError
from client.formats.text import quote_text
from scoring.analysis.label_errors import select_majority

DEPTH = 10


def find_suspected_documents(
    targets: pl.DataFrame, entries: Sequence[pl.DataFrame]
) -> pl.DataFrame:
    """The suggested grade is the lowest relevant one."""
    top = pl.col("prediction").list.head(DEPTH).alias("document")
    ranked = pl.concat(
        entry.select(top)
        .with_row_index("row")
        .explode("document")
        .drop_nulls()
        .with_columns(rank=pl.int_range(1, pl.len() + 1).over("row"))
        for entry in entries
    )
    votes = ranked.group_by("row", "document").agg(
        vote_count=pl.len(), strength=(1 / pl.col("rank")).mean()
    )
    judgments = targets.select("target").with_row_index("row").explode("target").unnest("target")
    threshold, grade = targets["relevance_threshold"][0], pl.col("relevance")
    suspects = votes.join(judgments, ["row", "document"], "left").filter(
        grade.is_null() | (grade < threshold)
    )
    suspects = suspects.with_columns(
        item="document", current=grade.cast(pl.String).fill_null("unjudged"), corrected=threshold
    )
    return select_majority(suspects, len(entries))


def correct_judgment(judgments: list[dict], document: str, corrected: str) -> list[dict]:
    if not re.fullmatch(r"\S+", document):
        raise InputError(f"Found the item {quote_text(document)}. Write a document's id.")
    if not re.fullmatch(r"-?[0-9]{1,4}", corrected):
        raise InputError(f"Found {quote_text(corrected)}. Write the grade as a whole number.")
    grades = {each["document"]: each["relevance"] for each in judgments}
    grades[document] = int(corrected)
    return [{"document": name, "relevance": grade} for name, grade in grades.items()]
