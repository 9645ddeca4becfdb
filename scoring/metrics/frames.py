"""Conversions between the frames that metrics read and NumPy arrays."""

from typing import Literal

import numpy as np
import polars as pl

from client.entry import Prediction

type Reads = Literal["values", "scores", "probabilities"]


def build_target_frame(labels: np.ndarray) -> pl.DataFrame:
    return _build_series("target", labels).to_frame()


def build_prediction_frame(prediction: Prediction) -> pl.DataFrame:
    columns = {"prediction": prediction.values, "score": prediction.scores}
    return pl.DataFrame(
        [_build_series(name, values) for name, values in columns.items() if values is not None]
    )


def select_input(predictions: pl.DataFrame, reads: Reads) -> pl.Series:
    """The `score` column, unless `reads` is "values" or there is none."""
    return predictions["score" if reads != "values" and "score" in predictions else "prediction"]


def list_columns(series: pl.Series) -> list[pl.Series]:
    """The fields of a struct, or else the series itself."""
    return series.struct.unnest().get_columns() if series.dtype == pl.Struct else [series]


def pair_columns(truth: pl.Series, predicted: pl.Series) -> list[tuple[pl.Series, pl.Series]]:
    """Each column of `truth`, with the column of `predicted` that has its name."""
    if truth.dtype != pl.Struct:
        return [(truth, predicted)]
    return [(column, predicted.struct.field(column.name)) for column in list_columns(truth)]


def to_array(series: pl.Series) -> np.ndarray:
    """A writable array. A struct becomes a matrix with a column per field."""
    source = series.struct.unnest() if series.dtype == pl.Struct else series
    return source.to_numpy(writable=True)


def has_probabilities(predictions: pl.DataFrame) -> bool:
    if "score" not in predictions:
        return False
    columns = (column.to_numpy() for column in list_columns(predictions["score"]))
    return all(column.min() >= 0 and column.max() <= 1 for column in columns)


def encode_values(series: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct values, sorted, and each row's index among them."""
    values = series.unique().sort()
    indexes = pl.int_range(len(values), eager=True)
    return values, series.replace_strict(values, indexes).cast(pl.Int64).to_numpy()


def sum_by_group(targets: pl.DataFrame, values: np.ndarray) -> np.ndarray:
    """The sum of `values` in each group, in any order. Without groups, `values` itself."""
    if "group" not in targets:
        return values
    rows = pl.DataFrame({"group": targets["group"], "value": values})
    return rows.group_by("group", maintain_order=True).sum()["value"].to_numpy()


def count_effective(sizes: np.ndarray) -> float:
    """Kish's effective sample size: how many equal terms are as evenly spread as `sizes`."""
    sizes = sizes.astype(np.float64)
    return float(sizes.sum() ** 2 / np.square(sizes).sum()) if sizes.any() else 0.0


def _build_series(name: str, values: np.ndarray) -> pl.Series:
    return pl.Series(name, values.tolist() if values.dtype == object else values)
