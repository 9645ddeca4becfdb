"""Serialize pandas and polars data frames for upload, without importing either library."""

import json
from collections.abc import Iterable
from typing import Any


def is_frame(value: object) -> bool:
    """Whether `value` is a pandas or polars DataFrame."""
    return hasattr(value, "columns") and (hasattr(value, "to_csv") or hasattr(value, "write_csv"))


def is_counting_index(index: Any) -> bool:
    """Whether a pandas index counts up by one, and so says nothing about the order of the rows."""
    if index.dtype.kind not in "iuf":
        return False
    numbers = index.to_numpy()
    return bool((numbers[1:] - numbers[:-1] == 1).all())


def serialize_frame(frame: Any, stem: str, id_column: str | None) -> tuple[str, bytes]:
    """Return a file name and its content. A pandas Series is a frame of one column.

    A pandas index is sent if it may identify the rows, for the site to join on or to reject.
    `id_column` is None for a dataset whose predictions are matched by position.
    """
    if id_column is None and (lines := _list_positional_values(frame)) is not None:
        return serialize_values(lines, stem)
    if hasattr(frame, "write_csv"):
        if any(dtype.is_nested() for dtype in frame.dtypes):
            return f"{stem}.jsonl", frame.write_ndjson().encode()
        return f"{stem}.csv", frame.write_csv().encode()
    if not hasattr(frame, "columns"):
        frame = frame.to_frame("prediction" if frame.name is None else frame.name)
    is_named = any(name is not None for name in frame.index.names)
    has_ids = (id_column or "id") in frame.columns
    has_index = not has_ids and (is_named or not is_counting_index(frame.index))
    if any(map(_is_nested, frame.head(1).to_numpy().flat)):
        frame = frame.reset_index() if has_index else frame
        text = frame.to_json(orient="records", lines=True, double_precision=15)
        return f"{stem}.jsonl", text.encode()
    return f"{stem}.csv", frame.to_csv(index=has_index, lineterminator="\n").encode()


def serialize_values(values: Iterable[Any], stem: str) -> tuple[str, bytes]:
    """Write predictions that are matched by position, with their line numbers as ids."""
    items = (each.tolist() if hasattr(each, "tolist") else each for each in values)
    rows = ({"id": number, "prediction": each} for number, each in enumerate(items, 1))
    return f"{stem}.jsonl", "".join(f"{json.dumps(row, default=str)}\n" for row in rows).encode()


def _list_positional_values(frame: Any) -> list[Any] | None:
    """Return the only column, unless a pandas index may put its rows in another order."""
    if hasattr(frame, "iloc") and (frame.index.name or not is_counting_index(frame.index)):
        return None
    if not hasattr(frame, "columns"):
        return list(frame)
    return list(frame[frame.columns[0]]) if len(frame.columns) == 1 else None


def _is_nested(cell: Any) -> bool:
    return isinstance(cell, list | tuple | set | dict) or getattr(cell, "ndim", 0) > 0
