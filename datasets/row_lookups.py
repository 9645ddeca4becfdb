"""Tell rows that repeat a training example from rows whose features equal one's by chance.

A chance match says no more about the label than a similar training row does. So each match is
compared with its neighbour: the most similar training row that is not equal to it.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

# The most errors of the lookup, as a share of the neighbours' errors. Duplicates may be mixed with
# chance matches, but features that many rows share must determine the label.
MAX_ERROR_RATIO, MAX_COARSE_ERROR_RATIO = 0.25, 0.02
MAX_P_VALUE = 0.001
MAX_CHANCE_SHARE = 0.01  # of the matches that count as too rare for chance
# The same, for matches that are reported although their labels prove nothing.
MAX_SUSPECT_CHANCE_SHARE, MIN_SUSPECT_COUNT = 0.25, 10
MIN_NEIGHBOUR_DISTANCE = math.log(300)
SAMPLE_ROW_COUNT, MAX_MATCH_COUNT, MAX_TOKEN_COUNT, MAX_TRAIN_TOKENS = 1000, 200, 1000, 2_000_000

type RowReader = Callable[[], Iterable[str]]
"""Yields each row's features as text, with whitespace between them."""


class Matches(NamedTuple):
    """Rows of a split whose features are in the training data."""

    row_count: int
    reveals_labels: bool
    """If False, they are more than independent features explain, and may be repeats or not."""


def find_matches(
    train_labels: pl.Series,
    has_classes: bool,
    labels: pl.Series,
    read_train: RowReader,
    read_split: RowReader,
) -> Matches | None:
    """None if there are no matches, or chance explains them.

    The training rows are streamed, since they may not fit in memory.
    """
    hashes = list(map(hash, read_split()))
    train_indices: dict[int, list[int]] = {key: [] for key in hashes}
    for index, key in enumerate(map(hash, islice(read_train(), len(train_labels)))):
        if key in train_indices:
            train_indices[key].append(index)
    matches = [index for index, key in enumerate(hashes) if train_indices[key]]
    if not matches:
        return None
    # The tests use a sample of the matches.
    rows = matches[:: math.ceil(len(matches) / MAX_MATCH_COUNT)]
    selected = set(rows)
    tokens = [_split_row(row) for index, row in enumerate(read_split()) if index in selected]
    surprisals = _compute_surprisals(tokens, read_split)
    neighbours, distances = _find_neighbours(
        tokens, surprisals, islice(read_train(), len(train_labels))
    )

    def compute_errors(indices: list[int], found: Sequence[int] = ()) -> np.ndarray:
        found = found or [train_indices[hashes[index]][0] for index in indices]
        return _compute_errors(labels, indices, train_labels.gather(list(found)), has_classes)

    errors, baseline = compute_errors(rows), compute_errors(rows, neighbours)
    is_unique = np.array([len(train_indices[hashes[index]]) == 1 for index in rows])
    pair_count = len(train_labels) * len(hashes) * len(rows) / len(matches)
    chance_counts = pair_count * np.exp([-each.sum() for each in surprisals])
    is_rare = _select_rare(chance_counts, MAX_CHANCE_SHARE)
    is_isolated = distances[is_rare] >= MIN_NEIGHBOUR_DISTANCE
    is_repeat = (
        _has_fewer_errors(errors, baseline, MAX_COARSE_ERROR_RATIO)
        or _has_fewer_errors(errors[is_unique], baseline[is_unique], MAX_ERROR_RATIO)
        or (is_isolated.sum() > is_rare.sum() / 2 and errors[is_rare].mean() <= MAX_ERROR_RATIO)
    )
    if is_repeat:
        return Matches(int((compute_errors(matches) < 1).sum()), reveals_labels=True)
    suspect_count = _select_rare(chance_counts, MAX_SUSPECT_CHANCE_SHARE)[is_unique].sum()
    is_suspect = suspect_count >= MIN_SUSPECT_COUNT or is_isolated.any()
    return Matches(len(matches), reveals_labels=False) if is_suspect else None


def _has_fewer_errors(errors: np.ndarray, baseline: np.ndarray, max_ratio: float) -> bool:
    """The p-value is the Chernoff bound for a Poisson count with the baseline's mean."""
    count, expected = float(errors.sum()), float(baseline.sum())
    if not expected or count > max_ratio * expected:
        return False
    log_p_value = count - expected + (count * math.log(expected / count) if count else 0)
    return log_p_value <= math.log(MAX_P_VALUE)


def _select_rare(chance_counts: np.ndarray, max_share: float) -> np.ndarray:
    """Benjamini-Hochberg, on the number of matches as rare as each one that chance would give."""
    ordered = np.sort(chance_counts)
    is_significant = ordered <= max_share * np.arange(1, len(ordered) + 1)
    return chance_counts <= ordered[is_significant].max(initial=-1)


def _compute_errors(
    labels: pl.Series, rows: list[int], found: pl.Series, has_classes: bool
) -> np.ndarray:
    """From 0 to 1. For a number, 1 is the mean absolute deviation of `labels` or more."""
    if has_classes or not labels.dtype.is_numeric():
        pairs = zip(labels.gather(rows).to_list(), found.to_list(), strict=True)
        return np.array([own != other for own, other in pairs], float)
    values = labels.to_numpy()
    scale = np.abs(values - values.mean()).mean() or 1.0
    return np.minimum(1, np.abs(values[rows] - found.to_numpy()) / scale)


def _compute_surprisals(rows: list[list[str]], read_split: RowReader) -> list[np.ndarray]:
    """The negative log probability of each token of `rows`, at its position."""
    counts, sample_size = Counter[tuple[int, str]](), 0
    for row in islice(read_split(), SAMPLE_ROW_COUNT):
        counts.update(enumerate(_split_row(row)))
        sample_size += 1
    frequencies = Counter((position, count) for (position, _), count in counts.items())

    def estimate_count(token: tuple[int, str]) -> float:
        """Good-Turing for a token that the sample has at most once, as most measurements are."""
        singletons, pairs = frequencies[token[0], 1], frequencies[token[0], 2]
        return counts[token] if counts[token] > 1 else min(1, 2 * (pairs + 1) / (singletons + 1))

    estimates = (np.array([estimate_count(token) for token in enumerate(row)]) for row in rows)
    return [np.log(sample_size / each) for each in estimates]


def _find_neighbours(
    rows: list[list[str]], surprisals: list[np.ndarray], train_rows: Iterable[str]
) -> tuple[list[int], np.ndarray]:
    """Each row's neighbour, and its distance: the surprisal of the tokens that it lacks."""
    width = max(1, *map(len, rows))

    def hash_tokens(tokens: list[str]) -> list[int]:
        return [*map(hash, tokens[:width]), *[0] * (width - len(tokens))]

    head = islice(train_rows, MAX_TRAIN_TOKENS // width)
    train = np.array([hash_tokens(_split_row(row)) for row in head])
    rng, neighbours, distances = np.random.default_rng(0), [], []
    for tokens, weights in zip(rows, surprisals, strict=True):
        differs = train != hash_tokens(tokens)
        all_distances = np.where(differs.any(axis=1), differs[:, : len(tokens)] @ weights, np.inf)
        distances.append(distance := all_distances.min())
        neighbours.append(int(rng.choice(np.flatnonzero(all_distances == distance))))
    return neighbours, np.array(distances)


def _split_row(row: str) -> list[str]:
    return row.split(maxsplit=MAX_TOKEN_COUNT)
