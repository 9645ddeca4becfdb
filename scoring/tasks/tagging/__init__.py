"""A tag for each token of a sentence, scored as conlleval does."""

from scoring.tasks.tagging.metrics import METRICS
from scoring.tasks.tagging.reference import REFERENCE_METHODS
from scoring.tasks.tagging.task import Tagging

__all__ = ["METRICS", "REFERENCE_METHODS", "TASK"]

TASK = Tagging()
