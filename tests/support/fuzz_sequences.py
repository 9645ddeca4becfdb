"""The fuzz target for the files of the tagging and forecast tasks."""

import tempfile
from pathlib import Path

from client.errors import InputError
from scoring.entries import write_sample, write_targets
from tests.support.table_entries import make_source, score_upload

TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
TRAIN = Path(TEMPORARY_DIRECTORY.name, "train.txt")
WIDE = b'"V1","V2","V3","V4"\n"a","1","2.5",NA\nb,3,5,4\n'
CASES = [  # task, metrics, suffix, and content that is valid as a solution and as an entry
    ("tagging", ["span_f1"], "conll", b"-DOCSTART- O\n\n# id = 1\n# B-X\nb I-X\n\nc\tO\n"),
    ("tagging", ["accuracy"], "conll", b"1\ta b\tDT\n1-2\tx\t_\n2\t#\tNN\n\n1\tc\tVB\n"),
    ("tagging", ["span_f1"], "csv", b"id,tokens,tags\n1,a b,B-X E-X\n2,c,O\n"),
    ("tagging", ["span_f1"], "csv", b"id,token,tag\n1,a,B-X\n1,b,I-X\n2,c,O\n"),
    ("tagging", ["span_f1"], "jsonl", b'{"id":1,"tokens":["a","\\""],"tags":["B-X","O"]}\n'),
    ("forecast", ["smape"], "csv", WIDE),
    ("forecast", ["rmse"], "csv", b"id;date;y\na;2027-01-02;1,5\na;2027-01-01;2\nb;2027-01;3\n"),
    ("forecast", ["mae"], "csv", b"id,step,y,q0.1,q0.5,q0.9\na,1,2,1,2,3\na,2,3,1,2,3\n"),
    ("forecast", ["mae"], "csv", b"id,F1\na,2\n"),
]
SOURCES = [make_source(task, names, data, suffix=suffix) for task, names, suffix, data in CASES]
ROLES = ("entry", "solution", "train")


def fuzz_sequences(choice, content):
    role, index = divmod(choice % (len(ROLES) * len(CASES)), len(CASES))
    task, metrics, suffix, valid = CASES[index]
    if ROLES[role] == "entry":
        assert list(score_upload(SOURCES[index], content, f"a.{suffix}")["test"]) == metrics
        return
    TRAIN.write_bytes(content if ROLES[role] == "train" else valid)
    solution = content if ROLES[role] == "solution" else valid
    source = make_source(task, metrics, solution, suffix=suffix, public={"train": TRAIN})
    schema, targets = source.get_schema(), source.get_targets("test")
    written_suffix, released = write_targets(schema, "test", targets)
    try:
        score_upload(source, write_sample(schema, "test"), f"a.{written_suffix}")
        copy = make_source(task, metrics, released, suffix=written_suffix)
    except InputError as error:
        raise AssertionError(f"A written file is rejected: {error}") from error
    assert copy.get_targets("test")["target"].equals(targets["target"])


def make_sequences_seeds():
    yield from enumerate([content for *_, content in CASES] * len(ROLES))
    yield len(CASES) - 1, b"id,F1,F1_q0.1,F1_q0.5,F1_q0.9\na,2,1,2,3\n"
