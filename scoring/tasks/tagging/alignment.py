"""Compare an entry's sentences with the public tokens and tags."""

from typing import TYPE_CHECKING

import polars as pl

from client.errors import CombinedError, Problem
from client.formats.text import quote_text
from scoring.tables.column_names import join_names
from scoring.tasks.tagging import schemes
from scoring.tasks.tagging.sentences import Sentences

if TYPE_CHECKING:
    from scoring.entries.schema import PredictionSchema


def check_sentence_count(frame: pl.DataFrame, schema: PredictionSchema, file: str) -> None:
    """Also name the first line that differs from the part with the nearest count."""
    part = min(schema.rows, key=lambda each: abs(schema.rows[each] - len(frame)))
    if len(frame) != schema.rows[part]:
        message = (
            f"Found {len(frame):,} sentence{'s' * (len(frame) != 1)}, and expected "
            f"{schema.rows[part]:,}{f' for {part}' * (len(schema.rows) > 1)}. Write the sentences "
            "of the data file in its order, with an empty line after each."
        )
        mismatch = find_mismatch(frame, schema.get_inputs(part), file)
        raise CombinedError(filter(None, [Problem(message, file), mismatch]))


def check_predicted_tags(sentences: Sentences, schema: PredictionSchema) -> None:
    tags = sentences.tags
    if sentences.tokens is None and any(
        _drop_hashes(tags.cells).equals(_drop_hashes(inputs["tokens"].explode()))
        for inputs in schema.inputs.values()
    ):
        tags.reject_row(0, "This file has only the tokens. Write each token's tag after it.")
    schemes.check_tags(tags, scheme := schema.options["tag_scheme"])
    known = schema.options["tags"]
    if known and scheme == schemes.PLAIN and not tags.cells.is_in(known).any():
        advice = f"No tag in this column is a training tag, such as {join_names(known[:4])}."
        tags.reject_row(0, f"{advice} Write the tags as the training file does.")


def find_mismatch(found: pl.DataFrame, inputs: pl.DataFrame, file: str) -> Problem | None:
    """The first difference between the rows that both have. A null token matches any.

    `found` has the lists `tokens` and `lines`, and `inputs` has `id` and `tokens`.
    """
    row_count = min(len(found), len(inputs))
    actual, expected = found["tokens"].head(row_count), inputs["tokens"].head(row_count)
    lengths = expected.list.len()
    other_lengths = (actual.list.len() != lengths).arg_true()
    row = other_lengths[0] if len(other_lengths) else row_count
    if (index := _find_other_token(actual[:row].explode(), expected[:row].explode())) is not None:
        row = lengths.cum_sum().search_sorted(index, side="right")
    if row == row_count:
        return None
    name = inputs["id"][row]
    sentence = f"sentence {quote_text(name) if isinstance(name, str) else format(name, ',')}"
    message, index = _describe_mismatch(actual[row], expected[row], sentence)
    return Problem(message, file, found["lines"][row][index])


def _drop_hashes(cells: pl.Series) -> pl.Series:
    """Without a tag, a token that starts with # may have been read as a comment."""
    return cells.filter(~cells.str.starts_with("#").fill_null(False))


def _find_other_token(actual: pl.Series, expected: pl.Series) -> int | None:
    indices = (actual != expected).arg_true()
    first, second = (each.gather(indices).str.normalize("NFC") for each in (actual, expected))
    indices = indices.filter(first != second)
    return indices[0] if len(indices) else None


def _describe_mismatch(actual: pl.Series, expected: pl.Series, sentence: str) -> tuple[str, int]:
    """The message, and the index in `actual` that it is about."""
    count = min(len(actual), len(expected))
    if (index := _find_other_token(actual[:count], expected[:count])) is not None:
        message = (
            f"Token {index + 1:,} of {sentence} is {quote_text(actual[index])}, and expected "
            f"{quote_text(expected[index])}. Keep the tokens of the data file, in its order."
        )
        return message, index
    message = f"Found {len(actual):,} tags for {sentence}, which has {len(expected):,} tokens."
    if expected[-1] is not None:
        message += f" It ends with {quote_text(expected[-1])}."
    return f"{message} Write one tag for each token.", min(count, len(actual) - 1)
