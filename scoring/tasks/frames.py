"""Build the frames of targets and predictions, and align one with the other."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from client.entry import Prediction
from scoring.metrics.frames import build_target_frame, list_columns, to_array


def build_targets(labels: np.ndarray, example_numbers: np.ndarray | None = None) -> pl.DataFrame:
    """The targets of a split in the 2006 layout. Without `example_numbers`, `id` is the index."""
    ids = np.arange(len(labels), dtype=np.uint32) if example_numbers is None else example_numbers
    return build_target_frame(labels).insert_column(0, pl.Series("id", ids))


def to_prediction(predictions: pl.DataFrame) -> Prediction:
    scores = to_array(predictions["score"]) if "score" in predictions else None
    return Prediction(to_array(predictions["prediction"]), scores)


def build_struct(
    name: str, fields: Sequence[str], columns: Sequence[np.ndarray | pl.Series]
) -> pl.Series:
    series = (pl.Series(field, values) for field, values in zip(fields, columns, strict=True))
    return pl.DataFrame(list(series)).to_struct(name)


def unpack_columns(series: pl.Series, names: Sequence[str]) -> pl.DataFrame:
    """A column for each field of a struct, or the series itself, under `names`."""
    pairs = zip(list_columns(series), names, strict=True)
    return pl.DataFrame([column.rename(name) for column, name in pairs])


def encode_as_json(series: pl.Series) -> pl.Series:
    text = series.to_frame("v").to_struct(series.name).struct.json_encode()
    return text.str.strip_prefix('{"v":').str.strip_suffix("}")


def align_predictions(predictions: pl.DataFrame, targets: pl.DataFrame) -> pl.DataFrame:
    """The row of `predictions` for each row of `targets`, clipped to any bounds that those have."""
    if "row" in targets:
        predictions = predictions[targets["row"]]
    if "minimum" not in targets or "prediction" not in predictions:
        return predictions
    parts = (predictions["prediction"], targets["minimum"], targets["maximum"])
    clipped = [
        values.clip(minimum[0], maximum[0])
        for values, minimum, maximum in zip(*map(list_columns, parts), strict=True)
    ]
    is_struct = parts[0].dtype == pl.Struct
    return predictions.with_columns(
        pl.DataFrame(clipped).to_struct("prediction") if is_struct else clipped
    )
