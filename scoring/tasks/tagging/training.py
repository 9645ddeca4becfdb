"""The public training file: its tags, and the reference entry that it gives."""

from contextlib import suppress

import numpy as np
import polars as pl

from client.errors import FileError, InputError
from scoring.column import Column
from scoring.tables import InputFile
from scoring.tables.file_formats import decompress_table
from scoring.tables.limits import ORGANIZER_LIMITS
from scoring.tasks.native import SolutionContext
from scoring.tasks.ragged import split_into_lists
from scoring.tasks.tagging.conll import read_conll
from scoring.tasks.tagging.schemes import check_tags
from scoring.tasks.tagging.sentences import Sentences, open_table, read_table_sentences

MAX_LISTED_TAGS = 100


def read_training_tokens(
    file: InputFile, id_column: str, tag_names: list[str], tag_column: int | None
) -> pl.DataFrame:
    """The `token` and `tag` of each token. `tag_column` applies if the file has that many."""
    file = InputFile(file.name, decompress_table(file.content, file.name, ORGANIZER_LIMITS))
    if table := open_table(file, id_column, tag_names, ORGANIZER_LIMITS):
        sentences = read_table_sentences(table, tag_names, ORGANIZER_LIMITS)
    else:
        conll = read_conll(file, ORGANIZER_LIMITS)
        column_number = min(tag_column or conll.column_count, conll.column_count)
        sentences = Sentences.from_conll(conll, column_number - 1)
    if sentences.tokens is None:
        raise FileError(file.name, "Found no tokens. Write each token with its tag.")
    return pl.DataFrame({"token": sentences.tokens, "tag": sentences.tags.cells})


def list_training_tags(context: SolutionContext, tag_names: list[str], scheme: str) -> list[str]:
    """Empty unless the training file has tags in this scheme: a public file may be anything."""
    if context.train is None:
        return []
    with suppress(InputError):
        file = InputFile(context.train.name, context.train.read_bytes())
        tag_column = context.options.tag_column
        tags = rank_tags(read_training_tokens(file, context.id_column, tag_names, tag_column))
        check_tags(Column(file.name, tags, np.zeros(len(tags), int)), scheme)
        return tags.head(MAX_LISTED_TAGS).to_list()
    return []


def rank_tags(training: pl.DataFrame) -> pl.Series:
    """The distinct tags, from the most frequent."""
    counts = training.group_by("tag").len()
    return counts.sort("len", "tag", descending=[True, False])["tag"]


def assign_frequent_tags(training: pl.DataFrame, sentences: pl.Series) -> pl.Series:
    """Each token's most frequent tag. Ties and new tokens use the frequency over all tokens."""
    ranked = rank_tags(training)
    counts = training.group_by("token", "tag").len()
    order = [pl.col("len"), pl.col("tag").cast(pl.Enum(ranked))]
    best = counts.sort(order, descending=[True, False]).unique("token", keep="first")
    tags = sentences.explode().replace_strict(best["token"], best["tag"], default=ranked[0])
    return split_into_lists(tags, sentences.list.len().to_numpy())
