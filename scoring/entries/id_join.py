"""Join a file's rows on the expected ids, and describe the ids that do not match."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from client.errors import CombinedError, FileError, Problem
from scoring.column import MAX_PROBLEMS_PER_COLUMN, Column, hash_texts
from scoring.tables.column_names import join_names
from scoring.threads import map_in_threads

INTEGER = r"^-?\d+$"
UNKNOWN = -1
MAX_DIAGNOSED_IDS = 1000
MAX_DICT_IDS = 1000  # up to here, a dict is faster than sorting hashes in threads
_KEEP_TEXT = (
    "Write the file from your program without saving it in a spreadsheet, or read the ids as text."
)
_DATE = r"(?i)^\d{1,4}([-/.]\d{1,2}[-/.]\d{1,4}|[- ][a-z]{3}\b)|^[a-z]{3}-\d\d$"


class IdMatch(NamedTuple):
    """How a file's rows match the ids of one or more parts."""

    parts: Mapping[str, pl.Series]
    ids: pl.Series
    positions: np.ndarray
    """The index in `ids` of each row's id, or UNKNOWN."""
    rows: np.ndarray
    """The first row that has each id, or UNKNOWN."""

    def count_surplus(self) -> int:
        """The number of rows with an unknown or a repeated id."""
        return len(self.positions) - int(np.count_nonzero(self.rows != UNKNOWN))

    def count_mismatches(self) -> int:
        return len(self.positions) + len(self.ids) - 2 * int(np.count_nonzero(self.rows != UNKNOWN))


def join_parts(
    column: Column, ids: Mapping[str, pl.Series], named_part: str | None = None, noun: str = "id"
) -> dict[str, np.ndarray]:
    """For each part that the file covers, the file's row for each of that part's `ids`.

    The file covers one part, which is `named_part` if that is given, or every part.
    """
    candidates = [{part: ids[part]} for part in ids if named_part in (None, part)]
    if len(column) > max(map(len, ids.values())) and len(ids) > 1 and _are_disjoint(ids):
        candidates.append(dict(ids))
    fitting = [each for each in candidates if sum(map(len, each.values())) == len(column)]
    matches = [_match_ids(column, each) for each in fitting]
    if not (exact := [match for match in matches if not match.count_mismatches()]):
        matches += [
            _match_ids(column, each) for each in candidates if not any(each is f for f in fitting)
        ]
        nearest = min(matches, key=IdMatch.count_mismatches)
        raise CombinedError(_list_problems(column, nearest, noun, requires_all=True))
    return _select_match(exact, column.file)


def join_subset(
    column: Column, ids: Mapping[str, pl.Series], named_part: str | None = None, noun: str = "id"
) -> dict[str, np.ndarray]:
    """As `join_parts`, but the file may omit ids. Their row is UNKNOWN."""
    matches = [_match_ids(column, {part: ids[part]}) for part in ids if named_part in (None, part)]
    if all(map(IdMatch.count_surplus, matches)) and len(ids) > 1 and _are_disjoint(ids):
        others = [_match_ids(column, {part: ids[part]}) for part in ids]
        if all(each.count_surplus() < len(column) for each in others):  # it has ids of each part
            matches.append(_match_ids(column, ids))
    if not (fitting := [match for match in matches if not match.count_surplus()]):
        nearest = min(matches, key=IdMatch.count_surplus)
        raise CombinedError(_list_problems(column, nearest, noun, requires_all=False))
    return _select_match(fitting, column.file)


def find_positions(column: Column, ids: pl.Series) -> np.ndarray:
    """The index in `ids`, which are unique, of each cell of `column`, or UNKNOWN."""
    positions: np.ndarray | None
    if len(column) + len(ids) <= MAX_DICT_IDS:
        by_id = {text: index for index, text in enumerate(ids.to_list())}
        positions = np.array([by_id.get(c, UNKNOWN) for c in column.cells.to_list()], np.int32)
    else:
        positions = _match_hashes(column.hash_cells(), hash_texts(ids))
    if positions is None:
        positions = np.full(len(column), UNKNOWN, np.int32)
    if len(rows := np.flatnonzero(positions == UNKNOWN)):
        cells = column.cells[rows]
        if ids.str.contains(INTEGER).all():
            cells, unpadded = normalize_integers(cells), _strip_leading_zeros(ids)
            if not unpadded.equals(ids) and unpadded.is_unique().all():
                # pandas and spreadsheets read 007 as 7.
                cells, ids = _strip_leading_zeros(cells), unpadded
        elif (composed := ids.str.normalize("NFC")).equals(ids) or composed.is_unique().all():
            cells, ids = cells.str.normalize("NFC"), composed  # macOS decomposes accents
        if (matched := _match_hashes(hash_texts(cells), hash_texts(ids))) is None:
            indices = pl.int_range(len(ids), dtype=pl.Int32, eager=True)
            matched = cells.replace_strict(ids, indices, default=UNKNOWN).to_numpy()
        positions[rows] = matched
    return positions


def normalize_integers(cells: pl.Series) -> pl.Series:
    """7.0 becomes 7, and 1e+05, as R writes it, 100000."""
    cell = pl.col("cell")
    number = cell.cast(pl.Float64, strict=False)
    is_exact = cell.str.contains("[eE]") & (number.abs() < 2**53) & (number % 1 == 0)
    normalized = (
        pl.when(is_exact)
        .then(number.cast(pl.Int64, strict=False).cast(pl.String))
        .otherwise(cell.str.replace(r"^(-?\d+)\.0+$", "$1"))
    )
    return cells.to_frame("cell").select(normalized).to_series()


def _strip_leading_zeros(ids: pl.Series) -> pl.Series:
    return ids.str.replace(r"^0+(\d+)$", "$1")


def _select_match(matches: list[IdMatch], file: str) -> dict[str, np.ndarray]:
    if len(matches) > 1:
        message = "These ids fit either split. Put `valid` or `test` in the file's name."
        raise FileError(file, message)
    [(parts, _, _, rows)] = matches
    ends = np.cumsum([len(each) for each in parts.values()])
    return dict(zip(parts, np.split(rows, ends[:-1]), strict=True))


def _are_disjoint(ids: Mapping[str, pl.Series]) -> bool:
    first, second = ids.values()
    return not first.hash().is_in(second.hash().implode()).any()


def _match_hashes(found: np.ndarray, expected: np.ndarray) -> np.ndarray | None:
    """Sorts both arrays in place, which is several times faster than a join on strings.

    None if two `expected` hashes collide. An unknown id collides once in 2**64 / len(expected).
    """
    found_order, expected_order = map_in_threads(_sort_hashes, [found, expected])
    if (expected[1:] == expected[:-1]).any():
        return None
    if not np.array_equal(found, expected):
        nearest = expected.searchsorted(found).clip(max=len(expected) - 1)
        expected_order = np.where(expected[nearest] == found, expected_order[nearest], UNKNOWN)
    positions = np.empty(len(found), np.int32)
    positions[found_order] = expected_order
    return positions


def _sort_hashes(hashes: np.ndarray) -> np.ndarray:
    """Sort `hashes` in place, and return their former indices.

    Sorting with the index in the low bits is three times faster than argsort. The few hashes whose
    high bits are equal are then sorted again.
    """
    mask = (1 << len(hashes).bit_length()) - 1
    low_bits = hashes.astype(np.uint32)
    low_bits &= mask
    hashes ^= low_bits
    hashes |= np.arange(len(hashes), dtype=np.uint32)
    hashes.sort()
    order = hashes.astype(np.uint32)
    order &= mask
    hashes ^= order
    pairs = np.flatnonzero(hashes[1:] == hashes[:-1])
    hashes |= low_bits[order]
    tied = np.union1d(pairs, pairs + 1)
    resorted = tied[np.argsort(hashes[tied])]
    hashes[tied], order[tied] = hashes[resorted], order[resorted]
    return order.view(np.int32)


def _match_ids(column: Column, parts: Mapping[str, pl.Series]) -> IdMatch:
    first, *others = parts.values()
    ids = pl.concat([first, *others], rechunk=False) if others else first
    positions = find_positions(column, ids)
    rows = np.full(len(ids) + 1, UNKNOWN, np.int32)  # unknown ids write to the last item
    rows[positions[::-1]] = np.arange(len(positions), dtype=np.int32)[::-1]  # the first row wins
    return IdMatch(parts, ids, positions, rows[:-1])


def _list_problems(column: Column, match: IdMatch, noun: str, requires_all: bool) -> list[Problem]:
    is_unknown, problems = match.positions == UNKNOWN, []
    is_repeated = ~is_unknown
    is_repeated[match.rows[match.rows != UNKNOWN]] = False
    missing = match.ids.filter(match.rows == UNKNOWN)
    if len(rows := np.flatnonzero(is_unknown)):
        unknown = column.select_rows(rows[:MAX_DIAGNOSED_IDS]).cells
        found = _describe_ids(len(rows), noun, "unknown", unknown)
        message = f"{found} {_diagnose_ids(unknown, missing)}"
        problems.append(Problem(message, column.file, int(column.lines[rows[0]])))
    if len(rows := np.flatnonzero(is_repeated)):
        repeated = match.ids[match.positions[rows]].unique(maintain_order=True)
        position = int(match.positions[rows[0]])
        first_line = column.lines[match.rows[position]]
        advice = f"The first is on line {first_line} too. Write one row for each id."
        message = f"{_describe_ids(len(repeated), noun, 'repeated', repeated)} {advice}"
        problems.append(Problem(message, column.file, int(column.lines[rows[0]])))
    if len(missing) and requires_all:
        found = _describe_ids(len(missing), noun, "missing", missing)
        advice = f"Write a row for each of the {len(match.ids):,} ids."
        problems.append(Problem(f"{found} {advice}", column.file))
    return problems


def _describe_ids(count: int, noun: str, state: str, examples: pl.Series) -> str:
    listed = join_names(examples.head(MAX_PROBLEMS_PER_COLUMN))
    more = ", …" * (count > MAX_PROBLEMS_PER_COLUMN)
    return f"{count:,} {noun}{' is' if count == 1 else 's are'} {state}: {listed}{more}."


def _diagnose_ids(unknown: pl.Series, missing: pl.Series) -> str:
    """The likely cause of the `unknown` ids, and the fix."""

    def overlaps(first: pl.Series, second: pl.Series) -> bool:
        return first.is_in(second.implode()).any()

    if unknown.str.contains(r"(?i)^\d([.,]\d+)?e\+\d+$").any():
        return f"A spreadsheet has rounded long ids to scientific notation. {_KEEP_TEXT}"
    digits = normalize_integers(unknown)
    if overlaps(digits, _strip_leading_zeros(missing)):
        return f"A spreadsheet or a CSV reader has removed their leading zeros. {_KEEP_TEXT}"
    long_ids = digits.filter(digits.str.contains(r"^\d{16,}$"))
    if overlaps(long_ids.str.head(14), missing.str.head(14)):
        return f"A spreadsheet or a float has rounded their last digits. {_KEEP_TEXT}"
    if len(missing) and unknown.str.contains(_DATE).any():
        return f"A spreadsheet may have reformatted them as dates. {_KEEP_TEXT}"
    if overlaps(unknown.str.to_lowercase(), missing.str.to_lowercase()):
        return "Write them in the letter case of the data file."
    return "Write the ids of the rows to predict, exactly as the data file has them."
