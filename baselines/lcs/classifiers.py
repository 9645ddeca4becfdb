"""The classifier system as estimators: whole, over shards of the rows, or over groups of bits."""

from collections.abc import Iterable
from itertools import chain
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.parallel import Parallel, delayed

from baselines.lcs.evolution import evolve_rules, merge_rules
from baselines.lcs.rules import LabelledRowIndex, Rule, assign_rows, find_first_matches

SHARD_COUNT, BIT_GROUP_COUNT = 4, 2
MAX_RULES_SHOWN = 100
EPISTASIS_GAP = 0.05
"""The training accuracy that splitting the bits may cost before epistasis is reported."""


class ClassifierSystem(ClassifierMixin, BaseEstimator):
    """Takes strings of 0 and 1. `rules_` is a list in which the first match decides."""

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.details_: list[str] = []
        self.rules_ = self._learn_rules(_decode_bits(X), labels)
        rows = LabelledRowIndex(self._get_rule_inputs(_decode_bits(X)), labels)
        decided = [assigned for _, assigned in assign_rows(self.rules_, rows)]
        counts = np.array([[(a & b).bit_count() for b in rows.of_class] for a in decided])
        self.shares_ = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
        self.accuracy_ = accuracy = 1 - rows.count_errors(self.rules_) / rows.count
        self.settings_ = f"a rule list of {len(self.rules_)}, training accuracy {accuracy:.4f}"
        self._describe_rules(self.rules_, rows)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """The shares of the classes among the training rows that the same rule decided."""
        return self.shares_[find_first_matches(self.rules_, self._get_rule_inputs(_decode_bits(X)))]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _learn_rules(self, bits: np.ndarray, labels: np.ndarray) -> list[Rule]:
        return evolve_rules(bits, labels, self.random_state)

    def _get_rule_inputs(self, bits: np.ndarray) -> np.ndarray:
        return bits

    def _evolve_parts(self, parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> list[list[Rule]]:
        jobs = [delayed(evolve_rules)(*part, self.random_state + n) for n, part in enumerate(parts)]
        return Parallel(n_jobs=-1)(jobs)

    def _describe_rules(self, rules: list[Rule], rows: LabelledRowIndex) -> None:
        for rule, assigned in assign_rows(rules[:MAX_RULES_SHOWN], rows):
            correct, matched = rows.count_matches(rule, assigned)
            text = f"{rule.format_condition(rows.length)} -> {self.classes_[rule.label]!s:>2}"
            self.details_.append(f"    {text}   right on {correct:,} of {matched:,} rows")
        if len(rules) > MAX_RULES_SHOWN:
            self.details_.append(f"    and {len(rules) - MAX_RULES_SHOWN:,} more rules")


class RowSplitSystem(ClassifierSystem):
    def _learn_rules(self, bits: np.ndarray, labels: np.ndarray) -> list[Rule]:
        order = np.random.default_rng(self.random_state).permutation(len(labels))
        shards = ((bits[rows], labels[rows]) for rows in np.array_split(order, SHARD_COUNT))
        return merge_rules(chain.from_iterable(self._evolve_parts(shards)), bits, labels)


class BitSplitSystem(ClassifierSystem):
    """For two classes, so that each group's output is a bit."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        super().fit(X, y)
        limit = _compute_max_accuracy(X, y)
        self.epistasis_ = self.accuracy_ < limit - EPISTASIS_GAP
        if self.epistasis_:
            self.settings_ += (
                f", where whole strings allow {limit:.4f}. That is a sign of epistasis: bits "
                "in different groups interact, or else the labels are noisy"
            )
        return self

    def _learn_rules(self, bits: np.ndarray, labels: np.ndarray) -> list[Rule]:
        self.groups_ = np.array_split(np.arange(bits.shape[1]), min(BIT_GROUP_COUNT, bits.shape[1]))
        distinct = (np.unique(np.column_stack([bits[:, g], labels]), axis=0) for g in self.groups_)
        parts = [(table[:, :-1] == 1, table[:, -1]) for table in distinct]
        self.experts_ = self._evolve_parts(parts)
        for group, rules, part in zip(self.groups_, self.experts_, parts, strict=True):
            self.details_.append(f"  Bits {group[0] + 1} to {group[-1] + 1}, without repeats:")
            self._describe_rules(rules, LabelledRowIndex(*part))
        self.details_.append("  Their outputs, with 1 for the positive class:")
        return evolve_rules(self._get_rule_inputs(bits), labels, self.random_state)

    def _get_rule_inputs(self, bits: np.ndarray) -> np.ndarray:
        outputs = [
            np.array([rule.label == 1 for rule in rules])[find_first_matches(rules, bits[:, group])]
            for group, rules in zip(self.groups_, self.experts_, strict=True)
        ]
        return np.column_stack(outputs)


def _decode_bits(letters: np.ndarray) -> np.ndarray:
    return letters == ord("1")


def _compute_max_accuracy(X: np.ndarray, y: np.ndarray) -> float:
    """The accuracy of giving each distinct string its most frequent label."""
    strings = np.unique(X, axis=0, return_inverse=True)[1]
    counts = [np.bincount(strings, y == name) for name in np.unique(y)]
    return float(np.max(counts, axis=0).sum() / len(y))
