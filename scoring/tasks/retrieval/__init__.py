"""A ranking of documents for each query, scored as `trec_eval -c` scores it."""

from scoring.tasks.retrieval.bm25 import REFERENCE_METHODS
from scoring.tasks.retrieval.metrics import METRIC_FAMILIES, METRICS
from scoring.tasks.retrieval.task import Retrieval

__all__ = ["METRICS", "METRIC_FAMILIES", "REFERENCE_METHODS", "TASK"]

TASK = Retrieval()
