"""Entry files for table datasets: formats, names, ids and secrecy."""

import bz2
import gzip
import io
import lzma
from compression import zstd
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from client.errors import InputError
from scoring.column import Column
from scoring.entries import serialize_schema, write_sample
from scoring.entries.id_join import find_positions
from scoring.tables import ColumnReader, InputFile, csv_blocks, get_default_limits
from tests.support.entry_files import make_tar_bytes, make_zip_bytes
from tests.support.table_entries import get_rejection, make_source, parse_upload, score_upload

TWEETEVAL = Path(__file__).parents[4] / "shared/cases/real/tweeteval"
SOLUTION = "id,y,Usage\n7,1.5,Public\n100000,2,Private\n12,4,Public\n3,,Ignored\n5,8,Private\n"
SOURCE = make_source("regression", ["mae"], SOLUTION, split_column="Usage")
ENTRY = pl.DataFrame({"id": [3, 5, 100000, 12, 7], "y": [0.0, 8.5, 2.0, 3.0, 1.25]})
CSV = ENTRY.write_csv()
RESULTS = {"valid": {"mae": 0.625}, "test": {"mae": 0.25}}


def write_binary(frame, method, **options):
    content = io.BytesIO()
    getattr(frame, method)(content, **options)
    return content.getvalue()


def write_workbook(frame):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate([frame.columns, *frame.rows()]):
            sheet.write_row(index, 0, row)
    return content.getvalue()


FILES = {
    "any name.final": CSV,
    "upload": CSV,
    "train.tsv": CSV.replace(",", "\t"),
    "german.csv": CSV.replace(",", ";").replace(".", ","),
    "windows.csv": "\ufeff" + CSV.replace("\n", "\r\n") + "\r\n,\r\n",
    "mac.csv": CSV.replace("\n", "\r"),
    "unicode.txt": CSV.replace(",", "\t").encode("utf-16"),
    "titled.csv": f"My model\n\n{CSV.upper()}",
    "padded.csv": CSV.replace(",", " , ").replace("\n1", "\n\n 1"),
    "quoted.csv": ENTRY.write_csv(quote_style="always"),
    "pandas.csv": ENTRY.with_row_index("").write_csv(),
    "features.csv": ENTRY.select("y", "id", note=pl.lit("a,\nb")).write_csv(),
    "float ids.csv": ENTRY.cast(pl.Float64).write_csv(),
    "r.csv": CSV.replace("100000", "1e+05"),
    "a.jsonl": ENTRY.write_ndjson(),
    "a.parquet": write_binary(ENTRY, "write_parquet"),
    "floats.parquet": write_binary(ENTRY.cast(pl.Float32), "write_parquet"),
    "a.xlsx": write_workbook(ENTRY),
    "workbook": write_workbook(ENTRY),
    "a.csv.gz": gzip.compress(CSV.encode()),
    "a.csv.bz2": bz2.compress(CSV.encode()),
    "a.csv.xz": lzma.compress(CSV.encode()),
    "a.jsonl.zst": zstd.compress(ENTRY.write_ndjson().encode()),
    "a.tar.gz": make_tar_bytes({"out/a.csv": CSV, "README.txt": "Notes"}, "gz"),
    "a.zip": make_zip_bytes(
        {"submission.csv": CSV, "sample_submission.csv": "", "test.csv": "", "a.py": ""}
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_file_variant_gives_the_same_results(name):
    assert score_upload(SOURCE, FILES[name], name) == RESULTS


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            CSV.replace("12,3.0\n", ""),
            "submission.csv: 1 id is missing: '12'. Write a row for each of the 5 ids.",
        ),
        (CSV + "8,1\n9,1\n", "line 7: 2 ids are unknown: '8', '9'."),
        (CSV + "5,1\n", "line 7: 1 id is repeated: '5'. The first is on line 3 too."),
        (CSV.replace("\n7,", "\n07,"), "line 6: 1 id is unknown: '07'."),
        (CSV.replace("id,", "key,"), "line 1: The id column 'id' is missing: found 'key', 'y'."),
        (CSV.partition("\n")[2], "Start with a header that names the columns 'id', 'y'."),
        (ENTRY.select("id").write_csv(), "line 1: A column is missing: 'y'."),
        (ENTRY.select("id", a="y", b="y").write_csv(), "missing: 'y'. Found 'a', 'b'."),
        (CSV.replace("8.5", "8,5"), "line 3: This row has 3 cells and the header has 2."),
        (CSV.replace("8.5", '"8,500"').replace(".", ""), "line 3: Found '8,500'."),
        ("id,y,y\n1,2,3\n", "line 1: The column 'y' is repeated."),
        ("id,y\n", "There are no rows below the header."),
        ("", "This file is empty."),
        (ENTRY.write_json(), "line 1: This line is not a JSON object"),
    ],
)
def test_invalid_file_is_rejected_with_its_cause(content, expected):
    assert expected in get_rejection(SOURCE, content)


@pytest.mark.parametrize(
    ("ids", "damaged", "expected"),
    [
        (["007", "07"], ["7", "7"], "leading zeros"),
        (["007", "a"], ["7", "a"], "leading zeros"),
        (["123456789012", "123456789013"], ["1.23457E+11"] * 2, "scientific notation"),
        (["1234567890123456789", "5"], ["1234567890123450000", "5"], "last digits"),
        (["3-1", "a"], ["1-Mar", "a"], "as dates"),
        (["aB", "c"], ["ab", "c"], "letter case"),
    ],
)
def test_damaged_ids_are_diagnosed(ids, damaged, expected):
    source = make_source("regression", ["mae"], pl.DataFrame({"id": ids, "y": [1, 2]}))
    assert expected in get_rejection(source, pl.DataFrame({"id": damaged, "y": [1, 2]}))


@pytest.mark.parametrize("written", [["12", "7", "0"], ["12.0", "007", "0.0"]])
def test_zero_padded_ids_match_as_numbers(written):
    source = make_source("regression", ["mae"], "id,y\n000,0\n007,1\n012,2\n")
    upload = pl.DataFrame({"id": written, "y": [2, 4, 0]})
    assert score_upload(source, upload) == {"test": {"mae": 1}}


def test_ids_match_in_either_unicode_form():
    source = make_source("regression", ["mae"], "id,y\nZo\u00eb,1\nb,2\n")
    assert score_upload(source, "id,y\nb,2\nZoe\u0308,2\n") == {"test": {"mae": 0.5}}


@pytest.mark.parametrize("bit_count", [3, 12, 64])
def test_join_is_exact_however_many_hashes_collide(monkeypatch, bit_count):
    def hash_weakly(texts):
        return texts.hash().to_numpy() >> (64 - bit_count)

    for module in ("scoring.column", "scoring.entries.id_join"):
        monkeypatch.setattr(f"{module}.hash_texts", hash_weakly)
    ids, order = pl.Series(map(str, range(40))), np.random.default_rng(0).permutation(40)
    assert find_positions(Column("a.csv", ids[order], order), ids).tolist() == order.tolist()


def test_files_are_assigned_by_name_directory_or_ids():
    valid, test, same_ids = "id,y\na,1\nb,2\n", "id,y\nc,3\nd,5\n", "id,y\na,3\nb,5\n"
    disjoint = make_source("regression", ["mae"], {"valid": valid, "test": test}, name="sales")
    shared = make_source("regression", ["mae"], {"valid": valid, "test": same_ids}, name="sales-eu")
    perfect, sources = {"valid": {"mae": 0}, "test": {"mae": 0}}, [disjoint, shared]
    named = {"Sales_EU.dev.csv": valid, "test/sales-eu/a.csv": same_ids}
    for files in ({"sales.csv": valid + test[5:]}, {"sales/1.csv": test, "sales/2.csv": valid}):
        assert score_upload(sources, files | named) == {"sales": perfect, "sales-eu": perfect}
    assert score_upload(sources, test, "sales.csv") == {"sales": {"test": {"mae": 0}}}
    assert "fit either split" in get_rejection(shared, valid)
    assert "both predict valid" in get_rejection(disjoint, {"a.csv": valid, "val.csv": valid})
    assert "two files for the same" in get_rejection(SOURCE, {"a.csv": CSV, "b.csv": CSV})
    assert "name or directory: sales.csv, sales-eu.csv" in get_rejection(sources, valid)


@pytest.mark.parametrize(
    "content",
    [
        *(
            "b\nc\nb\n",
            "label\r\nB\r\nC\r\nB",
            "id,prediction\n3,b\n1,b\n2,c\n",
            ",y\n0,b\n1,c\n2,b\n",
        ),
        *("a,b,c\n0,1,0\n0,.1,.9\n.3,.4,.3\n", "id,a,b,c\n2,0,1,0\n1,0,0,1\n0,0,1,0\n"),
        write_binary(pl.DataFrame({"label": ["b", "c", "b"]}), "write_parquet"),
    ],
)
def test_solution_of_lines_matches_by_line_number(content):
    if isinstance(content, str) and "a,b,c" not in content:  # also with no public classes
        source = make_source("multiclass", ["accuracy"], "b\nc\na\n", suffix="txt")
        assert score_upload(source, content) == {"test": {"accuracy": 2 / 3}}
    solution, options = {"valid": "a\nb\nc\na\na\n", "test": "b\nc\na\n"}, {"classes": list("abc")}
    source = make_source("multiclass", ["accuracy"], solution, suffix="txt", options=options)
    assert score_upload(source, content, "answer.txt") == {"test": {"accuracy": 2 / 3}}


@pytest.mark.skipif(not TWEETEVAL.is_dir(), reason="needs TweetEval's files")
@pytest.mark.parametrize("has_train", [True, False])
def test_tweeteval_gives_its_published_values(has_train):
    sources, files, results = [], {}, {}
    for name, task, metric, value in [
        ("emotion", "multiclass", "macro_f1", 0.798272),
        ("irony", "binary", "f1", 0.624776),
        ("offensive", "multiclass", "macro_f1", 0.815509),
    ]:
        paths = {
            s: TWEETEVAL / name / f"{s[:4].replace('vali', 'val')}_labels.txt"
            for s in ("valid", "test")
        }
        solution = {split: path.read_bytes() for split, path in paths.items() if path.exists()}
        public = {"train": TWEETEVAL / name / "train_labels.txt"} if has_train else None
        sources.append(
            make_source(task, [metric], solution, name=name, suffix="txt", public=public)
        )
        files[f"{name}/predictions.txt"] = (TWEETEVAL / name / "predictions.txt").read_bytes()
        results[name] = {"test": {metric: pytest.approx(value, abs=1e-6)}}
    assert score_upload(sources, files) == results


@pytest.mark.parametrize(
    ("task", "metric", "first", "second"),
    [
        ("binary", "auc", ["no", "yes"], ["yes", "no", "yes"]),
        ("multiclass", "accuracy", ["a", "b", "c"], ["x", "y"]),
        ("regression", "rmse", [1, 2, 3], [1e9, -4]),
        ("multilabel", "micro_f1", ["a b", "c"], ["x", "y z", ""]),
    ],
)
def test_schema_is_independent_of_labels_split_and_row_order(task, metric, first, second):
    rng, schemas = np.random.default_rng(0), set()
    for labels in (first, second):
        usage = rng.choice(["Public", "Private", "Ignored"], 30)
        table = pl.DataFrame(
            {"id": rng.permutation(30), "y": rng.choice(labels, 30), "Usage": usage}
        )
        schema = make_source(task, [metric], table, split_column="Usage").solution.schema
        schemas.add(serialize_schema(schema))
    assert len(schemas) == 1


def test_sample_follows_the_order_of_the_public_data(tmp_path):
    ENTRY.rename({"y": "x"}).write_csv(tmp_path / "test.csv")
    public = {"data_files": [tmp_path / "test.csv"]}
    source = make_source("regression", ["mae"], SOLUTION, split_column="Usage", public=public)
    assert pl.read_csv(write_sample(source.get_schema(), "all"))["id"].equals(ENTRY["id"])
    parsed = parse_upload(source, CSV)[1].predictions["churn", "all"]
    assert parsed["prediction"].to_list() == [0, 8.5, 1.25, 3, 2]


@pytest.mark.parametrize("id_column", ["id", None])
def test_metadata_gives_split_group_and_slices(id_column):
    metadata = pl.DataFrame(
        {"id": [1, 2, 3], "use": ["test", "valid", "test"], "home": list("pqp")}
    )
    solution, suffix = ("id,y\n3,30\n1,10\n2,20\n", "csv") if id_column else ("10\n20\n30\n", "txt")
    keys = {"split_column": "use", "group_column": "home", "slice_columns": ["home"]}
    source = make_source("regression", ["mae"], solution, suffix=suffix, metadata=metadata, **keys)
    assert source.get_targets("test")["target", "row", "group", "slices"].rows() == [
        (10, 0, "p", {"home": "p"}),
        (30, 2, "p", {"home": "p"}),
    ]


@pytest.mark.parametrize(
    ("task", "solution", "keys", "expected"),
    [
        ("binary", "id,y\n1,0\n2,1\n1,1\n", {}, "line 4: Found '1'. This id is repeated."),
        ("binary", "key,y\n1,0\n2,1\n", {}, "Name the column of ids in `id_column`"),
        ("binary", "id,y\n1,0\n2,1\n3,1\n4,0\n5,2\n", {}, "line 6: Found '2'. A binary dataset"),
        ("binary", "id,y\n1,ham\n2,spam\n", {}, "Name one of them as the positive class"),
        ("binary", "id,y,z\n1,0,1\n2,1,1\n", {}, "Name the one target in `target_columns`"),
        ("binary", "id,y\n1,0\n2,1\n", {"options": {"positive": 1}}, "options are: positive_class"),
        ("regression", SOLUTION, {}, 'Add split_column = "Usage"'),
        (
            "regression",
            SOLUTION,
            {"split_column": "use", "target_columns": ["y"]},
            "no column 'use'",
        ),
        (
            "regression",
            SOLUTION.replace("Ignored", "x"),
            {"split_column": "usage"},
            "line 5: Found 'x'",
        ),
        (
            "regression",
            "id,y,Usage\n1,2,Private\n2,0,Ignored\n3,1,Public\n",
            {"target_columns": ["y"]},
            "line 3: Found 'Ignored'. Without `split_column`, every row is scored.",
        ),
        ("regression", "id,y,u\n1,2,test\n", {"split_column": "u"}, "No row is Public"),
        ("regression", "id,y\n1,2\n2,-3\n", {}, "line 3: Found '-3'. RMSLE"),
    ],
)
def test_invalid_solution_is_rejected(task, solution, keys, expected):
    with pytest.raises(InputError) as caught:
        make_source(task, ["auc" if task == "binary" else "rmsle"], solution, **keys)
    assert expected in str(caught.value)


CELLS = st.sampled_from(
    ["1", "2.5", "x", "", " 3", "4 ", '"5"', '"a,b"', '"c\nd"', 'e"f', "é", "id"]
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(CELLS, min_size=2, max_size=2) | st.lists(CELLS, max_size=3), max_size=6),
    st.sampled_from(["\n", "\r\n"]),
)
def test_block_parser_agrees_with_row_parser(rows, line_end):
    content = line_end.join(["id,y", "0,1", *map(",".join, rows)]).encode()

    def read_cells(is_regular):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(csv_blocks, "BLOCK_BYTES", 16)
            patch.setattr(ColumnReader, "_is_regular", lambda self: is_regular)
            try:
                reader = ColumnReader(InputFile("a.csv", content), get_default_limits(), ["id"])
                columns = reader.read_columns([0, 1], key_index=0)
            except InputError as error:
                return str(error)
            return [(c.cells.to_list(), c.lines.tolist(), str(c.to_numbers())) for c in columns]

    assert read_cells(True) == read_cells(False)
