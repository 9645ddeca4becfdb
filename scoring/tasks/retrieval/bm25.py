"""The reference entry: BM25 over the public documents and queries."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from client.errors import FileError
from scoring.decompression import MB
from scoring.tables import TableLimits
from scoring.tasks.reference_methods import PublicData, ReferenceMethod
from scoring.tasks.retrieval.pairs import MAX_LINES
from scoring.tasks.retrieval.texts import read_documents, read_queries

K1, B, DEPTH = 1.2, 0.75, 1000
LIMITS = TableLimits(512 * MB, 5_000_000, 50_000_000, "Submit a run of your own as an organizer.")
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # kana and Han characters, each of which is a term
_TERM = rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+"


def rank_documents(
    queries: Iterable[str], documents: Iterable[str], depth: int
) -> list[np.ndarray]:
    """For each query, the indices of the best `depth` documents that share a term with it."""
    from sklearn.feature_extraction.text import CountVectorizer

    analyze, lengths = CountVectorizer(token_pattern=_TERM).build_analyzer(), []

    def analyze_document(text: str) -> list[str]:
        terms = analyze(text)
        lengths.append(len(terms))
        return terms

    query_vectorizer = CountVectorizer(analyzer=analyze)
    query_counts = query_vectorizer.fit_transform(queries)
    # Only the queries' terms are counted, which keeps the matrix small.
    vectorizer = CountVectorizer(
        analyzer=analyze_document, vocabulary=query_vectorizer.vocabulary_, dtype=np.float64
    )
    weights = vectorizer.transform(documents).T.tocsr()
    frequencies = np.diff(weights.indptr)
    idf = np.log1p((len(lengths) - frequencies + 0.5) / (frequencies + 0.5))
    norms = K1 * (1 - B + B * np.array(lengths) / (np.mean(lengths) or 1))
    weights.data *= np.repeat(idf, frequencies) / (weights.data + norms[weights.indices])
    rows = (query_counts[[index]] @ weights for index in range(query_counts.shape[0]))
    return [_select_best(row.indices, row.data, depth) for row in rows]


def predict_rankings(data: PublicData, part: str) -> pl.DataFrame:
    files = {name: data.read_file(path) for name, path in _find_paths(data).items() if path}
    query_ids, texts = read_queries(files["queries"], LIMITS)
    document_ids, documents = read_documents(files["documents"], LIMITS)
    texts = data.schema.ids[part].replace_strict(query_ids.cells, texts, default="")
    if not texts.str.contains(r"[\p{L}\p{N}]").any():
        raise FileError(files["queries"].name, "The queries have no text. Add it after each id.")
    depth = max(min(DEPTH, MAX_LINES // len(texts)), 1)
    rankings = [document_ids.cells[best] for best in rank_documents(texts, documents, depth)]
    if not any(map(len, rankings)):
        raise FileError(files["documents"].name, "No document has a word of any query.")
    return pl.Series("prediction", rankings, pl.List(pl.String)).to_frame()


def get_unsupported_reason(data: PublicData) -> str | None:
    missing = [name for name, path in _find_paths(data).items() if path is None]
    return f"its options name no public file of {' or '.join(missing)}" if missing else None


def _find_paths(data: PublicData) -> dict[str, str | None]:
    return {
        name: data.find_path(data.schema.options.get(name)) for name in ("queries", "documents")
    }


def _select_best(indices: np.ndarray, scores: np.ndarray, depth: int) -> np.ndarray:
    """Equal scores go by index."""
    if len(scores) > depth:
        is_kept = scores >= np.partition(scores, -depth)[-depth]
        indices, scores = indices[is_kept], scores[is_kept]
    order: np.ndarray = np.lexsort((indices, -scores))
    return indices[order[:depth]]


REFERENCE_METHODS = [
    ReferenceMethod(
        "bm25",
        predict_rankings,
        task="retrieval",
        title="BM25",
        description=(
            f"Ranks up to {DEPTH:,} documents by the query's words, in lower case and unstemmed, "
            f"with k1 = {K1} and b = {B}."
        ),
        get_unsupported_reason=get_unsupported_reason,
    )
]
