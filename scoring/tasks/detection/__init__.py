"""Object detection: an image's boxes, scored as pycocotools scores them."""

from scoring.tasks.detection.metrics import METRICS
from scoring.tasks.detection.task import Detection

__all__ = ["METRICS", "TASK"]

TASK = Detection()
