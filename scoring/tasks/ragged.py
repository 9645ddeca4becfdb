"""Sequences of different lengths, in one flat array."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl


@dataclass(frozen=True, eq=False)
class RaggedArray:
    values: np.ndarray
    """Series by series. NaN is a missing value."""
    lengths: np.ndarray

    @classmethod
    def from_lists(cls, lists: pl.Series) -> RaggedArray:
        """No list may be empty."""
        return cls(lists.explode().to_numpy(), lists.list.len().to_numpy().astype(np.int64))

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> RaggedArray:
        """A series for each row, up to its last value."""
        return cls(matrix.ravel(), np.full(len(matrix), matrix.shape[1])).trim_missing()

    @cached_property
    def ends(self) -> np.ndarray:
        return self.lengths.cumsum()

    @cached_property
    def starts(self) -> np.ndarray:
        return self.ends - self.lengths

    def get_steps(self) -> np.ndarray:
        """The index of each value in its series."""
        return np.arange(len(self.values)) - self.starts.repeat(self.lengths)

    def sum_by_series(self, values: np.ndarray) -> np.ndarray:
        """`values` has an item for each of `self.values`."""
        sums, is_filled = np.zeros(len(self.lengths)), self.lengths > 0
        sums[is_filled] = np.add.reduceat(values, self.starts[is_filled], dtype=np.float64)
        return sums

    def take_slices(self, starts: np.ndarray, lengths: np.ndarray) -> RaggedArray:
        """`starts` are indices in `values`."""
        indices = (starts - (lengths.cumsum() - lengths)).repeat(lengths)
        indices += np.arange(len(indices))
        return RaggedArray(self.values[indices], lengths)

    def trim_missing(self) -> RaggedArray:
        """Without the missing values at the end of each series."""
        is_missing = np.isnan(self.values)
        if not is_missing.any():
            return self
        present = np.concatenate([[-1], np.flatnonzero(~is_missing)])
        last_indices: np.ndarray = present[present.searchsorted(self.ends) - 1]
        return self.take_slices(self.starts, np.maximum(last_indices + 1 - self.starts, 0))

    def to_matrix(self, width: int) -> np.ndarray:
        """Padded with NaN."""
        matrix = np.full((len(self.lengths), width), np.nan)
        matrix[np.arange(width) < self.lengths[:, None]] = self.values
        return matrix

    def to_lists(self, name: str) -> pl.Series:
        return split_into_lists(pl.Series(name, self.values), self.lengths)


def split_into_lists(items: pl.Series, lengths: np.ndarray) -> pl.Series:
    """Consecutive `items` as lists of these `lengths`, none of which is 0."""
    if lengths.min() == lengths.max():
        return items.reshape((len(lengths), int(lengths[0]))).arr.to_list()
    rows = pl.Series("row", np.arange(len(lengths), dtype=np.uint32).repeat(lengths)).set_sorted()
    frame = pl.DataFrame([rows, items.rename("item")])
    return frame.group_by("row", maintain_order=True).agg("item")["item"].rename(items.name)
