"""Runs, qrels, their table forms and the topics file."""

import gzip
import io

import polars as pl
import pytest

from client.errors import InputError
from scoring.entries import write_predictions, write_sample, write_targets
from scoring.tasks import TASKS
from scoring.tasks.retrieval import trec_files
from tests.support.table_entries import get_rejection, make_source, parse_upload, score_upload

TASK = TASKS["retrieval"]
QRELS = "1 0 a 1\n1 0 b 0\n1 0 c 1\n2 0 b 1\n3 0 c 1\n"
RUN = "1 Q0 b 1 3.5 x\n1 Q0 c 2 2 x\n1 Q0 a 3 -1 x\n2 Q0 b 1 9 x\n"
RANKINGS = [["b", "c", "a"], ["b"], []]
MAP = pytest.approx({"map": ((1 / 2 + 2 / 3) / 2 + 1 + 0) / 3})


def make_qrels_source(qrels=QRELS, suffix="txt", **keys):
    return make_source("retrieval", ["map"], qrels, suffix=suffix, **keys)


def make_topics_source(tmp_path, topics, qrels=QRELS):
    (path := tmp_path / "topics.txt").write_text(topics)
    public = {"option_files": {"queries": path}}
    return make_qrels_source(qrels, public=public, options={"queries": "public/topics.txt"})


def read_rankings(source, content, name="a.run"):
    [frame] = parse_upload(source, content, name)[1].predictions.values()
    return frame["prediction"].to_list()


def write_parquet(**columns):
    pl.DataFrame(columns).write_parquet(content := io.BytesIO())
    return content.getvalue()


@pytest.fixture(scope="module")
def source():
    return make_qrels_source()


@pytest.mark.parametrize("min_csv_bytes", [0, 10**6])
@pytest.mark.parametrize(
    "content",
    [
        RUN,
        RUN.rstrip(),
        RUN.replace(" ", "\t  "),
        " " + RUN.replace("\n", " \r\n"),
        RUN.replace("\n", "\r"),
        RUN.replace("\n", "\n\n"),
        "# one Q0 two 1 2 x\n" + RUN + "#\n",
        RUN.replace("3.5", "inf").replace("-1", "-1E-3"),
        RUN.encode("utf-8-sig"),
        RUN.encode("utf-16"),
        gzip.compress(RUN.encode(), mtime=0),
    ],
)
def test_run_is_read_however_it_is_saved(source, content, min_csv_bytes, monkeypatch):
    monkeypatch.setattr(trec_files, "MIN_CSV_BYTES", min_csv_bytes)
    assert read_rankings(source, content) == RANKINGS


@pytest.mark.parametrize(
    "content",
    [
        "query,document,score\n2,b,9\n1,a,-1\n1,b,3.5\n1,c,2\n",
        "query-id;corpus-id;score\n2;b;9\n1;a;-1\n1;b;3,5\n1;c;2\n",
        "qid\tpid\trank\n1\ta\t3\n1\tb\t1\n1\tc\t2\n2\tb\t1\n",
        ",qid,query,docno,rank,score\n0,1,a b,a,0,-1\n1,1,a b,b,1,3\n2,1,a b,c,2,2\n3,2,c,b,0,1\n",
        ("qid Q0 docno rank score tag\n" + RUN).replace(" ", "\t"),
        "QueryId,DocumentId\n1,b\n1,c\n2,b\n1,a\n",
        "id,prediction\n1.0,b c a\n2.0,b\n3.0,\n",
        'id,documents\n1,"b, c, a"\n2,b\n',
        "id,documents\n1,b|c|a\n2,b\n",
        "query,documents\n1,\"['b', 'c', 'a']\"\n2,['b']\n3,[]\n",
        '{"query": 1, "documents": ["b", "c", "a"]}\n{"query": 2, "documents": ["b"]}\n',
        write_parquet(query=[1, 2, 3], documents=RANKINGS),
        write_parquet(query=[1, 1, 1, 2], document=list("abcb"), score=[0.5, 2.5, 1, 1]),
    ],
    ids=range(13),
)
def test_table_gives_the_rankings_of_the_run(source, content):
    assert read_rankings(source, content, "a.csv") == RANKINGS


@pytest.mark.parametrize(
    "qrels",
    [
        QRELS.replace(" 0 ", "\tQ0\t").replace("1\n", "1.0\n"),
        QRELS.replace(" 0 ", " "),
        "query-id\tcorpus-id\tscore\n" + QRELS.replace(" 0 ", " ").replace(" ", "\t"),
        "id,items\n1,a c\n2,b\n3,c\n",
        "query,document\n1,a\n2,b\n1,c\n3,c\n",
    ],
)
def test_judgments_are_read_in_each_form(qrels):
    assert score_upload(make_qrels_source(qrels, "tsv"), RUN)["test"] == MAP


def test_table_of_judgments_names_its_columns_and_splits():
    table = "t,x,y,Usage\n1,a,1,Public\n1,b,0,Public\n1,c,1,Public\n2,b,1,Private\n3,c,1,Ignored\n"
    source = make_qrels_source(
        table, "csv", id_column="t", target_columns=["x", "y"], split_column="Usage"
    )
    expected = {"valid": {"map": pytest.approx(7 / 12)}, "test": {"map": 1}}
    assert score_upload(source, RUN) == score_upload(source, "t,x\n1,b c a\n2,b\n") == expected


@pytest.mark.parametrize("min_csv_bytes", [0, 10**6])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("7 Q0 a 1 1 x", "line 5: 1 query id is unknown: '7'"),
        ("1 Q0 c 4 1 x", "line 5: Document 'c' is repeated for query '1', first on line 2"),
        ("\n1 Q0 c 4 1 x", "line 6: Document 'c' is repeated"),
        ("1 Q0 d 4 nan x", "line 5: Found 'nan'. Write a number as the score"),
        ("1 Q0 d 4 0,5 x", "line 5: Found '0,5'"),
        ("1 Q0 d 4 1", "line 5: Found 5 fields"),
        ("1  d 4 1 x", "line 5: Found 5 fields"),
        ("1 Q0 my d 4 1 x", "line 5: Found 7 fields"),
    ],
)
def test_error_names_line_of_run(source, line, message, min_csv_bytes, monkeypatch):
    monkeypatch.setattr(trec_files, "MIN_CSV_BYTES", min_csv_bytes)
    monkeypatch.setattr(trec_files, "BLOCK_BYTES", 40)
    assert message in get_rejection(source, f"{RUN}{line}\n", "a.run")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing\n", "lists no document"),
        (QRELS, "Found 4 fields"),
        ("1\ta\t1\n1\tb\t2\n", "query,document,rank"),
        ("id,documents\n1,a b a\n", "Document 'a' is repeated"),
        ("id,documents\n1,\n", "lists no document"),
        ("query,document,score\n", "no rows"),
        ("query,document,score\n1,a b,1\n", "without spaces"),
        ("query,document,distance\n1,a,0.5\n", "'distance' has numbers"),
        ("query,score\n1,0.5\n", "Name the columns 'document' and 'score'"),
        ("id,documents\n1,[1 2 ... 9]\n", "NumPy has shortened"),
        ("query,x,y\n1,a,b\n", "Name the columns 'document' and 'score'"),
        ("id,documents\n1," + " ".join(map(str, range(10_001))), "the limit is 10,000"),
        (RUN + "\n" * 250_000, "at most 230,000"),
    ],
    ids=range(13),
)
def test_invalid_entry_is_rejected(source, content, message):
    assert message in get_rejection(source, content, "a.txt")


@pytest.mark.parametrize(
    ("qrels", "message"),
    [
        (RUN, "Found 6 fields"),
        (QRELS + "1 0 a 2\n", "line 6: Document 'a' is repeated"),
        (QRELS + "1 0 d 0.5\n", "line 6: Found '0.5'"),
        ("1 0 a 0\n", "none is relevant"),
        ("id,documents\n1,a\n2,\n", "line 3: Found '2'. This query has no relevant document"),
    ],
)
def test_invalid_judgments_are_rejected(qrels, message):
    with pytest.raises(InputError, match=message):
        make_qrels_source(qrels)


@pytest.mark.parametrize(
    "topics",
    [
        "1\tfirst, one\n2\tid\n\n3\tthird\n4\tfourth\n",
        "1\n2\n3\n4\n",
        "1;a b\n2;c\n3;d\n4;e\n",
        "1:a b\n2:c\n3:d\n4:e\n",
        "qid,query\n1,a\n2,b\n3,c\n4,d\n",
        "".join(f'{{"_id": "{n}", "text": "a", "metadata": {{}}}}\n' for n in "1234"),
        "".join(f"<top>\n<num> Number: 00{n}\n<title> a\n</top>\n" for n in "1234"),
        "<topics>" + "".join(f'<topic number="{n}"><query>a</query></topic>' for n in "1234"),
    ],
)
def test_unjudged_query_of_topics_file_is_accepted_and_not_scored(tmp_path, topics):
    source = make_topics_source(tmp_path, topics)
    assert score_upload(source, RUN + "4 Q0 a 1 1 x\n")["test"] == MAP
    assert "unknown: '5'" in get_rejection(source, RUN + "5 Q0 a 1 1 x\n")


def test_public_facts_do_not_depend_on_which_queries_are_judged(tmp_path):
    def observe(qrels):
        source = make_topics_source(tmp_path, "3\n1\n2\n4\n", qrels)
        schema = source.get_schema()
        rejections = [get_rejection(source, f"{q} Q0 a 1 1 x\n" * 2) for q in "1234"]
        return (
            write_sample(schema, "test"),
            TASK.describe_format(schema),
            schema.options,
            rejections,
        )

    assert observe(QRELS) == observe("4 0 z 3\n")


def test_judged_query_must_be_in_topics_file(tmp_path):
    with pytest.raises(InputError, match=r"line 5: Found '3'. This query is missing from topics"):
        make_topics_source(tmp_path, "1\n2\n")


def test_one_run_covers_the_qrels_of_both_splits(tmp_path):
    qrels = {"valid": "1 0 c 1\n", "test": "2 0 b 1\n3 0 a 1\n"}
    expected = {"valid": {"map": 0.5}, "test": {"map": 0.5}}
    assert score_upload(make_qrels_source(qrels), RUN, "a.run") == expected
    source = make_topics_source(tmp_path, "1\n2\n3\n4\n", qrels)
    assert score_upload(source, RUN + "4 Q0 a 1 1 x\n", "a.run") == expected
    assert score_upload(source, RUN, "dev.run") == {"valid": {"map": 0.5}}


def test_written_files_are_read_back(tmp_path):
    qrels = '1 0 a,"b 2\n1 0 c -1\n3 0 é 1\n'
    source = make_topics_source(tmp_path, "1\n2\n3\n", qrels)
    schema, targets = source.get_schema(), source.get_targets("test")
    assert write_targets(schema, "test", targets) == ("qrels", qrels.encode())
    rankings = [['a,"b', "c"], [], ["é"]]
    run = write_predictions(schema, "test", pl.DataFrame({"prediction": rankings}))
    assert read_rankings(source, run) == rankings


@pytest.mark.parametrize(
    ("head", "rating"),
    [
        (QRELS + "3 0", 1),
        ("query-id\tcorpus-id\tscore\n1\ta\t1\n1\tb\t2\n", 1),
        ("query,document,score\n1,a,0.93\n1,b,0.5\n", 0),
        (RUN, 0),
        ("id,age,label\n1,30,0\n2,41,1\n", 0),
        ("query,document,label\n1,Good film,0\n2,Bad film,1\n", 0),
        ("5.1 3.5 1.4 0\n4.9 3.0 1.4 1\n4.7 3.2 1.3 1\n4.6 3.1 1.5 0\n", 0),
        ("", 0),
    ],
)
def test_wizard_recognizes_judgments(head, rating):
    assert TASK.rate_solution("upload", head) == rating
