"""The task type, which chooses a reader for each file."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from pydantic import Field

from client.errors import FileError
from scoring.column import Column
from scoring.decompression import MB
from scoring.tables import InputFile, TableLimits
from scoring.tasks.base import TaskOptions
from scoring.tasks.native import NativeTask, ParsedPredictions, ParsedSolution, SolutionContext
from scoring.tasks.retrieval import tables, trec_files
from scoring.tasks.retrieval.label_errors import correct_judgment, find_suspected_documents
from scoring.tasks.retrieval.pairs import (
    MAX_LINES,
    MAX_RANKING_LENGTH,
    MAX_RELEVANCE,
    build_judgments,
    build_rankings,
)
from scoring.tasks.retrieval.recognition import is_judgment_file
from scoring.tasks.retrieval.texts import read_queries

if TYPE_CHECKING:
    from scoring.entries.schema import PredictionSchema

MAX_BYTES, BYTES_PER_LINE = 1024 * MB, 128
EXTRA_LINES = 200_000  # so that a run for other queries is told that they are unknown
SAMPLE_LENGTH = 3


class RetrievalOptions(TaskOptions):
    relevance_threshold: int = Field(
        default=1,
        ge=1,
        le=MAX_RELEVANCE,
        title="Relevance threshold",
        description="The lowest grade of a relevant document. nDCG uses the grades themselves.",
    )
    queries: str | None = Field(
        default=None,
        title="Queries",
        description="The topics file. Runs may list all its queries, judged or not.",
    )
    documents: str | None = Field(
        default=None,
        title="Documents",
        description="The corpus, from which the BM25 reference entry retrieves.",
    )


class Retrieval(NativeTask):
    name = "retrieval"
    title = "Retrieval"
    default_metrics = ("ndcg@10", "map")
    Options = RetrievalOptions
    solution_format = "TREC qrels, or a table with a row for each query and document"
    row_nouns = ("query", "queries")
    suffix, solution_suffix = "run", "qrels"
    default_id_column = "query"
    allows_omitted_ids = True
    file_options = ("queries", "documents")
    reference_file_options = ("documents",)

    def read_solution(self, files: Sequence[InputFile], context: SolutionContext) -> ParsedSolution:
        [file], limits, table = files, context.limits, None
        if not trec_files.matches_layout(file.content, trec_files.QRELS):
            table = tables.open_table(file, context.id_column, limits, context.annotation_names)
        if table:
            pairs, target_name = tables.read_judgment_table(table, context.target_columns, limits)
        else:
            pairs, target_name = trec_files.read_qrels(file, limits), "document"
        if pairs.values.max() < (threshold := context.options.relevance_threshold):
            message = f"No document has a relevance of {threshold} or more, so none is relevant."
            raise FileError(file.name, f"{message} Correct the grades or the relevance threshold.")
        ids, judgments = build_judgments(pairs)
        if path := context.files.get("queries"):
            ids = _add_unjudged_ids(
                ids, read_queries(InputFile(path.name, path.read_bytes()), limits)[0]
            )
        judgments = judgments.extend_constant(None, len(ids) - len(judgments))
        targets = judgments.to_frame("target").with_columns(relevance_threshold=threshold)
        annotations = table.read_annotations() if table else {}
        facts = {"splits_share_ids": path is not None}
        return ParsedSolution(targets, ids, None, facts, annotations, [target_name])

    def read_predictions(self, file: InputFile, schema: PredictionSchema) -> ParsedPredictions:
        limits, table = self.get_limits(schema), None
        if not trec_files.matches_layout(file.content, trec_files.RUN):
            table = tables.open_table(file, schema.id_column, limits)
        if table:
            pairs = tables.read_run_table(table, schema.target_columns[0], limits)
        else:
            pairs = trec_files.read_run(file, limits)
        ids, rankings = build_rankings(pairs)
        return ParsedPredictions(rankings.to_frame("prediction"), ids)

    def make_random_predictions(
        self, inputs: pl.DataFrame, schema: PredictionSchema, rng: np.random.Generator
    ) -> pl.DataFrame:
        """The ids are placeholders, since those of the solution are secret."""
        ranking = [f"example-document-{number}" for number in range(1, SAMPLE_LENGTH + 1)]
        return pl.DataFrame({"prediction": [ranking]})[np.zeros(len(inputs), np.uint32)]

    def make_perfect_predictions(
        self, targets: pl.DataFrame, schema: PredictionSchema
    ) -> pl.DataFrame:
        document, grade = (pl.element().struct.field(name) for name in ("document", "relevance"))
        best_first = document.sort_by(grade, descending=True, maintain_order=True)
        rankings = pl.col("target").list.eval(best_first).list.head(MAX_RANKING_LENGTH)
        return targets.select(prediction=rankings)

    def write_predictions(
        self, predictions: pl.DataFrame, inputs: pl.DataFrame, schema: PredictionSchema
    ) -> bytes:
        return trec_files.write_run(inputs["id"], predictions["prediction"])

    def write_targets(
        self, targets: pl.DataFrame, inputs: pl.DataFrame, schema: PredictionSchema
    ) -> bytes:
        return trec_files.write_qrels(inputs["id"], targets["target"])

    def format_targets(self, targets: pl.DataFrame, schema: PredictionSchema) -> pl.DataFrame:
        document, grade = (pl.element().struct.field(name) for name in ("document", "relevance"))
        judgments = pl.col("target").list.eval(pl.format("{} ({})", document, grade))
        return targets.select(judgments.list.join(", "))

    def get_limits(self, schema: PredictionSchema) -> TableLimits:
        line_count = min(MAX_RANKING_LENGTH * sum(schema.rows.values()) + EXTRA_LINES, MAX_LINES)
        advice = "List fewer documents for each query."
        byte_count = min(BYTES_PER_LINE * line_count, MAX_BYTES)
        return TableLimits(byte_count, line_count, trec_files.RUN.width * line_count, advice)

    def find_suspected_errors(
        self, targets: pl.DataFrame, entries: Sequence[pl.DataFrame], schema: PredictionSchema
    ) -> pl.DataFrame:
        return find_suspected_documents(targets, entries)

    def correct_target(
        self, target: Any, item: str, corrected: str, schema: PredictionSchema
    ) -> Any:
        return correct_judgment(target, item, corrected)

    def describe_format(self, schema: PredictionSchema) -> str:
        return (
            "Send a TREC run: a line for each retrieved document, with `query Q0 document rank "
            "score name`. The score decides the order, not the rank. A table also works, with the "
            "columns `query`, `document` and `score` or `rank`; or with `query` and `documents`, "
            "a list separated by spaces, best first. A query may have up to "
            f"{MAX_RANKING_LENGTH:,} documents, each once, and a file "
            f"{self.get_limits(schema).max_rows:,} lines. An omitted query scores 0."
        )

    def describe_options(self, options: RetrievalOptions) -> str:
        return (
            f"A document is relevant if its grade is {options.relevance_threshold} or more, and "
            "nDCG's gain is the grade. Values are those of trec_eval 9 with `-c`: means over all "
            "judged queries, with scores compared in single precision and ties ordered by "
            "descending document id."
        )

    def rate_solution(self, name: str, head: str) -> float:
        return float(is_judgment_file(head))


def _add_unjudged_ids(judged: Column, public: Column) -> Column:
    """A judged query that is not public could not be answered, and its acceptance would leak."""
    is_public = judged.cells.is_in(public.cells.implode()).to_numpy()
    judged.refuse(~is_public, f"This query is missing from {public.file}. Add it, or remove this.")
    others = public.cells.filter(~public.cells.is_in(judged.cells.implode()))
    lines = np.concatenate([judged.lines, np.zeros(len(others), judged.lines.dtype)])
    return Column(judged.file, pl.concat([judged.cells, others]), lines)
