"""Read a course's roster, as spreadsheets and course systems save it."""

import re
from dataclasses import dataclass, field

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from challenge.files.roster_columns import RosterColumns, find_canvas_columns, suggest_columns
from client.errors import CombinedError, FileError, Problem
from client.formats.text import quote_text
from scoring.tables import TextTable, read_text_table

MAX_STUDENTS, MAX_CELL_LENGTH, MAX_PROBLEMS = 10_000, 254, 20
PLACEHOLDER_NAMES = {"points possible", "student, test"}  # rows that Canvas adds
STAFF_ROLES = re.compile(
    r"\b(instructor|teacher|lecturer|tutor|ta|assistant|grader|reader|observer|designer)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RosterRow:
    name: str
    email: str
    number: str
    line: int = field(compare=False)
    canvas_cells: dict[str, str] = field(default_factory=dict, compare=False)


def list_identifiers(email: str, number: str) -> list[tuple[str, str]]:
    """Normalized (kind, value) pairs. A spreadsheet may have dropped leading zeros."""
    number = normalize_student_id(number)
    identifiers = [
        ("student id", number.casefold().lstrip("0") or number),
        ("e-mail", email.casefold()),
    ]
    return [(kind, value) for kind, value in identifiers if value]


def normalize_student_id(number: str) -> str:
    """Brightspace writes `#204101`, and pandas `204101.0` in a column with an empty cell."""
    return re.sub(r"^(\d+)\.0$", r"\1", number.removeprefix("#"))


def read_roster(content: bytes, file: str) -> tuple[list[RosterRow], list[str]]:
    """`parse_roster` with the detected header and the suggested columns."""
    table = read_roster_table(content, file)
    return parse_roster(table, suggest_columns(table), file)


def read_roster_table(content: bytes, file: str, header_line: int | None = None) -> TextTable:
    table = read_text_table(content, file, header_line)
    if len(table.lines) > MAX_STUDENTS:
        raise FileError(file, f"A roster has at most {MAX_STUDENTS:,} rows.")
    return table


def parse_roster(
    table: TextTable, columns: RosterColumns, file: str
) -> tuple[list[RosterRow], list[str]]:
    """Return the students, and notes on the skipped rows."""
    if not (columns.keys() & {"name", "first", "last"} and columns.keys() & {"email", "number"}):
        message = "Choose a column for the name, and one for the e-mail address or the student id."
        raise FileError(file, message)

    rows, problems, notes = [], [], [*table.notes]
    seen: dict[tuple[str, str], RosterRow] = {}
    canvas_columns = find_canvas_columns(table)
    for line, cells in zip(table.lines, table.cells.iter_rows(), strict=True):
        values = {key: " ".join(cells[index].split()) for key, index in columns.items()}
        canvas_cells = {key: cells[index].strip() for key, index in canvas_columns.items()}
        row = _build_row(values, line, canvas_cells)
        keys = list_identifiers(row.email, row.number)
        earlier = next((seen[key] for key in keys if key in seen), None)
        role = values.get("role", "")
        is_placeholder = row.name.casefold() in PLACEHOLDER_NAMES or not (row.name or keys)
        if STAFF_ROLES.search(role) and "student" not in role.casefold():
            notes.append(f"Line {line} has the role {quote_text(role)} and is left out.")
        elif is_placeholder or row == earlier:
            notes.append(f"Line {line} is {'a repeat' if earlier else 'not a student'}: left out.")
        elif error := _get_row_error(row, earlier):
            problems.append(Problem(error, file, line))
        else:
            rows.append(row)
            seen |= dict.fromkeys(keys, row)
    if problems:
        raise CombinedError(problems[:MAX_PROBLEMS])
    return rows, notes


def _build_row(values: dict[str, str], line: int, canvas_cells: dict[str, str]) -> RosterRow:
    first, last, name = (values.get(key, "") for key in ("first", "last", "name"))
    name = f"{first} {last}".strip() if (first and last) or not name else name
    number = normalize_student_id(values.get("number", ""))
    email = values.get("email", "")
    if not (number or email) and canvas_cells.get("ID"):  # enrolled by hand, so with no SIS id
        number = f"canvas-{canvas_cells['ID']}"
    return RosterRow(name, email, number, line, canvas_cells)


def _get_row_error(row: RosterRow, earlier: RosterRow | None) -> str | None:
    if not (row.name and (row.email or row.number)):
        return "A student needs a name, and an e-mail address or a student id. Fill them in."
    if max(map(len, (row.name, row.email, row.number))) > MAX_CELL_LENGTH:
        return f"A cell has over {MAX_CELL_LENGTH} characters. Shorten it."
    if "\0" in "".join(
        [row.name, row.email, row.number, *row.canvas_cells.values()]
    ):  # PostgreSQL cannot store it
        return "A cell has a NUL character. Remove it."
    if re.fullmatch(r"\d[.,]\d+E\+?\d+", row.number, re.IGNORECASE):
        return f"The student id {row.number} has lost its digits. Format that column as text."
    if earlier:
        return f"Line {earlier.line} has the same e-mail address or student id. Correct one."
    try:
        validate_email(row.email) if row.email else None
    except ValidationError:
        return f"{quote_text(row.email)} is not an e-mail address. Correct it."
    return None
