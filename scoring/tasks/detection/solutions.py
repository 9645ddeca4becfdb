"""Read the true boxes of each image, from COCO annotations or a table."""

import polars as pl

from scoring.column import Column
from scoring.tables import InputFile
from scoring.tables.keyed import KeyedTable, RowGroups
from scoring.tasks.detection import boxes, coco
from scoring.tasks.detection.tables import read_box_table
from scoring.tasks.native import ParsedSolution, SolutionContext


def read_coco_solution(file: InputFile, context: SolutionContext) -> ParsedSolution:
    """The file's categories and images are public. A further key of its images may be a slice."""
    image_ids, images, names, columns = coco.read_annotations(file)
    has_numeric_ids = not any(isinstance(image["id"], str) for image in images)
    if has_numeric_ids:
        cells = columns.image_ids.cells.str.strip_suffix(".0")
        columns = columns._replace(image_ids=coco.ItemColumn(file.name, cells, "annotations"))
    targets = _collect_targets(image_ids, columns, list(names), has_numeric_ids)
    inputs = [
        pl.Series(key, [image.get(key) for image in images], dtype, strict=False)
        for key, dtype in coco.IMAGE_FIELDS.items()
    ]
    annotations: dict[str, Column] = {}
    for key in context.annotation_names:
        values = [image.get(key) for image in images]
        if any(value is not None for value in values):
            cells = pl.Series(["" if value is None else str(value) for value in values])
            annotations[key] = coco.ItemColumn(file.name, cells, "images")
    facts = {"categories": list(names), "category_names": list(map(list, names.items()))}
    return ParsedSolution(targets, image_ids, pl.DataFrame(inputs), facts, annotations)


def read_image_attributes(file: InputFile, id_column: str) -> pl.DataFrame:
    """The id and the further scalar keys of each COCO image, as text."""
    image_ids, images, _, _ = coco.read_annotations(file)
    columns = [image_ids.cells.alias(id_column)]
    for key in dict.fromkeys(key for image in images for key in image):
        values = [image.get(key) for image in images]
        is_scalar = not any(isinstance(value, list | dict) for value in values)
        if is_scalar and key not in ("", "id", id_column, *coco.IMAGE_FIELDS):
            cells = [None if value is None else str(value) for value in values]
            columns.append(pl.Series(key, cells, pl.String))
    return pl.DataFrame(columns)


def read_table_solution(table: KeyedTable, context: SolutionContext) -> ParsedSolution:
    """Only `options.categories` are public: which ones the boxes have is secret."""
    image_ids, categories = RowGroups(table.ids).ids, context.options.categories
    if categories is not None:
        categories = boxes.normalize_categories(pl.Series(categories)).to_list()
    columns = read_box_table(table, has_scores=False)
    return ParsedSolution(
        _collect_targets(image_ids, columns, categories, has_numeric_ids=True),
        image_ids,
        facts={"categories": categories},
        annotations=table.read_annotations(),
    )


def _collect_targets(
    image_ids: Column,
    columns: boxes.BoxColumns,
    categories: list[str] | None,
    has_numeric_ids: bool,
) -> pl.DataFrame:
    """`sort_key` orders equal scores across images, as pycocotools does: by image id."""
    ids, groups = image_ids.cells, RowGroups(columns.image_ids)
    is_unknown = ~columns.image_ids.cells.is_in(ids.implode()).to_numpy()
    columns.image_ids.refuse(is_unknown, "This image is unknown. Add it to `images`.")
    lists = groups.collect(boxes.parse_true_boxes(columns, categories))
    boxes.check_box_counts(lists, groups.ids)
    annotated = pl.DataFrame({"id": groups.ids.cells, "target": lists})
    joined = ids.to_frame("id").join(annotated, "id", "left", maintain_order="left")
    numbers = ids.str.replace(r"\.0+$", "").cast(pl.Int64, strict=False)
    sort_keys = numbers if has_numeric_ids and not numbers.has_nulls() else ids
    empty = pl.Series([[]], dtype=lists.dtype)
    return joined.select(pl.col("target").fill_null(empty), sort_key=sort_keys)
