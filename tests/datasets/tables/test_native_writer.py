import polars as pl
import pytest

from client.errors import InputError
from datasets.tables.data_files import SourceFile
from datasets.tables.metadata import read_metadata
from datasets.tables.native_writer import NativePlan, NativeWriter
from scoring.tables import InputFile

QRELS = "".join(f"q{n} 0 d{n} 1\n" for n in range(30))
METADATA = [(f"q{n}", ["easy", "hard"][n % 2], f"user{n // 2}") for n in reversed(range(32))]
TOPICS = "".join(f"q{n}\tWhat is {n}?\n" for n in range(34))


def write_dataset(directory, files, task="retrieval", metrics=("map",), **choices):
    """`files` has a name and content by role."""
    sources = {}
    for role, (name, content) in files.items():
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
        sources[role] = [SourceFile(name, directory / name)]
    plan = NativePlan(sources, 0, task, metrics, **choices)
    return NativeWriter(directory / "challenge", plan).write_dataset().solution.targets


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("header", [None, ("topic", "level", "user")])
def test_metadata_is_joined_on_ids_with_or_without_header(tmp_path, header, encoding):
    text = "".join("\t".join(row) + "\r\n" for row in filter(None, [header, *METADATA]))
    files = {"test_truth": ("qrels", QRELS), "data": ("topics.tsv", TOPICS)}
    _, level, user = header or ("", "column 2", "column 3")
    targets = write_dataset(
        tmp_path,
        files | {"metadata": ("info.tsv", text.encode(encoding))},
        options={"queries": "topics.tsv"},
        slices=[level],
        group=user,
    )
    rows = pl.concat(targets.values()).select("id", pl.col("slices").struct[level], "group")
    assert sorted(rows.rows()) == sorted(METADATA[2:])
    assert set(targets["valid"]["group"]).isdisjoint(targets["test"]["group"])


@pytest.mark.parametrize(
    ("text", "id_column"),
    [
        ("news\nnews\nspeech\n", None),
        ("domain\nnews\nnews\nspeech\n", None),
        ("Exported today,\n\nid,domain\n1,news\n2,news\n3,speech\n", None),
        ("id,domain\n3.0,speech\n2.0,news\n1.0,news\n", "id"),
    ],
)
def test_metadata_is_read_as_people_save_it(text, id_column):
    ids = pl.Series(["1", "2", "3"])
    frame = read_metadata(InputFile("info.txt", text.encode()), ids, id_column, ids, "rows")
    assert frame[:, -1].to_list() == ["news", "news", "speech"]
    assert frame.columns[-1] == ("domain" if "domain" in text else "column 1")


def test_id_without_metadata_is_reported(tmp_path):
    files = {"test_truth": ("qrels", QRELS), "metadata": ("info.csv", "query,level\nq1,easy\n")}
    with pytest.raises(InputError, match=r"info\.csv: 29 of the queries have no row here"):
        write_dataset(tmp_path, files, slices=["level"])


def test_usage_column_of_metadata_is_kept(tmp_path):
    usages = "".join(f"q{n},{'Public' if n < 5 else 'Private'}\n" for n in range(30))
    files = {"test_truth": ("qrels", QRELS), "metadata": ("info.csv", f"query,Usage\n{usages}")}
    assert set(write_dataset(tmp_path, files)["valid"]["id"]) == {f"q{n}" for n in range(5)}


@pytest.mark.parametrize(("task", "metric"), [("multiclass", "accuracy"), ("text", "chrf")])
@pytest.mark.parametrize("method", ["given", "drawn"])
def test_usage_column_of_table_is_kept_or_redrawn(tmp_path, method, task, metric):
    usages = ["Public"] * 10 + ["Private"] * 30 + ["Ignored"] * 2
    table = pl.DataFrame({"id": range(42), "answer": ["a", "b", "c"] * 14, "Usage": usages})
    files = {"test_truth": ("truth.csv", table.write_csv())}
    choices = {"split_column": "Usage", "split_method": method, "public_share": 25}
    targets = write_dataset(tmp_path, files, task, [metric], **choices)
    valid, test = (set(targets[split]["id"].cast(int)) for split in ("valid", "test"))
    assert (len(valid), valid | test) == (10, set(range(40)))
    assert (valid == set(range(10))) == (method == "given")


def test_too_few_examples_to_draw_are_reported(tmp_path):
    with pytest.raises(InputError, match="too few queries to draw public ones"):
        write_dataset(tmp_path, {"test_truth": ("qrels", "q1 0 d 1\n")}, split_method="drawn")


def write_split_metadata(directory, test_metadata):
    contents = {"dev.txt": "a b\nc d\n", "test.txt": "e\nf\ng\n", "dev.tsv": "domain\nx\ny\n"}
    sources = {}
    for name, content in (contents | {"test.tsv": test_metadata}).items():
        (directory / name).write_text(content)
        sources[name] = SourceFile(name, directory / name)
    files = {
        "valid_truth": [sources["dev.txt"]],
        "test_truth": [sources["test.txt"]],
        "metadata": [sources["test.tsv"], sources["dev.tsv"]],
    }
    plan = NativePlan(files, 0, "text", ["chrf"], slices=["domain"])
    return NativeWriter(directory / "challenge", plan).write_dataset().solution.targets


def test_each_split_may_have_its_own_metadata(tmp_path):
    targets = write_split_metadata(tmp_path, "domain\ny\ny\nx\n")
    domains = {split: rows["slices"].struct["domain"].to_list() for split, rows in targets.items()}
    assert domains == {"valid": ["x", "y"], "test": ["y", "y", "x"]}


def test_metadata_files_with_different_columns_are_rejected(tmp_path):
    with pytest.raises(InputError, match=r"test\.tsv: Its columns \(genre\) differ"):
        write_split_metadata(tmp_path, "genre\ny\ny\nx\n")
