"""The reference entries: the naive and the seasonal naive forecast."""

from functools import partial

import polars as pl

from client.errors import FileError, InputError
from client.formats.text import quote_text
from scoring.tasks.forecast.history import read_history, repeat_last_season
from scoring.tasks.forecast.predictions import POINT, build_predictions
from scoring.tasks.reference_methods import PublicData, ReferenceMethod


def predict_naive(data: PublicData, part: str, *, is_seasonal: bool) -> pl.DataFrame:
    schema, inputs = data.schema, data.schema.get_inputs(part)
    if (path := _find_training_path(data)) is None:
        raise InputError("A naive forecast needs a training file. Add one.")
    ids, names = inputs["id"], schema.options["value_names"]
    history = read_history(data.read_file(path), ids, schema.id_column, names)
    if not history.lengths.all():
        name = quote_text(ids[int(history.lengths.argmin())])
        raise FileError(path, f"Found no values of the series {name}. A naive forecast needs one.")
    season_length = schema.options["season_length"] if is_seasonal else 1
    forecast = repeat_last_season(history, inputs["horizon"].to_numpy(), season_length)
    return build_predictions(forecast.to_lists(POINT), schema)


def get_unsupported_reason(data: PublicData) -> str | None:
    has_history = data.schema.options["bounds"] and _find_training_path(data)
    return None if has_history else "it has no training file with its series"


def _find_training_path(data: PublicData) -> str | None:
    return data.find_path(data.schema.options["train"]) or data.train_file


declare_method = partial(
    ReferenceMethod, task="forecast", get_unsupported_reason=get_unsupported_reason
)

REFERENCE_METHODS = [
    declare_method(
        "naive",
        partial(predict_naive, is_seasonal=False),
        title="Naive forecast",
        description="Repeats each series' last training value.",
    ),
    declare_method(
        "seasonal_naive",
        partial(predict_naive, is_seasonal=True),
        title="Seasonal naive forecast",
        description="Repeats each series' last season of training values.",
    ),
]
