"""Write predictions and targets of a table dataset in the organizer's form."""

import numpy as np
import polars as pl

from scoring.entries.schema import BOTH_SPLITS, PredictionSchema
from scoring.tasks import TASKS
from scoring.tasks.native import NativeTask


def write_predictions(schema: PredictionSchema, part: str, predictions: pl.DataFrame) -> bytes:
    """`predictions` are in the order of the schema's ids, and the file in the public data's."""
    task, inputs = TASKS[schema.task], schema.get_inputs(part)
    if (order := schema.data_orders.get(part)) is not None:
        inputs, predictions = inputs[order], predictions[order]
    if isinstance(task, NativeTask):
        return task.write_predictions(predictions, inputs, schema)
    return _write_table(inputs["id"], task.format_predictions(predictions, schema), schema)


def make_sample(schema: PredictionSchema, part: str, rng: np.random.Generator) -> pl.DataFrame:
    """Random predictions for `part` that would be accepted."""
    task = TASKS[schema.task]
    if isinstance(task, NativeTask):
        return task.make_random_predictions(schema.get_inputs(part), schema, rng)
    return task.make_sample_predictions(schema, rng, schema.rows[part])


def write_sample(schema: PredictionSchema, part: str) -> bytes:
    return write_predictions(schema, part, make_sample(schema, part, np.random.default_rng(0)))


def write_targets(schema: PredictionSchema, split: str, targets: pl.DataFrame) -> tuple[str, bytes]:
    """The file's suffix and content.

    Lines that are only some of a file's are written as a table, with their line numbers.
    """
    task, is_subset = TASKS[schema.task], "row" in targets
    if isinstance(task, NativeTask) and (schema.id_column or not is_subset):
        inputs = schema.get_inputs(split if split in schema.rows else BOTH_SPLITS)
        inputs = inputs[targets["row"]] if is_subset else inputs
        return task.get_solution_suffix(schema), task.write_targets(targets, inputs, schema)
    content = _write_table(targets["id"], task.format_targets(targets, schema), schema, is_subset)
    return "csv" if task.is_native else task.get_suffix(schema), content


def _write_table(
    ids: pl.Series, columns: pl.DataFrame, schema: PredictionSchema, needs_ids: bool = False
) -> bytes:
    if schema.id_column is None and columns.width == 1 and not needs_ids:
        return (columns.to_series().cast(pl.String) + "\n").str.join("").item().encode()
    return pl.DataFrame([ids.rename(schema.id_column or "id"), *columns]).write_csv().encode()
