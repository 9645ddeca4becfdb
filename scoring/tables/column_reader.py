"""Read chosen columns of a table whose header is recognized by name: entries and solutions."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import dropwhile, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from client.errors import FileError, InputError
from client.formats.text import cast_to_floats
from scoring.column import Column
from scoring.number_formats import parse_numbers
from scoring.tables.body import collect_rows, iter_body, strip_cells
from scoring.tables.column_names import ColumnNames
from scoring.tables.csv_blocks import CsvBlocks, IrregularTextError, count_bytes
from scoring.tables.file_formats import decompress_table, is_delimited, open_decompressed
from scoring.tables.header import Header, build_header
from scoring.tables.limits import TableLimits, check_column_count
from scoring.tables.parquet import ParquetFile, format_cells, is_parquet
from scoring.tables.row_source import SAMPLE_ROWS, Row, RowSource

HEAD_BYTES = 1 << 17
MAX_TITLE_ROWS = 20
EXTRA_LINES = 200_000


class InputFile(NamedTuple):
    name: str
    """For messages and for matching, never for I/O."""
    content: bytes


class TableColumn(Column):
    """Holds numbers or hashes where it can, and then reads the text only if that is needed."""

    def __init__(
        self,
        file: str,
        lines: np.ndarray,
        values: pl.Series,
        read_text: Callable[[], pl.Series],
        separator: str = ",",
    ) -> None:
        """`values` is text, numbers (Float64) or the hashes of the text (UInt64)."""
        self.file, self._lines, self._values = file, lines, values
        self._read_text, self._separator = read_text, separator

    @cached_property
    def cells(self) -> pl.Series:
        return strip_cells(self._values if self._values.dtype == pl.String else self._read_text())

    def __getitem__(self, rows: slice | np.ndarray) -> Column:
        lines, values = self.lines[rows], self._values[rows]
        return TableColumn(
            self.file, lines, values, partial(self._select_text, rows), self._separator
        )

    def _select_text(self, rows: slice | np.ndarray) -> pl.Series:
        return self.cells[rows]

    def to_numbers(self) -> np.ndarray:
        if self._values.dtype == pl.Float64:
            return self._values.to_numpy()
        return parse_numbers(self.cells, has_decimal_commas=self._separator == ";")

    def hash_cells(self) -> np.ndarray:
        """Possibly of cells with padding, which `cells` removes."""
        if self._values.dtype != pl.UInt64:
            return super().hash_cells()
        return np.concatenate([chunk.to_numpy() for chunk in self._values.get_chunks()])


class ColumnReader:
    """The header is the first row that has one of `known_names`, or else the first row."""

    def __init__(self, file: InputFile, limits: TableLimits, known_names: Collection[str]) -> None:
        self.file, self._limits, self._known_names = file.name, limits, known_names
        self.content = content = decompress_table(file.content, file.name, limits)
        self.is_delimited = is_delimited(content)
        self._parquet: ParquetFile | None = None
        if is_parquet(content):
            self._parquet = ParquetFile(content, file.name, limits)
            self._header, self._sample = Header(1, self._parquet.schema.names()), list[Row]()
        else:
            if not content.startswith(b"PK"):
                self._check_line_count()
            self._read_header()
        self.names = ColumnNames(self.file, self._header.line, self._header.names)

    def read_columns(
        self, indices: Sequence[int], key_index: int | None = None, as_text: bool = False
    ) -> list[Column]:
        """Only the hashes of the column at `key_index` are kept. It must be first in `indices`."""
        if self._parquet:
            return [self._read_parquet_column(self._parquet, index) for index in indices]
        if self._is_regular():
            blocks = CsvBlocks(self.content, self._separator, self._header.line, self._header.names)
            text: dict[int, type[pl.DataType]] = dict.fromkeys(indices, pl.String)
            text |= {} if key_index is None else {key_index: pl.UInt64}
            numeric = [i for i in indices if i != key_index and not as_text and self._is_numeric(i)]
            for dtypes in [text | dict.fromkeys(numeric, pl.Float64)] * bool(numeric) + [text]:
                with suppress(IrregularTextError):
                    return self._read_blocks(blocks, dtypes)
        return self._read_rows(indices)

    def _check_line_count(self) -> None:
        line_count = count_bytes(self.content, "\n")
        if b"\r" in self.content:
            line_count = max(line_count, count_bytes(self.content, "\r"))
        # Empty lines and multi-line cells may double the count.
        self._limits.check_shape(self.file, row_count=(line_count - EXTRA_LINES) // 2)

    @cached_property
    def _source(self) -> RowSource:
        return open_decompressed(self.content, self.file, self._limits)

    def _read_header(self) -> None:
        """From the start of a large text alone, if that suffices, since decoding copies it."""
        head = self.content[: self.content.rfind(b"\n", 0, HEAD_BYTES) + 1]
        if self.is_delimited and len(self.content) > HEAD_BYTES and b"\0" not in head:
            with suppress(InputError):
                self._parse_header(open_decompressed(head, self.file, self._limits))
                if self._sample:
                    return
        self._parse_header(self._source)

    def _parse_header(self, source: RowSource) -> None:
        rows = []
        for row in islice(source.iter_rows(), SAMPLE_ROWS):
            check_column_count(len(row.cells), self.file)
            rows.append(row)
        if not rows:
            raise FileError(self.file, "This file is empty. Write a header and the rows below it.")
        start = 0
        if source.header_line is None:
            start = next(
                (i for i, row in enumerate(rows[:MAX_TITLE_ROWS]) if self._is_header(row)), 0
            )
        rows, self._separator = rows[start:], source.separator
        if len(rows[0].cells) > 1:
            self._header = build_header(rows, self.file, source.allows_row_names)
        else:
            self._header = Header(rows[0].line, rows[0].cells)
        self._sample = rows[1:]

    def _is_header(self, row: Row) -> bool:
        names = ColumnNames(self.file, row.line, row.cells)
        return len(row.cells) > 1 and any(map(names.has_name, self._known_names))

    def _is_regular(self) -> bool:
        return (
            self.is_delimited
            and self._separator != " "
            and len(self._header.names) > 1
            and bool(self._sample)
            and self._sample[0].line == self._header.line + 1
            and b"\0" not in self.content
        )

    def _is_numeric(self, index: int) -> bool:
        cells = ["".join(row.cells[index : index + 1]) for row in self._sample[:20]]
        return not np.isnan(cast_to_floats(pl.Series(cells))).any()

    def _read_blocks(self, blocks: CsvBlocks, dtypes: dict[int, type[pl.DataType]]) -> list[Column]:
        columns = blocks.read_columns(dtypes)
        self._limits.check_shape(self.file, row_count=len(columns[0]))
        lines = np.arange(len(columns[0]), dtype=np.int32) + (self._header.line + 1)
        first_index = next(iter(dtypes))

        def read_text(index: int) -> pl.Series:
            return blocks.read_columns({first_index: pl.UInt64, index: pl.String})[-1]

        return [
            TableColumn(self.file, lines, values, partial(read_text, index), self._separator)
            for index, values in zip(dtypes, columns, strict=True)
        ]

    def _read_rows(self, indices: Sequence[int]) -> list[Column]:
        header = self._header
        rows = dropwhile(lambda row: row.line < header.line, self._source.iter_rows())
        body = iter_body(islice(rows, 1, None), header, self.file, [])
        selected = (Row(row.line, 0, [row.cells[index] for index in indices]) for row in body)
        cells, lines, _ = collect_rows(selected, len(indices), self.file, self._limits)
        line_array = np.array(lines, np.int32)
        return [TableColumn(self.file, line_array, c, c.clone, self._separator) for c in cells]

    def _read_parquet_column(self, parquet: ParquetFile, index: int) -> Column:
        column = parquet.read_column(index)
        values = column.cast(pl.Float64) if column.dtype.is_numeric() else column
        lines = np.arange(len(column), dtype=np.int32) + 2
        return TableColumn(self.file, lines, values, partial(format_cells, column))
