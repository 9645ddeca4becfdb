"""Populations of targets with one entry's predictions, on which a metric's true value is known."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit, logit, softmax

Generator = np.random.Generator
DrawPopulation = Callable[[int, Generator], pl.DataFrame]
"""Takes a row count and a generator, and returns `target`, `prediction` and perhaps `score`."""


def build_struct(matrix: np.ndarray) -> pl.Series:
    return pl.DataFrame(matrix, list(map(str, range(matrix.shape[1]))), orient="row").to_struct()


def draw_binary(
    row_count: int,
    rng: Generator,
    *,
    positive_share: float,
    separation: float,
    hard_share: float = 0,
    overconfidence: float = 1,
) -> pl.DataFrame:
    """Normal scores, `separation` standard deviations apart.

    A `hard_share` of the positives look like negatives. The log odds are multiplied by
    `overconfidence`.
    """
    is_positive = rng.random(row_count) < positive_share
    looks_positive = is_positive & (rng.random(row_count) >= hard_share)
    signal = rng.normal(size=row_count) + separation * (looks_positive - 0.5)
    log_odds = overconfidence * (separation * signal + logit(positive_share))
    labels, values = (
        np.where(flags, 1, -1).astype(np.int8) for flags in (is_positive, log_odds > 0)
    )
    return pl.DataFrame({"target": labels, "prediction": values, "score": expit(log_odds)})


def draw_multiclass(
    row_count: int, rng: Generator, *, shares: Sequence[float], separation: float
) -> pl.DataFrame:
    """Each class has a normal score, which is `separation` higher for the true one."""
    classes = rng.choice(len(shares), row_count, p=shares)
    signal = rng.normal(size=(row_count, len(shares))) + separation * np.eye(len(shares))[classes]
    probabilities = softmax(separation * signal + np.log(shares), axis=1)
    labels = pl.DataFrame({"target": classes, "prediction": probabilities.argmax(axis=1)})
    return labels.cast(pl.String).with_columns(score=build_struct(probabilities))


def draw_multilabel(
    row_count: int, rng: Generator, *, shares: Sequence[float], separation: float
) -> pl.DataFrame:
    """A row's labels are correlated, and so are its errors."""
    shape = row_count, len(shares)
    flags = (
        np.where(rng.random(shape) < 0.5, rng.random((row_count, 1)), rng.random(shape)) < shares
    )
    noise = 0.6 * rng.normal(size=(row_count, 1)) + 0.8 * rng.normal(size=shape)
    scores = expit(separation * (noise + separation * (flags - 0.5)) + logit(shares))
    columns = {"target": flags, "prediction": scores > 0.5, "score": scores}
    return pl.DataFrame({name: build_struct(matrix) for name, matrix in columns.items()})


def draw_regression(
    row_count: int,
    rng: Generator,
    *,
    draw_residuals: Callable[[Generator, int], np.ndarray],
    mean: float = 100,
) -> pl.DataFrame:
    """Values are at least 0.01, which every metric's domain holds."""
    signal = rng.normal(mean, 3, row_count)
    columns = {"target": signal + draw_residuals(rng, row_count), "prediction": signal}
    return pl.DataFrame(columns).select(pl.all().abs() + 0.01)


def draw_regression_columns(row_count: int, rng: Generator) -> pl.DataFrame:
    """Two targets on different scales, whose errors are correlated."""
    signal, residuals = rng.normal(20, 3, (row_count, 2)), rng.normal(size=(row_count, 2))
    targets = signal + 0.8 * residuals[:, :1] + 0.6 * residuals
    columns = {"target": targets, "prediction": signal}
    return pl.DataFrame({name: build_struct(values * [1, 5]) for name, values in columns.items()})


def draw_next_symbol(
    row_count: int, rng: Generator, *, error_rate: float, wrong_ranking: str
) -> pl.DataFrame:
    rankings = np.where(rng.random(row_count) < error_rate, wrong_ranking, "0 1")
    return pl.DataFrame({"target": np.full(row_count, "1.0 0 1.0"), "prediction": rankings})


POPULATIONS: dict[str, dict[str, DrawPopulation]] = {
    "binary": {
        "balanced": partial(draw_binary, positive_share=0.5, separation=1.5),
        "near-chance": partial(draw_binary, positive_share=0.3, separation=0.3),
        "near-perfect": partial(draw_binary, positive_share=0.5, separation=5),
        "overconfident": partial(draw_binary, positive_share=0.3, separation=4, overconfidence=5),
        "rare class": partial(draw_binary, positive_share=0.035, separation=2),
        "rare class, hard positives": partial(
            draw_binary, positive_share=0.05, separation=6, hard_share=0.1
        ),
    },
    "multiclass": {
        "balanced": partial(draw_multiclass, shares=[1 / 6] * 6, separation=1),
        "near-perfect": partial(draw_multiclass, shares=[0.1] * 10, separation=4.2),
        "rare classes": partial(draw_multiclass, shares=[0.7, 0.2, 0.07, 0.03], separation=2),
    },
    "multilabel": {
        "balanced": partial(draw_multilabel, shares=[0.3, 0.4, 0.5], separation=1.5),
        "near-perfect": partial(draw_multilabel, shares=[0.3, 0.4, 0.5], separation=5),
        "rare labels": partial(draw_multilabel, shares=[0.01, 0.02, 0.03], separation=3),
    },
    "regression": {
        **{
            name: partial(draw_regression, draw_residuals=draw_residuals)
            for name, draw_residuals in {
                "normal": lambda rng, size: rng.normal(size=size),
                "Laplace": lambda rng, size: rng.laplace(size=size),
                "Student's t, 3 degrees of freedom": lambda rng, size: rng.standard_t(3, size),
                "log-normal": lambda rng, size: rng.lognormal(size=size) - 1,
                "1% outliers": lambda rng, size: rng.normal(
                    0, np.where(rng.random(size) < 0.01, 20, 1)
                ),
            }.items()
        },
        "two columns": draw_regression_columns,
        "targets near 0": partial(
            draw_regression, draw_residuals=lambda rng, size: rng.normal(size=size), mean=5
        ),
    },
    "next_symbol": {
        "all or nothing": partial(draw_next_symbol, error_rate=0.3, wrong_ranking="1"),
        "partial gains": partial(draw_next_symbol, error_rate=0.5, wrong_ranking="1 0"),
        "near-perfect": partial(draw_next_symbol, error_rate=0.01, wrong_ranking="1"),
    },
}
