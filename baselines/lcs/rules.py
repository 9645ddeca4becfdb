"""Rules over {0, 1, #}, and a row index to evaluate them. Integers serve as bit sets."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

Z_SCORE = 3
"""Standard errors subtracted from a rule's accuracy, so that few matches give a low fitness."""


class Rule(NamedTuple):
    """Where a string has the bits `values` at the positions in `mask`, its class is `label`."""

    mask: int
    values: int
    label: int

    def subsumes(self, other: Rule) -> bool:
        """Whether this rule matches every string that `other` matches, with the same label."""
        return (
            self.label == other.label
            and not self.mask & ~other.mask
            and other.values & self.mask == self.values
        )

    def format_condition(self, length: int) -> str:
        digits = (self.values >> i & 1 if self.mask >> i & 1 else "#" for i in range(length))
        return "".join(map(str, digits))


class RowIndex:
    """Bit strings, with the set of rows that has each bit, so that a few ANDs match them all."""

    def __init__(self, bits: np.ndarray) -> None:
        self.count, self.length = bits.shape
        self.all = (1 << self.count) - 1
        self.by_bit = [(self.all ^ ones, ones) for ones in map(pack_bits, bits.T)]

    def match_rows(self, rule: Rule) -> int:
        rows = self.all
        for index in iter_set_bits(rule.mask):
            rows &= self.by_bit[index][rule.values >> index & 1]
        return rows


class LabelledRowIndex(RowIndex):
    """Labels are numbers from 0 up."""

    def __init__(self, bits: np.ndarray, labels: np.ndarray) -> None:
        super().__init__(bits)
        self.of_class = [pack_bits(labels == label) for label in range(labels.max() + 1)]

    def count_matches(self, rule: Rule, subset: int = -1) -> tuple[int, int]:
        """Return the counts of correctly classified rows and of matched rows."""
        rows = self.match_rows(rule) & subset
        return (rows & self.of_class[rule.label]).bit_count(), rows.bit_count()

    def compute_fitness(self, rule: Rule) -> float:
        """Wilson's lower bound on the accuracy. Of equally accurate rules, the general one wins."""
        correct, matched = self.count_matches(rule)
        if not matched:
            return 0
        margin = Z_SCORE * math.sqrt(correct * (matched - correct) / matched + Z_SCORE**2 / 4)
        return (correct + Z_SCORE**2 / 2 - margin) / (matched + Z_SCORE**2)

    def count_errors(self, rules: Iterable[Rule]) -> int:
        decided = assign_rows(rules, self)
        return sum((rows & ~self.of_class[rule.label]).bit_count() for rule, rows in decided)


def assign_rows(rules: Iterable[Rule], rows: RowIndex) -> Iterator[tuple[Rule, int]]:
    """Each rule with the rows for which it is the first to match."""
    remaining = rows.all
    for rule in rules:
        decided = rows.match_rows(rule) & remaining
        remaining ^= decided
        yield rule, decided


def find_first_matches(rules: Iterable[Rule], bits: np.ndarray) -> np.ndarray:
    """For each string, the index of the first rule that matches it."""
    first = np.zeros(len(bits), int)
    for index, (_, rows) in enumerate(assign_rows(rules, RowIndex(bits))):
        first[unpack_bits(rows, len(bits))] = index
    return first


def pack_bits(flags: np.ndarray) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def unpack_bits(bit_set: int, size: int) -> np.ndarray:
    content = np.frombuffer(bit_set.to_bytes(size // 8 + 1, "little"), np.uint8)
    return np.unpackbits(content, count=size, bitorder="little").astype(bool)


def iter_set_bits(bit_set: int) -> Iterator[int]:
    while bit_set:
        lowest = bit_set & -bit_set
        yield lowest.bit_length() - 1
        bit_set ^= lowest
