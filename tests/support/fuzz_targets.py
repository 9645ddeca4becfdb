"""Coverage-guided fuzzing of the readers.

Usage: python -m tests.support.fuzz_targets TARGET CORPUS_DIRECTORY [libFuzzer options]

A reader may return or raise InputError. Anything else is a finding.
"""

import gzip
import io
import shutil
import sys
import tarfile
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import atheris
import polars as pl

with atheris.instrument_imports(include=["client", "datasets", "scoring"]):
    from client.errors import InputError
    from client.formats import FORMATS
    from client.formats.param import Param, read_param
    from datasets.loader import open_directory
    from datasets.tables import read_table
    from scoring.entries import PredictionSchema, read_entry, write_sample, write_targets
    from scoring.tables import InputFile
    from scoring.tasks import TASKS
    from scoring.tasks.retrieval import bm25, texts, trec_files
    from tests.support import samples_detection, table_entries
    from tests.support.coco import make_coco_source
    from tests.support.fuzz_sequences import fuzz_sequences, make_sequences_seeds  # noqa: F401
    from tests.support.toy_challenge import write_toy_directory

LABELS = {"binary": b"1\n-1\n1\n", "multiclass": b"a\nb\nc\n", "regression": b"1\n2.5\n3\n"}
SCHEMAS = {
    name: PredictionSchema(
        name,
        list(task.default_metrics),
        dict.fromkeys(["train", "valid", "test"], 3),
        task.read_labels(LABELS[name], "") if name in LABELS else None,
        {},
    )
    for name, task in TASKS.items()
    if task.supports_2006_layout
}
ENTRY_NAMES = ["entry.zip", "entry.tar", "binary_valid.resu.gz", "binary.guess"] + [
    f"{name}_valid.{suffix}" for name in SCHEMAS for suffix in ("resu", "csv")
]
TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
TOY = write_toy_directory(
    Path(TEMPORARY_DIRECTORY.name, "toy"),
    tracks=["main"],
    datasets=[{"name": "ant", "metrics": ["ber"]}],
)
TOY_FILES = sorted(path for path in TOY.rglob("*") if path.is_file())
TEXTS = [*LABELS.values(), b"id,prediction,score\n1,1,0.5\n2,-1,0.1\n3,1,9\n", b"1:2 3:4\n\n2:1\n"]


def fuzz_entry(choice, content):
    name = ENTRY_NAMES[choice % len(ENTRY_NAMES)]
    for prediction in read_entry([(name, io.BytesIO(content))], SCHEMAS).predictions.values():
        assert len(prediction) == 3
        assert "score" not in prediction or prediction["score"].is_finite().all()


def make_entry_seeds():
    zipped, tarred, resu = io.BytesIO(), io.BytesIO(), LABELS["binary"]
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("a/binary_valid.resu", resu, zipfile.ZIP_DEFLATED)
        archive.writestr("binary_valid.conf", b"1\n2\n3\n")
    with tarfile.open(fileobj=tarred, mode="w") as archive:
        member = tarfile.TarInfo("binary_valid.resu")
        member.size = len(resu)
        archive.addfile(member, io.BytesIO(resu))
    yield from enumerate([zipped.getvalue(), tarred.getvalue()[:2048], gzip.compress(resu)])
    yield from ((choice, text) for choice in range(3, len(ENTRY_NAMES)) for text in TEXTS)


TABLES = [
    ("binary", "log_loss", "id,y\n1,0\n2,1\n3,1\n"),
    ("binary", "f1", "id,y\na,no\nb,yes\nc,no\n"),
    ("multiclass", "accuracy", "id,y\n1,a\n2,b\n3,c\n"),
    ("multiclass", "log_loss", "id,a,b\n1,1,0\n2,0,1\n3,0,1\n"),
    ("regression", "rmsle", "id,y,z\n1,1,2.5\n2,3,4\n3,5,6\n"),
    ("multilabel", "micro_f1", "id,y\n1,a b\n2,\n3,c\n"),
    ("multilabel", "auc", "id,a,b\n1,1,0\n2,0,1\n3,1,1\n"),
    ("binary", "auc", "0\n1\n1\n"),
    ("multiclass", "accuracy", "a\nb\nc\n"),
    ("regression", "mae", "1\n2\n3\n"),
    ("multilabel", "micro_f1", "a b\n\nc\n"),
]


def make_table_source(index, content):
    task, metric, solution = TABLES[index]
    suffix = "csv" if solution.startswith("id") else "txt"
    return table_entries.make_source(task, [metric], content, suffix=suffix)


TABLE_SOURCES = [make_table_source(index, table[2]) for index, table in enumerate(TABLES)]


def fuzz_table(choice, content):
    """`content` is an entry for a table dataset, or its solution."""
    is_solution, index = divmod(choice % (2 * len(TABLES)), len(TABLES))
    if is_solution:
        make_table_source(index, content)
    else:
        assert table_entries.score_upload(TABLE_SOURCES[index], content)


def make_table_seeds():
    for index, (*_, text) in enumerate(TABLES):
        frame, parquet, workbook = pl.read_csv(text.encode()), io.BytesIO(), io.BytesIO()
        frame.write_parquet(parquet, compression="uncompressed")
        frame.write_excel(workbook)
        files = (
            text.encode(),
            frame.write_ndjson().encode(),
            parquet.getvalue(),
            workbook.getvalue(),
        )
        yield from ((choice, file) for choice in (index, index + len(TABLES)) for file in files)


BOX_EXAMPLES = [(1, 0), (2, 1)]
BOX_SOURCE = make_coco_source(samples_detection.format_annotations(BOX_EXAMPLES))


def fuzz_detection(choice, content):
    """`content` is an entry or a solution, named as JSON or as CSV."""
    is_solution, is_table = divmod(choice % 4, 2)
    suffix = "csv" if is_table else "json"
    if is_solution:
        source = table_entries.make_source("detection", ["ap50"], content, suffix=suffix)
        schema = source.get_schema()
        write_targets(schema, "test", source.get_targets("test"))
        content, suffix = write_sample(schema, "test"), "json"
    results = table_entries.score_upload(
        source if is_solution else BOX_SOURCE, content, f"a.{suffix}"
    )
    assert all(0 <= value <= 1 for value in results["test"].values())


def make_detection_seeds():
    results = samples_detection.format_results(BOX_EXAMPLES)
    yield from [(0, results), (0, results[1:-1].replace(b"}, ", b"}\n"))]
    yield 2, samples_detection.format_annotations(BOX_EXAMPLES)
    for columns, cells in [
        (b"x,y,w,h", b"0,1,9,9"),
        (b"x1,y1,x2,y2", b"0,1,9,9"),
        (b"bbox", b"0 1 9 9"),
    ]:
        table = b"image_id,label,%b,score,iscrowd\n1,1,%b,0.5,0\n2,\n" % (columns, cells)
        yield from [(1, table), (3, table)]


QRELS, RUN = b"1 0 a 1\n1 0 b 0\n2 0 b 2\n", b"1 Q0 b 1 2.5 x\n1 Q0 a 2 2.5 x\n2\tQ0 a 1 -1 x\n"
RUN_SOURCE = table_entries.make_source("retrieval", ["map", "ndcg@3"], QRELS, suffix="txt")


def fuzz_retrieval(choice, content):
    """`content` is a run, qrels, a topics file or a corpus, for either reader of TREC files."""
    trec_files.MIN_CSV_BYTES = 0 if choice & 4 else 10**6
    source, suffix, role = RUN_SOURCE, "csv" if choice & 8 else "txt", choice % 4
    if role > 1:
        read_texts = [texts.read_queries, texts.read_documents][role - 2]
        ids, cells = read_texts(InputFile(f"a.{suffix}", content), bm25.LIMITS)
        assert len(ids) == cells.count()
        return
    if role:
        TASKS["retrieval"].rate_solution("a", content.decode(errors="replace"))
        source = table_entries.make_source("retrieval", ["map"], content, suffix=suffix)
        write_targets(source.get_schema(), "test", source.get_targets("test"))
        content = write_sample(source.get_schema(), "test")
    results = table_entries.score_upload(source, content, f"a.{suffix}")
    assert all(0 <= value <= 1 for value in results["test"].values())


def make_retrieval_seeds():
    yield from [(0, RUN), (4, RUN), (0, b"# a\n" + RUN), (1, QRELS), (5, QRELS)]
    for table in [
        b"query,document,score\n1,a,1\n1,b,2\n",
        b"qid\tpid\trank\n1\ta\t1\n",
        b"id,documents\n1,a b\n2,['a']\n",
        b'{"query": 1, "documents": ["a", "b"]}\n',
    ]:
        yield from ((choice, table) for choice in (0, 1, 8, 9))
    for text in [
        b"1\ta b\n2\tc\n",
        b'{"_id": "1", "text": "a"}\n',
        b"<top><num> Number: 01<title> a</top>",
        b"<DOC><DOCNO>a</DOCNO>b</DOC>",
    ]:
        yield from [(2, text), (3, text)]


TEXT_METRICS = ["bleu", "chrf", "rouge_l", "wer", "cer", "exact_match", "token_f1"]
SEGMENT_FILES = [
    'Grüße, "a" 3.5 &amp; b\n\n中文 c\n'.encode(),
    b'id,ref1,ref2\n1,a b,"c\nd"\n2,,e\n3,,\n',
    b'{"id": 1, "answers": ["a"]}\n{"id": 2, "answers": {"text": []}}\n{"id": 3}\n',
    "id\tprediction\n1\tä\n2\t\n3\tb\n".encode("utf-16"),
]
SEGMENT_SOURCES = [
    table_entries.make_source("text", TEXT_METRICS, each, suffix="txt")
    for each in SEGMENT_FILES[:2]
]


def fuzz_text(choice, content):
    """`content` is a solution, or an entry for one of lines or for a table."""
    suffix, role = "csv" if choice & 4 else "txt", choice % 4
    if role > 1:
        TASKS["text"].rate_solution("a", content.decode(errors="replace"))
        source = table_entries.make_source("text", TEXT_METRICS, content, suffix=suffix)
        schema = source.get_schema()
        write_targets(schema, "test", source.get_targets("test"))
        content, suffix = write_sample(schema, "test"), TASKS["text"].get_suffix(schema)
    else:
        source = SEGMENT_SOURCES[role]
    results = table_entries.score_upload(source, content, f"a.{suffix}")["test"]
    assert list(results) == TEXT_METRICS
    assert all(value >= 0 for value in results.values())


def make_text_seeds():
    return ((choice, content) for choice in (0, 1, 2, 5, 6) for content in SEGMENT_FILES)


def fuzz_data(choice, content):
    formats = [format_ for _, format_ in sorted(FORMATS.items())]
    kinds, choice = sorted(FORMATS), choice % (len(formats) + 2)
    if choice < len(formats):
        param = Param(kind=kinds[choice], features=3, rows={"train": 3, "valid": 3, "test": 3})
        formats[choice].count_rows(content, "a.data", param)
        formats[choice].read(content, "a.data", param)
    else:
        [read_param, read_table][choice - len(formats)](content, "a.txt")


def make_data_seeds():
    texts = [
        *TEXTS,
        b"1 2 3\n4 5 6\n",
        b'"a b"\n',
        (TOY / "public/main/ANT/ant.param").read_bytes(),
    ]
    return ((choice, text) for choice in range(len(FORMATS) + 2) for text in texts)


def fuzz_directory(choice, content):
    """`content` replaces one file of a valid challenge directory, or its zip."""
    path = [*TOY_FILES, TOY.with_suffix(".zip")][choice % (len(TOY_FILES) + 1)]
    original = path.read_bytes()
    path.write_bytes(content)
    try:
        with open_directory(path if path.suffix == ".zip" else TOY):
            pass
    finally:
        path.write_bytes(original)


def make_directory_seeds():
    packed = Path(shutil.make_archive(TOY, "zip", TOY))
    return enumerate(path.read_bytes() for path in [*TOY_FILES, packed])


if __name__ == "__main__":
    name, corpus = sys.argv.pop(1), Path(sys.argv[1])
    corpus.mkdir(exist_ok=True)
    for number, (choice, content) in enumerate(globals()[f"make_{name}_seeds"]()):
        (corpus / f"seed{number}").write_bytes(bytes([choice]) + content)

    def run_target(raw):
        with suppress(InputError):
            globals()[f"fuzz_{name}"](raw[0] if raw else 0, raw[1:])

    atheris.Setup(sys.argv, run_target)
    atheris.Fuzz()
