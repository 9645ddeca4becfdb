"""COCO's greedy matching of detections to true boxes, for all images and IoU thresholds at once."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)  # the same floats as pycocotools
MAX_DETECTIONS = 100  # for each image and category
MAX_AREA = 1e10  # of COCO's area range "all"
BATCH_BOXES = 2**12  # true boxes whose IoUs are computed at once; bounds memory, changes no result
COORDINATES = ("x", "y", "width", "height")


class Matches(NamedTuple):
    """The counted detections, by category and then by descending score, and the true boxes.

    Bit t of a mask stands for `IOU_THRESHOLDS[t]`. Categories are indexed from 0, and each has a
    true box that is not a crowd.
    """

    rows: np.ndarray
    categories: np.ndarray
    matched_masks: np.ndarray
    ignored_masks: np.ndarray
    true_rows: np.ndarray
    true_categories: np.ndarray
    category_count: int
    row_count: int


def flatten_boxes(lists: pl.Series) -> pl.DataFrame:
    """A row for each box, with its fields and the `row` of its image."""
    boxes = lists.to_frame("box").with_row_index("row").filter(pl.col("box").list.len() > 0)
    return boxes.explode("box").unnest("box")


def match_boxes(targets: pl.DataFrame, predictions: pl.DataFrame) -> Matches:
    """Equal scores are ordered by the image's `sort_key`, and then by position in the list."""
    truth = flatten_boxes(targets["target"])
    categories = truth.filter(~pl.col("is_crowd"))["category"].unique().sort()
    truth = _encode_categories(truth, categories).sort("key", maintain_order=True)
    image_ranks = targets["sort_key"].rank("ordinal")
    detections = _encode_categories(flatten_boxes(predictions["prediction"]), categories)
    detections = detections.with_columns(image_rank=image_ranks.gather(detections["row"]))
    detections = detections.sort(
        "category", "score", "image_rank", descending=[False, True, False], maintain_order=True
    )
    keys = detections["key"].to_numpy()
    by_key = detections.select(pl.arg_sort_by("key", maintain_order=True)).to_series().to_numpy()
    ranks = np.empty(len(keys), np.int64)
    ranks[by_key] = _count_equal_predecessors(keys[by_key])
    is_counted = ranks < MAX_DETECTIONS

    indices, true_indices, ious = _list_overlaps(detections, by_key[is_counted[by_key]], truth)
    masks = (1 << IOU_THRESHOLDS.searchsorted(ious, "right")).astype(np.uint16) - 1
    is_crowd = truth["is_crowd"].to_numpy()
    in_crowd = is_crowd[true_indices]
    pairs = (each[~in_crowd] for each in (indices, true_indices, ious, masks))
    matched_masks = _match_greedily(ranks, len(truth), *pairs)
    is_oversized = (detections["width"] * detections["height"] > MAX_AREA).to_numpy()
    ignored_masks = np.where(is_oversized, np.uint16(0xFFFF), np.uint16(0))
    np.bitwise_or.at(ignored_masks, indices[in_crowd], masks[in_crowd])
    ignored_masks &= ~matched_masks
    return Matches(
        detections["row"].to_numpy()[is_counted],
        detections["category"].to_numpy()[is_counted],
        matched_masks[is_counted],
        ignored_masks[is_counted],
        truth["row"].to_numpy()[~is_crowd],
        truth["category"].to_numpy()[~is_crowd],
        len(categories),
        len(targets),
    )


def _encode_categories(boxes: pl.DataFrame, categories: pl.Series) -> pl.DataFrame:
    """Drop the boxes of other categories, and add a `key` for each image and category."""
    codes = pl.col("category").cast(pl.Enum(categories), strict=False).to_physical()
    boxes = boxes.with_columns(codes.cast(pl.Int64)).drop_nulls("category")
    return boxes.with_columns(
        key=pl.col("row").cast(pl.Int64) * len(categories) + pl.col("category")
    )


def _count_equal_predecessors(sorted_keys: np.ndarray) -> np.ndarray:
    indices = np.arange(len(sorted_keys))
    run_starts = np.where(np.diff(sorted_keys, prepend=-1) != 0, indices, 0)
    return indices - np.maximum.accumulate(run_starts)


def _list_overlaps(
    detections: pl.DataFrame, by_key: np.ndarray, truth: pl.DataFrame
) -> list[np.ndarray]:
    """The detection, true box and IoU of each pair with one `key` and the lowest threshold."""
    keys, true_keys = detections["key"].to_numpy()[by_key], truth["key"].to_numpy()
    starts = keys.searchsorted(true_keys)
    counts = keys.searchsorted(true_keys, "right") - starts
    boxes, true_boxes = (each.select(COORDINATES).to_numpy().T for each in (detections, truth))
    is_crowd = truth["is_crowd"].to_numpy()
    batches = []
    for first in range(0, len(truth) + 1, BATCH_BOXES):
        batch = np.arange(first, min(first + BATCH_BOXES, len(truth)))
        true_indices = batch.repeat(counts[batch])
        positions: np.ndarray = starts[true_indices] + _count_equal_predecessors(true_indices)
        indices = by_key[positions]
        ious = compute_ious(
            boxes.take(indices, 1), true_boxes.take(true_indices, 1), is_crowd[true_indices]
        )
        overlaps = ious >= IOU_THRESHOLDS[0]
        batches.append((indices[overlaps], true_indices[overlaps], ious[overlaps]))
    return [np.concatenate(each) for each in zip(*batches, strict=True)]


@np.errstate(divide="ignore", invalid="ignore")
def compute_ious(boxes: np.ndarray, true_boxes: np.ndarray, is_crowd: np.ndarray) -> np.ndarray:
    """Of the columns of two arrays whose rows are `COORDINATES`; NaN where the union is empty.

    For a crowd, the union is the detection. The order of operations is that of pycocotools, so an
    IoU on a threshold is rounded to the same side.
    """
    starts, sizes, true_starts, true_sizes = boxes[:2], boxes[2:], true_boxes[:2], true_boxes[2:]
    ends, true_ends = starts + sizes, true_starts + true_sizes
    sides = np.minimum(ends, true_ends) - np.maximum(starts, true_starts)
    intersections = sides.clip(min=0).prod(axis=0)
    areas, true_areas = sizes.prod(axis=0), true_sizes.prod(axis=0)
    unions = areas + true_areas - intersections
    return intersections / np.where(is_crowd, areas, unions)


def _match_greedily(
    ranks: np.ndarray,
    true_count: int,
    indices: np.ndarray,
    true_indices: np.ndarray,
    ious: np.ndarray,
    masks: np.ndarray,
) -> np.ndarray:
    """By rank, each detection takes the unmatched true box of highest IoU: the last of equals.

    One step handles the pairs of one rank and one preference, which have no box in common.
    """
    order = np.lexsort((-true_indices, -ious, indices))
    indices, true_indices, masks = indices[order], true_indices[order], masks[order]
    steps = ranks[indices] * true_count + _count_equal_predecessors(indices)
    order = steps.argsort()
    indices, true_indices, masks = indices[order], true_indices[order], masks[order]
    bounds = np.flatnonzero(np.diff(steps[order], prepend=-1, append=-1))
    matched_masks, true_masks = np.zeros(len(ranks), np.uint16), np.zeros(true_count, np.uint16)
    for start, end in pairwise(bounds.tolist()):
        detections, true_boxes = indices[start:end], true_indices[start:end]
        used_masks: np.ndarray = matched_masks[detections] | true_masks[true_boxes]
        new_masks = masks[start:end] & ~used_masks
        matched_masks[detections] |= new_masks
        true_masks[true_boxes] |= new_masks
    return matched_masks
