"""A metric's computation, as per-example statistics and a weighted reduction of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import polars as pl

from client.entry import Prediction
from scoring.metrics.frames import build_prediction_frame, build_target_frame, pair_columns
from scoring.metrics.weights import Formula, RoundWeights, Tally, Term, UnitWeights, Weights

type Prepare[State] = Callable[[pl.DataFrame, pl.DataFrame], State]
"""Takes the targets and the predictions."""

type Guess = tuple[()] | tuple[float | None]
"""The further arguments of a reduction: the entrant's guess, if the metric takes it."""


@dataclass(frozen=True)
class Statistic[State]:
    """`reduce(state, weights)` returns a value for each round, and NaN where it is undefined.

    Statistics with the same `prepare` share one call of it.
    """

    prepare: Prepare[State]
    reduce: Callable[..., np.ndarray]
    _: KW_ONLY
    is_exact: bool = False  # whether the value has no digits that depend on the order of the rows
    approximation: Statistic | None = None  # a faster form, for weights that allow one

    def __call__(self, truth: np.ndarray, predicted: np.ndarray, *guess: Any) -> Any:
        """The value on two arrays, as a plain metric function returns it."""
        predictions = build_prediction_frame(Prediction(predicted, predicted))
        state = self.prepare(build_target_frame(truth), predictions)
        return self.compute_score(state, len(truth), *guess)

    @np.errstate(divide="ignore", invalid="ignore")
    def compute_score(self, state: State, example_count: int, *guess: Any) -> float | None:
        value = self.reduce(state, UnitWeights(example_count), *guess).item()
        if np.isnan(value):
            return None
        return value if self.is_exact else round_significant_digits(value)

    @np.errstate(divide="ignore", invalid="ignore")
    def resample(
        self, states: Iterable[State], guesses: Sequence[Guess], weights: RoundWeights
    ) -> list[np.ndarray]:
        """Each entry's value in each round."""
        if isinstance(self.reduce, _SumReduction):
            return self.reduce.reduce_entries(list(states), guesses, weights)
        entries = zip(states, guesses, strict=True)
        return [self.reduce(state, weights, *guess) for state, guess in entries]


def make_formula(
    prepare: Prepare[Sequence[Term]], formula: Formula, *, is_exact: bool = False
) -> Statistic:
    """A `Formula` over the weighted sums of the terms that `prepare` returns."""
    return Statistic(prepare, _SumReduction(formula), is_exact=is_exact)


def make_mean(compute_values: Prepare[np.ndarray], *, is_exact: bool = False) -> Statistic:
    """The weighted mean of one value or flag for each example."""
    return make_formula(
        lambda targets, predictions: [compute_values(targets, predictions)],
        lambda total, values: values / total,
        is_exact=is_exact,
    )


def make_column_mean(statistic: Statistic) -> Statistic:
    """The mean of `statistic` over the columns of a struct target. It is blank if any is."""

    def prepare(targets: pl.DataFrame, predictions: pl.DataFrame) -> list[Any]:
        return [
            statistic.prepare(truth.to_frame("target"), predicted.to_frame("prediction"))
            for truth, predicted in pair_columns(targets["target"], predictions["prediction"])
        ]

    def reduce(states: list[Any], weights: Weights) -> np.ndarray:
        return np.mean([statistic.reduce(state, weights) for state in states], axis=0)

    return Statistic(prepare, reduce)


def average_defined(values: np.ndarray) -> np.ndarray:
    """The mean over the first axis, without NaN. The extra precision hides the order of the sum."""
    total = np.nansum(values, axis=0, dtype=np.longdouble)
    return (total / np.count_nonzero(~np.isnan(values), axis=0)).astype(np.float64)


def round_significant_digits(value: float) -> float:
    """Drop the last digits of a sum of floats, which depend on the order of its terms."""
    return float(f"{value:.12g}")


@dataclass(frozen=True)
class _SumReduction:
    formula: Formula

    def __call__(self, terms: Sequence[Term], weights: Weights, *guess: Any) -> np.ndarray:
        return weights.apply_formula(lambda *sums: self.formula(*sums, *guess), terms)

    def reduce_entries(
        self, states: Sequence[Any], guesses: Sequence[Guess], weights: RoundWeights
    ) -> list[np.ndarray]:
        """The entries share one matrix product, unless they have a `Tally`."""
        terms = [term for state in states for term in state]
        if not terms or any(isinstance(term, Tally) for term in terms):
            entries = zip(states, guesses, strict=True)
            return [self(state, weights, *guess) for state, guess in entries]
        by_entry = zip(np.split(weights.sum_arrays(terms), len(states)), guesses, strict=True)
        return [self.formula(weights.totals, *sums, *guess) for sums, guess in by_entry]
