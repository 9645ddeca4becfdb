"""Each image has one box, whose category and position follow from the variant."""

import json

from tests.support.task_samples import Example, TaskSample


def make_box(image_id: int, variant: int) -> dict:
    bbox = [20 * variant + 0.5, image_id % 50, 16, 12]
    return {"image_id": image_id, "category_id": 1 + variant % 2, "bbox": bbox}


def format_annotations(examples: list[Example]) -> bytes:
    images = [{"id": i, "file_name": f"{i}.jpg", "width": 320, "height": 240} for i, _ in examples]
    categories = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
    boxes = [make_box(*example) for example in examples]
    return json.dumps({"images": images, "categories": categories, "annotations": boxes}).encode()


def format_results(examples: list[Example]) -> bytes:
    return json.dumps([make_box(*example) | {"score": 0.9} for example in examples]).encode()


SAMPLE = TaskSample(
    task="detection",
    metrics=["ap", "ap50"],
    solution_name="instances.json",
    entry_name="results.json",
    format_solution=format_annotations,
    format_entry=format_results,
)
