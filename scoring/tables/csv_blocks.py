"""Parse delimited text with polars, a block at a time, if it is UTF-8 with one row a line."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from scoring.threads import map_in_threads

BLOCK_BYTES = 1 << 21
_CACHE_BYTES = 1 << 17
_MAX_UNCHECKED_WIDTH = 3


class IrregularTextError(Exception):
    """The text needs the row-by-row parser, which also reports the line of an error."""


@dataclass(frozen=True)
class CsvBlocks:
    content: bytes
    separator: str
    header_line: int
    names: list[str]

    def read_columns(self, dtypes: Mapping[int, type[pl.DataType]]) -> list[pl.Series]:
        """The columns at the indices in `dtypes`. A UInt64 column holds its cells' hashes."""
        if b'"' in self.content and (
            self.separator == "\t" or f'{self.separator} "'.encode() in self.content
        ):
            raise IrregularTextError  # polars reads these quotes otherwise than the csv module
        blocks = map_in_threads(lambda block: self._parse_block(block, dtypes), self._iter_blocks())
        if not (frames := list(blocks)):
            raise IrregularTextError
        return pl.concat(frames, rechunk=False).get_columns()

    def _iter_blocks(self) -> Iterator[bytes]:
        """Whole lines below the header, without the last line's end."""
        content, start = self.content, 0
        for _ in range(self.header_line):
            start = content.find(b"\n", start) + 1 or len(content)
        if b"\r" in content[:start].replace(b"\r\n", b""):
            raise IrregularTextError
        tail = content[-BLOCK_BYTES // 1024 :]
        end = len(content) - len(tail) + len(tail.rstrip(b"\r\n"))
        while start < end:
            stop = content.find(b"\n", start + BLOCK_BYTES, end)
            stop = end if stop < 0 else stop
            if stop - start > 2 * BLOCK_BYTES:
                raise IrregularTextError
            block = content[start:stop].removesuffix(b"\r")
            if block[:1].isspace() or block[-1:] in b"\n":  # polars would not count an empty line
                raise IrregularTextError
            yield block
            start = stop + 1

    def _parse_block(self, block: bytes, dtypes: Mapping[int, type[pl.DataType]]) -> pl.DataFrame:
        width, has_quotes = len(self.names), b'"' in block
        if width > _MAX_UNCHECKED_WIDTH:  # polars pads short rows, at 16 bytes a cell
            self._check_separator_count(block)
        schema = {
            str(i): pl.Float64 if dtypes.get(i) == pl.Float64 else pl.String for i in range(width)
        }
        try:
            frame = pl.read_csv(block, has_header=False, separator=self.separator, schema=schema)
        except pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError:
            raise IrregularTextError from None
        if has_quotes and len(frame) != count_bytes(block, "\n") + 1:
            raise IrregularTextError
        if frame[:, -1].has_nulls():  # an empty cell, or a short row
            if has_quotes:
                raise IrregularTextError  # a quoted separator may hide a missing one
            self._check_separator_count(block)
        columns: list[pl.Series] = []
        for index, dtype in dtypes.items():
            column = frame.to_series(index)
            if not columns and (column.has_nulls() or self._repeats_header(column, index)):
                raise IrregularTextError  # possibly a row that is left out
            column = column if dtype == pl.Float64 else column.fill_null("")
            columns.append(column.hash() if dtype == pl.UInt64 else column)
        return pl.DataFrame(columns)

    def _check_separator_count(self, block: bytes) -> None:
        line_count = count_bytes(block, "\n") + 1
        if count_bytes(block, self.separator) < line_count * (len(self.names) - 1):
            raise IrregularTextError

    def _repeats_header(self, column: pl.Series, index: int) -> bool:
        return column.dtype == pl.String and (column == self.names[index]).any()


def count_bytes(content: bytes, character: str) -> int:
    """Several times faster than bytes.count, since each slice stays in the CPU's cache."""
    codes, code = np.frombuffer(content, np.uint8), ord(character)
    starts = range(0, len(codes), _CACHE_BYTES)
    return sum(int(np.count_nonzero(codes[i : i + _CACHE_BYTES] == code)) for i in starts)
