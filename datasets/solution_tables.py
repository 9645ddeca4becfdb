"""A solution file as editable text cells, which can be written back in the file's format."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Mapping
from compression import zstd
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from client.errors import FileError
from client.zips import build_zip
from scoring.entries import PredictionSchema
from scoring.entries.public_files import ORGANIZER_LIMITS, read_line_file
from scoring.tables import ColumnReader, InputFile
from scoring.tables.file_formats import open_decompressed
from scoring.tasks import TASKS

COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": lambda content: gzip.compress(content, 3, mtime=0),
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": zstd.compress,
}


@dataclass
class SolutionTable:
    path: Path
    cells: pl.DataFrame
    """Every column of the file. A file of lines has only its target."""
    ids: pl.Series
    separator: str | None
    """None for a file of lines."""

    def set_cells(self, name: str, texts: Mapping[int, str]) -> None:
        """`texts` is by row. A number takes the decimal comma of its column."""
        column, values = self.cells[name], pl.Series(list(texts.values()))
        if column.str.contains(r"^[+-]?\d+,\d+$").any() and not column.str.contains(r"\.").any():
            values = values.str.replace(r"^([+-]?\d+)\.(\d+)$", "${1},${2}")
        self.cells = self.cells.with_columns(column.clone().scatter(list(texts), values))

    def write_file(self) -> None:
        suffix = self.path.suffix.lower()
        name = self.path.stem if suffix in (*COMPRESSORS, ".zip") else self.path.name
        content = self._serialize(Path(name).suffix.lower())
        if suffix == ".zip":
            content = build_zip([(name, content)])
        self.path.write_bytes(COMPRESSORS.get(suffix, bytes)(content))

    def _serialize(self, suffix: str) -> bytes:
        if self.separator is None:
            return "".join(f"{line}\n" for line in self.cells.to_series()).encode()
        if suffix == ".xlsx":
            message = "The site cannot edit a workbook. Download it, correct it and upload it."
            raise FileError(self.path.name, message)
        content = io.BytesIO()
        if suffix == ".parquet":
            self.cells.write_parquet(content)
        elif suffix in (".jsonl", ".ndjson"):
            self.cells.write_ndjson(content)
        else:
            self.cells.write_csv(content, separator=self.separator)
        return content.getvalue()


def read_solution_table(path: Path, schema: PredictionSchema) -> SolutionTable:
    file = InputFile(path.name, path.read_bytes())
    if schema.id_column is None:
        column = read_line_file(file, TASKS[schema.task].whole_lines)
        cells = column.cells.to_frame(schema.target_columns[0])
        return SolutionTable(path, cells, pl.Series(column.lines).cast(pl.String), None)
    reader = ColumnReader(file, ORGANIZER_LIMITS, [schema.id_column])
    names, separator = reader.names.names, ","
    columns = reader.read_columns(range(len(names)), as_text=True)
    if reader.is_delimited:  # with a semicolon, a comma in a number is its decimal mark
        separator = open_decompressed(reader.content, file.name, ORGANIZER_LIMITS).separator
    cells = pl.DataFrame({name: each.cells for name, each in zip(names, columns, strict=True)})
    ids = cells[schema.id_column]
    if ids.str.contains(r"^-?\d+(\.0+)?$").all():
        ids = ids.str.replace(r"\.0+$", "")
    return SolutionTable(path, cells, ids, separator)
