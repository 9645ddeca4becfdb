"""Parse one file of an entry for a task that parses whole files, and join it on the ids."""

import numpy as np
import polars as pl

from client.errors import FileError
from client.formats.text import quote_text
from scoring.entries.id_join import UNKNOWN, join_parts, join_subset
from scoring.entries.row_numbers import order_by_id
from scoring.entries.schema import PredictionSchema
from scoring.tables import InputFile
from scoring.tables.file_formats import decompress_table
from scoring.tasks.native import NativeTask, ParsedPredictions


def read_native_predictions(
    task: NativeTask, file: InputFile, schema: PredictionSchema, named_part: str | None
) -> dict[str, pl.DataFrame]:
    """The predictions for each part that `file` covers, in the order of the schema's ids."""
    content = decompress_table(file.content, file.name, task.get_limits(schema))
    parsed = task.read_predictions(InputFile(file.name, content), schema)
    if schema.id_column is None:
        rows = _match_positions(task, parsed, schema, named_part, file.name)
    elif parsed.ids is None:
        message = (
            f"This dataset's {task.row_nouns[1]} are matched by id, and this file has no ids. "
            f"Write a table with a header and the column {quote_text(schema.id_column)}."
        )
        raise FileError(file.name, message)
    else:
        join = join_subset if task.allows_omitted_ids else join_parts
        # With this fact, every split accepts the same examples, so one file covers them all.
        is_shared = named_part is None and schema.options.get("splits_share_ids")
        rows = {}
        for part in schema.ids if is_shared else [named_part]:
            rows |= join(parsed.ids, schema.ids, part, f"{task.row_nouns[0]} id")
    return {
        part: task.finish_predictions(
            _select_rows(parsed.predictions, order), schema.get_inputs(part), schema, file.name
        )
        for part, order in rows.items()
    }


def _match_positions(
    task: NativeTask,
    parsed: ParsedPredictions,
    schema: PredictionSchema,
    named_part: str | None,
    file: str,
) -> dict[str, np.ndarray]:
    """Any ids are row numbers."""
    found, (singular, plural) = len(parsed.predictions), task.row_nouns
    row_counts = {part: n for part, n in schema.rows.items() if named_part in (None, part)}
    fitting = [part for part, row_count in row_counts.items() if row_count == found]
    if len(fitting) > 1:
        message = f"These {found:,} {plural} fit either split."
        raise FileError(file, f"{message} Put `valid` or `test` in the file's name.")
    if not fitting:
        expected = " or ".join(
            f"{row_count:,}" + f" for {part}" * (len(schema.rows) > 1)
            for part, row_count in row_counts.items()
        )
        message = (
            f"Found {found:,} {singular if found == 1 else plural}, and expected {expected}. "
            f"Write a prediction for each {singular}, in the order of the data file."
        )
        raise FileError(file, message)
    order = np.arange(found) if parsed.ids is None else order_by_id(parsed.ids, found, None)
    return {fitting[0]: order}


def _select_rows(predictions: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    """A row that is UNKNOWN gets an empty list as its `prediction`, and nulls."""
    if (is_omitted := rows == UNKNOWN).any():
        empty = pl.Series("prediction", [[]], predictions["prediction"].dtype)
        rows = np.where(is_omitted, len(predictions), rows)
        predictions = pl.concat([predictions, predictions.clear(1).with_columns(empty)])
    elif len(rows) == len(predictions) and np.array_equal(rows, np.arange(len(rows))):
        return predictions
    return predictions[rows]
