"""Kernels as functions of inner products, so that one matrix product serves them all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.extmath import row_norms, safe_sparse_dot


def compute_variance(X: Any) -> float:
    """The mean squared distance from the centre. Kernel settings are in this unit."""
    centre = np.asarray(X.mean(axis=0, dtype=float)).ravel()
    return max(0.0, float(row_norms(X, squared=True).mean(dtype=float) - centre @ centre))


@dataclass(frozen=True)
class InnerProducts:
    """x·y for every pair of rows, and x·x + y·y."""

    dots: np.ndarray
    squares: np.ndarray

    @classmethod
    def from_rows(cls, X: Any, Y: Any, scale: float) -> Self:
        squares = np.add.outer(*(row_norms(rows, squared=True) / scale for rows in (X, Y)))
        return cls(safe_sparse_dot(X, Y.T, dense_output=True) / scale, squares)


type Kernel = Callable[[InnerProducts], np.ndarray]


@dataclass(frozen=True)
class Polynomial:
    degree: int

    def __call__(self, products: InnerProducts) -> np.ndarray:
        return (products.dots + 1) ** self.degree

    def __str__(self) -> str:
        return f"polynomial kernel of degree {self.degree}"


@dataclass(frozen=True)
class Gaussian:
    gamma: float

    def __call__(self, products: InnerProducts) -> np.ndarray:
        return np.exp((2 * products.dots - products.squares) * self.gamma)

    def __str__(self) -> str:
        return f"Gaussian kernel with gamma {self.gamma:g}"


@dataclass(frozen=True)
class Tanimoto:
    """For rows of zeros and ones: the size of the intersection over that of the union."""

    power: int = 1

    def __call__(self, products: InnerProducts) -> np.ndarray:
        union = products.squares - products.dots
        similarity = np.divide(products.dots, union, out=np.ones_like(union), where=union > 0)
        return similarity**self.power

    def __str__(self) -> str:
        return f"Tanimoto kernel to the power {self.power}"
