"""The table form: a row for each box. A row with only an id is an image without boxes."""

import numpy as np
import polars as pl

from scoring.column import Column
from scoring.tables.column_names import ColumnNames, join_names
from scoring.tables.keyed import KeyedTable
from scoring.tasks.detection.boxes import BoxColumns

# The accepted names of each column.
CATEGORY = ("category_id", "category", "class_id", "class", "label")
SCORE = ("score", "confidence")
CROWD = ("iscrowd", "is_crowd")
CORNERS = (
    ("xmin", "x_min", "x1"),
    ("ymin", "y_min", "y1"),
    ("xmax", "x_max", "x2"),
    ("ymax", "y_max", "y2"),
)
SIZES = (("x",), ("y",), ("width", "w"), ("height", "h"))
BOX = ("bbox",)

ADVICE = (
    "A table has a row for each box, with `category_id`, and `x`, `y`, `width`, `height` "
    "or `xmin`, `ymin`, `xmax`, `ymax`."
)


def read_box_table(table: KeyedTable, has_scores: bool) -> BoxColumns:
    names = table.names
    layout = find_box_layout(names) or SIZES
    required = [CATEGORY, *layout, *[SCORE] * has_scores]
    if missing := [each[0] for each in required if names.find_index(*each) is None]:
        noun = "Columns are" if missing[1:] else "A column is"
        score_advice = " A prediction also has a `score`." * has_scores
        names.reject(f"{noun} missing: {join_names(missing)}. {ADVICE}{score_advice}")
    found = (
        names.find_index(*each) for each in (CATEGORY, *layout, SCORE if has_scores else CROWD)
    )
    columns = table.read_columns([index for index in found if index is not None])
    image_ids = table.ids
    if (is_empty := (columns[0].cells == "").to_numpy()).any():
        for column in columns[1 : 1 + len(layout)]:
            is_empty = is_empty & (column.cells == "").to_numpy()
        image_ids, *columns = (each[np.flatnonzero(~is_empty)] for each in (image_ids, *columns))
    coordinates, values = columns[1 : 1 + len(layout)], columns[1 + len(layout) :]
    return BoxColumns(
        image_ids,
        columns[0],
        _split_boxes(coordinates[0]) if layout == (BOX,) else coordinates,
        values[0] if values else None,
        has_corners=layout == CORNERS,
    )


def find_box_layout(names: ColumnNames) -> tuple[tuple[str, ...], ...] | None:
    """The names of the coordinates. Beside corners or `bbox`, `width` is that of the image."""
    layouts = (CORNERS, (BOX,), SIZES)
    return next((e for e in layouts if all(any(map(names.has_name, n)) for n in e)), None)


def _split_boxes(column: Column) -> list[Column]:
    """Each cell is a list such as `[1, 2, 30, 40]`."""
    advice = "Write `bbox` as [x, y, width, height]."
    number = r"""([^\s,"'\[\]()]+)"""
    pattern = r"""^[\s"'\[(]*""" + r"""[\s,"']+""".join([number] * 4) + r"""[\s"'\])]*$"""
    parts: pl.DataFrame = column.cells.str.extract_groups(pattern).struct.unnest()
    column.refuse(parts.to_series().is_null().to_numpy(), advice)
    return [column.with_cells(part) for part in parts]


def write_box_table(targets: pl.Series, image_ids: pl.Series, id_column: str) -> bytes:
    rows = pl.DataFrame({id_column: image_ids, "box": targets})
    rows = rows.explode("box", empty_as_null=True).unnest("box").cast({"is_crowd": pl.Int8})
    return rows.rename({"category": CATEGORY[0], "is_crowd": CROWD[0]}).write_csv().encode()
