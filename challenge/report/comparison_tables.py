"""The tables that compare entries, for the report and for the comparison pages."""

from collections.abc import Iterable, Sequence
from itertools import count

from challenge.files.tabular import Cell, FormattedNumber, ShadedNumber
from challenge.report.elements import HeatMap
from challenge.results.comparisons import Difference, MissingReason, Untested
from challenge.results.leaderboards import LeaderboardRow
from challenge.results.significance import LeadingEntries
from challenge.results.slices import load_visible_slices
from scoring.metrics import Metric
from scoring.statistics import jackknife
from scoring.statistics.jackknife import Untestable
from scoring.statistics.paired_tests import SIGNIFICANCE_LEVEL
from scoring.statistics.slices import format_slice_value

MIN_DISPLAYED_P_VALUE = 0.001
# A label for a table's cell, and the sentence that explains it.
MISSING_REASONS: dict[MissingReason, tuple[str, str]] = {
    Untestable.FEW_EXAMPLES: (
        "Too few examples",
        f"A reliable test needs {jackknife.MIN_SIZE} independent examples. A metric that one "
        "outlier can dominate, such as MAE or RMSE, needs several hundred or a thousand. A group "
        "of examples counts as one, and groups of unequal sizes as fewer.",
    ),
    Untestable.SMALL_CLASS: (
        "Small class",
        f"A reliable test of this metric needs {jackknife.MIN_CLASS_SIZE} independent examples of "
        "each class or label, and for boxes, enough images of each category.",
    ),
    Untestable.FEW_PREDICTIONS: (
        "Few predictions",
        "A few examples decide this metric, as when an entry has a few very large errors or "
        "predicts nearly the same for all.",
    ),
    Untestable.UNTESTED_METRIC: ("No test", "No test is known to be reliable for this metric."),
    Untestable.BLANK: (
        "No value",
        "An entry has no value for this metric, or would have none without one of the examples.",
    ),
    Untested.NOT_COMPUTED: ("Not ready", "The tests have not been computed for both entries yet."),
    Untested.NOT_COUNTED: (
        "Not counted",
        "Only counted and reference entries are tested or compared by slice. Another entry could "
        "be made to read the ground truth from the results.",
    ),
    Untested.UNKNOWN_GROUPS: (
        "Unknown groups",
        "The examples come in groups that no column names, so a test would overstate the evidence.",
    ),
    Untested.LADDER: (
        "Ladder",
        "The Ladder shows each entrant's rounded best so far, which no test describes.",
    ),
    Untested.NO_VARIATION: (
        "No variation",
        "The difference is the same on every example, so its uncertainty cannot be estimated.",
    ),
}


def format_p_value(p_value: float) -> str:
    return f"<{MIN_DISPLAYED_P_VALUE}" if p_value < MIN_DISPLAYED_P_VALUE else f"{p_value:.3f}"


def explain_missing_tests(differences: Iterable[Difference]) -> list[tuple[str, str]]:
    reasons = dict.fromkeys(difference.missing_reason for difference in differences)
    return [MISSING_REASONS[reason] for reason in reasons if reason]


def build_significance_matrix(
    leading: LeadingEntries, name: str, suffix: str = ""
) -> HeatMap | None:
    """Row i has the adjusted p-values against the entries above it. `suffix` ends the title."""
    if not (pairs := leading.pairs):
        return None
    entries, by_pair = leading.rows, {(pair.first, pair.second): pair.result for pair in pairs}
    rows: list[list[Cell]] = []
    for index, label in enumerate(_label_rows(entries)):
        results = (by_pair.get((other.entry, entries[index].entry)) for other in entries[:-1])
        rows.append([label, *map(_build_p_value_cell, results)])
    test_count = sum(result.p_value is not None for result in by_pair.values())
    caption = (
        "Each cell has the two-sided p-value of the paired test between the row's entry and the "
        "entry with the column's number"
        + f", with Holm's correction for these {test_count:,} tests" * (test_count > 1)
        + f". Shaded: the column's entry is significantly better (p < {SIGNIFICANCE_LEVEL})."
    )
    notes = [sentence for _, sentence in explain_missing_tests(by_pair.values())]
    if not test_count:
        caption, rows = "No pair has a test.", []
    elif notes:
        notes.insert(0, "A dash marks a pair with no test.")
    subject = leading.leaderboard.score_heading or leading.leaderboard.columns[0].heading
    return HeatMap(
        name,
        f"Pairwise significance: {subject}{suffix}",
        " ".join([caption, *notes]),
        ["Entry", *_number_rows(entries)[:-1]],
        rows,
    )


def build_slice_heat_map(leading: LeadingEntries, name: str, suffix: str = "") -> HeatMap | None:
    """The ranking metric on the whole split and on each slice, or else on each dataset."""
    entries, scores = leading.rows, leading.comparer.scores
    columns = leading.leaderboard.columns[:1] if leading.dataset else leading.leaderboard.columns
    headings = ["All examples"] if leading.dataset else [column.heading for column in columns]
    cells = [
        _shade_values([c.get_value(row.results) for row in entries], c.metric) for c in columns
    ]
    title, caption = f"Entries by dataset{suffix}", "Each dataset's ranking metric."
    if leading.dataset:
        metric, by_slice = columns[0].metric, dict[tuple[str, str, int | None], dict]()
        slices = load_visible_slices(leading.results, list(scores.values()), leading.dataset)
        for entry, own in slices.items():
            for score in own:
                key = score["column"], score["value"], score["row_count"]
                by_slice.setdefault(key, {})[entry] = score["results"].get(metric.name)
        for (column, value, row_count), values in by_slice.items():
            headings.append(f"{column}: {format_slice_value(value)} ({row_count:,})")
            cells.append(_shade_values([values.get(row.entry) for row in entries], metric))
        title = f"{metric.label} by slice{suffix}"
        caption = (
            "A slice is the examples that share a value in one column, and their count is in "
            "brackets. A small slice's score is uncertain, and the smallest may be omitted."
        )
    if not entries or len(cells) < 2:
        return None
    caption += " The shade runs from a column's worst value to its best, which is in bold."
    rows = list(zip(_label_rows(entries), *cells, strict=True))
    return HeatMap(name, title, caption, ["Entry", *headings], rows)


def _label_rows(rows: Sequence[LeaderboardRow]) -> list[str]:
    """An entry's name is added where its entrant has several rows."""
    entrants = [row.entrant_id for row in rows]
    return [
        f"{number}. {row.entrant}"
        + f": {row.name}" * (entrants.count(row.entrant_id) > 1)
        + " (reference)" * (row.place is None)
        for number, row in zip(_number_rows(rows), rows, strict=True)
    ]


def _number_rows(rows: Sequence[LeaderboardRow]) -> list[str]:
    """Reference entries are R1, R2 and so on, so that the winner is 1."""
    ranked, references = count(1), count(1)
    return [f"R{next(references)}" if row.place is None else str(next(ranked)) for row in rows]


def _build_p_value_cell(result: Difference | None) -> Cell:
    if result is None:
        return ""
    if (p_value := result.adjusted_p_value) is None:
        return None
    is_significant = p_value < SIGNIFICANCE_LEVEL
    text = format_p_value(p_value).replace("0.", ".")  # so that more columns fit
    return ShadedNumber(p_value, text, 0.8 * is_significant, is_significant)


def _shade_values(values: Sequence[float | None], metric: Metric) -> list[FormattedNumber | None]:
    sign = 1 if metric.higher_is_better else -1
    gains = [sign * value for value in values if value is not None]
    worst, best = min(gains, default=0), max(gains, default=0)
    return [
        None
        if value is None
        else ShadedNumber(
            value,
            metric.format_value(value),
            (sign * value - worst) / (best - worst) if best > worst else 0,
            sign * value == best > worst,
        )
        for value in values
    ]
