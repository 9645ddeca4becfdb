"""Decide which columns are published, and which one identifies the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from client.formats.text import quote_text
from datasets.tables.identifiers import has_identifier_name, is_ordered_by, is_row_identifier
from datasets.tables.leaks import MAX_ORDER_P_VALUE, Leak
from datasets.tables.plan import Examples, SplitMethod

MAX_PREPARED_P_VALUE = 1e-4
"""For the ids of a solution, on which the organizer's other files may depend."""
MAX_SLICE_VALUES, MIN_ROWS_PER_SLICE, MAX_SUGGESTED_SLICES = 12, 100, 3


@dataclass(frozen=True, eq=False)
class Columns:
    examples: Examples

    @cached_property
    def leaks(self) -> list[Leak]:
        """The findings on all columns, whether or not the plan drops or keeps them."""
        examples, given = self.examples, self.examples.given_splits
        is_held_out = None if given is None else (given != "train").to_numpy()
        if is_held_out is None:
            partitions = [examples.get_group_numbers()]
        else:
            partitions = [is_held_out.astype(np.int64)]
        p_value = MAX_PREPARED_P_VALUE if examples.layout.has_solution else MAX_ORDER_P_VALUE
        detectors = examples.build_detectors(examples.feature_columns)
        found = [
            leak
            for detector in detectors
            for leak in detector.find_leaks(
                examples.group, partitions, p_value / len(detectors), is_held_out
            )
        ]
        if not self._has_key_in_split_order():
            reason = "its order shows which rows are public"
            found += [Leak(name, reason) for name in self._columns_in_split_order]
        if examples.split_column:
            reason = "it assigns the rows to the splits (Public to validation, Private to test)"
            found.insert(0, Leak(examples.split_column, reason))
        leaks: dict[str, Leak] = {}
        for leak in sorted(found, key=lambda leak: not leak.is_withheld):
            leaks.setdefault(leak.column, leak)
        return list(leaks.values())

    @cached_property
    def id_candidates(self) -> list[str]:
        """The columns with a distinct value for each row that may be held out."""
        examples, table = self.examples, self.examples.plan.table
        splits = examples.all_splits
        rows = examples.rows if splits is None else splits.ne_missing("train").arg_true()
        candidates = []
        for name in examples.feature_columns:
            if not table.frame[name].gather(rows[:200]).is_unique().all():
                continue
            ids = table.get_ids(name).gather(rows)
            if not table.get_values(name).dtype.is_float() and ids.drop_nulls().n_unique() == len(
                ids
            ):
                candidates.append(name)
        return candidates

    @property
    def suggested_id(self) -> str | None:
        """None if the data has no ids, or only ids that are withheld."""
        examples, withheld = self.examples, self._list_withheld()
        names = [name for name in self.id_candidates if name not in withheld]
        if examples.layout.key_column in names:
            return examples.layout.key_column
        named = filter(has_identifier_name, names)
        first = examples.plan.table.columns[0]
        codes = (examples.get_values(name) for name in names if name == first)
        unnamed = (
            cells.name for cells in codes if cells.dtype == pl.String and is_row_identifier(cells)
        )
        return next(named, None) or next(unnamed, None)

    @property
    def id_column(self) -> str | None:
        """None if ids are to be generated."""
        plan = self.examples.plan
        if plan.id_column and plan.id_column not in self.id_candidates:
            message = f"The column {quote_text(plan.id_column)} has empty or repeated cells."
            plan.table.raise_error(f"{message} Choose another id column, or generated ids.")
        return self.suggested_id if plan.id_column is None else plan.id_column or None

    @cached_property
    def slice_candidates(self) -> list[str]:
        examples = self.examples
        return [
            name
            for name in examples.other_columns
            if 2 <= examples.get_values(name).drop_nulls().n_unique() <= MAX_SLICE_VALUES
        ]

    def suggest_slices(self) -> list[str]:
        """Return categories with enough rows for each value, the solution's secret ones first."""
        examples, leaking = self.examples, {leak.column for leak in self.leaks}
        names = [
            name
            for name in self.slice_candidates
            if name not in leaking and (values := examples.get_values(name)).dtype == pl.String
            if MIN_ROWS_PER_SLICE * values.n_unique() <= len(values)
        ]
        names.sort(key=lambda name: name in examples.layout.test_columns)
        return names[:MAX_SUGGESTED_SLICES]

    def list_hidden(self) -> set[str]:
        """Return the columns that no public file has."""
        hidden = {*self._list_withheld(), *self.examples.plan.dropped}
        if self._has_key_in_split_order() and self.id_column not in self._columns_in_split_order:
            hidden.update(self._columns_in_split_order)
        return hidden - {self.id_column or ""}

    def describe_leaks(self) -> list[str]:
        plan = self.examples.plan
        decided = {*plan.dropped, *plan.kept, self.id_column}
        return [_describe_leak(leak) for leak in self.leaks if leak.column not in decided]

    def describe_ids(self, has_data_files: bool) -> list[str]:
        own_id, key = self.id_column, self.examples.layout.key_column
        if own_id and own_id in self._columns_in_split_order:
            return [
                f"The order of {quote_text(own_id)} follows the Public and Private rows. To keep "
                "them secret, generate ids, or have the public rows drawn."
            ]
        if key and has_data_files and key in self.list_hidden():
            return [f"{quote_text(key)} is not published, so other files cannot be joined on it."]
        return []

    def _list_withheld(self) -> list[str]:
        kept = self.examples.plan.kept
        withheld = [leak.column for leak in self.leaks if leak.is_withheld]
        return [name for name in withheld if name not in kept]

    def _has_key_in_split_order(self) -> bool:
        """A solution's ids stay the suggestion even so, since other files may depend on them."""
        layout = self.examples.layout
        return layout.has_solution and layout.key_column in self._columns_in_split_order

    @cached_property
    def _columns_in_split_order(self) -> list[str]:
        examples, given = self.examples, self.examples.given_splits
        if given is None or examples.split_method is not SplitMethod.GIVEN:
            return []
        is_held_out = given != "train"
        is_public = (given.filter(is_held_out) == "valid").cast(pl.Int64).to_numpy()
        columns = (
            examples.get_values(name).filter(is_held_out) for name in examples.feature_columns
        )
        return [
            cells.name
            for cells in columns
            if not cells.has_nulls() and not cells.dtype.is_float() and cells.name != examples.group
            if is_row_identifier(cells)
            or (has_identifier_name(cells.name) and 3 * cells.n_unique() > len(cells))
            if is_ordered_by(cells, is_public, MAX_PREPARED_P_VALUE)
        ]


def _describe_leak(leak: Leak) -> str:
    title = f"The column {quote_text(leak.column)}"
    if leak.is_withheld:
        return f"{title} is left out: {leak.reason}."
    return f"{title} is published, but {leak.reason}. Leave it out if it derives from the target."
