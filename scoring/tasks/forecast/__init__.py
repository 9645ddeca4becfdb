"""The future values of time series, scored as in the M4 competition."""

from scoring.tasks.forecast.metrics import METRICS
from scoring.tasks.forecast.reference import REFERENCE_METHODS
from scoring.tasks.forecast.task import Forecast

__all__ = ["METRICS", "REFERENCE_METHODS", "TASK"]

TASK = Forecast()
