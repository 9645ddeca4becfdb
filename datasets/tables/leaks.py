"""Columns that would give the target away, and the column whose rows belong in one split."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from datasets.label_order import discretize_labels
from datasets.tables.column_types import MISSING_MARKER, normalize_spelling
from datasets.tables.dependence import (
    Agreement,
    encode_values,
    measure_agreement,
    measure_crossing,
    measure_separation,
)
from datasets.tables.identifiers import (
    has_person_name,
    is_ordered_by,
    is_row_identifier,
    is_subject_identifier,
)

WITHHOLD_KAPPA, WARN_KAPPA, SUBJECT_KAPPA = 0.98, 0.9, 0.5
MIN_COVERAGE, MIN_TOKEN_COVERAGE = 0.9, 0.25
MIN_COPIED_ROWS, MIN_SUBJECTS, MIN_UNNAMED_SUBJECTS, MIN_SUBJECTS_PER_CLASS = 10, 10, 20, 3
MAX_ORDER_P_VALUE = 0.01
TEXT_SAMPLE_ROWS, TOKENS_FROM_EACH_END, MAX_CATEGORY_LENGTH = 5000, 6, 40
_TOKEN_PATTERNS = (r"[^\W_]+", r"\p{L}+|[0-9]+")


@dataclass(frozen=True)
class Leak:
    column: str
    reason: str
    """A clause that starts with "it" or "its", or refers to the column so."""
    is_withheld: bool = True
    """False for a column that is published with a warning."""


def get_keys(values: pl.Series) -> pl.Series:
    """Return `values` for comparison: text ignores case and spaces; NA and the like are null."""
    if values.dtype != pl.String:
        return values
    return normalize_spelling(values.set(values.str.contains(MISSING_MARKER), None))


class LeakDetector:
    def __init__(
        self, target: pl.Series, has_classes: bool, get_features: Callable[[], Iterable[pl.Series]]
    ) -> None:
        """`target` is each row's target as text. Features are held one column at a time."""
        codes = encode_values(target if has_classes else target.cast(pl.Float64))
        classes = discretize_labels(codes, has_classes)
        self._iterate_columns = lambda: (
            _Column(get_keys(values), target, codes, classes, has_classes)
            for values in get_features()
        )

    def suggest_group(self) -> str | None:
        """Return the column of subjects: an identifier if there is one, and the coarsest."""
        subjects = (c for c in self._iterate_columns() if c.is_subject or c.is_repeated_person)
        best = min(
            subjects, key=lambda c: (not c.is_subject_identifier, c.value_count), default=None
        )
        return best.name if best else None

    def find_leaks(
        self,
        group: str | None,
        partitions: Sequence[np.ndarray],
        max_p_value: float = MAX_ORDER_P_VALUE,
        is_held_out: np.ndarray | None = None,
    ) -> list[Leak]:
        """Rows with equal codes in every array of `partitions` are all in train or all held out.

        The order of an identifier is tested on the rows of the mask `is_held_out`, or on all.
        """
        leaks = []
        for column in self._iterate_columns():
            is_group = column.name == group
            if reason := column.get_leak_reason(is_group, partitions, max_p_value, is_held_out):
                leaks.append(Leak(column.name, reason))
            elif not column.is_subject and column.is_strong_predictor:
                reason = "it alone predicts the target almost perfectly"
                leaks.append(Leak(column.name, reason, is_withheld=False))
        return leaks


class _Column:
    """One feature column beside the target, on the rows where it has a value."""

    def __init__(
        self,
        values: pl.Series,
        target: pl.Series,
        codes: np.ndarray,
        classes: np.ndarray,
        has_classes: bool,
    ) -> None:
        """`codes` number the target's values; `classes` do too, or a regression's quartiles."""
        self.name, self.has_classes = values.name, has_classes
        self.is_known = values.is_not_null().to_numpy()
        self.cells = values.drop_nulls()
        self.keys = encode_values(self.cells)
        self.value_count = int(self.keys.max(initial=-1)) + 1
        self._all_target, self._all_codes, self._all_classes = target, codes, classes

    @property
    def codes(self) -> np.ndarray:
        return self._all_codes[self.is_known]

    @property
    def classes(self) -> np.ndarray:
        return self._all_classes[self.is_known]

    @cached_property
    def agreement(self) -> Agreement:
        return measure_agreement(self.keys, self.codes)

    @cached_property
    def separation(self) -> float:
        return measure_separation(self.keys, self.classes) if self.value_count > 1 else 0

    @property
    def determines_target(self) -> bool:
        return self.agreement.kappa >= WITHHOLD_KAPPA and self.agreement.coverage >= MIN_COVERAGE

    @property
    def is_strong_predictor(self) -> bool:
        kappa = self.agreement.kappa if self.agreement.coverage >= MIN_COVERAGE else 0
        return max(kappa, self.separation) >= WARN_KAPPA

    @cached_property
    def is_subject_identifier(self) -> bool:
        return is_subject_identifier(self.cells)

    @property
    def is_repeated_person(self) -> bool:
        return has_person_name(self.name) and MIN_SUBJECTS <= self.value_count < len(self.keys)

    @cached_property
    def is_subject(self) -> bool:
        """Whether it has enough values to split by, and rows that share one share their target."""
        if self.value_count < max(
            MIN_SUBJECTS, MIN_SUBJECTS_PER_CLASS * (self._all_classes.max() + 1)
        ):
            return False
        if self.is_subject_identifier:
            return measure_agreement(self.keys, self.classes).kappa >= SUBJECT_KAPPA
        if self.value_count < MIN_UNNAMED_SUBJECTS:
            return False
        if self.cells.dtype == pl.String:  # names of people, or duplicate documents
            return self.agreement.kappa >= WITHHOLD_KAPPA
        return self.determines_target and self.separation < WITHHOLD_KAPPA

    def get_leak_reason(
        self,
        is_group: bool,
        partitions: Sequence[np.ndarray],
        max_p_value: float,
        is_held_out: np.ndarray | None,
    ) -> str | None:
        if self._is_missing_by_target():
            return "whether it is empty gives the target away"
        if self.value_count < 2:
            return None
        if self._is_copy() and not (self.is_subject and self.is_subject_identifier):
            return "it is the target in another form"
        if self.determines_target and (not self.is_subject or self._is_category()):
            return "its value determines the target"
        if self.is_subject and self._is_in_several_partitions(partitions):
            return "rows with the same value share their target, and would be in different splits"
        if self.cells.dtype == pl.String and self._has_target_in_text():
            return "part of its text gives the target away"
        if self._is_identifier_in_target_order(is_group, max_p_value, is_held_out):
            return "its order gives the target away"
        if self.separation >= WITHHOLD_KAPPA:
            return "a threshold on it determines the target"
        if not self.has_classes and self._is_range_of_target():
            return "it is the target, rounded or divided into ranges"
        return None

    def _is_missing_by_target(self) -> bool:
        if self.is_known.all() or not self.is_known.any():
            return False
        keys = self.is_known.astype(np.int64)
        if self.has_classes:
            return measure_agreement(keys, self._all_classes).kappa >= WITHHOLD_KAPPA
        return measure_separation(self._all_codes, keys) >= WITHHOLD_KAPPA

    def _is_copy(self) -> bool:
        """The same classes under any names, or the same numbers on any rising or falling scale."""
        if len(self.keys) < min(MIN_COPIED_ROWS, len(self.is_known)):
            return False
        if np.count_nonzero(np.bincount(self.codes)) != self.value_count:
            return False
        codes = discretize_labels(self.codes, has_classes=True)
        if self.has_classes or self.cells.dtype == pl.String:
            # Unique names would pair up with anything.
            return 2 * (self.value_count - 1) < len(codes) and not measure_crossing(
                self.keys, codes
            )
        return np.array_equal(self.keys, codes) or np.array_equal(codes.max() - self.keys, codes)

    def _is_range_of_target(self) -> bool:
        # With one target value per key, any column would form runs in the target's order.
        is_coarser = 2 * self.value_count <= np.count_nonzero(np.bincount(self.codes))
        return bool(is_coarser) and measure_separation(self.codes, self.keys) >= WITHHOLD_KAPPA

    def _is_category(self) -> bool:
        """Short repeated text may be a subclass, whose name reveals its class in any split."""
        return (
            self.cells.dtype == pl.String
            and not self.is_subject_identifier
            and self.cells.str.len_chars().to_numpy().mean() <= MAX_CATEGORY_LENGTH
        )

    def _is_in_several_partitions(self, partitions: Sequence[np.ndarray]) -> bool:
        # Some subjects share a measurement by coincidence, but none share an identifier.
        tolerance = 0 if self.is_subject_identifier else 0.5
        return any(measure_crossing(self.keys, p[self.is_known]) > tolerance for p in partitions)

    def _sample_distinct_rows(self) -> np.ndarray:
        """Return one random row for each value, in the order of the values."""
        rows = np.random.default_rng(0).permutation(len(self.keys))
        return rows[np.unique(self.keys[rows], return_index=True)[1]]

    def _is_identifier_in_target_order(
        self, is_group: bool, max_p_value: float, is_held_out: np.ndarray | None
    ) -> bool:
        is_named_group = is_group and not self.cells.dtype.is_float()
        if not (is_named_group or self.is_subject_identifier or is_row_identifier(self.cells)):
            return False
        rows = self._sample_distinct_rows()
        if is_held_out is not None:
            rows = rows[is_held_out[self.is_known][rows]]
        cells, classes = self.cells.gather(rows), self.classes[rows]
        return is_ordered_by(cells, classes, max_p_value, cycles=self.is_subject_identifier)

    def _has_target_in_text(self) -> bool:
        """Whether cells hold their class's name, or a token at a fixed position determines it."""
        # The sample is balanced, so that a rare class is in it.
        rng, classes = np.random.default_rng(0), self.classes
        rows = rng.permutation(self._sample_distinct_rows())
        sample = pl.DataFrame({"row": rows, "class": classes[rows]}).group_by(
            "class", maintain_order=True
        )
        rows = sample.head(max(5, TEXT_SAMPLE_ROWS // (classes.max() + 1)))["row"].to_numpy()
        rows = rows[:TEXT_SAMPLE_ROWS]
        cells, codes = self.cells.gather(rows), self.codes[rows]
        names = normalize_spelling(self._all_target.gather(np.flatnonzero(self.is_known)[rows]))
        other_rows = rng.permutation(len(rows))
        is_other = codes != codes[other_rows]
        if is_other.sum() >= MIN_COPIED_ROWS:
            has_own_name = np.array([name in cell for name, cell in zip(names, cells, strict=True)])
            pairs = zip(names.gather(other_rows), cells, strict=True)
            has_other_name = np.array([name in cell for name, cell in pairs])
            # "abnormal" also contains "normal", so up to half may contain another class's name.
            if has_own_name.mean() >= WITHHOLD_KAPPA and has_other_name[is_other].mean() < 0.7:
                return True
        agreements = (measure_agreement(encode_values(t), codes) for t in _extract_tokens(cells))
        return any(
            kappa >= WITHHOLD_KAPPA and coverage >= MIN_TOKEN_COVERAGE
            for kappa, coverage in agreements
        )


def _extract_tokens(cells: pl.Series) -> Iterator[pl.Series]:
    """Yield the first token of every cell, the last, the second, and so on."""
    for pattern in _TOKEN_PATTERNS:
        tokens = cells.str.extract_all(pattern)
        for index in range(min(TOKENS_FROM_EACH_END, tokens.list.len().to_numpy().max())):
            for position in (index, -1 - index):
                yield tokens.list.get(position, null_on_oob=True).fill_null("")
