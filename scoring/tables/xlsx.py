"""Read the first visible, non-empty sheet of an xlsx workbook as text cells."""

import io
import zipfile
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import polars as pl

from client.errors import FileError
from client.formats.text import quote_text
from scoring.tables.limits import TableLimits
from scoring.tables.row_source import RowSource, iter_frame_rows
from scoring.tables.xlsx_size import check_workbook_size

if TYPE_CHECKING:
    from fastexcel import ExcelReader, ExcelSheet

MAX_CELLS, MAX_SHEETS = 10_000_000, 20
MAX_WORKBOOK_BYTES = 128 << 20

_DATE = r"^(\d{4}-\d\d-\d\d) "


def read_workbook(content: bytes, file: str, limits: TableLimits) -> RowSource:
    import fastexcel

    max_bytes, max_cells = (
        min(limits.max_bytes, MAX_WORKBOOK_BYTES),
        min(limits.max_cells, MAX_CELLS),
    )
    limits = replace(limits, max_bytes=max_bytes, max_cells=max_cells)
    check_workbook_size(zipfile.ZipFile(io.BytesIO(content)), file, limits)
    try:
        workbook = fastexcel.read_excel(content)
        sheets = (
            _load_sheet(workbook, name, "string") for name in workbook.sheet_names[:MAX_SHEETS]
        )
        sheet = next((each for each in sheets if each.visible == "visible" and each.width), None)
        if sheet is None:
            raise FileError(file, "This workbook is empty. Upload one with a header and rows.")
        texts, name = sheet.to_polars(), sheet.name
        limits.check_shape(file, column_count=texts.width)
        del sheet, sheets
        numbers = _load_sheet(workbook, name, "float").to_polars()
    except fastexcel.FastExcelError, pl.exceptions.PanicException:
        raise FileError(file, "This workbook is corrupt. Save it again.") from None
    notes = []
    if (sheet_count := len(workbook.sheet_names)) > 1:
        notes.append(f"Of the workbook's {sheet_count} sheets, only {quote_text(name)} is read.")
    frame = pl.DataFrame([_format_cells(text, numbers[text.name]) for text in texts])
    return RowSource(partial(iter_frame_rows, frame, first_line=1), notes)


def _load_sheet(workbook: ExcelReader, name: str, dtype: Literal["string", "float"]) -> ExcelSheet:
    # skip_rows=0 keeps leading empty rows, so that row numbers match the sheet's.
    return workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _format_cells(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Restore the digits that fastexcel's strings round away, and shorten dates and times."""
    is_rounded = (text.cast(pl.Float64, strict=False) != numbers) & (numbers != 0)
    text = numbers.cast(pl.String).zip_with(is_rounded.fill_null(False), text).rename(text.name)
    text = text.str.replace(r"^1899-12-31 (\d\d:\d\d:\d\d)", "${1}")  # a time without a date
    if text.filter(text.str.contains(_DATE)).str.ends_with(" 00:00:00").all():
        text = text.str.replace(f"{_DATE}00:00:00$", "${1}")
    return text.fill_null("")
