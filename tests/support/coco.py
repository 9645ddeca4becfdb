"""COCO documents, and their scores by pycocotools."""

import copy
import io
import json
from contextlib import redirect_stdout

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.support.table_entries import make_source

METRIC_NAMES = ["ap", "ap50", "ap75"]


def make_annotations(image_ids, category_ids, boxes):
    """A box is an image id, a category id, a bbox and `iscrowd`."""
    return {
        "images": [{"id": each} for each in image_ids],
        "categories": [{"id": each} for each in category_ids],
        "annotations": [
            {"id": number, "image_id": image, "category_id": category, "bbox": list(bbox)}
            | {"area": bbox[2] * bbox[3], "iscrowd": is_crowd}
            for number, (image, category, bbox, is_crowd) in enumerate(boxes, 1)
        ],
    }


def make_results(boxes):
    """A box is an image id, a category id, a bbox and a score."""
    return [
        {"image_id": image, "category_id": category, "bbox": list(bbox), "score": score}
        for image, category, bbox, score in boxes
    ]


def make_coco_source(annotations, **keys):
    content = annotations if isinstance(annotations, str | bytes) else json.dumps(annotations)
    return make_source("detection", METRIC_NAMES, content, suffix="json", **keys)


def load_ground_truth(annotations):
    truth = COCO()
    truth.dataset = annotations
    truth.createIndex()
    return truth


def run_pycocotools(truth, results, *, has_all_areas=True):
    """`has_all_areas=False` skips the area ranges that the three metrics do not need."""
    evaluation = COCOeval(truth, truth.loadRes(results) if results else COCO(), "bbox")
    if not has_all_areas:
        evaluation.params.areaRng = evaluation.params.areaRng[:1]
    evaluation.evaluate()
    evaluation.accumulate()
    precisions = evaluation.eval["precision"][..., 0, -1]  # all areas, and 100 detections
    by_name = dict(zip(METRIC_NAMES, (precisions, precisions[0], precisions[5]), strict=True))
    return {name: p[p > -1].mean() for name, p in by_name.items() if (p > -1).any()}


def score_with_pycocotools(annotations, results):
    with redirect_stdout(io.StringIO()):
        truth = load_ground_truth(copy.deepcopy(annotations))
        return run_pycocotools(truth, copy.deepcopy(results), has_all_areas=False)
