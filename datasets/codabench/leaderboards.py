"""A leaderboard's columns as declared metrics, and its submission rule as ranking rules."""

import json
import shlex
import shutil
from pathlib import Path
from typing import Any

import yaml

from client.formats.text import quote_text
from datasets.codabench import computed_columns
from datasets.codabench.competition import Column, Leaderboard, Phase
from scoring.programs.metadata import METADATA_NAMES, read_command

MAX_COUNTED_ENTRIES = 1000


def find_primary_column(leaderboard: Leaderboard) -> Column:
    """The column that ranks. An average rank is replaced by the first column that it averages."""
    columns = {column.index: column for column in leaderboard.columns}
    primary = columns.get(leaderboard.primary_index) or columns[min(columns)]
    while not _is_computable(primary, leaderboard):
        primary = columns[primary.computation_indexes[0]]
    return primary


def _is_computable(column: Column, leaderboard: Leaderboard) -> bool:
    """Whether one submission's scores determine the column's value."""
    ranks: set[int] = set()
    for each in sorted(leaderboard.columns, key=lambda each: each.index):
        uses_ranks = each.computation and ranks.intersection(each.computation_indexes)
        if each.computation == "avg_rank" or uses_ranks:
            ranks.add(each.index)
    return column.index not in ranks


def hides_scores(leaderboard: Leaderboard, phase: Phase | None = None) -> bool:
    """In `phase`, or without one, in every phase."""
    is_phase_hidden = phase is not None and phase.hide_scores
    return is_phase_hidden or leaderboard.hidden or find_primary_column(leaderboard).hidden


def shows_log(leaderboard: Leaderboard, phase: Phase) -> bool:
    """A program may print any score, so its log is hidden if one of them is."""
    has_hidden_column = any(column.hidden for column in leaderboard.columns)
    is_output_hidden = phase.hide_output or phase.hide_score_output
    return not (is_output_hidden or has_hidden_column or hides_scores(leaderboard, phase))


def build_metrics(leaderboard: Leaderboard, notes: list[str]) -> list[dict[str, Any]]:
    """The primary column comes first. Appends to `notes`."""
    primary, columns = find_primary_column(leaderboard), []
    for column in sorted(leaderboard.columns, key=lambda each: (each is not primary, each.index)):
        name = quote_text(column.key)
        if not _is_computable(column, leaderboard):
            notes.append(
                f"Not imported: the column {name}, an average of ranks over columns. "
                f"Submissions are ranked by {quote_text(primary.key)}."
            )
        elif column.hidden and column is not primary:
            notes.append(f"Not imported: the hidden column {name}. Every metric here is shown.")
        else:
            columns.append(column)
    return [
        {"name": column.key, "higher_is_better": column.sorting == "desc"}
        | ({"title": " ".join(column.title.split())[:100]} if column.title else {})
        for column in columns
    ]


def build_counting_rules(leaderboard: Leaderboard, phase: Phase | None = None) -> dict[str, Any]:
    rule = leaderboard.submission_rule
    if rule == "Force_Best" and hides_scores(leaderboard, phase):  # no validation score to pick by
        rule = "Force_Latest_Multiple"
    return {
        "counted": "last" if rule in ("Force_Last", "Force_Latest_Multiple") else "picked",
        "last_entries": MAX_COUNTED_ENTRIES if rule.endswith("Multiple") else 1,
    }


def add_computed_columns(leaderboard: Leaderboard, program_directory: Path) -> None:
    """Wrap the program's command, if there are columns that Codabench's server would compute."""
    keys = {column.index: column.key for column in leaderboard.columns}
    columns = [
        [column.key, column.computation, [keys[i] for i in sorted(set(column.computation_indexes))]]
        for column in sorted(leaderboard.columns, key=lambda each: each.index)
        if column.computation and _is_computable(column, leaderboard)
    ]
    if not columns:
        return
    wrapper = program_directory / "heldout_computed_columns.py"
    command = shlex.join(["python3", wrapper.name, *read_command(program_directory)])
    shutil.copyfile(computed_columns.__file__, wrapper)
    wrapper.with_suffix(".json").write_text(json.dumps(columns))
    (program_directory / METADATA_NAMES[0]).write_text(yaml.safe_dump({"command": command}))
