"""Boolean functions on which learning classifier systems are traditionally evaluated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from client.formats.letters import decode_letters
from datasets.recipes.base import Build, Recipe
from datasets.recipes.practice import PRACTICE_NOTICE, Examples, add_string_dataset
from datasets.spec import ChallengeSpec, DatasetSpec, Rules

ROWS = (10_000, 1_000, 10_000)


class BooleanFunction(NamedTuple):
    bit_count: int
    is_true: Callable[[np.ndarray], np.ndarray]
    summary: str

    def generate_examples(self, count: int, rng: np.random.Generator) -> Examples:
        bits = rng.integers(2, size=(count, self.bit_count))
        return decode_letters(bits, "01"), np.where(self.is_true(bits), 1, -1)


def build_multiplexer(address_bits: int) -> BooleanFunction:
    def is_addressed_bit_set(bits: np.ndarray) -> np.ndarray:
        address = bits[:, :address_bits] @ 2 ** np.arange(address_bits)[::-1]
        return bits[np.arange(len(bits)), address_bits + address] == 1

    summary = f"The first {address_bits} bits choose one of the other {2**address_bits}. Is it 1?"
    return BooleanFunction(address_bits + 2**address_bits, is_addressed_bit_set, summary)


FUNCTIONS = {
    "mux6": build_multiplexer(2),
    "mux11": build_multiplexer(3),
    "mux20": build_multiplexer(4),
    "notbit4": BooleanFunction(10, lambda bits: bits[:, 3] == 0, "Is the fourth of 10 bits 0?"),
}

OVERVIEW = f"""\
Learn four functions of a string of bits. Three are **multiplexers**: the first bits spell an
address, most significant first, and the answer is the bit at that address among the rest, counted
from 0. In `100010`, the address `10` is 2, and bit 2 of `0010` is 1. No bit says much alone, which
defeats learners that weigh each bit apart. In the fourth function, one bit is all that matters.

Results are ranked by accuracy.

{PRACTICE_NOTICE}"""
DATA_PAGE = """\
Each example is a string of `0` and `1`, and its label is 1 for yes and -1 for no. Strings are drawn
at random with replacement, so the short ones repeat, within a split and across splits.
"""


def write_datasets(build: Build) -> None:
    for name, function in FUNCTIONS.items():
        splits = [function.generate_examples(rows, build.rng) for rows in ROWS]
        add_string_dataset(build, name, f"{function.summary}\n\n{DATA_PAGE}", splits)


RECIPE = Recipe(
    ChallengeSpec(
        slug="multiplexer",
        title="Multiplexers",
        summary="Find the rules behind four functions of bits. For practice.",
        source="synthetic",
        rules=Rules(overall="mean"),
        datasets=[
            DatasetSpec(name=name, metrics=["accuracy", "ber"], summary=function.summary)
            for name, function in FUNCTIONS.items()
        ],
    ),
    write_datasets,
    pages={"overview": OVERVIEW, "data": DATA_PAGE},
)
