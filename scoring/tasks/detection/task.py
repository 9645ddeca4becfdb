"""The `detection` task type."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from pydantic import Field

from client.errors import FileError
from client.formats.text import decode_text
from scoring.decompression import MB
from scoring.tables import InputFile, TableLimits
from scoring.tables.column_names import ColumnNames
from scoring.tables.keyed import RowGroups, open_keyed_table
from scoring.tables.parquet import is_parquet
from scoring.tasks.base import TaskOptions
from scoring.tasks.detection import boxes, coco, tables
from scoring.tasks.detection.json_documents import encode_as_utf8
from scoring.tasks.detection.label_errors import correct_box, find_suspected_boxes
from scoring.tasks.detection.matching import COORDINATES, MAX_DETECTIONS
from scoring.tasks.detection.solutions import (
    read_coco_solution,
    read_image_attributes,
    read_table_solution,
)
from scoring.tasks.labels import Label, format_code, format_code_list
from scoring.tasks.native import NativeTask, ParsedPredictions, ParsedSolution, SolutionContext
from scoring.tasks.reference_methods import PublicData

if TYPE_CHECKING:
    from scoring.entries.schema import PredictionSchema

EXTRA_BOXES, BOXES_PER_IMAGE, MAX_BOXES = 100_000, 500, 5_000_000
BYTES_PER_BOX, MAX_BYTES = 256, 768 * MB
CELLS_PER_BOX = 12
HEAD_BYTES = 2**16
SAMPLE_IMAGE_SIDE = 100  # where an image's size is not public

_COCO_LIST = re.compile(r'"(images|annotations|categories)"\s*:\s*\[\s*\{')


class DetectionOptions(TaskOptions):
    categories: list[Label] | None = Field(
        default=None,
        min_length=1,
        title="Categories",
        description=(
            "For a ground truth in a table: the categories that a submission may use. "
            "COCO annotations list their own."
        ),
    )


class Detection(NativeTask):
    name = "detection"
    title = "Object detection"
    solution_format = "COCO annotations, or a table with a row for each box"
    default_metrics = ("ap", "ap50", "ap75")
    Options = DetectionOptions
    row_nouns = ("image", "images")
    public_file_description = "The ids of the images and categories"
    suffix = "json"
    default_id_column = "image_id"
    allows_omitted_ids = True

    def rate_solution(self, name: str, head: str) -> float:
        if _detect_json_type(head, self.default_id_column) == "{":
            return float(bool(_COCO_LIST.search(head)))
        first_line = head.lstrip().partition("\n")[0]
        names = ColumnNames(name, 1, re.findall(r"\w+", first_line))
        has_boxes = tables.find_box_layout(names) and any(map(names.has_name, tables.CATEGORY))
        is_solution = names.has_name("image_id") and not any(map(names.has_name, tables.SCORE))
        return float(bool(has_boxes and is_solution))

    def read_solution(self, files: Sequence[InputFile], context: SolutionContext) -> ParsedSolution:
        [file] = files
        json_type = _detect_json_type(_decode_head(file.content), context.id_column)
        if json_type == "[":
            message = f"This is a JSON list, as results are. {coco.ANNOTATIONS_ADVICE}"
            raise FileError(file.name, message)
        if json_type == "{":
            if context.options.categories is not None:
                message = "COCO annotations list their own categories. Remove `options.categories`."
                raise FileError(file.name, message)
            return read_coco_solution(encode_as_utf8(file), context)
        table = open_keyed_table(file, context.id_column, context.limits, context.annotation_names)
        if table is None:
            raise _make_format_error(file, "COCO annotations", context.id_column, tables.ADVICE)
        return read_table_solution(table, context)

    def read_attributes(self, file: InputFile, id_column: str) -> pl.DataFrame | None:
        is_coco = _detect_json_type(_decode_head(file.content), id_column) == "{"
        return read_image_attributes(encode_as_utf8(file), id_column) if is_coco else None

    def read_predictions(self, file: InputFile, schema: PredictionSchema) -> ParsedPredictions:
        id_column, limits = schema.id_column or self.default_id_column, self.get_limits(schema)
        json_type = _detect_json_type(_decode_head(file.content), id_column)
        if json_type == "{":
            raise FileError(file.name, f"This is a JSON object. {coco.RESULTS_ADVICE}")
        if json_type == "[":
            columns = coco.read_results(encode_as_utf8(file), limits)
        elif table := open_keyed_table(file, id_column, limits):
            columns = tables.read_box_table(table, has_scores=True)
        else:
            raise _make_format_error(file, "COCO results", id_column, coco.RESULTS_ADVICE)
        groups = RowGroups(columns.image_ids)
        lists = groups.collect(boxes.parse_detections(columns, schema.options["categories"]))
        boxes.check_box_counts(lists, groups.ids)
        return ParsedPredictions(lists.to_frame("prediction"), groups.ids)

    def finish_predictions(
        self, predictions: pl.DataFrame, inputs: pl.DataFrame, schema: PredictionSchema, file: str
    ) -> pl.DataFrame:
        boxes.check_box_convention(predictions["prediction"], inputs, file)
        return predictions

    def get_limits(self, schema: PredictionSchema) -> TableLimits:
        box_count = min(EXTRA_BOXES + BOXES_PER_IMAGE * sum(schema.rows.values()), MAX_BOXES)
        advice = "Keep each image's boxes of the highest scores, and remove unused keys or columns."
        byte_count = min(BYTES_PER_BOX * box_count // MB * MB, MAX_BYTES)
        return TableLimits(byte_count, box_count, CELLS_PER_BOX * box_count, advice)

    def make_random_predictions(
        self, inputs: pl.DataFrame, schema: PredictionSchema, rng: np.random.Generator
    ) -> pl.DataFrame:
        """One box inside each image."""
        categories = pl.Series(schema.options["categories"] or ["1"])
        fields = {"category": categories.gather(rng.integers(len(categories), size=len(inputs)))}
        for name, side in zip(COORDINATES, ("width", "height") * 2, strict=True):
            sides = inputs.get_column(side, default=pl.Series([None], dtype=pl.Int64))
            values = rng.random(len(inputs)) * sides.fill_null(SAMPLE_IMAGE_SIDE).to_numpy() / 2
            fields[name] = pl.Series(values.round(1))
        fields["score"] = pl.Series(rng.random(len(inputs)).round(3))
        return pl.DataFrame(fields).select(prediction=pl.concat_list(pl.struct(pl.all())))

    def make_perfect_predictions(
        self, targets: pl.DataFrame, schema: PredictionSchema
    ) -> pl.DataFrame:
        box = pl.element().struct
        detection = pl.struct(box.field("category", *COORDINATES), score=pl.lit(1.0))
        kept = pl.col("target").list.filter(~box.field("is_crowd"))
        return targets.select(prediction=kept.list.eval(detection))

    def write_predictions(
        self, predictions: pl.DataFrame, inputs: pl.DataFrame, schema: PredictionSchema
    ) -> bytes:
        return coco.write_results(predictions["prediction"], inputs["id"])

    def write_targets(
        self, targets: pl.DataFrame, inputs: pl.DataFrame, schema: PredictionSchema
    ) -> bytes:
        if "category_names" not in schema.options:
            return tables.write_box_table(targets["target"], inputs["id"], schema.id_column or "")
        return coco.write_annotations(inputs, _get_category_names(schema), targets["target"])

    def get_solution_suffix(self, schema: PredictionSchema) -> str:
        return "json" if "category_names" in schema.options else "csv"

    def write_public_files(self, schema: PredictionSchema) -> dict[str, bytes]:
        """The images and categories, as COCO annotations without any box."""
        return {
            f"images_{part}.json" if len(schema.rows) > 1 else "images.json": (
                coco.write_annotations(schema.get_inputs(part), _get_category_names(schema))
            )
            for part in schema.rows
        }

    def find_suspected_errors(
        self, targets: pl.DataFrame, entries: Sequence[pl.DataFrame], schema: PredictionSchema
    ) -> pl.DataFrame:
        return find_suspected_boxes(targets, entries)

    def describe_items(self, items: pl.DataFrame, data: PublicData, part: str) -> list[str]:
        """The image's file name and the name of the box's category."""
        names, descriptions = _get_category_names(data.schema), []
        for row in items.iter_rows(named=True):
            category = row["item"].rsplit(maxsplit=len(COORDINATES))[0]
            fields = row.get("file_name"), names.get(category)
            descriptions.append(": ".join(filter(None, fields)))
        return descriptions

    def correct_target(
        self, target: Any, item: str, corrected: str, schema: PredictionSchema
    ) -> Any:
        return correct_box(target, item, corrected)

    def describe_format(self, schema: PredictionSchema) -> str:
        limits, categories = self.get_limits(schema), schema.options["categories"]
        id_column = schema.id_column or self.default_id_column
        columns = format_code_list([id_column, "category_id", *COORDINATES, "score"])
        listed = "The image list in the data has the ids of the images" + (
            " and the categories." if categories else "."
        )
        return (
            "Send COCO results: a JSON list with an object for each box, whose `bbox` is "
            "`[x, y, width, height]` in pixels from the top left corner. Or send a table with a "
            f"row for each box and the columns {columns}. {listed} Leave out an image in which "
            f"you find nothing. The {MAX_DETECTIONS} highest scores of each image and category "
            f"count. An image may have {boxes.MAX_IMAGE_BOXES:,} boxes, and the file "
            f"{limits.max_rows:,} boxes and {limits.max_bytes // MB:,} MB, uncompressed."
        )


def _decode_head(content: bytes) -> str:
    is_binary = is_parquet(content) or content.startswith(b"PK\x03\x04")
    return "" if is_binary else decode_text(content[:HEAD_BYTES])


def _detect_json_type(head: str, id_column: str) -> str | None:
    """The opening bracket, if `head` starts a JSON document. JSON Lines are a table."""
    head = head.lstrip()
    first_line = head.partition("\n")[0].rstrip()
    is_row = first_line[:1] + first_line[-1:] == "{}" and f'"{id_column}"' in first_line
    if is_row and not re.search(r'"(images|annotations)"\s*:', first_line):
        return None
    return head[0] if head.startswith(("[", "{")) else None


def _make_format_error(file: InputFile, expected: str, id_column: str, advice: str) -> FileError:
    found = f"is neither {expected} nor a table with the column {format_code(id_column)}"
    return FileError(
        file.name, f"This file {found if file.content.strip() else 'is empty'}. {advice}"
    )


def _get_category_names(schema: PredictionSchema) -> dict[str, str]:
    names = dict(schema.options.get("category_names", []))
    return {each: names.get(each, "") for each in schema.options["categories"] or []}
