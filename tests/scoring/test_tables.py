import bz2
import datetime
import gzip
import io
import lzma
import zipfile
from compression import zstd

import polars as pl
import pytest
import xlsxwriter

from client.errors import InputError
from scoring.tables import NO_HEADER, read_first_rows, read_text_table

HEADER = ["city", "price", "sold"]
ROWS = [("Köln", "1250.5", "yes"), ("NA", "980", "no"), ("₹ São", "", "no")]
CSV = "".join(",".join(row) + "\n" for row in [HEADER, *ROWS]).encode()
TYPED_ROWS = [("Köln", 1250.5, "yes"), ("NA", 980, "no"), ("₹ São", None, "no")]


def read_table(content, header_line=None):
    return read_text_table(
        content.encode() if isinstance(content, str) else content, "t", header_line
    )


def get_problem(content, header_line=None):
    with pytest.raises(InputError) as caught:
        read_table(content, header_line)
    [problem] = caught.value.problems
    return problem


def make_zip(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return buffer.getvalue()


def make_workbook(*sheets, hidden_count=0):
    """Each sheet maps the reference of a row's first cell to that row's values."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "d/m/yy"}) as workbook:
        for index, rows in enumerate(sheets):
            sheet = workbook.add_worksheet()
            for reference, values in rows.items():
                sheet.write_row(reference, values)
            if index < hidden_count:
                sheet.hide()
            elif index == hidden_count:
                sheet.activate()
    return buffer.getvalue()


def make_parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


WORKBOOK = make_workbook({f"A{i}": row for i, row in enumerate([HEADER, *TYPED_ROWS], 1)})
FILES = {
    "csv": CSV,
    "utf-8-bom": CSV.decode().encode("utf-8-sig"),
    "utf-16-tsv": CSV.decode().replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CSV),
    "bz2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zstd": zstd.compress(CSV),
    "zip": make_zip({"a/": b"", "a/t.csv": CSV, "__MACOSX/a/._t.csv": b"\0", "README.txt": b"a"}),
    "xlsx": WORKBOOK,
    "zipped-xlsx": make_zip({"t.xlsx": WORKBOOK}),
    "parquet": make_parquet(pl.DataFrame(ROWS, HEADER, orient="row")),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_same_table(name):
    table = read_table(FILES[name])
    assert (table.header, table.cells.rows(), table.notes) == (HEADER, ROWS, [])
    assert table.lines == table.row_numbers == [2, 3, 4]
    assert read_first_rows(FILES[name], "t", 2) == [(1, HEADER), (2, list(ROWS[0]))]


@pytest.mark.parametrize("name", ["gzip", "bz2", "xz", "zstd", "zip", "xlsx", "parquet"])
def test_truncated_file_is_rejected(name):
    content = FILES[name][:-12]
    assert "corrupt" in get_problem(content).message
    assert read_first_rows(content, "t") == []


@pytest.mark.parametrize(
    ("case", "header", "row_count", "row"),
    [
        ("utf8-with-symbols/input.csv", ["price", "label"], 60, ("₹101", "yes")),
        ("unquoted-tsv/input.tsv", ["label", "text"], 3, ("spam", '"Free" tickets, call now')),
        ("r-row-names/input.tsv", ["age", "label"], 6, ("31", "yes")),
        ("workbook/input.xlsx", ["age", "income", "label"], 60, ("21", "1000", "yes")),
        ("zipped-csv/train.csv.zip", ["age", "income", "label"], 60, ("21", "1000", "yes")),
    ],
)
def test_shared_table(shared, case, header, row_count, row):
    table = read_table((shared / "cases/inputs/tables" / case).read_bytes())
    assert (table.header, len(table.lines), table.cells.row(1)) == (header, row_count, row)


def test_shared_table_without_header_is_rejected(shared):
    problem = get_problem((shared / "cases/inputs/tables/no-header/input.csv").read_bytes())
    assert (problem.line, "looks like data" in problem.message) == (1, True)


def test_shared_table_with_overflow_cells_keeps_its_header(shared):
    table = read_table((shared / "cases/inputs/tables/overflow-cells/input.csv").read_bytes())
    assert (table.header[:2], table.header_line, len(table.lines)) == (["v1", "v2"], 1, 12)
    assert "line 6" in table.notes[0]


@pytest.mark.parametrize(
    ("text", "header", "first_row"),
    [
        (",price\nann,1\nbob,2\n", ["", "price"], ("ann", "1")),
        ("0,1,2,label\n5,3,1,a\n4,2,2,b\n", ["0", "1", "2", "label"], ("5", "3", "1", "a")),
        (
            "land,2010,2015,2020\nFR,1,2,3\n",
            ["land", "2010", "2015", "2020"],
            ("FR", "1", "2", "3"),
        ),
        ("x^2,y\n1,2\n", ["x^2", "y"], ("1", "2")),
        ("PAR1,y\n1,2\n", ["PAR1", "y"], ("1", "2")),
        ("BZh1,y\n1,2\n", ["BZh1", "y"], ("1", "2")),
        ("Houses, 2026\nx,y,z\n1,2,a\n3,4,b\n", ["x", "y", "z"], ("1", "2", "a")),
        ("Title,,,\nExported,today,,\na,b,c,d\n1,,,\n2,,,\n", list("abcd"), ("1", "", "", "")),
        ('"mpg" "kind"\n"Mazda RX4" 21 "a b"\n"Fiat" 32 "c"\n', ["mpg", "kind"], ("21", "a b")),
        ("a,b\n1,2,\n3,4,\n", ["a", "b"], ("1", "2")),
        ('a\tb\nx\t"open\ny\t6 inches"\n', ["a", "b"], ("x", '"open')),
        ('a\tb\nx\t"two\nlines"\ny\t"6"" long"\n', ["a", "b"], ("x", "two\nlines")),
        ('a\tb\nx\t"6"" long"\ny\t""\n', ["a", "b"], ("x", '6" long')),
    ],
)
def test_header_is_detected(text, header, first_row):
    table = read_table(text)
    assert (table.header, table.cells.row(0)) == (header, first_row)


@pytest.mark.parametrize(
    ("content", "line", "expected"),
    [
        ("NA,1.5,a\n2,2.5,b\n3,3.5,a\n", 1, "looks like data"),
        ("p1,5.1,3.5\np2,4.9,3.0\n", 1, "looks like data"),
        ("2026-01-01,$5\n2026-01-02,$7\n", 1, "looks like data"),
        ("Ann,ann@example.edu\nBob,bob@example.edu\n", 1, "looks like data"),
        ("ham\thello\nspam\tbuy\nham\tbye\n", 1, "looks like data"),
        ("id,price\n1,2,5\n2,3,75\n3,4,25\n", 2, "3 cells and the header has 2"),
        ("a,b,,,\nc,d,,,\ne,f,g,h,i\nj,k,,,\n", 3, "line 1 or line 3"),
        (make_zip({"train.csv": CSV, "test.csv": CSV}), None, "'train.csv', 'test.csv'"),
        (make_zip({}), None, "empty"),
        (make_zip({"t.csv": CSV}, zipfile.ZIP_BZIP2), None, "Deflate"),
        (gzip.compress(gzip.compress(gzip.compress(CSV))), None, "repeatedly"),
        (b"\xd0\xcf\x11\xe0", None, ".xls"),
        (make_workbook({}), None, "empty"),
        (make_workbook({"A1": ["a"], "XFD1048576": ["b"]}), None, "column XFD and row 1,048,576"),
        (make_parquet(pl.DataFrame({"tags": [{"a": 1}], "y": [1]})), None, "'tags' holds structs"),
    ],
    ids=lambda value: "binary" if isinstance(value, bytes) else None,
)
def test_error_names_cause(content, line, expected):
    problem = get_problem(content)
    assert problem.line == line
    assert expected in problem.message


def test_explicit_header_line_overrides_detection():
    content = b"Houses,2026\n\n1,2\n5,6\n"
    assert read_first_rows(content, "t")[:2] == [(1, ["Houses", "2026"]), (3, ["1", "2"])]
    table = read_table(content, header_line=3)
    assert (table.header, table.cells.rows(), table.lines) == (["1", "2"], [("5", "6")], [4])
    for line in (-1, 2, 9):
        assert f"No row starts on line {line}" in get_problem(content, line).message


def test_title_chosen_as_header_is_rejected():
    assert "one column" in get_problem("Title\nnote\nx,y\n1,2\n", header_line=1).message


def test_file_without_header_keeps_its_first_row():
    table = read_table("3,?,gas\n0,100,diesel\n", NO_HEADER)
    assert (table.header, table.lines, table.notes) == (["", "", ""], [1, 2], [])
    assert table.cells.row(0) == ("3", "?", "gas")


@pytest.mark.parametrize(("prefix", "lines"), [("", [4, 7]), ("sep=,\n", [5, 8])])
def test_row_numbers_count_multi_line_cell_once(prefix, lines):
    table = read_table(prefix + 'Title\n\nx,y\n"a\nb",1\n\nc,2\n')
    assert (table.lines, table.row_numbers) == (lines, [4, 6])


def test_workbook_cells_keep_their_digits_and_row_numbers():
    day, moment = datetime.date(2026, 1, 2), datetime.datetime(2026, 1, 2, 3, 4)  # noqa: DTZ001
    rows = {
        "B3": ["id", "x", "day", "moment", "time", "flag"],
        "B4": [204101, 0.123456789012345, day, moment, moment.time(), True],
        "B6": ["007", 1.5e-12, day, day, "1.0", False],
    }
    table = read_table(make_workbook({"A1": ["lookup", "list"]}, rows, hidden_count=1))
    assert table.cells.rows() == [
        ("204101", "0.123456789012345", "2026-01-02", "2026-01-02 03:04:00", "03:04:00", "true"),
        ("007", "1.5e-12", "2026-01-02", "2026-01-02 00:00:00", "1.0", "false"),
    ]
    assert (table.header_line, table.row_numbers) == (3, [4, 6])
    assert "only 'Sheet2' is read" in table.notes[0]


def test_parquet_names_are_header_and_types_become_text():
    moment = datetime.datetime(2026, 1, 2, 3, 4)  # noqa: DTZ001
    columns = {"0": [1, None], "1": [0.1, 1e-20], "^a$": [moment, None], "*": ["a", "Total"]}
    table = read_table(make_parquet(pl.DataFrame(columns)))
    assert table.header == list(columns)
    assert table.cells.rows() == [
        ("1", "0.1", "2026-01-02 03:04:00", "a"),
        ("", "1e-20", "", "Total"),
    ]


@pytest.mark.parametrize("name", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("limit", ["MAX_TABLE_BYTES", "MAX_ROWS", "MAX_COLUMNS"])
def test_table_over_limit_is_rejected(monkeypatch, name, limit):
    monkeypatch.setattr(f"scoring.tables.limits.{limit}", 2)
    assert "at most" in get_problem(FILES[name]).message


@pytest.mark.parametrize(
    "compress",
    [
        *(gzip.compress, bz2.compress, lzma.compress, zstd.compress),
        lambda content: make_zip({"t.csv": content}),
        lambda content: make_workbook({"A1": ["a", "b"], "A2": [content[:30_000].decode(), 1]}),
        lambda content: make_parquet(pl.DataFrame({"a": [content.decode()], "b": [1]})),
    ],
)
def test_decompressed_size_is_bounded(monkeypatch, compress):
    content = compress(b"a,b\n" + b"1,2\n" * 10_000)
    monkeypatch.setattr("scoring.tables.limits.MAX_TABLE_BYTES", 25_000)
    assert len(content) < 25_000
    assert "uncompressed" in get_problem(content).message
