"""COCO files and tables of boxes: equivalent forms, errors, limits and written files."""

import gzip
import io
import json
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest

from client.errors import InputError
from scoring.entries import make_sample, write_predictions, write_sample, write_targets
from scoring.tasks import TASKS
from tests.support.coco import (
    METRIC_NAMES,
    make_annotations,
    make_coco_source,
    make_results,
    score_with_pycocotools,
)
from tests.support.table_entries import get_rejection, make_source, score_upload

TASK = TASKS["detection"]
BOX = [1, 2, 10, 20]
ANNOTATIONS = make_annotations(
    [10, 9, 11], [1, 2, 3], [(9, 1, BOX, 0), (10, 2, BOX, 0), (10, 1, [0, 0, 50, 50], 1)]
)
RESULTS = make_results(
    [(10, 1, BOX, 0.9), (11, 1, BOX, 0.5), (9, 1, [1, 2, 10, 16.5], 0.5), (10, 2, BOX, 0.25)]
)
TEXT = json.dumps(RESULTS)
SOLUTION_TABLE = """image_id,category_id,x,y,width,height,iscrowd
10,2,1,2,10,20,0
9,1,1,2,10,20,
11,,,,,,
10,1,0,0,50,50,1
"""
TABLE = pl.DataFrame(RESULTS, strict=False).with_columns(
    pl.col("bbox").list.to_struct(fields=["x", "y", "width", "height"])
)
TABLE = TABLE.unnest("bbox")
CORNERS = TABLE.select(
    "image_id",
    label="category_id",
    width=640,
    height=480,
    xmin="x",
    ymin="y",
    xmax=pl.col("x") + pl.col("width"),
    ymax=pl.col("y") + pl.col("height"),
    confidence="score",
)


@pytest.fixture(scope="module")
def source():
    return make_coco_source(ANNOTATIONS)


@pytest.fixture(scope="module")
def expected():
    return {"test": pytest.approx(score_with_pycocotools(ANNOTATIONS, RESULTS))}


def change_result(**fields):
    return json.dumps([*RESULTS[:2], RESULTS[2] | fields])


def write_parquet(frame):
    content = io.BytesIO()
    frame.write_parquet(content)
    return content.getvalue()


ENTRIES = {
    "indented.json": json.dumps(RESULTS, indent=2).replace("\n", "\r\n"),
    "leading-commas.json": TEXT.replace("}, ", "}\n, "),
    "utf16.json": TEXT.encode("utf-16"),
    "bom.json": TEXT.encode("utf-8-sig"),
    "compressed.json.gz": gzip.compress(TEXT.encode()),
    "floats.json": TEXT.replace(', "category_id": 1', '.0, "category_id": 1.0'),
    "strings.json": json.dumps([e | {"image_id": str(e["image_id"])} for e in RESULTS]),
    "extra.json": json.dumps([e | {"notes": [{"a": '"]},\\' + "[" * 40}, {}]} for e in RESULTS]),
    "lines.jsonl": "\n".join(map(json.dumps, RESULTS)),
    "lines.json": "\n".join(map(json.dumps, RESULTS)),
    "sizes.csv": TABLE.write_csv() + "11,,,,,,\n",
    "corners.tsv": CORNERS.write_csv(separator="\t"),
    "lists.csv": pl.DataFrame([e | {"bbox": str(e["bbox"])} for e in RESULTS]).write_csv(),
    "sizes.parquet": write_parquet(TABLE),
    "lists.parquet": write_parquet(pl.DataFrame(RESULTS, strict=False)),
}


@pytest.mark.parametrize("name", ENTRIES)
def test_equivalent_entries_get_the_same_scores(source, expected, name):
    assert score_upload(source, ENTRIES[name], name) == expected


@pytest.mark.parametrize("block_bytes", [1, 7, 100])
def test_block_size_changes_neither_scores_nor_errors(source, expected, block_bytes):
    invalid = [ENTRIES["indented.json"].replace("16.5", "16.5.1"), change_result(score=None)]
    messages = [get_rejection(source, text, "a.json") for text in invalid]
    with patch("scoring.tasks.detection.json_documents.BLOCK_BYTES", block_bytes):
        assert score_upload(source, ENTRIES["extra.json"], "a.json") == expected
        assert [get_rejection(source, text, "a.json") for text in invalid] == messages
    assert messages[0].startswith("a.json, line 31: This is not valid JSON")


@pytest.mark.parametrize(
    ("name", "text"), [("a.json", "[]"), ("a.json", " [\n]\n"), ("a.csv", TABLE[:0].write_csv())]
)
def test_entry_without_boxes_scores_zero(source, name, text):
    assert score_upload(source, text, name) == {"test": dict.fromkeys(METRIC_NAMES, 0)}


JSON_ERRORS = {
    "1 image id is unknown: '12'": change_result(image_id=12),
    "Item 3: Found '0'. This category is unknown. Write one of '1', '2', '3'.": change_result(
        category_id=0
    ),
    "Item 3: Found '-4.0'. The height is negative.": change_result(bbox=[1, 2, 3, -4]),
    "Item 3: Found 'nan'. Write the box's y as a finite": change_result(bbox=[1, np.nan, 3, 4]),
    "Item 3: Found '1e+300'. Write the box's width": change_result(bbox=[1, 2, 1e300, 4]),
    "Item 3: Found 'inf'. Write the score as a finite number": change_result(score=np.inf),
    "Item 3: Found 'high' as `score`.": change_result(score="high"),
    "Item 3: Found '[1, 2, 3]' as `bbox`.": change_result(bbox=[1, 2, 3]),
    "Item 1: The key 'score' is missing.": TEXT.replace("score", "conf"),
    "Item 1: Found '[1, 2]'. Write a JSON list of objects": "[[1, 2]]",
    "It may be truncated.": TEXT[:-30],
    "a comma without an item at column": TEXT[:-1] + ",]",
    "trailing characters": TEXT + TEXT,
    "This is a JSON object. Write a JSON list": json.dumps(ANNOTATIONS),
    "nested more than 32 levels": "[" * 100_000,
    "An item is larger than 4 MB": change_result(mask="0" * 5_000_000),
    "This file is neither COCO results nor a table": "1 0.5 0.5 0.1 0.1 0.9\n",
    "This image has over 10,000 boxes": json.dumps(RESULTS[:1] * 10_001),
}


@pytest.mark.parametrize("message", JSON_ERRORS)
def test_error_names_its_cause_in_json(source, message):
    assert message in get_rejection(source, JSON_ERRORS[message], "a.json")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.drop("score"), "line 1: A column is missing: 'score'"),
        (TABLE.with_columns(width=-1), "line 2: Found '-1'. The width is negative."),
        (CORNERS.with_columns(ymax=1), "line 2: Found '1'. The height is negative."),
        (TABLE.with_columns(category_id=None), "line 2: Found an empty cell. This category"),
        (TABLE.with_columns(bbox=pl.lit("[1, 2, 3]")), "line 2: Found '[1, 2, 3]'. Write `bbox`"),
    ],
)
def test_error_names_its_line_in_a_table(source, table, message):
    assert message in get_rejection(source, table)


def test_box_count_of_a_file_is_limited(source):
    with patch("scoring.tasks.detection.task.MAX_BOXES", 5000):
        message = get_rejection(source, json.dumps(RESULTS * 1251), "a.json")
    assert "This file may have at most 5,000 boxes." in message


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        (RESULTS, "This is a JSON list, as results are."),
        ({"images": [], "annotations": []}, "The key 'categories' is missing."),
        (make_annotations([], [1], []), "`images` or `categories` is empty."),
        (make_annotations([1, 1], [1], []), "Item 2 of `images`: Found '1'. This id is repeated."),
        (make_annotations([1], [1], [(2, 1, BOX, 0)]), "Found '2'. This image is unknown."),
        (make_annotations([1], [1], [(1, 2, BOX, 0)]), "Found '2'. This category is unknown."),
        (make_annotations([1], [1], [(1, 1, BOX, 2)]), "of `annotations`: Found '2' as `iscrowd`"),
        (make_annotations([1], [1], [(1, 1, [0, 0, -1, 1], 0)]), "The width is negative."),
        (make_annotations([1], [1], [(1, 1, [0, 0, 1e6, 1e6], 0)]), "area is at most"),
    ],
)
def test_invalid_annotations_are_rejected(annotations, message):
    with pytest.raises(InputError) as caught:
        make_coco_source(annotations)
    assert message in str(caught.value)


def test_annotations_may_have_floats_as_ids(expected):
    annotations = json.loads(json.dumps(ANNOTATIONS), parse_int=float)
    assert score_upload(make_coco_source(annotations), TEXT, "a.json") == expected


def test_table_solution_keeps_its_categories_secret_unless_options_list_them(expected):
    entry = change_result(category_id=7)
    source = make_source("detection", METRIC_NAMES, SOLUTION_TABLE)
    assert score_upload(source, TEXT, "a.json") == expected
    assert score_upload(source, entry, "a.json")["test"]["ap"] == 0
    assert source.get_schema().options == {"categories": None}

    listed = make_source("detection", METRIC_NAMES, SOLUTION_TABLE, options={"categories": [1, 2]})
    assert "This category is unknown" in get_rejection(listed, entry, "a.json")


def test_categories_that_differ_in_letter_case_are_distinct():
    header = "image_id,label,x,y,w,h"
    source = make_source("detection", ["ap"], f"{header}\na.png,q,0,0,5,5\nb.png,Q,0,0,5,5\n")
    entry = f"{header},score\na.png,q,0,0,5,5,1\nb.png,q,0,0,5,5,0.5\n"
    assert score_upload(source, entry) == {"test": {"ap": 0.5}}


def test_image_list_has_public_keys_only_and_other_keys_can_be_slices():
    images = [
        {"id": i, "file_name": f"{i}.jpg", "width": 64, "height": 48, "Usage": usage, "site": site}
        for i, usage, site in [(10, "Public", "a"), (9, "Private", "b"), (11, "Private", "c")]
    ]
    categories = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
    annotations = ANNOTATIONS | {"images": images, "categories": categories}
    source = make_coco_source(annotations, split_column="Usage", slice_columns=["site"])
    assert source.get_targets("test")["slices"].to_list() == [{"site": "b"}, {"site": "c"}]
    assert json.loads(TASK.write_public_files(source.get_schema())["images.json"]) == {
        "images": [
            {"id": i, "file_name": f"{i}.jpg", "width": 64, "height": 48} for i in (9, 10, 11)
        ],
        "categories": categories,
        "annotations": [],
    }


@pytest.mark.parametrize("is_table", [False, True])
def test_written_files_are_read_back(source, is_table):
    source = make_source("detection", METRIC_NAMES, SOLUTION_TABLE) if is_table else source
    schema, targets = source.get_schema(), source.get_targets("test")
    suffix, content = write_targets(schema, "test", targets)
    reread = make_source("detection", METRIC_NAMES, content, suffix=suffix)
    assert reread.get_targets("test").equals(targets)

    perfect = TASK.make_perfect_predictions(targets, schema)
    assert perfect.schema == make_sample(schema, "test", np.random.default_rng(0)).schema
    scores = score_upload(source, write_predictions(schema, "test", perfect), "a.json")
    assert scores == {"test": dict.fromkeys(METRIC_NAMES, 1)}
    sample = write_sample(schema, "test")
    expected = score_with_pycocotools(ANNOTATIONS, json.loads(sample))
    assert score_upload(source, sample, "a.json")["test"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("head", "rating"),
    [
        (json.dumps(ANNOTATIONS)[:40], 1),
        (SOLUTION_TABLE, 1),
        (TEXT, 0),
        (TABLE.write_csv(), 0),
        ("image_id,label,width,height\n1,cat,3,4\n", 0),
        ('{"id": 1, "images": ["a.png"], "label": 1}\n{"id": 2, "images": [], "label": 0}\n', 0),
        ("", 0),
    ],
)
def test_only_ground_truth_is_rated_as_a_solution(head, rating):
    assert TASK.rate_solution("upload", head) == rating


@pytest.mark.parametrize(
    ("bbox", "message"),
    [
        ([0.5, 0.6, 0.2, 0.3], "These boxes are fractions of the image."),
        ([320, 288, 448, 432], "These boxes look like corners."),
    ],
)
def test_boxes_of_another_convention_are_rejected(bbox, message):
    pixels, image_ids = [320, 288, 128, 144], range(20)
    annotations = make_annotations(image_ids, [1], [(i, 1, pixels, 0) for i in image_ids])
    annotations["images"] = [{"id": i, "width": 640, "height": 480} for i in image_ids]
    source = make_coco_source(annotations)
    valid, invalid = (
        json.dumps(make_results([(i, 1, box, 0.5) for i in image_ids])) for box in (pixels, bbox)
    )
    assert score_upload(source, valid, "a.json")["test"]["ap"] == 1
    assert message in get_rejection(source, invalid, "a.json")
