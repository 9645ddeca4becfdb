import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import polars as pl
from django.core.management.base import BaseCommand

from client.api import sanitize_text
from datasets.tables import read_table
from scoring.tables import MAX_TABLE_BYTES

SHOWN_ROW_COUNT, MAX_CELL_WIDTH = 20, 30


class Command(BaseCommand):
    help = "Show how the wizard reads a table, offline."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="CSV, TSV, xlsx or Parquet; may be compressed")
        parser.add_argument(
            "--header-line",
            type=int,
            metavar="N",
            help="the line of the header, or 0 if there is none; detected by default",
        )
        parser.add_argument("--json", action="store_true", help="print JSON, with whole cells")

    def handle(self, *args: Any, file: Path, header_line: int | None, **options: Any) -> None:
        with file.open("rb") as stream:
            table = read_table(stream.read(MAX_TABLE_BYTES + 1), str(file), header_line)
        rows = table.frame.head(SHOWN_ROW_COUNT).cast(pl.String).fill_null("").rows()
        if options["json"]:
            report = {"columns": table.columns, "row_count": table.row_count, "rows": rows}
            self.stdout.write(json.dumps(report | {"notes": table.notes}, indent=2))
            return
        shown = [list(map(_format_cell, row)) for row in [table.columns, *rows]]
        widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
        for row in shown:
            self.stdout.write("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
        self.stdout.write(f"\nRows: {table.row_count:,}. Columns: {len(table.columns):,}.")
        for note in table.notes:
            self.stdout.write(sanitize_text(note))


def _format_cell(cell: str) -> str:
    text = sanitize_text(" ".join(cell.split()))
    return text if len(text) <= MAX_CELL_WIDTH else text[: MAX_CELL_WIDTH - 1] + "…"
