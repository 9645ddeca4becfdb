"""Sensitivity of the winners to the rules and to the absence of each other entrant."""

from collections import Counter
from collections.abc import Iterator

from challenge.files.tabular import Cell
from challenge.report.data import ReportData
from challenge.report.elements import Section, Table
from challenge.rules_text import join_words
from scoring.analysis.stability import Winners

POOLS = {"all": "all results received in time", "counted": "counted entries only"}
MAX_LISTED_NAMES = 3


def build_section(data: ReportData) -> Section | None:
    """On one dataset, none of these changes can change a rank."""
    rules, analysis = data.rules, data.stability
    if not analysis or not (actual := analysis.compute_winners()):
        return None
    compute_winners = analysis.compute_winners
    changes = {f"Without {data.get_label(d)}": compute_winners(without=[d]) for d in data.datasets}
    absences: dict[int, Winners] = {}
    if rules.overall.endswith("rank"):
        other = analysis.other_pool
        changes[f"With a pool of {POOLS[other]}"] = compute_winners(pool=other)
        if len({data.get_metric(dataset) for dataset in data.datasets}) == 1:
            changes[f"Ranked by mean {data.get_metric_label()}"] = compute_winners(overall="mean")
        absences = analysis.leave_each_entrant_out()

    paragraphs, tables = [], []
    for track, original in actual.items():
        trials = [(change, winners[track]) for change, winners in changes.items()]
        others = {
            absent: winners[track] for absent, winners in absences.items() if absent not in original
        }
        rows: list[list[Cell]] = [
            [change, _format_names(data, winners), _compare_winners(original, winners)]
            for change, winners in [*trials, *_group_absences(data, original, others)]
        ]
        kept = sum(winners == original for _, winners in trials)
        suffix = f" in the {track} track" * data.has_tracks
        sentence = f"The win of {_format_names(data, original)}{suffix} survives "
        sentence += f"{kept} of {len(trials)} changes to the rules"
        if others:
            kept = sum(winners == original for winners in others.values())
            sentence += f", and the absence of {kept:,} of {len(others):,} other entrants"
        paragraphs.append(f"{sentence}.")
        title = f"Stability of first place{data.format_track_suffix(track)}"
        caption = (
            f"The {data.split_label} ranking of the same counted entries, one change at a time."
        )
        headings = ["Change", "First place", "Same winner"]
        tables.append(Table(f"stability-{track}", title, caption, headings, rows))
    return Section("Stability", [" ".join(paragraphs)], tables)


def _group_absences(
    data: ReportData, original: frozenset[int], others: dict[int, frozenset[int]]
) -> Iterator[tuple[str, frozenset[int]]]:
    """Group leave-one-out trials by their winners, since there may be hundreds of entrants."""
    for winners, count in Counter(others.values()).most_common():
        names = _format_names(data, frozenset(e for e in others if others[e] == winners))
        if count > 1:
            names = f"any one of {count:,} entrants" + f" ({names})" * (winners != original)
        yield f"Without {names}", winners


def _format_names(data: ReportData, entrants: frozenset[int]) -> str:
    names = sorted(map(data.get_entrant_name, entrants))
    more = [f"{len(names) - MAX_LISTED_NAMES} more"] * (len(names) > MAX_LISTED_NAMES)
    return join_words(names[:MAX_LISTED_NAMES] + more)


def _compare_winners(original: frozenset[int], winners: frozenset[int]) -> str:
    return "yes" if winners == original else "in part" if winners & original else "no"
