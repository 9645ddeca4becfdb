"""Tables for the offline commands."""

from collections.abc import Iterable, Sequence

import numpy as np

from scoring.confusion import ConfusionMatrix

MAX_CLASSES = 30


def format_table(rows: Iterable[Sequence[object]]) -> str:
    """The first column is left-aligned and the others right-aligned. Floats get four decimals."""
    cells = [[_format_cell(value) for value in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    lines = (
        "  ".join([name.ljust(first), *map(str.rjust, rest, widths, strict=True)])
        for name, *rest in cells
    )
    return "\n".join(map(str.rstrip, lines)) + "\n"


def format_confusion_tables(truth: np.ndarray, predicted: np.ndarray) -> str:
    if len(np.union1d(truth, predicted)) > MAX_CLASSES:
        return f"There are over {MAX_CLASSES} classes, too many for a confusion matrix.\n"
    matrix = ConfusionMatrix.from_predictions(truth, predicted)
    counts = [[name, *matrix.counts[index].tolist()] for index, name in enumerate(matrix.classes)]
    header = ["Class", "True positive rate", "False negative", "False positive", "True negative"]
    rates = [[name, *matrix.compute_rates(name)] for name in matrix.classes]
    counts_table = format_table([["True \\ predicted", *matrix.classes], *counts])
    return counts_table + "\n" + format_table([header, *rates])


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
