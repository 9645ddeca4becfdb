"""Columns that number the rows: an `id` orders them, and an index must agree with their order."""

import numpy as np

from client.errors import CombinedError, Problem
from scoring.column import MAX_PROBLEMS_PER_COLUMN, Column


def order_by_id(column: Column, row_count: int, count_problem: Problem | None) -> np.ndarray:
    """The file position of each dataset row. Ids count from 0 if one of them is 0."""
    ids = column.to_numbers()
    first = 0 if (ids == 0).any() else 1
    span = f"{first} to {first + row_count - 1:,}"
    valid = (ids >= first) & (ids < first + row_count) & (ids == np.floor(ids))
    positions = np.flatnonzero(valid)[::-1]
    order = np.full(row_count, -1)
    order[ids[positions].astype(np.intp) - first] = positions  # reversed, so the first one wins
    repeated = valid.copy()
    repeated[order[order >= 0]] = False
    problems = [count_problem] if count_problem else []
    problems += column.list_problems(~valid, f"An id is a row number, from {span}.")
    problems += column.list_problems(repeated, "This id is repeated. Give each row one line.")
    if len(missing := np.flatnonzero(order < 0) + first):
        listed = ", ".join(map(str, missing[:MAX_PROBLEMS_PER_COLUMN]))
        more = len(missing) - MAX_PROBLEMS_PER_COLUMN
        listed += f" and {more:,} more" if more > 0 else ""
        message = f"Ids are missing: {listed}. Write a line for every id from {span}."
        problems.append(Problem(message, column.file))
    if problems:
        raise CombinedError(problems)
    return order


def is_consecutive(column: Column) -> bool:
    """Whether the cells are consecutive numbers, in any order."""
    return bool((np.diff(np.sort(column.to_numbers())) == 1).all())


def check_index(column: Column) -> None:
    """A shuffled index may tell where its rows belong, or be left over from before a sort."""
    numbers = column.to_numbers()
    if (is_out_of_order := numbers != np.floor(numbers[0]) + np.arange(len(numbers))).any():
        advice = (
            "The first column does not count the rows in order. If it holds ids, put the rows in "
            "the order of the data file and remove it; or, if they are row numbers and the data "
            "has no `id` column, name it `id` in a header. Otherwise name the columns `prediction` "
            "and `score`, and write numbers with no thousands separator."
        )
        column.reject_row(is_out_of_order.argmax(), advice)
