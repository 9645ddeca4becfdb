"""COCO's JSON files: annotations, results, and the image list that is published."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

import numpy as np
import polars as pl
from pydantic import ConfigDict, FailFast, Field, TypeAdapter, with_config

from client.errors import FileError, Problem
from client.formats.text import quote_text
from scoring.column import Column
from scoring.tables import InputFile, TableLimits
from scoring.tasks.detection.boxes import BoxColumns, normalize_categories
from scoring.tasks.detection.json_documents import describe_item, iter_item_batches, parse_document
from scoring.tasks.detection.matching import COORDINATES, flatten_boxes

RESULT_EXAMPLE = '{"image_id": 42, "category_id": 1, "bbox": [x, y, width, height], "score": 0.9}'
RESULTS_ADVICE = f"Write a JSON list of objects such as {RESULT_EXAMPLE}."
ANNOTATIONS_ADVICE = (
    "COCO annotations have the lists `images` and `categories`, whose items have an `id`, and "
    "`annotations`, whose items have `image_id`, `category_id` and `bbox`: [x, y, width, height]."
)
IMAGE_FIELDS = {"file_name": pl.String, "width": pl.Int64, "height": pl.Int64}  # public
JSON_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")

type Id = Annotated[str, Field(coerce_numbers_to_str=True, max_length=1000)]
type Size = Annotated[float, Field(ge=0, lt=2**53)]


class Box(TypedDict):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]


class Result(Box):
    score: float


class Annotation(Box):
    iscrowd: NotRequired[bool | None]


@with_config(ConfigDict(extra="allow"))
class Image(TypedDict):
    id: int | str
    file_name: NotRequired[Id | None]
    width: NotRequired[Size | None]
    height: NotRequired[Size | None]


class Category(TypedDict):
    id: Id
    name: NotRequired[Id | None]


class Annotations(TypedDict):
    images: Annotated[list[Image], FailFast()]
    categories: Annotated[list[Category], FailFast()]
    annotations: Annotated[list[Annotation], FailFast()]


class ItemColumn(Column):
    """The values of one key in a JSON list, as text or numbers. Its lines are all 0."""

    def __init__(
        self, file: str, cells: pl.Series, key: str = "", indices: np.ndarray | None = None
    ) -> None:
        """`key` names the list, and `indices` are those of the items in it."""
        super().__init__(file, cells, np.broadcast_to(np.int32(0), len(cells)))
        self._key = key
        self._indices = np.arange(len(cells), dtype=np.int32) if indices is None else indices

    def __getitem__(self, rows: slice | np.ndarray) -> Column:
        return ItemColumn(self.file, self.cells[rows], self._key, self._indices[rows])

    def make_problem(self, row: int | np.integer, advice: str) -> Problem:
        item = describe_item(int(self._indices[row]) + 1, self._key)
        return Problem(f"{item}Found {quote_text(str(self.cells[int(row)]))}. {advice}", self.file)


class CocoSolution(NamedTuple):
    image_ids: Column
    images: Sequence[Mapping[str, Any]]
    categories: dict[str, str]
    """Names by id."""
    boxes: BoxColumns


def read_results(file: InputFile, limits: TableLimits) -> BoxColumns:
    """`file` is UTF-8, and starts with `[`."""
    adapter: TypeAdapter[list[Result]] = TypeAdapter(Annotated[list[Result], FailFast()])
    frames, box_count = [], 0
    for results in iter_item_batches(file, adapter, RESULTS_ADVICE):
        if (box_count := box_count + len(results)) > limits.max_rows:
            message = f"This file may have at most {limits.max_rows:,} boxes. {limits.advice}"
            raise FileError(file.name, message)
        scores = pl.Series([result["score"] for result in results], dtype=pl.Float64)
        frames.append(_tabulate_boxes(results).with_columns(score=scores))
    return _build_columns(pl.concat(frames, rechunk=True), file.name)


def read_annotations(file: InputFile) -> CocoSolution:
    document = parse_document(file, TypeAdapter(Annotations), ANNOTATIONS_ADVICE)
    if not document["images"] or not document["categories"]:
        raise FileError(file.name, f"`images` or `categories` is empty. {ANNOTATIONS_ADVICE}")
    ids = pl.Series([str(image["id"]) for image in document["images"]], dtype=pl.String)
    categories = pl.Series([each["id"] for each in document["categories"]], dtype=pl.String)
    categories = normalize_categories(categories)
    for key, cells in {"images": ids, "categories": categories}.items():
        is_repeated = ~cells.is_first_distinct().to_numpy()
        ItemColumn(file.name, cells, key).refuse(is_repeated, "This id is repeated. Keep one.")
    names = [each.get("name") or "" for each in document["categories"]]
    flags = [str(int(each.get("iscrowd") or 0)) for each in document["annotations"]]
    boxes = _tabulate_boxes(document["annotations"])
    boxes = boxes.with_columns(iscrowd=pl.Series(flags, dtype=pl.String))
    return CocoSolution(
        ItemColumn(file.name, ids, "images"),
        document["images"],
        dict(zip(categories, names, strict=True)),
        _build_columns(boxes, file.name, "annotations"),
    )


def write_results(predictions: pl.Series, image_ids: pl.Series) -> bytes:
    return _format_list(_list_boxes(predictions, image_ids)).encode() + b"\n"


def write_annotations(
    images: pl.DataFrame, categories: Mapping[str, str], targets: pl.Series | None = None
) -> bytes:
    """`images` has `id`, and any of `IMAGE_FIELDS`. Without `targets`, no box is written."""
    boxes = [] if targets is None else _list_boxes(targets, images["id"])
    for number, box in enumerate(boxes, 1):
        area = box["bbox"][2] * box["bbox"][3]
        box.update(id=number, area=area, iscrowd=int(box.pop("is_crowd")))
    lists = {
        "images": [
            {key: value for key, value in image.items() if value is not None}
            | {"id": _format_id(str(image["id"]))}
            for image in images.iter_rows(named=True)
        ],
        "categories": [
            {"id": _format_id(category), "name": name or category}
            for category, name in categories.items()
        ],
        "annotations": boxes,
    }
    members = (f'"{key}": {_format_list(items)}' for key, items in lists.items())
    return ("{\n" + ",\n".join(members) + "\n}\n").encode()


def _tabulate_boxes(boxes: Sequence[Box]) -> pl.DataFrame:
    ids = {
        "image_id": [box["image_id"] for box in boxes],
        "category_id": [box["category_id"] for box in boxes],
    }
    numbers = np.array([value for box in boxes for value in box["bbox"]], np.float64)
    coordinates = pl.DataFrame(numbers.reshape(-1, 4), list(COORDINATES), orient="row")
    return pl.DataFrame(ids, dict.fromkeys(ids, pl.String)).hstack(coordinates)


def _build_columns(boxes: pl.DataFrame, file: str, key: str = "") -> BoxColumns:
    image_ids, categories, *coordinates, values = (ItemColumn(file, each, key) for each in boxes)
    return BoxColumns(image_ids, categories, coordinates, values)


def _list_boxes(lists: pl.Series, image_ids: pl.Series) -> list[dict[str, Any]]:
    ids = [_format_id(str(image_id)) for image_id in image_ids]
    return [
        {
            "image_id": ids[box.pop("row")],
            "category_id": _format_id(box.pop("category")),
            "bbox": [box.pop(name) for name in COORDINATES],
            **box,
        }
        for box in flatten_boxes(lists).iter_rows(named=True)
    ]


def _format_id(text: str) -> int | str:
    return int(text) if JSON_INTEGER.fullmatch(text) else text


def _format_list(items: Sequence[Mapping[str, Any]]) -> str:
    """An item a line."""
    return "[\n" + ",\n".join(map(json.dumps, items)) + "\n]" if items else "[]"
