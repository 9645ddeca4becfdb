"""The task type: its options, and its solution and prediction files."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from pydantic import Field

from client.errors import CombinedError, FileError, InputError
from scoring.decompression import MB
from scoring.tables import InputFile, TableLimits
from scoring.tables.column_names import join_names
from scoring.tables.limits import get_default_limits
from scoring.tasks.base import TaskOptions
from scoring.tasks.labels import format_code, format_code_list
from scoring.tasks.native import NativeTask, ParsedPredictions, ParsedSolution, SolutionContext
from scoring.tasks.ragged import split_into_lists
from scoring.tasks.reference_methods import PublicData
from scoring.tasks.tagging import schemes
from scoring.tasks.tagging.alignment import (
    check_predicted_tags,
    check_sentence_count,
    find_mismatch,
)
from scoring.tasks.tagging.conll import ConllFile, read_conll, write_conll
from scoring.tasks.tagging.sentences import (
    TAG_NAMES,
    TOKEN_NAMES,
    Sentences,
    find_similar_column,
    is_table_header,
    open_table,
    read_table_sentences,
    select_tag_index,
)
from scoring.tasks.tagging.training import list_training_tags

if TYPE_CHECKING:
    from scoring.entries.schema import PredictionSchema

CONTEXT_TOKEN_COUNT = 10  # on each side of a suspected token

EXTRA_BYTES, BYTES_PER_TOKEN, MAX_BYTES = 4 * MB, 128, 1024 * MB
EXTRA_CELLS, CELLS_PER_TOKEN = 2_000_000, 10
EXTRA_LINES, LINES_PER_TOKEN = 100_000, 3


class TaggingOptions(TaskOptions):
    tag_scheme: schemes.SchemeName | None = Field(
        default=None,
        title="Tag scheme",
        description="How tags mark spans. By default, the scheme that the ground truth uses.",
        json_schema_extra={"labels": dict(schemes.SCHEME_LABELS)},
    )
    tag_column: int | None = Field(
        default=None,
        ge=2,
        le=100,
        title="Tag column",
        description="The number of the ground truth's column with the true tags, counting from 1. "
        "By default, the last.",
    )


class Tagging(NativeTask):
    name = "tagging"
    default_metrics = ("span_f1", "span_precision", "span_recall", "accuracy")
    Options = TaggingOptions
    solution_format = "CoNLL columns, or a table with the tokens and tags of each sentence"
    row_nouns = ("sentence", "sentences")
    public_file_description = "The tokens to tag"

    def rate_solution(self, name: str, head: str) -> float:
        first_line = head.lstrip().partition("\n")[0]
        if is_table_header(first_line, self.default_id_column, ["tags", "ner_tags"]):
            return float(is_table_header(first_line, self.default_id_column, TOKEN_NAMES))
        if (conll := _read_head(name, head)) is None:
            return 0.0
        tags = conll.get_column(-1).cells
        if tags.str.contains(schemes.TYPED_TAG).any():
            return float(schemes.detect_scheme(tags) != schemes.PLAIN)
        return float(conll.is_sentence_start.sum() > 2 and conll.is_sentence_start.mean() < 0.5)

    def suggest_options(self, name: str, head: str) -> dict[str, Any]:
        if (conll := _read_head(name, head)) is None:
            return {}
        if conll.is_conllu:
            return {"tag_column": 4, "tag_scheme": schemes.PLAIN}
        index = find_similar_column(conll)
        options = {} if index is None else {"tag_column": index + 1}
        is_plain = schemes.detect_scheme(conll.get_column(index or -1).cells) == schemes.PLAIN
        return options | ({"tag_scheme": schemes.PLAIN} if is_plain else {})

    def read_solution(self, files: Sequence[InputFile], context: SolutionContext) -> ParsedSolution:
        [file], options, limits = files, context.options, context.limits
        tag_names = list(context.target_columns or TAG_NAMES)
        table = open_table(file, context.id_column, tag_names, limits, context.annotation_names)
        if table:
            table.names.require_indices(context.target_columns or [], "Correct `target_columns`.")
            sentences = read_table_sentences(table, tag_names, limits)
        else:
            conll = read_conll(file, limits)
            sentences = Sentences.from_conll(conll, select_tag_index(conll, options.tag_column))
        scheme = options.tag_scheme or _detect_scheme(sentences, context.metrics)
        schemes.check_tags(sentences.tags, scheme)
        frame, is_plain = sentences.to_frame(), scheme == schemes.PLAIN
        has_spans = not is_plain or options.tag_scheme is not None
        return ParsedSolution(
            frame.select(target="tags", is_plain=is_plain, has_spans=has_spans),
            sentences.ids,
            frame.select("tokens"),
            {"tag_scheme": scheme, "tags": list_training_tags(context, tag_names, scheme)},
            sentences.annotations,
            [sentences.tag_name],
        )

    def read_predictions(self, file: InputFile, schema: PredictionSchema) -> ParsedPredictions:
        limits, tag_names = self.get_limits(schema), [*schema.target_columns, *TAG_NAMES]
        if table := open_table(file, schema.id_column or self.default_id_column, tag_names, limits):
            sentences = read_table_sentences(table, tag_names, limits)
        else:
            conll = read_conll(file, limits)
            if conll.is_conllu:
                message = "The last column of CoNLL-U holds no tags. Keep only the token and tag."
                raise FileError(file.name, message, int(conll.lines[0]))
            sentences = Sentences.from_conll(conll, -1)
        frame = sentences.to_frame()
        if sentences.ids is None and schema.id_column is None:
            check_sentence_count(frame, schema, file.name)
        check_predicted_tags(sentences, schema)
        return ParsedPredictions(frame, sentences.ids)

    def finish_predictions(
        self, predictions: pl.DataFrame, inputs: pl.DataFrame, schema: PredictionSchema, file: str
    ) -> pl.DataFrame:
        if problem := find_mismatch(predictions, inputs, file):
            raise CombinedError([problem])
        return predictions.select(prediction="tags")

    def make_random_predictions(
        self, inputs: pl.DataFrame, schema: PredictionSchema, rng: np.random.Generator
    ) -> pl.DataFrame:
        names = pl.Series("prediction", schema.options["tags"] or [schemes.OUTSIDE])
        lengths = inputs["tokens"].list.len().to_numpy()
        tags = names.gather(rng.integers(len(names), size=lengths.sum()))
        return split_into_lists(tags, lengths).to_frame()

    def write_predictions(
        self, predictions: pl.DataFrame, inputs: pl.DataFrame, schema: PredictionSchema
    ) -> bytes:
        if schema.id_column is None:
            return write_conll([inputs["tokens"], predictions["prediction"]])
        tags = predictions["prediction"].list.join(" ").rename(schema.target_columns[0])
        return _write_table(inputs.select("id"), schema, tags)

    def write_targets(
        self, targets: pl.DataFrame, inputs: pl.DataFrame, schema: PredictionSchema
    ) -> bytes:
        tags = targets["target"]
        if schema.id_column is not None:
            return _write_table(
                inputs, schema, tags.list.join(" ").rename(schema.target_columns[0])
            )
        padding = tags.list.eval(pl.element().str.replace("^.*$", "_"))
        padding_count = (schema.options["tag_column"] or 2) - 2
        return write_conll([inputs["tokens"], *[padding] * padding_count, tags])

    def write_public_files(self, schema: PredictionSchema) -> dict[str, bytes]:
        """The tokens to tag."""
        files = {}
        for part in schema.rows:
            inputs = schema.get_inputs(part)
            name = f"tokens_{part}" if len(schema.rows) > 1 else "tokens"
            if schema.id_column is None:
                files[f"{name}.conll"] = write_conll([inputs["tokens"]])
            elif _has_tokens(inputs):
                files[f"{name}.csv"] = _write_table(inputs, schema)
        return files

    def format_targets(self, targets: pl.DataFrame, schema: PredictionSchema) -> pl.DataFrame:
        return targets["target"].list.join(" ").to_frame(schema.target_columns[0])

    def describe_items(self, items: pl.DataFrame, data: PublicData, part: str) -> list[str]:
        """The token in brackets, between its neighbours."""
        if not _has_tokens(items):
            return super().describe_items(items, data, part)
        return [_mark_token(*row) for row in items.select("tokens", "item").iter_rows()]

    def get_unmet_requirement(self, metric_name: str, targets: pl.DataFrame) -> str | None:
        if metric_name.startswith("span_") and not targets["has_spans"].all():
            return "Its tags have no prefix like B- or I-, and the tag scheme is not set to plain."
        return None

    def get_suffix(self, schema: PredictionSchema) -> str:
        return "csv" if schema.id_column else "conll"

    def get_limits(self, schema: PredictionSchema) -> TableLimits:
        token_count = sum(int(each["tokens"].list.len().sum()) for each in schema.inputs.values())
        line_count = EXTRA_LINES + LINES_PER_TOKEN * token_count
        return TableLimits(
            min(EXTRA_BYTES + BYTES_PER_TOKEN * token_count, MAX_BYTES),
            line_count,
            EXTRA_CELLS + CELLS_PER_TOKEN * token_count,
            f"Write only the {token_count:,} tokens and their tags.",
        )

    def describe_options(self, options: TaggingOptions) -> str:
        """The scheme is in the signature, since it may be detected."""
        column = options.tag_column
        return f"The true tags are column {column} of the ground truth." if column else ""

    def describe_signature(self, schema: PredictionSchema) -> str:
        return f"Tag scheme: {schemes.SCHEME_LABELS[schema.options['tag_scheme']]}."

    def describe_format(self, schema: PredictionSchema) -> str:
        layout = (
            "Send CoNLL columns: each token of the data file on a line of its own, with its tag in "
            "the last column, and an empty line after each sentence."
        )
        if schema.id_column:
            layout = (
                f"Send a table with the columns {format_code(schema.id_column)} and "
                f"{format_code(schema.target_columns[0])}, and a row for each sentence, in any "
                "order. Write a tag for each token, separated by spaces."
            )
        scheme, tags = schema.options["tag_scheme"], schema.options["tags"]
        parts = [layout] if scheme == schemes.PLAIN else [layout, schemes.describe_scheme(scheme)]
        if tags:
            parts.append(f"The most frequent training tags are {format_code_list(tags)}.")
        return " ".join(parts)


def _read_head(name: str, head: str) -> ConllFile | None:
    with suppress(InputError):
        whole_lines = head.rpartition("\n")[0].encode(errors="replace")
        conll = read_conll(InputFile(name, whole_lines), get_default_limits())
        return conll if conll.column_count > 1 else None
    return None


def _detect_scheme(sentences: Sentences, metrics: Sequence[str]) -> str:
    """Tags in an unknown scheme look plain, so only the organizer can declare those to be spans."""
    scheme = schemes.detect_scheme(sentences.tags.cells)
    if scheme == schemes.PLAIN and any(name.startswith("span_") for name in metrics):
        examples = join_names(sentences.tags.cells.unique(maintain_order=True).head(4))
        message = (
            f"Tags such as {examples} have no prefix like B- or I-, so they mark no spans. Choose "
            "the metric accuracy, or set the tag scheme (`options.tag_scheme`) to plain, in which "
            "each token is a span."
        )
        raise FileError(sentences.tags.file, message)
    return scheme


def _mark_token(tokens: list[str], position: str) -> str:
    index = int(position) - 1
    start, end = max(index - CONTEXT_TOKEN_COUNT, 0), index + 1 + CONTEXT_TOKEN_COUNT
    words = [*tokens[start:index], f"[{tokens[index]}]", *tokens[index + 1 : end]]
    return ("… " if start else "") + " ".join(words) + (" …" if end < len(tokens) else "")


def _has_tokens(inputs: pl.DataFrame) -> bool:
    return "tokens" in inputs and inputs["tokens"][0][0] is not None


def _write_table(inputs: pl.DataFrame, schema: PredictionSchema, *columns: pl.Series) -> bytes:
    """Tokens are a JSON list, since one may contain a space."""
    table = inputs.select(pl.col("id").alias(schema.id_column or "id"))
    if _has_tokens(inputs):
        text = pl.struct("tokens").struct.json_encode().str.strip_prefix('{"tokens":')
        table = table.hstack(inputs.select(text.str.strip_suffix("}")))
    return table.hstack(list(columns)).write_csv().encode()
