"""trec_eval's measures, as means over all judged queries."""

from collections.abc import Callable
from functools import partial

import numpy as np

from scoring.metrics.base import Metric, MetricFamily
from scoring.metrics.standard_errors import estimate_accuracy_error
from scoring.metrics.statistic import Statistic
from scoring.metrics.weights import Weights
from scoring.tasks.retrieval.matches import Matches, match_documents, number_rows


def compute_average_precisions(matches: Matches) -> np.ndarray:
    queries, ranks, _ = matches.hits
    total = matches.sum_by_query(queries, number_rows(queries) / ranks)
    return total / np.maximum(matches.relevant_counts, 1)


def compute_reciprocal_ranks(matches: Matches) -> np.ndarray:
    queries, ranks, _ = matches.hits
    return matches.sum_by_query(queries, (number_rows(queries) == 1) / ranks)


def compute_precisions(k: int, matches: Matches) -> np.ndarray:
    return _count_hits(k, matches) / k


def compute_recalls(k: int, matches: Matches) -> np.ndarray:
    return _count_hits(k, matches) / np.maximum(matches.relevant_counts, 1)


def compute_ndcgs(k: int, matches: Matches) -> np.ndarray:
    """The gain is the grade, whatever the relevance threshold."""
    actual, ideal = (
        matches.sum_by_query(queries, (ranks <= k) * grades / np.log2(ranks + 1))
        for queries, ranks, grades in (matches.retrieved, matches.ideal)
    )
    return actual / np.maximum(ideal, 1)  # a positive `ideal` is at least 1


def _count_hits(k: int, matches: Matches) -> np.ndarray:
    return matches.sum_by_query(matches.hits.queries, matches.hits.ranks <= k)


def _build_metric(
    name: str, compute_values: Callable[[Matches], np.ndarray], label: str, description: str
) -> Metric:
    def reduce(matches: Matches, weights: Weights) -> np.ndarray:
        return weights.apply_formula(lambda total, sums: sums / total, [compute_values(matches)])

    return Metric(
        name,
        Statistic(match_documents, reduce),
        task="retrieval",
        label=label,
        description=description,
        higher_is_better=True,
        value_range=(0, 1),
        example_range=1,
        standard_error=estimate_accuracy_error,
    )


def build_ndcg(k: int) -> Metric:
    description = (
        f"The grades of the first {k} documents, each divided by log2(rank + 1), as a share of "
        "the best possible sum. The mean over queries."
    )
    return _build_metric(f"ndcg@{k}", partial(compute_ndcgs, k), f"nDCG@{k}", description)


def build_precision(k: int) -> Metric:
    description = (
        f"The share of the first {k} ranks with a relevant document. The mean over queries."
    )
    return _build_metric(f"precision@{k}", partial(compute_precisions, k), f"P@{k}", description)


def build_recall(k: int) -> Metric:
    description = f"The share of the relevant documents in the first {k}. The mean over queries."
    return _build_metric(f"recall@{k}", partial(compute_recalls, k), f"Recall@{k}", description)


METRIC_FAMILIES = [
    MetricFamily("retrieval", "ndcg", build_ndcg),
    MetricFamily("retrieval", "precision", build_precision),
    MetricFamily("retrieval", "recall", build_recall),
]
METRICS = [
    _build_metric(
        "map",
        compute_average_precisions,
        "MAP",
        "Mean average precision: the precision at the rank of each relevant document, or 0 if it "
        "is not retrieved, averaged over them and then over queries.",
    ),
    _build_metric(
        "mrr",
        compute_reciprocal_ranks,
        "MRR",
        "Mean reciprocal rank: 1 over the rank of the first relevant document, or 0 if there is "
        "none, averaged over queries.",
    ),
    build_ndcg(10),
    build_precision(10),
    build_recall(100),
]
