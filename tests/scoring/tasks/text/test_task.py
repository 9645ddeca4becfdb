import gzip
import io

import polars as pl
import pytest
from sacrebleu import BLEU, CHRF

from client.errors import InputError
from datasets.spec import DatasetSpec
from scoring.entries import parse_solution, write_predictions, write_sample, write_targets
from scoring.tables import InputFile
from scoring.tasks import TASKS
from scoring.tasks.reference_methods import PublicData, get_reference_methods
from scoring.tasks.text import tokenizers
from tests.support.table_entries import (
    MemorySource,
    get_rejection,
    make_source,
    parse_upload,
    score_upload,
    to_content,
)

TASK = TASKS["text"]
SEGMENTS = ['"Grüße," sagte sie', "NA", "", "name,id,date", "a\tb\u2028c\x85d\x0ce\rf", "null"]
LINES = "\n".join(SEGMENTS) + "\n"
TABLE = "id,reference\nb,one two\na,NA\n"


def make_line_source(*references, metrics=("exact_match",), **keys):
    files = {
        f"solution{number + 1 if number else ''}": InputFile(f"ref{number}.txt", to_content(each))
        for number, each in enumerate(references)
    }
    paths = [file.name for file in files.values()]
    dataset = DatasetSpec(name="mt", task="text", metrics=list(metrics), solution=paths, **keys)
    return MemorySource(dataset, parse_solution(dataset, files))


def read_segments(source, content, name="entry.txt"):
    [frame] = parse_upload(source, content, name)[1].predictions.values()
    return frame["prediction"].to_list()


def list_references(source):
    return source.get_targets("test")["target"].to_list()


def write_parquet(frame):
    frame.write_parquet(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        LINES.encode(),
        LINES.rstrip().encode(),
        (LINES + "\n \n").encode(),
        LINES.replace("\n", " \r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        gzip.compress(LINES.encode()),
    ],
    ids=["plain", "no final newline", "surplus lines", "Windows", "UTF-16", "gzip"],
)
def test_only_a_line_feed_ends_a_segment(content):
    source = make_line_source(content)
    assert list_references(source) == [[segment] for segment in SEGMENTS]
    assert read_segments(source, content, "system.de") == SEGMENTS


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Grüße an alle\rim Haus\r".encode("cp1252"), ["Grüße an alle", "im Haus"]),
        (b"\n\n", ["", ""]),
        (b"a\n\n\n", ["a", ""]),
        (b'{"a": 1}\n[2]\n', ['{"a": 1}', "[2]"]),
        (b'id,text\n2,"x\ny"\n1,\n', ["", "x\ny"]),
        (b'{"id": 1, "text": "007"}\n{"id": 0, "text": null}\n', ["", "007"]),
    ],
)
def test_entry_for_a_solution_of_lines(content, expected):
    assert read_segments(make_line_source("a\nb\n"), content) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\n", "Found 1 segment, and expected 2."),
        (b"a\n\nb\n", "Found 3 segments, and expected 2."),
        (b"a\n" + b"x" * 20_001, "at most 20,000 characters"),
        (b"\n" * 20_000, "at most 10,004 lines"),
        ("Grüße\nü".encode()[:-1], "line 2: This line is not valid UTF-8."),
        ("今天\n天气很好".encode("gbk"), "line 1: This line is not valid UTF-8."),
        ("a\nb\n".encode("utf-16-le"), "has a NUL character"),
        (b"1\ta\n2\tb\n3\tc\n4\td\n5\te\n", "The lines start with consecutive numbers"),
        (b"id,a,b\n1,x,y\n2,x,y\n", "Found 'a', 'b' besides the id."),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_entry_is_rejected_with_its_cause(content, message):
    assert message in get_rejection(make_line_source("a\nb\n"), content, "entry.txt")


def test_table_is_joined_on_ids_and_its_cells_stay_text():
    source = make_source("text", ["exact_match"], TABLE)
    entry = "id,source,prediction\nb,x,1.50\na,y,NA\n"
    assert read_segments(source, entry, "entry.csv") == ["NA", "1.50"]
    assert score_upload(source, entry) == {"test": {"exact_match": 0.5}}
    assert "matched by id" in get_rejection(source, "one two\nNA\n", "entry.txt")


ANSWERS = pl.DataFrame({"id": [1, 2], "answers": [["x", "y, z"], []]})


@pytest.mark.parametrize(
    ("content", "suffix"),
    [
        ('id,ref1,ref2,ref3\n1,x,,"y, z"\n2,,,\n', "csv"),
        (ANSWERS.write_ndjson(), "jsonl"),
        (ANSWERS.with_columns(answers=pl.struct(text="answers")).write_ndjson(), "jsonl"),
        (write_parquet(ANSWERS), "parquet"),
    ],
    ids=["columns", "lists", "SQuAD", "Parquet"],
)
def test_table_has_a_variable_number_of_references(content, suffix):
    source = make_source("text", ["bleu"], content, suffix=suffix)
    assert list_references(source) == [["x", "y, z"], [""]]
    assert "nrefs:var|" in TASK.describe_signature(source.get_schema())


def test_source_column_is_not_taken_for_a_reference():
    table = "id,source,reference\n1,a,b\n"
    with pytest.raises(InputError, match="Name the columns of the references"):
        make_source("text", ["bleu"], table)
    source = make_source("text", ["bleu"], table, target_columns=["reference"])
    assert list_references(source) == [["b"]]


@pytest.mark.parametrize(
    ("references", "message"),
    [
        (["a\nb\n", "a\n"], "ref1.txt: The segment count is 1 here, and 2 in ref0.txt."),
        (["a\n", TABLE], "Merge these files"),
        (["id,ref2,ref2\n1,a,b\n"], "have the same name"),
        (["\n\n"], "This file has no segments."),
        (["x" * 20_001], "at most 20,000 characters"),
        (["a\n"] * 51, "at most 50 references"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_solution_is_rejected_with_its_cause(references, message):
    with pytest.raises(InputError, match=message):
        make_line_source(*references)


@pytest.mark.parametrize(
    ("reference", "options", "tokenizer"),
    [
        ("今天天气很好，我们去公园散步。", {}, "zh"),
        ("今天天气很好 OK 我们去公园散步。", {"tokenizer": "none"}, "none"),
        ("Heute ist ES schön, sagt „sie“ uns.", {"tokenizer": "intl", "lowercase": True}, "intl"),
        ("今日はとても良い天気ですね。", {}, "ja-mecab"),
    ],
)
def test_scores_and_signatures_equal_sacrebleus(reference, options, tokenizer):
    if tokenizer == "ja-mecab":
        pytest.importorskip("MeCab")
    references, prediction = [reference, reference[::-1]], reference[2:].upper()
    source = make_line_source(*references, metrics=["bleu", "chrf"], options=options)
    actual, lowercase = score_upload(source, prediction, "a.txt")["test"], "lowercase" in options
    oracles = {"bleu": BLEU(lowercase, tokenize=tokenizer), "chrf": CHRF(lowercase=lowercase)}
    for name, oracle in oracles.items():
        expected = oracle.corpus_score([prediction], [[each] for each in references]).score
        assert actual[name] == pytest.approx(expected)
        assert f"`{oracle.get_signature()}`" in TASK.describe_signature(source.get_schema())


def test_japanese_bleu_without_mecab_is_rejected_at_load(monkeypatch):
    monkeypatch.setattr(tokenizers, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"Install heldout\[japanese\]"):
        make_line_source("良い天気ですね", metrics=["bleu"])
    assert score_upload(make_line_source("良い天気ですね", metrics=["cer"]), "\n", "a.txt") == {
        "test": {"cer": 1}
    }


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_line_source("a\n\nc, d\n"),
        lambda: make_line_source("a\nb\n", 'c\n"d"\n'),
        lambda: make_source("text", ["exact_match"], TABLE),
        lambda: make_source("text", ["exact_match"], '{"id": 1, "refs": ["x", "y"], "gold": "z"}'),
        lambda: make_source("text", ["exact_match"], "id,ref1,ref2\n1,,x\n2,y,z\n"),
        lambda: make_source("text", ["exact_match"], "id,ref1,ref2\n1,,x\n2,y,\n"),
    ],
)
def test_written_files_are_read_back(make):
    source = make()
    schema, targets = source.get_schema(), source.get_targets("test")
    perfect = write_predictions(schema, "test", TASK.make_perfect_predictions(targets, schema))
    name = f"entry.{TASK.get_suffix(schema)}"
    assert score_upload(source, perfect, name) == {"test": {"exact_match": 1}}
    assert score_upload(source, write_sample(schema, "test"), name) == {"test": {"exact_match": 0}}
    suffix, content = write_targets(schema, "test", targets)
    released = make_source("text", ["bleu"], content, suffix=suffix)
    assert list_references(released) == list_references(source)


@pytest.mark.parametrize(
    ("name", "head", "expected"),
    [
        ("ref.de", "Das ist ein Satz.\nUnd noch ein Satz.\n", 0.5),
        ("ref.zh", "今天天气很好。\n", 0.5),
        ("qa.jsonl", '{"id": 1, "answers": ["x"]}\n', 0.5),
        ("solution.csv", TABLE, 0.5),
        ("solution.csv", "id,target\n1,0\n", 0),
        ("labels.txt", "cat\ndog\n", 0),
        ("qrels.txt", "301 0 FBIS3-10082 1\n", 0),
        ("empty.txt", "", 0),
    ],
)
def test_solution_is_recognized(name, head, expected):
    assert TASK.rate_solution(name, head) == expected


def copy_source(source, files):
    data = PublicData(
        name="mt",
        schema=source.get_schema(),
        paths=list(files),
        train_file=None,
        data_files={},
        read_bytes=files.__getitem__,
        get_train_targets=lambda: None,
    )
    method = get_reference_methods()["copy_source"]
    return (
        method.get_unsupported_reason(data) or method.predict(data, "test")["prediction"].to_list()
    )


def test_copy_source_reads_lines_or_a_table():
    source = make_line_source("a\nb\n")
    assert copy_source(source, {"train.src": b"t\n", "test.src": b"x\ny\n"}) == ["x", "y"]
    for name, other in [("newstest.de-en.de", "newstest.de-en.fr"), ("test.de", "README.md")]:
        assert copy_source(source, {other: b"", name: b"x\ny\n"}) == ["x", "y"]
    assert "no public file" in copy_source(source, {"resources.txt": b""})
    with pytest.raises(InputError, match="lacks 1 of the 2 segments"):
        copy_source(source, {"source.txt": b"x\n"})
    files = {"source.csv": b"id,language,text\nb,en,y\na,en,x\n"}
    assert copy_source(make_source("text", ["bleu"], TABLE), files) == ["x", "y"]
