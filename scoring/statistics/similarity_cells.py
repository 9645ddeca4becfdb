"""An entry's errors as one flag for each cell, whatever the shape of its predictions."""

from enum import Enum, auto

import numpy as np
import polars as pl

from scoring.metrics.frames import list_columns, pair_columns
from scoring.statistics.examples import Examples
from scoring.tasks.frames import encode_as_json

MAX_CELLS = 2**22  # bounds an entry's memory: further columns or items are not compared
BUCKET_COUNT = 8  # one byte for each example
SIGNATURE_LENGTH = 3  # of a ranking or a list of boxes


class CellLayout(Enum):
    COLUMNS = auto()
    """A cell for each example and target column."""
    ITEMS = auto()
    """A cell for each position of the target lists, such as tags or a horizon."""
    BUCKETS = auto()
    """Nearly every text, ranking or list of boxes is imperfect, so what matters is the output.

    An imperfect one sets the one of the example's `BUCKET_COUNT` cells that its hash selects.
    """


def get_cell_layout(examples: Examples, predicted: pl.Series) -> CellLayout:
    dtype = examples.targets["target"].dtype
    if not examples.task.is_native:
        return CellLayout.COLUMNS
    if isinstance(dtype, pl.List) and dtype == predicted.dtype and not dtype.inner.is_nested():
        return CellLayout.ITEMS
    return CellLayout.BUCKETS


def find_error_cells(examples: Examples, predicted: pl.Series, layout: CellLayout) -> np.ndarray:
    """Sets of labels in `predicted` have passed `normalize_sets`."""
    target = examples.targets["target"]
    if layout is CellLayout.ITEMS:
        return _find_item_errors(target, predicted)
    if layout is CellLayout.BUCKETS:
        return _find_error_buckets(target, predicted)
    columns = pair_columns(normalize_sets(examples, target), predicted)
    errors = [
        (truth != values).to_numpy()
        if examples.task.has_label_sets
        else examples.task.find_errors(truth.to_numpy(), values.to_numpy())
        for truth, values in columns[: _count_compared_columns(examples)]
    ]
    return np.concatenate(errors)


def list_strata(examples: Examples, layout: CellLayout) -> list[np.ndarray]:
    """The commonest class and the rest: two entries with the same bias share errors by chance."""
    target = examples.targets["target"]
    if layout is CellLayout.BUCKETS:
        return [np.ones(BUCKET_COUNT * len(target), bool)]
    if layout is CellLayout.ITEMS:
        labels = target.explode().head(MAX_CELLS)
        has_classes = not labels.dtype.is_float()
    else:
        labels = pl.concat(list_columns(target)[: _count_compared_columns(examples)])
        has_classes = examples.task.has_classes or labels.dtype == pl.Boolean
    if not has_classes:
        return [np.ones(len(labels), bool)]
    commonest = labels.eq_missing(labels.mode().sort()[0]).to_numpy()
    return [commonest, ~commonest]


def normalize_sets(examples: Examples, values: pl.Series) -> pl.Series:
    """Equal sets of labels become equal strings."""
    if values.dtype != pl.List or examples.task.is_native:
        return values
    return values.cast(pl.List(pl.String)).list.unique().list.sort().list.join("\0")


def _count_compared_columns(examples: Examples) -> int:
    return max(MAX_CELLS // len(examples.targets), 1)


def _find_item_errors(target: pl.Series, predicted: pl.Series) -> np.ndarray:
    """Of numbers, the errors are the worst quarter, relative to the size of each list's."""
    truth, values = pl.col("truth"), pl.col("values")
    aligned = values.list.gather(pl.int_ranges(truth.list.len()), null_on_oob=True)
    items = pl.DataFrame({"truth": target, "values": predicted}).with_columns(aligned)
    items = items.with_row_index("row").explode("truth", "values").head(MAX_CELLS)
    is_error = truth.ne_missing(values)
    if items["truth"].dtype.is_float():
        items = items.with_columns(truth.fill_nan(None))
        residual = (values - truth).abs() / (truth.abs().mean().over("row") + 1e-12)
        is_error = (residual > residual.quantile(0.75, "lower")).fill_null(False)
    return items.select(is_error).to_series().to_numpy()


def _find_error_buckets(target: pl.Series, predicted: pl.Series) -> np.ndarray:
    signatures = _compute_signatures(predicted, target.dtype)
    if target.dtype == pl.List(signatures.dtype) and predicted.dtype == pl.String:
        is_error = ~target.list.contains(predicted)
    else:
        is_error = signatures.ne_missing(_compute_signatures(target, predicted.dtype))
    # With the row, a constant output does not fill one bucket.
    hashes = signatures.to_frame().with_row_index("row").hash_rows().to_numpy()
    cells = np.zeros((len(target), BUCKET_COUNT), bool)
    cells[np.arange(len(target)), hashes % BUCKET_COUNT] = is_error.to_numpy()
    return cells.ravel()


def _compute_signatures(values: pl.Series, other_dtype: pl.DataType) -> pl.Series:
    """Text that survives rounding, rescaled scores and a shorter ranking."""
    if not isinstance(values.dtype, pl.List):
        return values if values.dtype == pl.String else encode_as_json(values)
    inner, other = values.dtype.inner, getattr(other_dtype, "inner", None)
    if isinstance(inner, pl.Struct) and isinstance(other, pl.Struct):
        fields = [
            pl.element().struct.field(field.name).round().cast(pl.Int64, strict=False)
            if field.dtype.is_float()
            else pl.element().struct.field(field.name)
            for field in inner.fields
            if field in other.fields
        ]
        values = values.list.eval(pl.concat_str(fields, separator=" ")).list.sort()
    return encode_as_json(values.list.head(SIGNATURE_LENGTH))
