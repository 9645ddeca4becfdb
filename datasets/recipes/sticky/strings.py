"""Strings over ABCD that stick to themselves when folded: A sticks to C, and B to D."""

import numpy as np

from client.formats.letters import decode_letters, encode_letters
from datasets.recipes.practice import Examples

ALPHABET, LENGTH = "ABCD", 40
PAIR_COUNT = LENGTH // 2
CLASSES = {
    "NONSTICK": (0, 0),
    "12-STICKY": (1, 2),
    "34-STICKY": (3, 4),
    "56-STICKY": (5, 6),
    "78-STICKY": (7, PAIR_COUNT - 1),
    "STICK_PALINDROME": (PAIR_COUNT, PAIR_COUNT),
}
"""The minimum and maximum count of consecutive sticking pairs, from the outside in."""


def generate_strings(
    count: int, mutation_rate: float, from_ends: int | np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return stick palindromes whose outer `from_ends` letters at each end mutate at this rate.

    All other letters change. `from_ends` is one number, or one for each string.
    """
    half = rng.integers(4, size=(count, PAIR_COUNT))
    codes = np.hstack([half, _get_complements(half)[:, ::-1]])
    depth = np.minimum(np.arange(LENGTH), np.arange(LENGTH)[::-1])
    rates = np.where(depth < np.reshape(from_ends, (-1, 1)), mutation_rate, 1)
    changes = (rng.random(codes.shape) < rates) * rng.integers(1, 4, size=codes.shape)
    return decode_letters((codes + changes) % 4, ALPHABET)


def classify_strings(strings: np.ndarray) -> np.ndarray:
    codes = encode_letters(ALPHABET, strings)
    sticks = _get_complements(codes[:, :PAIR_COUNT]) == codes[:, : PAIR_COUNT - 1 : -1]
    run_lengths = sticks.cumprod(axis=1).sum(axis=1)
    minimums = [minimum for minimum, _ in CLASSES.values()]
    return np.array(list(CLASSES))[np.searchsorted(minimums, run_lengths, "right") - 1]


def generate_mutated(count: int, mutation_rate: float, rng: np.random.Generator) -> Examples:
    """Draw a class uniformly for each string, mutate the string, and label the result."""
    lowest, highest = rng.choice(list(CLASSES.values()), count).T
    strings = generate_strings(count, mutation_rate, rng.integers(lowest, highest + 1), rng)
    return strings, classify_strings(strings)


def generate_balanced(count: int, rng: np.random.Generator) -> Examples:
    """Return strings at mutation rate 0, with classes of equal size, in random order.

    A pair of changed letters sticks with probability 1/3, so some strings overshoot their class.
    """
    names = rng.permutation(np.resize(list(CLASSES), count))
    strings = np.empty((count, LENGTH), np.uint8)
    pending = {name: np.flatnonzero(names == name) for name in CLASSES}
    while any(map(len, pending.values())):
        drawn, labels = generate_mutated(count, 0, rng)
        for name, rows in pending.items():
            found = drawn[labels == name][: len(rows)]
            strings[rows[: len(found)]], pending[name] = found, rows[len(found) :]
    return strings, names


def generate_uniform(count: int, rng: np.random.Generator) -> Examples:
    """Draw strings uniformly. Three in four are NONSTICK."""
    strings = decode_letters(rng.integers(4, size=(count, LENGTH)), ALPHABET)
    return strings, classify_strings(strings)


def _get_complements(codes: np.ndarray) -> np.ndarray:
    return codes ^ 2
