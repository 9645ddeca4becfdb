"""Gradebooks in the import formats of Canvas and Moodle: a column of points for the roster."""

import re
from collections.abc import Callable

from challenge.errors import InvalidRequestError
from challenge.files.roster_columns import CANVAS_HEADINGS
from challenge.files.tabular import Cell, format_csv
from challenge.models import Student
from challenge.results.gradebook import list_student_results
from challenge.results.grading import GradingOptions, compute_fractions
from challenge.results.hidden_test_results import VisibleResults
from datasets.spec import ChallengeSpec

# Canvas ignores a column with such a heading, or takes a final "(123)" for an assignment's id.
CANVAS_RESERVED_HEADING = re.compile(
    r"(Current|Final|Override) (Score|Points|Grade)|\(\d+\)\s*$|^(Student|ID|Section)$"
)


def write_canvas_gradebook(results: VisibleResults, split: str, options: GradingOptions) -> str:
    """Canvas matches a row by ID, SIS User ID, SIS Login ID and name, in that order."""
    rows: list[list[Cell]] = [["Points Possible", "", "", "", "", _format_points(options.points)]]
    for student, points in _list_points(results, split, options):
        # ID is Canvas's own number. A student id there could match another student.
        cells = student.canvas_cells or {
            "SIS User ID": student.number,
            "SIS Login ID": student.email,
        }
        identifiers = [cells.get(heading, "") for heading in CANVAS_HEADINGS[1:]]
        rows.append([student.name, *identifiers, _format_points(points)])
    return format_csv([*CANVAS_HEADINGS, _get_heading(results.challenge.spec, options)], rows)


def write_moodle_gradebook(results: VisibleResults, split: str, options: GradingOptions) -> str:
    """Moodle matches by one column, and an empty cell in it can grade the row before.

    So the file has only the identifiers that every student has.
    """
    graded = _list_points(results, split, options)
    columns = {
        "Email address": [student.email for student, _ in graded],
        "ID number": [student.number for student, _ in graded],
    }
    if not (columns := {heading: cells for heading, cells in columns.items() if all(cells)}):
        name = next(student.name for student, _ in graded if not student.email)
        raise InvalidRequestError(
            "Moodle needs an e-mail address for every student, or an id for every student. "
            f"{name} has no address. Import a roster that has it."
        )
    columns["Full name"] = [student.name for student, _ in graded]
    grades = [_format_points(points) or "-" for _, points in graded]
    headings = [*columns, _get_heading(results.challenge.spec, options)]
    text = format_csv(headings, zip(*columns.values(), grades, strict=True))
    return text.replace(",'-\r\n", ",-\r\n")  # Moodle's "no grade", which is no formula


LMS_WRITERS: dict[str, Callable[[VisibleResults, str, GradingOptions], str]] = {
    "canvas": write_canvas_gradebook,
    "moodle": write_moodle_gradebook,
}


def _list_points(
    results: VisibleResults, split: str, options: GradingOptions
) -> list[tuple[Student, float | None]]:
    if not (scores := list_student_results(results, split)):
        message = "Canvas and Moodle match students by the roster. Import a roster first."
        raise InvalidRequestError(message)
    scored = {student: score for student, score in scores if score is not None}
    fractions = compute_fractions(list(scored.values()), results.challenge.scheme, split, options)
    points = {s: options.points * each for s, each in zip(scored, fractions, strict=True)}
    return [(student, points.get(student)) for student, _ in scores]


def _format_points(points: float | None) -> str:
    return "" if points is None else f"{points:.2f}"


def _get_heading(spec: ChallengeSpec, options: GradingOptions) -> str:
    default = spec.slug if CANVAS_RESERVED_HEADING.search(spec.title) else spec.title
    if spec.phases:
        default += f" - {spec.phase.name}"
    return " ".join((options.assignment.strip() or default).split())
