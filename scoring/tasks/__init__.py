"""The registry of task types: each module here gives its own as `TASK`."""

from collections.abc import Mapping

from scoring.discovery import collect_declarations
from scoring.tasks.base import TaskType

__all__ = ["TASKS", "TaskType"]

TASKS: Mapping[str, TaskType] = {task.name: task for task in collect_declarations(__name__, "TASK")}
