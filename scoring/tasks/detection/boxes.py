"""Validate boxes that were read from any format, and collect them into a list for each image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from client.errors import CombinedError, FileError, Problem, collect_errors
from scoring.column import Column
from scoring.tables.column_names import join_names
from scoring.tasks.detection.matching import COORDINATES, MAX_AREA, flatten_boxes
from scoring.tasks.labels import normalize_labels

MAX_IMAGE_BOXES = 10_000
MAX_COORDINATE = 1e9
# With fewer boxes, or in smaller images, pixels could look like another convention by chance.
MIN_CHECKED_BOXES, MIN_CHECKED_SIDE = 20, 16


class BoxColumns(NamedTuple):
    """A row for each box."""

    image_ids: Column
    categories: Column
    coordinates: Sequence[Column]
    """`COORDINATES`, or with `has_corners` the least x and y and then the greatest."""
    values: Column | None
    """A detection's score, or whether a true box is a crowd."""
    has_corners: bool = False


def parse_detections(columns: BoxColumns, categories: Sequence[str] | None) -> pl.Series:
    assert columns.values is not None
    problems: list[Problem] = []
    with collect_errors(problems):
        boxes = _parse_boxes(columns, categories)
    scores = columns.values.to_numbers()
    problems += columns.values.list_problems(
        ~np.isfinite(scores), "Write the score as a finite number, such as 0.25."
    )
    if problems:
        raise CombinedError(problems)
    return boxes.with_columns(score=scores).to_struct()


def parse_true_boxes(columns: BoxColumns, categories: Sequence[str] | None) -> pl.Series:
    boxes = _parse_boxes(columns, categories)
    is_oversized = (boxes["width"] * boxes["height"] > MAX_AREA).to_numpy()
    columns.coordinates[2].refuse(is_oversized, f"A box's area is at most {MAX_AREA:,.0f}.")
    is_crowd = np.zeros(len(boxes), bool)
    if columns.values is not None:
        flags = columns.values.to_numbers_or_booleans()
        is_crowd, is_empty = flags == 1, (columns.values.cells == "").to_numpy()
        columns.values.refuse(~(is_crowd | is_empty | (flags == 0)), "Write `iscrowd` as 1 or 0.")
    return boxes.with_columns(is_crowd=is_crowd).to_struct()


def check_box_counts(lists: pl.Series, image_ids: Column) -> None:
    advice = f"This image has over {MAX_IMAGE_BOXES:,} boxes, which is the limit. Remove some."
    image_ids.refuse((lists.list.len() > MAX_IMAGE_BOXES).to_numpy(), advice)


def check_box_convention(lists: pl.Series, images: pl.DataFrame, file: str) -> None:
    """Reject boxes that cannot be x, y, width and height in pixels, by the images' public sizes."""
    if not {"width", "height"}.issubset(images.columns):
        return
    boxes = flatten_boxes(lists)
    boxes = boxes.hstack(images.select(right="width", bottom="height")[boxes["row"]])
    boxes = boxes.filter(pl.col("right") >= MIN_CHECKED_SIDE, pl.col("bottom") >= MIN_CHECKED_SIDE)
    if len(boxes) < MIN_CHECKED_BOXES:
        return
    x, y, width, height = map(pl.col, COORDINATES)
    is_outside = (x + width > 1.1 * pl.col("right")) | (y + height > 1.1 * pl.col("bottom"))
    is_normalized, has_corners = boxes.select(
        is_normalized=(pl.max_horizontal(COORDINATES) <= 1.5).all(),
        has_corners=((width >= x) & (height >= y)).all() & (is_outside.mean() > 0.25),
    ).row(0)
    if is_normalized:
        message = "These boxes are fractions of the image. Multiply them by its width and height."
        raise FileError(file, message)
    if has_corners:
        message = "These boxes look like corners. Write x, y, width and height in pixels."
        raise FileError(file, message)


def normalize_categories(cells: pl.Series) -> pl.Series:
    """Numbers get one spelling, so 3.0 is 3. Names keep their letter case."""
    distinct = cells.unique()
    is_number = distinct.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    normalized = normalize_labels(distinct).zip_with(is_number, distinct.str.normalize("NFC"))
    if normalized.equals(distinct):
        return cells
    return cells.replace_strict(distinct, normalized, return_dtype=pl.String)


def _parse_boxes(columns: BoxColumns, categories: Sequence[str] | None) -> pl.DataFrame:
    names = normalize_categories(columns.categories.cells)
    if categories is None:
        is_invalid, advice = names == "", "Write a category for each box."
    else:
        is_invalid = ~names.is_in(pl.Series(categories, dtype=pl.String).implode())
        advice = f"This category is unknown. Write one of {join_names(categories)}."
    problems = columns.categories.list_problems(is_invalid.to_numpy(), advice)
    numbers = [column.to_numbers() for column in columns.coordinates]
    for index, (name, column) in enumerate(zip(COORDINATES, columns.coordinates, strict=True)):
        is_valid = np.abs(numbers[index]) <= MAX_COORDINATE
        noun = "corner" if columns.has_corners else name
        advice = f"Write the box's {noun} as a finite number, within ±{MAX_COORDINATE:,.0f}."
        problems += column.list_problems(~is_valid, advice)
        numbers[index] = np.where(is_valid, numbers[index], np.nan)
        if index < 2:
            continue
        advice = "A box is x, y, width, height."
        if columns.has_corners:
            numbers[index] -= numbers[index - 2]
            advice = "Write the lesser coordinate as the minimum."
        problems += column.list_problems(numbers[index] < 0, f"The {name} is negative. {advice}")
    if problems:
        raise CombinedError(problems)
    return pl.DataFrame({"category": names, **dict(zip(COORDINATES, numbers, strict=True))})
