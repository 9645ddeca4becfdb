"""Predictions as arrays, and the writer of entry archives."""

import csv
import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, BinaryIO

from .errors import FileError
from .frames import is_counting_index
from .zips import build_member, write_zip

if TYPE_CHECKING:
    from numpy import ndarray

# Extensions of other files that an upload may contain.
ARCHIVE_EXTENSIONS = {"zip", "tar", "tgz", "tbz2"}
UNSUPPORTED_ARCHIVES = {"7z", "rar", "xz", "txz", "zst"}  # rejected by extension
DATA_EXTENSIONS = {"data", "labels", "mlabels", "param"}


@dataclass(frozen=True, eq=False)
class Prediction:
    """An entry's predictions for one split of one dataset, in row order.

    `values` are ±1, class names or numbers. `scores` are for binary datasets: larger means more
    positive, and where log loss is a metric they are probabilities of the positive class.
    """

    values: "ndarray"
    scores: "ndarray | None" = None


def write_entry(
    target: Path | BinaryIO,
    predictions: Mapping[tuple[str, str], Prediction],
    guesses: Mapping[str, float] = MappingProxyType({}),
    tables: Mapping[str, str] = MappingProxyType({}),
) -> None:
    """Write a zip with a file per (dataset, split). Equal predictions give equal bytes.

    `tables` are further files, as text by name.
    """
    stems = {f"{name}_{split}": each for (name, split), each in predictions.items()}
    files = dict(format_prediction_file(*item) for item in stems.items()) | dict(tables)
    files |= {f"{name}.guess": f"{float(guess)}\n" for name, guess in guesses.items()}
    members = (build_member(name, text.encode()) for name, text in sorted(files.items()))
    write_zip(target, members, level=1)


def format_prediction_file(stem: str, prediction: Prediction) -> tuple[str, str]:
    """Scores go in a table: a `.conf` cannot hold a probability, or a score of the other sign."""
    import numpy as np  # the client's commands start without it

    inputs = [prediction.values] + ([] if prediction.scores is None else [prediction.scores])
    name = f"{stem}.resu" if prediction.scores is None else f"{stem}.csv"
    for column in inputs:
        _check_row_labels(column, name)
    columns = [np.asarray(column) for column in inputs]
    if any(column.ndim != 1 or column.shape != columns[0].shape for column in columns):
        shapes = " and ".join(str(column.shape) for column in columns)
        raise FileError(name, f"Found arrays of shape {shapes}. Give one value per row.")
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if prediction.scores is not None:
        writer.writerow(["prediction", "score"])
    writer.writerows(zip(*(column.tolist() for column in columns), strict=True))
    return name, text.getvalue()


def _check_row_labels(column: Any, file: str) -> None:
    """Reject a pandas index or a data frame that may put the rows in another order."""
    if hasattr(column, "iloc") and len(index := column.index):
        names = [name for name in index.names if name is not None]
        if names or not is_counting_index(index):
            found = f"{names[0]!r} might identify the rows" if names else "does not count up by one"
            message = (
                f"The pandas index {found}: it starts with {index[:3].tolist()}. Predictions are "
                "matched to rows by position. Put them in the order of the data file, with "
                ".sort_index() if the index holds its row numbers or else .loc[ids], and pass "
                ".to_numpy()."
            )
            raise FileError(file, message)
    if hasattr(column, "columns"):
        message = (
            f"Found a data frame with the columns {list(column.columns)[:8]}. Predictions are "
            "matched to rows by position. Put the rows in the order of the data file, and pass "
            "one column, or Prediction(values, scores)."
        )
        raise FileError(file, message)
