"""Split examples into train, valid and test."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from client.formats.param import SPLITS


def split_consecutively(sizes: Sequence[int]) -> dict[str, np.ndarray]:
    """Return index ranges of these `sizes`, for examples that were generated split by split."""
    return dict(zip(SPLITS, np.split(np.arange(sum(sizes)), np.cumsum(sizes[:-1])), strict=True))


def split_by_stratum(
    strata: np.ndarray, shares: Sequence[float], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return random indices for each split, with each stratum divided in proportion to `shares`.

    Sizes are rounded once, not per stratum, so rounding errors do not accumulate.
    """
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    _, starts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
    # Spread each stratum evenly over [0, 1]: any interval then has its share of each.
    position = (np.arange(len(order)) - np.repeat(starts, sizes) + 0.5) / np.repeat(sizes, sizes)
    interleaved = order[np.argsort(position, kind="stable")]
    counts = np.rint(np.asarray(shares[:-1]) / sum(shares) * len(interleaved)).astype(int)
    return dict(zip(SPLITS, np.split(interleaved, np.cumsum(counts)), strict=True))


def split_by_group(
    strata: np.ndarray, groups: np.ndarray, shares: Sequence[float], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Approximate a stratified split without dividing a group. Groups are numbered from 0 up.

    Each group goes to the split that has the largest unfilled fraction of its quota, in the
    group's own strata. Large groups go first, so that small ones can correct the balance.
    """
    width = int(strata.max()) + 1
    cells, counts = np.unique(groups * width + strata, return_counts=True)
    members: list[list[tuple[int, int]]] = [[] for _ in range(groups.max() + 1)]
    for cell, count in zip(cells.tolist(), counts.tolist(), strict=True):
        members[cell // width].append((cell % width, count))
    quotas = np.outer(shares, np.bincount(strata)).tolist()
    taken = [[0] * len(quota) for quota in quotas]

    def measure_fill(split: int, group: int) -> float:
        filled, quota = taken[split], quotas[split]
        return sum(n * (filled[s] + n / 2) / quota[s] for s, n in members[group])

    sizes = np.bincount(groups)
    assignment = np.empty(len(sizes), int)
    # Sizes are jittered, or the same table would always get the same split.
    for group in np.argsort(-sizes * rng.uniform(0.5, 1, len(sizes))).tolist():
        split = assignment[group] = min(range(len(SPLITS)), key=partial(measure_fill, group=group))
        for stratum, count in members[group]:
            taken[split][stratum] += count
    return {name: np.flatnonzero(assignment[groups] == i) for i, name in enumerate(SPLITS)}
