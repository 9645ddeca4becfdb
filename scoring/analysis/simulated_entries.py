"""Entries between random and perfect, for planning a challenge that has no entries yet."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from scoring.metrics.frames import encode_values
from scoring.statistics.examples import Examples

ENTRY_CORRELATION = 0.5  # between two entries' errors
GROUP_CORRELATION = 0.25  # between one entry's errors on two examples of a group
QUALITY_RANGE = 0.5  # of the share of perfect items in an example, which is 0.5 on average

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = rf"[{_UNSPACED}]\s*|[^\s{_UNSPACED}]+\s*"


def simulate_pair(
    examples: Examples,
    perfect: pl.DataFrame,
    randoms: Sequence[pl.DataFrame],
    rng: np.random.Generator,
    advantage: float = 0,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Two entries, from two independent `randoms`. They share some rows and are otherwise
    independent. With `advantage`, the first is perfect more often, and the second less.
    """
    common, own, sharing = (_draw_uniform(examples.targets, rng) for _ in range(3))
    is_graded, seeds = examples.task.is_native, rng.integers(2**32, size=2).tolist()

    def mix(index: int, qualities: np.ndarray) -> pl.DataFrame:
        if not is_graded:
            return _select_rows(qualities > 0.5, perfect, randoms[index])
        shares = 0.5 + QUALITY_RANGE * (qualities - 0.5)
        return _mix_items(shares, perfect, randoms[index], seed=seeds[index])

    alternatives = mix(0, common - advantage / 2), mix(1, own - advantage / 2)
    return mix(0, common + advantage / 2), _select_rows(sharing < ENTRY_CORRELATION, *alternatives)


def _draw_uniform(targets: pl.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """A value for each row. Two rows of a group correlate where both take the group's value."""
    values = rng.random(len(targets))
    if "group" not in targets:
        return values
    groups, indices = encode_values(targets["group"])
    by_group = rng.random(len(groups))
    takes_group_value = rng.random(len(targets)) < math.sqrt(GROUP_CORRELATION)
    return np.where(takes_group_value, by_group[indices], values)


def _select_rows(is_first: np.ndarray, first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    columns = [name for name in first.columns if name in second]
    both = pl.concat([first[columns], second[columns]], how="vertical_relaxed")
    return both[np.arange(len(first)) + len(first) * ~is_first]


def _mix_items(
    qualities: np.ndarray, perfect: pl.DataFrame, random: pl.DataFrame, seed: int
) -> pl.DataFrame:
    """A sentence, ranking or horizon is rarely all right or all wrong, so its items are mixed."""
    names = [name for name in perfect.columns if name in random]
    return pl.DataFrame(
        [_mix_column(qualities, perfect[n], random[n], seed).alias(n) for n in names]
    )


def _mix_column(
    qualities: np.ndarray, perfect: pl.Series, random: pl.Series, seed: int
) -> pl.Series:
    if perfect.dtype == pl.Struct:
        fields = perfect.struct.unnest(), random.struct.unnest()
        return _mix_items(qualities, *fields, seed=seed).to_struct()
    if perfect.dtype == pl.String:
        words = (each.str.extract_all(_WORD) for each in (perfect + " ", random + " "))
        return _mix_lists(qualities, *words, seed=seed).list.join("").str.strip_chars()
    if perfect.dtype == pl.List(pl.Float64) and perfect.list.len().to_numpy().min() > 1:
        # Rows of numbers differ in scale, which a sample from public facts may not follow.
        items = perfect.to_frame("item").with_row_index("row").explode("item")
        keys = pl.Series(np.random.default_rng([seed, 1]).random(len(items)))
        random = items.sort("row", keys).group_by("row", maintain_order=True).agg("item")["item"]
    if perfect.dtype == pl.List:
        return _mix_lists(qualities, perfect, random.cast(perfect.dtype), seed=seed)
    return _select_rows(qualities > 0.5, perfect.to_frame(), random.to_frame()).to_series()


def _mix_lists(qualities: np.ndarray, *sources: pl.Series, seed: int) -> pl.Series:
    """With the row's quality as probability, an item is the first source's, else the second's."""
    lengths = sources[0].list.len().fill_null(0).to_numpy().astype(np.int64)
    rows = np.arange(len(lengths)).repeat(lengths)
    positions = np.arange(len(rows)) - (lengths.cumsum() - lengths).repeat(lengths)
    is_kept = np.random.default_rng(seed).random(len(rows)) < qualities.repeat(lengths)
    other_lengths = sources[1].list.len().fill_null(0).to_numpy().astype(np.int64)
    other_starts = len(rows) + other_lengths.cumsum() - other_lengths
    indices = np.where(is_kept, np.arange(len(rows)), other_starts.repeat(lengths) + positions)
    items = pl.concat(each.filter(each.list.len() > 0).explode() for each in sources)
    exists = is_kept | (positions < other_lengths.repeat(lengths))
    chosen = pl.DataFrame({"row": rows[exists], "item": items.gather(indices[exists])})
    lists = chosen.group_by("row").agg("item")
    every_row = pl.DataFrame({"row": np.arange(len(lengths))})
    joined = every_row.join(lists, on="row", how="left", maintain_order="left")
    return joined.select(pl.col("item").fill_null([])).to_series()
