"""From a results file to AP, beside pycocotools: `python -m benchmarks.detection [COCO_DIRECTORY]`.

Both start with the ground truth loaded. COCO_DIRECTORY holds an annotations file and a results
file; larger inputs repeat their images under new ids. `--dense` scores a synthetic entry of 100
boxes an image instead, as real detectors write. `--one-area` omits pycocotools' AP of small,
medium and large boxes, which heldout does not compute.
"""

import argparse
import io
import json
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import polars as pl

from scoring.metrics import get_metrics
from scoring.statistics.resampling import ROUNDS, draw_weights
from scoring.tasks.detection import coco
from tests.support.coco import load_ground_truth, make_coco_source, run_pycocotools
from tests.support.populations_detection import draw_images
from tests.support.table_entries import parse_upload, score_upload

COPY_COUNTS = (1, 10, 50)
DENSE_IMAGE_COUNT, DENSE_CATEGORY_COUNT = 5000, 80


def measure_call[T](action: Callable[[], T], repeat_count: int = 1) -> tuple[T, float, float]:
    """The result, and the least CPU seconds and wall seconds."""
    times = []
    for _ in range(repeat_count):
        cpu_start, wall_start = time.process_time(), time.perf_counter()
        result = action()
        times.append((time.process_time() - cpu_start, time.perf_counter() - wall_start))
    return result, *np.min(times, axis=0)


def repeat_images(annotations: dict, results: list, copy_count: int) -> tuple[bytes, bytes]:
    """Scores differ between the copies, so that they do not all tie."""
    step, rng = 1 + max(image["id"] for image in annotations["images"]), np.random.default_rng(0)

    def repeat_items(items: list[dict], key: str) -> list[dict]:
        return [e | {key: e[key] + copy * step} for copy in range(copy_count) for e in items]

    boxes = repeat_items(annotations["annotations"], "image_id")
    annotations = annotations | {
        "images": repeat_items(annotations["images"], "id"),
        "annotations": [box | {"id": number} for number, box in enumerate(boxes, 1)],
    }
    repeated = repeat_items(results, "image_id")
    for result in repeated[len(results) :]:
        result["score"] = round(result["score"] * rng.uniform(0.9, 1), 5)
    return json.dumps(annotations).encode(), json.dumps(repeated).encode()


def make_dense_files() -> tuple[bytes, bytes]:
    rng = np.random.default_rng(0)
    rows = draw_images(DENSE_IMAGE_COUNT, rng, category_count=DENSE_CATEGORY_COUNT, false_count=95)
    images = pl.DataFrame({"id": rows["sort_key"]})
    categories = dict.fromkeys(map(str, range(1, DENSE_CATEGORY_COUNT + 1)), "")
    annotations = coco.write_annotations(images, categories, rows["target"])
    return annotations, coco.write_results(rows["prediction"], images["id"])


def compare_scorers(annotations: bytes, results: bytes, has_all_areas: bool) -> None:
    source = make_coco_source(annotations)
    values, cpu, wall = measure_call(lambda: score_upload(source, results, "results.json"), 3)
    with redirect_stdout(io.StringIO()):
        truth = load_ground_truth(json.loads(annotations))
        expected, reference_cpu, reference_wall = measure_call(
            lambda: run_pycocotools(truth, json.loads(results), has_all_areas=has_all_areas)
        )
    if max(abs(values["test"][name] - value) for name, value in expected.items()) > 1e-10:
        raise SystemExit(f"Got {values['test']}, and pycocotools gives {expected}.")
    print(
        f"{len(truth.imgs):,} images, {results.count(b'bbox'):,} boxes, AP {expected['ap']:.6f}: "
        f"{cpu:.3f} s CPU, {wall:.3f} s wall; "
        f"pycocotools {reference_cpu:.2f} s CPU, {reference_wall:.2f} s wall; "
        f"{reference_cpu / cpu:.1f} times faster by CPU, {reference_wall / wall:.1f} by wall",
        flush=True,
    )


def time_bootstrap(annotations: bytes, results: bytes) -> None:
    source = make_coco_source(annotations)
    [predictions] = parse_upload(source, results, "results.json")[1].predictions.values()
    targets = source.get_targets("test")
    weights, metrics = draw_weights(targets, ""), get_metrics("detection").values()
    _, cpu, wall = measure_call(
        lambda: [metric.resample(targets, [(predictions, None)], weights) for metric in metrics]
    )
    print(f"  {ROUNDS:,} rounds of all metrics: {cpu:.2f} s CPU, {wall:.2f} s wall", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "directory", nargs="?", type=Path, default=Path("../shared/cases/real/coco")
    )
    parser.add_argument("--dense", action="store_true")
    parser.add_argument("--one-area", action="store_true")
    options = parser.parse_args()
    if options.dense:
        cases = [make_dense_files()]
    else:
        documents = [json.loads(path.read_bytes()) for path in options.directory.glob("*.json")]
        annotations, results = sorted(documents, key=lambda each: isinstance(each, list))
        cases = [repeat_images(annotations, results, count) for count in COPY_COUNTS]
    for files in cases:
        compare_scorers(*files, has_all_areas=not options.one_area)
        time_bootstrap(*files)


if __name__ == "__main__":
    main()
