"""The ranking rules, on arrays. `scoring.ranking` packs candidates into them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

Overall = Literal["relative_rank", "mean_rank", "mean", "sum"]
UNRANKED = 0  # in an array of ranks
MAX_EXACT_INTEGER = 2**53  # of a float64


def get_candidate_dtype(dataset_count: int) -> np.dtype:
    """A loss is a value rounded so that equal ones tie, and signed so that lower is better.

    Where the ranking metric is blank, the value is NaN and the loss is infinite.
    """
    return np.dtype(
        [
            ("entry", "<i8"),
            ("entrant", "<i8"),
            ("received", "<i8"),  # in microseconds
            ("is_unranked", "?"),
            ("track", "<i4"),  # an index, as in `tracks`
            ("tracks", "<i4", (dataset_count,)),
            ("values", "<f8", (dataset_count,)),
            ("losses", "<f8", (dataset_count,)),
            ("loss_sum", "<f8"),
            ("loss_mean", "<f8"),
        ]
    )


class PackedTable(NamedTuple):
    """Parallel arrays, from the best row to the worst."""

    indices: np.ndarray  # into `PackedRanking.listed`
    ranks: np.ndarray
    scores: np.ndarray  # NaN for a blank
    keys: np.ndarray


@dataclass(frozen=True)
class PackedRanking:
    listed: np.ndarray  # the counted and the unranked candidates, in order of receipt
    # A row for each further member of the pool, with NaN for a dataset that it does not cover.
    uncounted_losses: np.ndarray
    higher_is_better: Sequence[bool]  # by dataset
    overall: Overall

    def compute_table(self, track: int, dataset: int | None) -> PackedTable:
        """`track` and `dataset` are indices. With no `dataset`, rank by the overall score."""
        listed = self.listed
        if dataset is None:
            (scores, keys), tracks = self.overall_scores, listed["track"]
        else:
            scores, keys, tracks = (listed[n][:, dataset] for n in ("values", "losses", "tracks"))
        indices = np.flatnonzero(tracks == track)
        is_unranked = listed["is_unranked"][indices]
        tie_breakers = np.where(is_unranked, listed["loss_sum"][indices], 0)
        # Stable, so the earlier of two equal entries is first.
        order = np.lexsort((tie_breakers, is_unranked, keys[indices]))
        indices = indices[order]
        ranks = assign_ranks(keys[indices], is_unranked[order])
        return PackedTable(indices, ranks, scores[indices], keys[indices])

    @cached_property
    def overall_scores(self) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and their exact sort keys."""
        if self.overall in ("mean", "sum"):
            keys = self.listed[f"loss_{self.overall}"]
            sign = -1 if self.higher_is_better[0] else 1
            return np.where(keys == math.inf, math.nan, sign * keys), keys
        ranks, pool_sizes = self._rank_in_pools()
        if self.overall == "mean_rank":
            return ranks.mean(axis=1), ranks.sum(axis=1)
        # Relative ranks are added as integers over this denominator, so that they tie exactly.
        denominator = math.lcm(*(size + n for size in pool_sizes for n in (0, 1) if size + n))
        divisor = denominator * len(pool_sizes)
        weights = np.array(
            [[denominator // max(size + n, 1) for size in pool_sizes] for n in (0, 1)],
            np.int64 if divisor < MAX_EXACT_INTEGER else object,
        )
        keys = (ranks * weights[self.listed["is_unranked"].astype(int)]).sum(axis=1)
        return (keys / divisor).astype(float), keys

    def _rank_in_pools(self) -> tuple[np.ndarray, list[int]]:
        """Each listed candidate's rank on each dataset, and the size of each dataset's pool."""
        losses, is_counted = self.listed["losses"], ~self.listed["is_unranked"]
        ranks, pool_sizes = np.empty(losses.shape, np.int64), []
        for index, (column, others) in enumerate(
            zip(losses.T, self.uncounted_losses.T, strict=True)
        ):
            pool = np.concatenate([column[is_counted], others])
            pool.sort()  # NaN is last
            order = column.argsort()  # sorted keys are found several times faster
            ranks[order, index] = 1 + pool.searchsorted(column[order])
            pool_sizes.append(int(pool.searchsorted(math.nan)))
        return ranks, pool_sizes


def assign_ranks(keys: np.ndarray, is_unranked: np.ndarray) -> np.ndarray:
    """Number sorted rows 1, 1, 3, skipping unranked rows."""
    ranks, ranked_keys = np.full(len(keys), UNRANKED), keys[~is_unranked]
    ranks[~is_unranked] = 1 + ranked_keys.searchsorted(ranked_keys)
    return ranks


def find_best_rows(entrants: np.ndarray, is_unranked: np.ndarray) -> np.ndarray:
    """The indices, in a sorted table, of each entrant's best counted and best unranked entry."""
    return np.sort(np.unique(2 * entrants + is_unranked, return_index=True)[1])
