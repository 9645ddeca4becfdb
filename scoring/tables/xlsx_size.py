"""Measure a workbook before fastexcel loads it.

fastexcel allocates a sheet's whole bounding box, and copies a shared string for each cell that
refers to it, so a small file can exhaust memory.
"""

import re
import zipfile
from xml.parsers import expat

from client.errors import FileError
from scoring.tables.limits import TableLimits

_REFERENCE = re.compile(r"([A-Za-z]{1,9})0*([0-9]{1,15})")


def check_workbook_size(archive: zipfile.ZipFile, file: str, limits: TableLimits) -> None:
    """Raises ValueError if the XML is invalid."""
    limits.check_byte_count(sum(member.file_size for member in archive.filelist), file)
    strings, sheets = _SharedStrings(), []
    for member in archive.filelist:  # a sheet may have any path
        with archive.open(member) as stream:
            content = stream.read(member.file_size)
        if member.filename.lower().endswith("sharedstrings.xml"):
            _parse_xml(content, strings)
        elif b"sheetData" in content:
            sheets.append(content)
    for content in sheets:
        _parse_xml(content, _Sheet(strings.lengths, file, limits))


class _SharedStrings:
    def __init__(self) -> None:
        self.lengths = [0]  # of any text before the first string, then of each string

    def start_element(self, name: str, attributes: dict[str, str]) -> None:
        if name.rpartition(":")[2] == "si":
            self.lengths.append(0)

    def add_text(self, text: str) -> None:
        self.lengths[-1] += len(text)


class _Sheet:
    def __init__(self, lengths: list[int], file: str, limits: TableLimits) -> None:
        self.file, self.limits = file, limits
        self.lengths = {str(index): length for index, length in enumerate(lengths[1:])}
        self.max_length = max(lengths)
        self.row = self.column = self.last_row = self.last_column = self.text_length = 0
        self.is_shared = False

    def start_element(self, name: str, attributes: dict[str, str]) -> None:
        match name.rpartition(":")[2]:
            case "row":
                self.row, self.column = int(attributes.get("r", self.row + 1)), 0
            case "c":
                self.column, self.is_shared = self.column + 1, attributes.get("t") == "s"
                if "r" in attributes:
                    self.row, self.column = _parse_reference(attributes["r"])
            case "v" | "is" | "f":  # a cell without a child element is only formatted
                if self.row > self.last_row or self.column > self.last_column:
                    self._extend_bounds()

    def add_text(self, text: str) -> None:
        if self.is_shared and not text.isspace():
            self.text_length += self.lengths.get(text, self.max_length)
            self.limits.check_byte_count(self.text_length, self.file)

    def _extend_bounds(self) -> None:
        self.last_row = max(self.row, self.last_row)
        self.last_column = max(self.column, self.last_column)
        if self.last_row * self.last_column > self.limits.max_cells:
            message = (
                f"A sheet has at most {self.limits.max_cells:,} cells, and this one extends to "
                f"column {_format_column(self.last_column)} and row {self.last_row:,}. Delete "
                "distant cells, or save it as CSV UTF-8."
            )
            raise FileError(self.file, message)


def _parse_xml(content: bytes, handler: _SharedStrings | _Sheet) -> None:
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = handler.start_element
    parser.CharacterDataHandler = handler.add_text
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError("invalid XML") from error


def _parse_reference(reference: str) -> tuple[int, int]:
    """The row and the column of a reference such as B7."""
    if not (match := _REFERENCE.fullmatch(reference)):
        raise ValueError("invalid cell reference")
    column = 0
    for letter in match[1].upper():
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(match[2]), column


def _format_column(number: int) -> str:
    prefix, letter = divmod(number - 1, 26)
    return (_format_column(prefix) if prefix else "") + chr(ord("A") + letter)
