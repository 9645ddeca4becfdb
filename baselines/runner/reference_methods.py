"""Compute a track's entry with a reference method that a task type declares."""

import io
import time
from collections.abc import Iterator, Sequence

from client.data import Dataset
from client.progress import Progress
from client.zips import build_member, write_zip
from scoring.entries import write_predictions
from scoring.tasks import TASKS
from scoring.tasks.reference_methods import PublicData, ReferenceMethod


def iter_unsupported_reasons(
    method: ReferenceMethod, datasets: Sequence[Dataset | PublicData]
) -> Iterator[str]:
    for data in datasets:
        if reason := _get_unsupported_reason(method, data):
            yield f"{method.name} cannot predict {data.name}: {reason}."


def compute_entry(
    method: ReferenceMethod, datasets: Sequence[PublicData], progress: Progress
) -> tuple[bytes, str]:
    """Return the entry's zip and the description of its method."""
    started, members = time.perf_counter(), []
    parts = [(data, part) for data in datasets for part in data.schema.rows]
    for index, (data, part) in enumerate(parts):
        progress(f"{data.name}: predicting", index / len(parts))
        content = write_predictions(data.schema, part, method.predict(data, part))
        extension = TASKS[data.schema.task].get_suffix(data.schema)
        members.append(build_member(f"{data.name}_{part}.{extension}", content))
    progress("Done", 1)
    write_zip(archive := io.BytesIO(), members, level=1)
    footer = f"Running time {time.perf_counter() - started:.1f} s."
    return archive.getvalue(), f"{method.title}. {method.description}\n\n{footer}"


def _get_unsupported_reason(method: ReferenceMethod, data: Dataset | PublicData) -> str | None:
    task = data.schema.task if isinstance(data, PublicData) else data.task
    if task != method.task:
        return f"its task is {task}, not {method.task}"
    if not isinstance(data, PublicData):
        return "it has no `solution` file"
    return method.get_unsupported_reason(data)
