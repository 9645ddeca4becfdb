"""Read a Parquet file within the size limits."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from client.errors import FileError
from client.formats.text import quote_text
from scoring.tables.limits import TableLimits
from scoring.tables.parquet_pages import DELTA_BYTE_ARRAY, iter_pages
from scoring.tables.row_source import Row, RowSource, iter_frame_rows


def is_parquet(content: bytes) -> bool:
    return content.startswith(b"PAR1") and b"\0" in content  # a CSV header may start with PAR1 too


class ParquetFile:
    def __init__(self, content: bytes, file: str, limits: TableLimits) -> None:
        self.file, self._limits, self._text_bytes = file, limits, 0
        with self._report_corruption():
            self._check_pages(content)
            self._scan = pl.scan_parquet(io.BytesIO(content))
            self.schema = self._scan.collect_schema()
            self.row_count = self._scan.select(pl.len()).collect().item()
        limits.check_shape(file, row_count=self.row_count, column_count=len(self.schema))

    def read_column(self, index: int) -> pl.Series:
        """Numbers keep their type. Anything else becomes text, and a list becomes JSON."""
        name, dtype = self.schema.names()[index], self.schema.dtypes()[index]
        item_dtype = dtype.inner if isinstance(dtype, pl.List) else dtype
        if item_dtype.is_nested() or item_dtype == pl.Binary:
            message = f"The column {quote_text(name)} holds structs, arrays or bytes. Remove it."
            raise FileError(self.file, message)
        with self._report_corruption():
            column = self._scan.select(pl.nth(index).alias(str(index))).collect().to_series()
            if len(column) != self.row_count:
                raise ValueError("row counts disagree")
            if dtype.is_numeric():
                return column
            is_list = isinstance(dtype, pl.List)
            items = column.explode() if is_list else column
            self._text_bytes += _measure_text(items)
            self._limits.check_byte_count(self._text_bytes, self.file)
            if not is_list:
                return format_cells(column)
            text = column.rename("x").to_frame().to_struct(str(index)).struct.json_encode()
            return text.str.strip_prefix('{"x":').str.strip_suffix("}").replace("null", "")

    def _check_pages(self, content: bytes) -> None:
        byte_count = value_count = 0
        for page in iter_pages(content):
            byte_count, value_count = byte_count + page.byte_count, value_count + page.value_count
            self._limits.check_byte_count(byte_count, self.file)
            self._limits.check_cell_count(value_count // 2, self.file)  # dictionaries count too
            if page.encoding == DELTA_BYTE_ARRAY:
                message = "The DELTA_BYTE_ARRAY encoding is unsupported. Save it as CSV."
                raise FileError(self.file, message)

    @contextmanager
    def _report_corruption(self) -> Iterator[None]:
        try:
            yield
        except ValueError, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException:
            message = "This Parquet file is corrupt or truncated. Save it again."
            raise FileError(self.file, message) from None


def read_parquet(content: bytes, file: str, limits: TableLimits) -> RowSource:
    parquet = ParquetFile(content, file, limits)
    columns = [format_cells(parquet.read_column(index)) for index in range(len(parquet.schema))]

    def iter_rows() -> Iterator[Row]:
        yield Row(1, 1, parquet.schema.names())
        yield from iter_frame_rows(pl.DataFrame(columns), first_line=2)

    return RowSource(iter_rows, header_line=1)


def _measure_text(items: pl.Series) -> int:
    """In bytes, without formatting `items`: a repeated string is stored once until it is cast."""
    if isinstance(items.dtype, pl.Categorical | pl.Enum):
        return int(items.cat.len_bytes().cast(pl.Int64).sum())
    return int(format_cells(items).str.len_bytes().cast(pl.Int64).sum())


def format_cells(column: pl.Series) -> pl.Series:
    if not column.dtype.is_temporal():
        return column.cast(pl.String).fill_null("")
    return column.dt.to_string().str.replace(r"(:\d\d)\.0+\b", "${1}").fill_null("")
