"""Populations of images, each with its true boxes and one detector's boxes."""

from functools import partial

import numpy as np
import polars as pl

IMAGE_SIDE = 640
CROWD_SHARE = 0.01
SAME_CATEGORY_SHARE = 0.6  # of an image's boxes, which have the image's main category


def draw_images(
    row_count: int,
    rng: np.random.Generator,
    *,
    category_count: int = 5,
    box_count: float = 7,
    box_count_sigma: float = 0.8,
    recall: float = 0.8,
    jitter: float = 0.08,
    false_count: float = 6,
    separation: float = 2,
) -> pl.DataFrame:
    """Category shares follow Zipf's law. Each image and each category has its own difficulty.

    `box_count` and `false_count` are means for an image. `jitter` is relative to a box's size.
    """
    shares = 1 / np.arange(1, category_count + 1)
    shares /= shares.sum()
    category_difficulties = np.exp(0.4 * np.cos(np.arange(category_count)))
    main_categories = rng.choice(category_count, row_count, p=shares)
    densities = rng.lognormal(-(box_count_sigma**2) / 2, box_count_sigma, row_count)

    def draw_boxes(mean_counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = np.arange(row_count).repeat(rng.poisson(mean_counts).clip(max=500))
        categories = rng.choice(category_count, len(rows), p=shares)
        is_main = rng.random(len(rows)) < SAME_CATEGORY_SHARE
        corners, sizes = rng.random((len(rows), 2)), rng.lognormal(-2, 0.6, (len(rows), 2))
        boxes = IMAGE_SIDE * np.hstack([corners, sizes])
        return rows, np.where(is_main, main_categories[rows], categories), boxes

    rows, categories, boxes = draw_boxes(box_count * densities)
    is_crowd = rng.random(len(rows)) < CROWD_SHARE
    truth = collect_boxes(row_count, rows, categories, boxes, is_crowd=is_crowd)
    difficulties = rng.lognormal(0, 0.4, row_count)[rows] * category_difficulties[categories]
    errors = jitter * difficulties[:, None] * rng.normal(size=boxes.shape)
    detected = np.abs(boxes + errors * np.tile(boxes[:, 2:], 2))
    logits = rng.normal(separation / difficulties)
    is_found = rng.random(len(rows)) < recall**difficulties
    found = [each[is_found] for each in (rows, categories, detected, logits)]
    false = draw_boxes(false_count * (1 + densities) / 2)
    columns = zip(found, [*false, rng.normal(size=len(false[0]))], strict=True)
    rows, categories, detected, logits = map(np.concatenate, columns)
    scores = (1 / (1 + np.exp(2 - logits))).round(5)
    return pl.DataFrame(
        {
            "target": truth,
            "sort_key": np.arange(row_count),
            "prediction": collect_boxes(row_count, rows, categories, detected, score=scores),
        }
    )


def collect_boxes(
    row_count: int, rows: np.ndarray, categories: np.ndarray, boxes: np.ndarray, **field: np.ndarray
) -> pl.Series:
    frame = pl.DataFrame(boxes.round(2), ["x", "y", "width", "height"], orient="row")
    frame = frame.select(pl.Series("category", categories + 1).cast(pl.String), pl.all(), **field)
    lists = frame.group_by(pl.Series("row", rows)).agg(boxes=pl.struct(frame.columns))
    images = pl.DataFrame({"row": np.arange(row_count)})
    return images.join(lists, "row", "left", maintain_order="left")["boxes"].fill_null([])


POPULATIONS = {
    "detection": {
        "typical": draw_images,
        "rare categories": partial(
            draw_images, category_count=80, box_count=3, recall=0.95, false_count=15, separation=1
        ),
        "near-perfect": partial(draw_images, recall=0.998, jitter=0.01, separation=6),
        "near-zero, heavy-tailed": partial(
            draw_images, recall=0.15, jitter=0.15, separation=0.5, box_count_sigma=1.5
        ),
    }
}
