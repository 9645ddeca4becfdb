"""Boxes that most strong entries find and the annotations lack, and the reverse."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from client.errors import InputError
from client.formats.text import quote_text
from scoring.analysis.label_errors import ABSENT, PRESENT, SUSPECT_SCHEMA, select_majority
from scoring.tasks.detection.matching import (
    COORDINATES,
    MAX_DETECTIONS,
    compute_ious,
    flatten_boxes,
)

MIN_IOU = 0.5
MIN_DISPLACED_IOU = 0.1  # of a true box that a consensus box of its category replaces
# Scores are not calibrated, so an entry's confident boxes are its best, this many per true box.
CONFIDENT_PER_TRUE_BOX = 1.2

type Box = dict[str, Any]


def find_suspected_boxes(targets: pl.DataFrame, entries: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A missed true box and a consensus box in its place become one suspect."""
    truth = flatten_boxes(targets["target"]).with_row_index("index")
    miss_counts, unmatched = np.full(len(truth), len(entries)), []
    confident_count = CONFIDENT_PER_TRUE_BOX * max(len(truth.remove("is_crowd")), 1)
    for number, entry in enumerate(entries):
        boxes = flatten_boxes(entry["prediction"]).sort("score", descending=True)
        boxes = boxes.filter(pl.int_range(pl.len()).over("row") < MAX_DETECTIONS)
        boxes = boxes.with_row_index("index")
        pairs = _list_overlaps(boxes, truth)
        miss_counts[pairs["index_right"].unique().to_numpy()] -= 1
        ranks = pl.col("score").rank("min", descending=True)
        boxes = boxes.with_columns(confidence=1 - (ranks - 1) / (confident_count))
        is_confident = pl.col("confidence") > 0
        is_matched = pl.col("index").is_in(pairs["index"].implode())
        unmatched.append(boxes.filter(is_confident & ~is_matched).with_columns(entry=number))

    missed: dict[int, list[Box]] = {}
    truth = truth.with_columns(vote_count=miss_counts).filter(~pl.col("is_crowd"))
    for box in truth.filter(2 * pl.col("vote_count") > len(entries)).iter_rows(named=True):
        missed.setdefault(box["row"], []).append(box)
    suspects = []
    for box in _iter_consensus_boxes(pl.concat(unmatched), len(entries)):
        fields = _format_box(box), ABSENT, PRESENT
        if replaced := _find_replaced_box(box, missed.get(box["row"], [])):
            missed[box["row"]].remove(replaced)
            fields = _format_box(replaced), PRESENT, _format_box(box)
        suspects.append((box["row"], *fields, box["vote_count"], box["confidence"]))
    for box in (box for boxes in missed.values() for box in boxes):
        strength = -1 / (1 + box["width"] * box["height"])  # most are just small objects
        suspects.append(
            (box["row"], _format_box(box), PRESENT, ABSENT, box["vote_count"], strength)
        )
    found = pl.DataFrame(suspects, SUSPECT_SCHEMA, orient="row")
    return select_majority(found.unique(["row", "item"], maintain_order=True), len(entries))


def correct_box(boxes: list[Box], item: str, corrected: str) -> list[Box]:
    """`corrected` is PRESENT, ABSENT, or the box that replaces `item`."""
    names = list(map(_format_box, boxes))
    if corrected.lower() == PRESENT:
        return boxes if item in names else [*boxes, _parse_box(item)]
    if item not in names:
        raise InputError(f"This image has no box {quote_text(item)}. Search again.")
    index = names.index(item)
    replacement = [] if corrected.lower() == ABSENT else [_parse_box(corrected)]
    return [*boxes[:index], *replacement, *boxes[index + 1 :]]


def _list_overlaps(boxes: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """The pairs of one image and category that match. Columns of `others` end in `_right`."""
    pairs = boxes.join(others, ["row", "category"])
    first = pairs.select(COORDINATES).to_numpy().T
    second = pairs.select(f"{name}_right" for name in COORDINATES).to_numpy().T
    is_crowd = pairs["is_crowd"].to_numpy() if "is_crowd" in pairs else np.zeros(len(pairs), bool)
    return pairs.filter(compute_ious(first, second, is_crowd) >= MIN_IOU)


def _iter_consensus_boxes(boxes: pl.DataFrame, entry_count: int) -> Iterator[Box]:
    """The median of each set of matching boxes that most entries contribute to."""
    boxes = boxes.drop("index").with_row_index("index")
    clusters = (
        _list_overlaps(boxes, boxes)
        .group_by("index")
        .agg(
            pl.col("row", "category").first(),
            *(pl.col(f"{name}_right").median().round(2).alias(name) for name in COORDINATES),
            confidence=pl.col("confidence_right").median(),
            vote_count=pl.col("entry_right").n_unique(),
            members="index_right",
        )
    )
    clusters = clusters.filter(2 * pl.col("vote_count") > entry_count)
    used: set[int] = set()
    for box in clusters.sort("vote_count", "index", descending=[True, False]).iter_rows(named=True):
        if used.isdisjoint(box["members"]):
            used.update(box["members"])
            yield box


def _find_replaced_box(box: Box, missed: list[Box]) -> Box | None:
    """One with another category in the same place, or with the same category near it."""
    if not missed:
        return None
    first, others = (
        np.array([[b[n] for b in each] for n in COORDINATES]) for each in ([box], missed)
    )
    ious = np.nan_to_num(compute_ious(first, others, np.zeros(len(missed), bool)))
    limits = [MIN_DISPLACED_IOU if b["category"] == box["category"] else MIN_IOU for b in missed]
    ious[ious < limits] = 0
    return missed[ious.argmax()] if ious.any() else None


def _format_box(box: Box) -> str:
    return " ".join([box["category"], *(f"{box[name]:.7g}" for name in COORDINATES)])


def _parse_box(text: str) -> Box:
    category, *words = text.rsplit(maxsplit=len(COORDINATES)) or [""]
    numbers = pl.Series(words, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
    if len(numbers) != len(COORDINATES) or not np.isfinite(numbers).all() or min(numbers[2:]) < 0:
        advice = f"Write {PRESENT}, {ABSENT}, or a box as its category, x, y, width and height."
        raise InputError(f"Found {quote_text(text)}. {advice}")
    return {
        "category": category,
        **dict(zip(COORDINATES, numbers.tolist(), strict=True)),
        "is_crowd": False,
    }
