"""The size limits of a table, which apply to every format."""

from dataclasses import dataclass

from client.errors import FileError

MAX_TABLE_BYTES = 100 << 20
MAX_ROWS, MAX_COLUMNS = 2_000_000, 5_000
MAX_LINE_CHARACTERS = 1 << 22
EXTRA_BYTES, BYTES_PER_ROW, BYTES_PER_CELL, MAX_BYTES = 16 << 20, 128, 64, 1 << 30
EXTRA_ROWS, EXTRA_CELLS = 10_000, 1_000_000


@dataclass(frozen=True)
class TableLimits:
    max_bytes: int
    """After decompression."""
    max_rows: int
    max_cells: int
    """For Parquet, whose size in memory does not follow from its size in bytes."""
    advice: str

    def check_byte_count(self, byte_count: int, file: str) -> None:
        if byte_count > self.max_bytes:
            message = f"This file may have at most {self.max_bytes >> 20:,} MB, uncompressed."
            raise FileError(file, f"{message} {self.advice}")

    def check_shape(self, file: str, *, row_count: int = 0, column_count: int = 0) -> None:
        check_column_count(column_count, file)
        if row_count > self.max_rows:
            message = f"This table may have at most {self.max_rows:,} rows."
            raise FileError(file, f"{message} {self.advice}")
        self.check_cell_count(row_count * column_count, file)

    def check_cell_count(self, cell_count: int, file: str) -> None:
        if cell_count > self.max_cells:
            message = f"This table may have at most {self.max_cells:,} cells."
            raise FileError(file, f"{message} {self.advice}")


ORGANIZER_LIMITS = TableLimits(2048 << 20, 100_000_000, 2_000_000_000, "Split it into datasets.")


def get_default_limits() -> TableLimits:
    """For a table whose cells are all held as text."""
    advice = "Take a sample, or upload a challenge directory."
    return TableLimits(MAX_TABLE_BYTES, MAX_ROWS, 20_000_000, advice)


def get_table_limits(row_count: int, column_count: int) -> TableLimits:
    """For an entry. They allow for every row twice, so that the error can name repeated ids."""
    byte_count = EXTRA_BYTES + row_count * (BYTES_PER_ROW + BYTES_PER_CELL * column_count)
    max_rows = 2 * row_count + EXTRA_ROWS
    advice = f"Write {row_count:,} rows, with only the id and the predictions."
    max_cells = EXTRA_CELLS + 2 * row_count * column_count
    return TableLimits(min(byte_count, MAX_BYTES), max_rows, max_cells, advice)


def check_column_count(column_count: int, file: str) -> None:
    if column_count > MAX_COLUMNS:
        raise FileError(file, f"A table has at most {MAX_COLUMNS:,} columns. Remove some.")
