import pytest

from client.errors import InputError
from datasets.tables import read_table
from datasets.tables.table import build_preview
from datasets.tables.target import Target, suggest_target

CLEAN = "city,price,rooms,sold\nKöln,1250.5,3,yes\nParis,980.25,,no\nSão Paulo,-7.5,1,no\n"
ROWS = [("Köln", 1250.5, 3, "yes"), ("Paris", 980.25, None, "no"), ("São Paulo", -7.5, 1, "no")]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def parse_table(text):
    return read_table(text.encode() if isinstance(text, str) else text, "t.csv")


def get_rows(table):
    return list(zip(*map(table.get_values, table.columns), strict=True))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", ", "),
        GERMAN.encode("cp1252"),
        GERMAN.replace("1250", "1.250"),
        GERMAN.replace("1250,5", "1\u202f250,5"),
        "sep=;\n" + GERMAN,
        CLEAN.replace("1250.5", '"1,250.5"'),
        "Houses, 2026\n\n" + CLEAN,
        "Houses,,,\nExported,today,,\n,,,\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        "".join(f",{line},,\n" for line in CLEAN.splitlines()),
        CLEAN + "Total,2223.25,4,\nSource: the land registry\n",
        CLEAN.replace("Paris", "city,price,rooms,sold\nParis"),
        CLEAN.replace(",,", ",N/A,"),
        CLEAN.replace(",,", ",-,").replace(",3,", ",3.0,").replace("-7", "−7"),
    ],
)
def test_file_dialect_does_not_change_table(saved):
    table = parse_table(saved)
    assert table.columns == ["city", "price", "rooms", "sold"]
    assert get_rows(table) == ROWS
    assert build_preview(table.frame)["rows"][1] == ["Paris", "980.25", "", "no"]


def test_quoted_line_breaks_are_kept_and_counted():
    table = parse_table('note,y\n"one\n\n""two"", three",a\nplain,b\n')
    assert table.frame["note"].to_list() == ['one\n\n"two", three', "plain"]
    assert (table.row_count, table.lines) == (2, [2, 5])


def test_blank_and_repeated_headers_get_names():
    table = parse_table(",x,x,*,^a$,y\n0,1,2,3,4,a\n1,3,4,5,6,b\n")
    assert table.columns == ["column 1", "x", "x (3)", "column 4", "a$", "y"]


def test_codes_keep_leading_zeros():
    assert parse_table("zip,y\n01234,1\n98765,2\n").frame["zip"].to_list() == ["01234", "98765"]


def test_huge_number_and_control_whitespace_are_parsed():
    table = parse_table('x,y\n"10,000,000,000,000,000,000,000",a\n1,\x1c\n')
    assert get_rows(table) == [(1e22, "a"), (1, None)]


def test_word_in_numeric_column_is_reported():
    [note] = parse_table("x,y\n1,a\n2,b\nthree,a\n").notes
    assert "line 4 has 'three'" in note


def test_other_columns_decide_ambiguous_decimal_mark():
    assert parse_table("a;b\n1.234;0,5\n2.500;1,5\n").get_values("a").to_list() == [1234, 2500]
    assert parse_table("a;b\n1.234;0.5\n2.500;1.5\n").get_values("a").to_list() == [1.234, 2.5]


def test_classes_are_merged_by_spelling_only_on_request():
    table = parse_table(
        "x,Kind\n1,Red wine\n2, red  wine \n3,Red wine\n4,None\n5,\n6,NONE\n7,None\n"
    )
    assert Target(table, "Kind").classes == {"None": 2, "Red wine": 2, "NONE": 1, "red  wine": 1}
    assert Target(table, "Kind", merge_spellings=True).classes == {"None": 3, "Red wine": 3}


def test_explicit_header_line_allows_a_first_row_of_words():
    table = read_table(b"mass,kind\nheavy,a\n1,a\n2,b\n3,a\n", "t.csv", header_line=1)
    assert table.frame["mass"].to_list() == ["heavy", "1", "2", "3"]


@pytest.mark.parametrize(
    ("text", "target", "task", "positive"),
    [
        ("Label,x\nyes,1\nyes,2\nyes,3\nno,4\n", "Label", "binary", "yes"),
        ("x,state,remark\n1,ill,\n2,well,\n3,well,\n", "state", "binary", "ill"),
        ("x,stars\n1,3\n2,2\n3,5\n4,3\n5,2\n", "stars", "multiclass", "5"),
        ("x,price\n1,1.5\n2,2.5\n3,5\n", "price", "regression", "5"),
    ],
)
def test_target_and_task_are_suggested(text, target, task, positive):
    table = parse_table(text)
    assert suggest_target(table) == target
    assert Target(table, target).suggest_task() == task
    assert Target(table, target).suggest_positive() == positive


@pytest.mark.parametrize(
    ("content", "line", "expected"),
    [
        (b"a,b\n\0\1\2,3\n", None, "not text"),
        ("", None, "empty"),
        ("a,b\n", 1, "no rows"),
        ("a\n1\n2\n", 1, "one column"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n6.3,3.3,virginica\n", 1, "looks like data"),
        ("a,b\n1,2\n1,5,2\n3,4\n", 3, "3 cells and the header has 2"),
        ("mass,kind\nkg,\n1,a\n2,b\n3,a\n", 2, "second header"),
        ("Houses, 2026\nx,y\n1,a\n2,b\n3,a\n", 2, "second header"),
        ("a,b\n1,2\n7\n3,4\n", 3, "1 cells"),
        ('a,b\n1,2\n"open,2\n3,4\n', 3, "not closed"),
        ("a;b\n1;x\n1,234;y\n", 3, "decimals or thousands"),
    ],
)
def test_unreadable_table_is_rejected_with_cause(content, line, expected):
    with pytest.raises(InputError) as caught:
        parse_table(content)
    [problem] = caught.value.problems
    assert (problem.file, problem.line) == ("t.csv", line)
    assert expected in problem.message
