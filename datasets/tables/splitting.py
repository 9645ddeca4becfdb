"""Assign a plan's examples to train, valid and test."""

import math
from collections.abc import Sequence

import numpy as np

from client.formats.param import SPLITS
from client.formats.text import quote_text
from datasets.errors import DatasetError
from datasets.label_order import discretize_labels
from datasets.splitting import split_by_group, split_by_stratum
from datasets.tables.plan import Examples, SplitMethod
from datasets.tables.targets import compute_strata, encode_labels
from scoring.split_names import SPLIT_LABELS
from scoring.tasks import TASKS

ROWS_PER_STRATUM, MAX_STRATA = 20, 10

type Splits = dict[str, np.ndarray]
"""Indices into `Examples.rows`, for each split that exists."""


def split_examples(examples: Examples, rng: np.random.Generator) -> Splits:
    """Raise InputError if a split is unusable."""
    plan, method, given = examples.plan, examples.split_method, examples.given_splits
    if not all(0 <= share < math.inf for share in plan.shares) or not any(plan.shares[1:]):
        raise DatasetError("Give the validation or the test split a share above 0.")
    if method is SplitMethod.GROUP and not examples.group:
        plan.table.raise_error("Choose the column that holds each row's group.")
    bin_count = min(MAX_STRATA, 1 + len(examples.rows) // ROWS_PER_STRATUM)
    strata = compute_strata(examples.labels, examples.is_categorical, bin_count)
    if TASKS[plan.task].is_native:  # distinct targets are no classes
        strata = np.zeros_like(strata)
    groups = examples.get_group_numbers()

    def draw_splits(rows: np.ndarray, shares: Sequence[float]) -> Splits:
        positive = {name: share for name, share in zip(SPLITS, shares, strict=True) if share}
        parts = divide_rows(strata[rows], groups[rows], list(positive.values()), rng)
        return {name: rows[part] for name, part in zip(positive, parts, strict=True)}

    remedy = f"add {'groups' if examples.group else 'rows'}, or change the shares"
    if given is None:
        splits = draw_splits(np.arange(len(strata)), plan.shares)
    else:
        train, held_out = (
            mask.arg_true().to_numpy() for mask in (given == "train", given != "train")
        )
        is_time = method is SplitMethod.TIME
        splits = {"train": train} if len(train) or (is_time and plan.shares[0]) else {}
        if method is SplitMethod.GIVEN:
            is_valid = (given == "valid").to_numpy()[held_out]
            splits |= {"valid": held_out[is_valid], "test": held_out[~is_valid]}
            remedy = "correct the splits that your data assigns"
        else:
            shares = {
                SplitMethod.TIME: plan.shares[1:],
                SplitMethod.DRAWN: (plan.public_share, 100 - plan.public_share),
                SplitMethod.TEST_ONLY: (0, 1),
                SplitMethod.VALID_ONLY: (1, 0),
            }
            splits |= draw_splits(held_out, (0, *shares[method]))
    _check_splits(examples, splits, remedy)
    return splits


def divide_rows(
    strata: np.ndarray, groups: np.ndarray, shares: list[float], rng: np.random.Generator
) -> list[np.ndarray]:
    """Return the indices of a part for each of one, two or three `shares`."""
    if len(shares) == 1 or not len(strata):
        return [np.arange(len(strata))] * len(shares)
    if len(shares) == 2:
        first, *rest = divide_rows(strata, groups, [shares[0], *[shares[1] / 2] * 2], rng)
        return [first, np.concatenate(rest)]
    groups = discretize_labels(groups, has_classes=True)
    if groups.max() + 1 == len(groups):
        return list(split_by_stratum(strata, shares, rng).values())
    strata = discretize_labels(strata, has_classes=True)
    return list(split_by_group(strata, groups, shares, rng).values())


def _check_splits(examples: Examples, splits: Splits, remedy: str) -> None:
    raise_error = examples.plan.table.raise_error
    codes = encode_labels(examples.labels, examples.is_categorical)
    for split, rows in splits.items():
        if not len(rows) or not np.ptp(codes[rows]):
            raise_error(
                f"The {SPLIT_LABELS[split]} split would have {len(rows):,} rows, with fewer than "
                f"two different labels. To give it more, {remedy}."
            )
    if "train" in splits and TASKS[examples.plan.task].has_classes:
        is_unseen = ~np.isin(codes, codes[splits["train"]])
        if is_unseen.any():
            index = int(is_unseen.argmax())
            raise_error(
                f"The class {quote_text(examples.labels[index, 0])} has too few rows or groups to "
                f"reach the training split. Correct its spelling, remove its rows, {remedy}.",
                int(examples.rows[index]),
            )
