"""AP from uploaded files and under bootstrap weights, against pycocotools."""

import json
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring.metrics import get_metrics
from scoring.metrics.weights import RoundWeights
from scoring.statistics.resampling import draw_weights
from scoring.tasks.detection.bias import RARITY_FACTOR
from tests.support.coco import (
    make_annotations,
    make_coco_source,
    make_results,
    score_with_pycocotools,
)
from tests.support.populations_detection import draw_images
from tests.support.table_entries import parse_upload, score_upload

GENERATORS = st.integers(0, 2**32).map(np.random.default_rng)
IMAGE_IDS = [100, 9, 20, 3, 11]  # their numeric, text and file orders differ
BOX, FAR_BOX = [0, 0, 10, 10], [50, 50, 10, 10]


def draw_documents(rng, *, has_tied_scores=True):
    """Boxes on a coarse grid overlap often, with IoUs that tie or lie on a threshold."""
    unit = rng.choice([1, 0.1])

    def draw_boxes(count, values):
        images, categories = rng.choice(IMAGE_IDS, count), rng.choice(3, count, p=[0.7, 0.2, 0.1])
        sizes = rng.choice([0, 2, 3, 4, 5], (count, 2), p=[0.02, 0.08, 0.2, 0.5, 0.2])
        bboxes = unit * np.hstack([rng.integers(2, size=(count, 2)), sizes])
        columns = images, categories, bboxes, values(count)
        return zip(*(column.tolist() for column in columns), strict=True)

    truth = draw_boxes(rng.integers(30), lambda count: 1 * (rng.random(count) < 0.15))
    draw_scores = (lambda count: rng.integers(-1, 3, count) / 2) if has_tied_scores else rng.random
    results = make_results(draw_boxes(rng.choice([0, 5, 30, 60]), draw_scores))
    return make_annotations(IMAGE_IDS, range(4), truth), results


def assert_equals_pycocotools(annotations, results):
    actual = score_upload(make_coco_source(annotations), json.dumps(results), "results.json")
    assert actual["test"] == pytest.approx(score_with_pycocotools(annotations, results), abs=1e-11)
    return actual["test"]


def check_random_documents(rng):
    with patch("scoring.tasks.detection.matching.BATCH_BOXES", rng.choice([3, 1000])):
        assert_equals_pycocotools(*draw_documents(rng))


@settings(max_examples=15)
@given(rng=GENERATORS)
def test_scores_equal_pycocotools(rng):
    check_random_documents(rng)


@pytest.mark.full_size
@settings(max_examples=300)
@given(rng=GENERATORS)
def test_scores_equal_pycocotools_on_many_documents(rng):
    check_random_documents(rng)


@pytest.mark.parametrize(("false_count", "expected"), [(99, 0.505), (100, 0.5)])
def test_only_100_detections_of_an_image_and_category_count(false_count, expected):
    annotations = make_annotations([1], [1, 2], [(1, 1, BOX, 0), (1, 2, BOX, 0)])
    boxes = [(1, 1, FAR_BOX, 0.5)] * false_count + [(1, 1, BOX, 0.5), (1, 2, BOX, 0.1)]
    assert assert_equals_pycocotools(annotations, make_results(boxes))["ap"] == expected


@pytest.mark.parametrize(("first", "second", "expected"), [(9, 10, 1), ("9", "10", 0.5)])
def test_equal_scores_are_ordered_by_image_id(first, second, expected):
    annotations = make_annotations([second, first], [1], [(first, 1, BOX, 0)])
    results = make_results([(second, 1, BOX, 0.5), (first, 1, BOX, 0.5)])
    assert assert_equals_pycocotools(annotations, results)["ap"] == expected


def test_detections_in_a_crowd_or_above_the_largest_area_are_ignored():
    annotations = make_annotations([1], [1], [(1, 1, [40, 40, 90, 90], 1), (1, 1, BOX, 0)])
    boxes = [(1, 1, FAR_BOX, 0.9), (1, 1, FAR_BOX, 0.8), (1, 1, [0, 0, 2e5, 2e5], 0.7)]
    results = make_results([*boxes, (1, 1, BOX, 0.1)])
    assert assert_equals_pycocotools(annotations, results)["ap"] == 1


def test_score_is_blank_without_true_boxes():
    annotations = make_annotations([1, 2], [1], [(1, 1, BOX, 1)])
    assert assert_equals_pycocotools(annotations, make_results([(2, 1, BOX, 1)])) == {}


@settings(max_examples=8)
@given(rng=GENERATORS)
def test_weighted_rounds_equal_pycocotools_on_repeated_images(rng):
    annotations, results = draw_documents(rng, has_tied_scores=False)
    source = make_coco_source(annotations)
    [predictions] = parse_upload(source, json.dumps(results), "a.json")[1].predictions.values()
    targets, counts = source.get_targets("test"), rng.integers(4, size=(len(IMAGE_IDS), 2))
    weights = RoundWeights(np.arange(len(IMAGE_IDS)), counts.astype(float))
    with patch("scoring.metrics.weights.BATCH_CELLS", rng.choice([1, 1000])):
        [rounds] = get_metrics("detection")["ap"].resample(targets, [(predictions, None)], weights)

    for actual, image_counts in zip(rounds, counts.T, strict=True):
        originals = np.repeat(sorted(IMAGE_IDS), image_counts)

        def copy_boxes(boxes, key, originals=originals):
            return [
                (copy_id, box["category_id"], box["bbox"], box[key])
                for copy_id, original in enumerate(originals)
                for box in boxes
                if box["image_id"] == original
            ]

        truth = copy_boxes(annotations["annotations"], "iscrowd")
        expected = score_with_pycocotools(
            make_annotations(range(len(originals)), range(4), truth),
            make_results(copy_boxes(results, "score")),
        )
        assert actual == pytest.approx(expected.get("ap", np.nan), abs=1e-11, nan_ok=True)


def test_first_order_rounds_follow_exact_rounds():
    rows, metric = draw_images(600, np.random.default_rng(0)), get_metrics("detection")["ap"]
    weights = draw_weights(rows, "", 40)
    exact, approximate = (
        metric.resample(rows, [(rows, None)], replace(weights, allows_approximation=flag))[0]
        for flag in (False, True)
    )
    assert 0 < np.abs(approximate - exact).max() < 0.3 * exact.std()


@pytest.mark.full_size
def test_bias_margin_matches_the_excess_of_small_splits():
    rng, metric = np.random.default_rng(0), get_metrics("detection")["ap50"]
    rows = draw_images(8000, rng, category_count=30, box_count=2, recall=1, separation=0)
    splits = list(rows.iter_slices(500))
    values = [metric.evaluate(split, split) for split in splits]
    margins = [metric.bias_margin(split, split) for split in splits]
    excess = np.mean(values) - metric.evaluate(rows, rows)
    assert 0.02 < excess < np.mean(margins) < 2 * excess


def test_bias_margin_grows_with_rare_categories_and_with_groups():
    boxes = [(image, 1, BOX, 0) for image in range(4)] + [(0, 2, BOX, 0), (1, 3, BOX, 1)]
    source = make_coco_source(make_annotations(range(4), [1, 2, 3], boxes))
    targets, estimate_bias = source.get_targets("test"), get_metrics("detection")["ap"].bias_margin
    [empty] = parse_upload(source, "[]", "a.json")[1].predictions.values()
    assert estimate_bias(targets, empty) == pytest.approx(RARITY_FACTOR * np.mean([1 / 4, 1]) ** 2)
    grouped = targets.with_columns(group=pl.Series(["a", "a", "b", "b"]))
    assert estimate_bias(grouped, empty) == pytest.approx(RARITY_FACTOR * np.mean([1 / 2, 1]) ** 2)
