"""A string for each segment, scored against one or more references."""

from scoring.tasks.text.copy_source import REFERENCE_METHODS
from scoring.tasks.text.metrics import METRICS
from scoring.tasks.text.task import Text

__all__ = ["METRICS", "REFERENCE_METHODS", "TASK"]

TASK = Text()
