"""Entries past the limits are rejected by a process whose memory and CPU time are capped."""

import bz2
import gzip
import io
import json
import lzma
import os
import subprocess
import sys
import zipfile
from compression import zstd
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from tests.support.entry_files import make_zip_bytes

MB = 2**20
# The limits are for all files together. RLIMIT_DATA also counts memory that is never touched.
SCRIPT = """
import json, resource, sys
from pathlib import Path
from tests.support.table_entries import get_rejection, make_source

resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
source = make_source("regression", ["mae"], "id,y\\n1,1\\n2,2\\n")
files = Path(sys.argv[1]).iterdir()
print(json.dumps({p.name: get_rejection(source, p.read_bytes(), p.name) for p in files}))
"""


def make_parquet(**columns):
    content = io.BytesIO()
    pl.select(**columns).write_parquet(content, statistics=False)
    return content.getvalue()


def make_workbook(rows, shared_text="text"):
    """A workbook whose sheet has the XML `rows`."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as workbook:
        workbook.add_worksheet().write(0, 0, shared_text)
    with zipfile.ZipFile(content) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    sheet = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
    return make_zip_bytes(files | {"xl/worksheets/sheet1.xml": sheet})


def make_oversized_files():
    """By name: the content, and a part of the message."""
    text, wide_header = b"1,2\n" * MB, ",".join(["id", "y", *map(str, range(4000))]) + "\n"
    for module, suffix in [(gzip, "gz"), (bz2, "bz2"), (lzma, "xz"), (zstd, "zst")]:
        yield f"10 GB.csv.{suffix}", module.compress(text) * 2500, " MB"
    yield "rows.csv", b"id,y\n" + text, "at most 10,004 rows"
    yield "fewer rows.csv", b"id,y\n" + text[:400_000], "at most 10,004 rows"
    yield "empty lines.csv", b"id,y" + b"\r" * 15 * MB, "at most 10,004 rows"
    yield "columns.csv", b"id,y" + b"," * MB, "at most 5,000 columns"
    yield "long row.csv", b"id,y\n" + b'"\n"' + b"," * 15 * MB, "A row has at most"
    yield "short rows.csv", wide_header.encode() + text[:800_000], "This row has 2 cells"
    yield "rows.jsonl", b'{"id":1,"y":2}\n' * MB, "at most 10,004 rows"
    yield "nested.jsonl", b'{"id":' + b"[" * MB, "not a JSON object"
    yield "rows.parquet", make_parquet(id=pl.repeat(1, 10**7, dtype=pl.Int8), y=True), "at most"
    yield "page.parquet", make_parquet(id=1, y=pl.lit("1" * 64 * MB)), "at most 16 MB"
    repeated = pl.Series(["1" * MB], dtype=pl.Categorical).gather([0] * 5000)
    yield "dictionary.parquet", make_parquet(id=1, y=repeated), "at most 16 MB"
    content = make_parquet(id=1, y=repeated).replace(b"ARROW:schema", b"other:schema")
    yield "untyped dictionary.parquet", content, "at most 16 MB"
    nulls = pl.repeat(None, 10**7, dtype=pl.Int8).implode()
    yield "list.parquet", make_parquet(id=1, y=nulls), "cells"
    yield "size.xlsx", make_workbook(" " * 64 * MB), "at most 16 MB"
    far_cells = (
        "<row><c r='A1'><v>1</v></c></row><row r='999999'><c r='XFD999999'><v>1</v></c></row>"
    )
    yield "extent.xlsx", make_workbook(far_cells), "extends to column XFD and row 999,999"
    shared_cells = '<row><c t="s"><v>0</v></c></row>' * 300_000
    yield "strings.xlsx", make_workbook(shared_cells, "x" * 32_000), "at most 16 MB"


@pytest.mark.full_size
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_oversized_entry_is_rejected_within_memory_and_time_caps(tmp_path):
    expected = {}
    for name, content, message in make_oversized_files():
        expected[name] = message
        (tmp_path / name).write_bytes(content)
    environment = os.environ | {"POLARS_MAX_THREADS": "2", "OMP_NUM_THREADS": "1"}
    command, root = [sys.executable, "-c", SCRIPT, tmp_path], Path(__file__).parents[3]
    result = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=root)
    assert result.returncode == 0, result.stderr[-2000:]
    messages = json.loads(result.stdout)
    assert {name: text for name, text in messages.items() if expected[name] not in text} == {}
    assert messages.keys() == expected.keys()
