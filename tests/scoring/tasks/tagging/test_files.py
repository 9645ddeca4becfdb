"""CoNLL columns and tables, as solutions and as entries."""

import io

import polars as pl
import pytest

from client.errors import InputError
from scoring.entries import write_sample, write_targets
from scoring.tasks.tagging import TASK
from scoring.tasks.tagging.training import assign_frequent_tags
from tests.support.table_entries import get_rejection, make_source, score_upload

TOKENS = [["#", "id", "café"], ["#tag", "New", "York", '"']]
TAGS = [["B-NUM", "I-NUM", "O"], ["O", "B-LOC", "I-LOC", "O"]]
CONLL = '# B-NUM\nid I-NUM\ncafé O\n\n#tag O\nNew B-LOC\nYork I-LOC\n" O\n'
TABLE = pl.DataFrame({"id": ["a", "b"], "tokens": TOKENS, "tags": TAGS})
PERFECT = {"test": {"span_f1": 1, "accuracy": 1}}


def make_tagging_source(solution=CONLL, suffix="conll", metrics=("span_f1", "accuracy"), **keys):
    return make_source("tagging", list(metrics), solution, suffix=suffix, **keys)


def to_parquet(frame):
    frame.write_parquet(content := io.BytesIO())
    return content.getvalue()


def assert_sentences(source, tokens=TOKENS, tags=TAGS):
    assert source.get_schema().inputs["test"]["tokens"].to_list() == tokens
    assert source.get_targets("test")["target"].to_list() == tags


CONLL_VARIANTS = {
    "tabs": CONLL.replace(" ", "\t"),
    "aligned": CONLL.replace(" ", "   ").replace("\n", " \r\n"),
    "more columns": CONLL.replace(" ", " NN\t"),
    "empty lines": "\n" + CONLL.replace("\n\n", "\n\t\n\n") + "\n\n",
    "documents": "-DOCSTART- -X- O\n\n" + CONLL.replace("\n\n", "\n-DOCSTART-\n"),
    "comments": "# newdoc\n# text = I\n" + CONLL.replace("\n\n", "\n\n#sent 2\n# id 2\tlang=en\n"),
    "numbered": "1 # B-NUM\n2-3 idcafé _\n2 id I-NUM\n3 café O\n\n1 #tag O\n2 New B-LOC\n"
    '3 York I-LOC\n4 " O',
    "UTF-16": CONLL.encode("utf-16"),
}


@pytest.mark.parametrize("variant", CONLL_VARIANTS)
def test_conll_variants_have_the_same_sentences(variant):
    assert_sentences(source := make_tagging_source(CONLL_VARIANTS[variant], "tsv"))
    assert score_upload(source, CONLL_VARIANTS[variant], "entry.txt") == PERFECT


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("csv", TABLE.with_columns(pl.col("tokens", "tags").list.join(" "))),
        ("csv", pl.DataFrame([{k: str(v) for k, v in row.items()} for row in TABLE.to_dicts()])),
        ("csv", TABLE.explode("tokens", "tags").rename({"tokens": "token", "tags": "tag"})),
        ("jsonl", TABLE.write_ndjson()),
        ("parquet", to_parquet(TABLE)),
    ],
    ids=["spaces", "Python lists", "row for each token", "JSON Lines", "Parquet"],
)
def test_tables_have_the_same_sentences(suffix, content):
    assert_sentences(source := make_tagging_source(content, suffix))
    assert score_upload(source, content, f"entry.{suffix}") == PERFECT


@pytest.mark.parametrize(
    "entry",
    [
        "B-NUM\nI-NUM\nO\n\nO\nB-LOC\nI-LOC\nO\n",
        "id,tags\n2,O B-LOC I-LOC O\n1,B-NUM I-NUM O\n",
        CONLL.replace("é", "e\u0301"),
    ],
    ids=["only tags", "table", "decomposed accent"],
)
def test_other_entry_forms_fit_conll_solution(entry):
    assert score_upload(make_tagging_source(), entry, "entry.txt") == PERFECT


@pytest.mark.parametrize(
    ("solution", "suffix", "options"),
    [
        ("New York\tB-LOC\nis\tO\n", "conll", {}),
        ("a DT B-NP O\n# # I-NP O\n", "conll", {"tag_column": 3}),
        ("#nlp\thashtag\nis\tverb\n", "conll", {"tag_scheme": "plain"}),
        ('id,token,tag\n1,New York,B-LOC\n1,"""",O\n', "csv", {}),
        ("id,labels\n1,B-LOC O\n", "csv", {}),
        ("id,*\n1,B-LOC O\n", "csv", {}),
    ],
)
def test_written_files_are_read_back(solution, suffix, options):
    source = make_tagging_source(solution, suffix, options=options)
    schema, targets = source.get_schema(), source.get_targets("test")
    assert targets["target"].list.len().to_list() == [2]
    _, released = write_targets(schema, "test", targets)
    tokens = schema.inputs["test"]["tokens"].to_list()
    copy = make_tagging_source(released, suffix, options=options)
    assert_sentences(copy, tokens, targets["target"].to_list())
    assert score_upload(source, released, f"a.{suffix}") == PERFECT
    assert score_upload(source, write_sample(schema, "test"), f"a.{suffix}") != PERFECT


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (CONLL.replace("\n\n", "\n"), "Found 1 sentence, and expected 2."),
        (CONLL.replace("\n\n", "\n"), "line 4: Found 7 tags for sentence 1, which has 3 tokens."),
        (CONLL.replace("York", "york"), "line 7: Token 3 of sentence 2 is 'york', and expected 'Y"),
        (CONLL.replace("New B-LOC\n", ""), "line 6: Token 2 of sentence 2 is 'York'"),
        (CONLL.replace("café O\n", ""), "line 2: Found 2 tags for sentence 1, which has 3 tokens"),
        (CONLL.replace("I-LOC", "E-LOC"), "line 7: Found 'E-LOC'. In the IOB2 scheme"),
        (CONLL.replace(" I-LOC", ""), "line 7: Found 'York'. Most tokens have 2 columns, and this"),
        (CONLL.replace("I-LOC", "I-" + "x" * 200), "one tag of at most 200 characters"),
        ('#\nid\ncafé\n\n#tag\nNew\nYork\n"\n', "This file has only the tokens."),
        ("a " * 200, "at most 100 columns"),
        ("a" * 100_001, "at most 100,000 bytes"),
        (CONLL + "\n" * 101_000, "at most 100,021 lines"),
        ("# only a comment\n", "Found no tokens"),
        ("id,tags\n1,O O O\n2,O O\n", "line 3: Found 2 tags for sentence 2, which has 4 tokens"),
        ("id,tags\n1,O O O\n1,O O O\n", "line 3: Found '1'. This id is repeated."),
    ],
    ids=lambda text: text[:30],
)
def test_invalid_entry_is_rejected_with_its_cause(entry, message):
    assert message in get_rejection(make_tagging_source(), entry, "entry.txt")


@pytest.mark.parametrize(
    ("solution", "options", "message"),
    [
        ("a B-NP I-NP\nb I-NP I-NP\n", {}, "Columns 2 and 3 both hold tags"),
        ("a DT B-NP O\nb NN O O\n", {}, "Columns 3 and 4 both hold tags"),
        ("a DT DT\nb NN VB\nc VB VB\n", {"tag_scheme": "plain"}, "Columns 2 and 3"),
        ("1 a a DET DT _ 2 det _ _\n2 b b X NN _ 0 root _ _\n", {}, "CoNLL-U"),
        (CONLL, {"tag_column": 3}, "tokens in column 1 of 2"),
        ("a B_PER\nb I_PER\n", {}, "no prefix like B- or I-"),
        (CONLL.replace("é O", "é 0"), {}, "line 3: Found '0'."),
        (CONLL, {"tag_scheme": "bmes"}, "line 2: Found 'I-NUM'. In the BMES scheme"),
        ("a\nb\n", {}, "Found one column."),
        ("id,tokens,tags\n1,a b,O\n", {}, "line 2: This sentence has 2 tokens and 1 tags"),
    ],
)
def test_invalid_solution_is_rejected_with_its_cause(solution, options, message):
    with pytest.raises(InputError) as caught:
        make_tagging_source(solution, options=options)
    assert message in str(caught.value)


def test_chunk_column_before_entity_column_is_not_ambiguous():
    source = make_tagging_source("EU NNP B-NP B-ORG\nrejects VBZ B-VP O\n. . O O\n")
    assert_sentences(source, [["EU", "rejects", "."]], [["B-ORG", "O", "O"]])


def test_plain_tags_are_checked_against_training_tags_only(tmp_path):
    (train := tmp_path / "train.txt").write_text("the DT\ndog NN\n")
    source = make_tagging_source("a DT\nb VB\n", metrics=["accuracy"], public={"train": train})
    assert source.get_schema().options["tags"] == ["DT", "NN"]
    assert score_upload(source, "a DT\nb XX\n", "a.txt") == {"test": {"accuracy": 0.5}}
    assert "is a training tag" in get_rejection(source, "a DT 0.9\nb VB 0.8\n", "a.txt")


def test_most_frequent_tag_breaks_ties_by_overall_frequency():
    training = pl.DataFrame({"token": list("aaabbcc"), "tag": list("XXYXYYY")})
    tags = assign_frequent_tags(training, pl.Series([["a", "b"], ["new"]]))
    assert tags.to_list() == [["X", "Y"], ["Y"]]


@pytest.mark.parametrize(
    ("head", "rating", "options"),
    [
        (CONLL + "cut mid-li", 1, {}),
        ("a DT B-NP I-NP\nb NN I-NP I-NP\n", 1, {"tag_column": 3}),
        ("the DT\nold JJ\ndog NN\n\n" * 3, 1, {"tag_scheme": "plain"}),
        ("id,tokens,tags\n1,a,O\n", 1, {}),
        ("id,age,label\n1,30,yes\n", 0, {}),
        ("301 0 doc-1 1\n301 0 doc-2 0\n", 0, None),
        ("A line of prose.\nAnd one more, which is longer.\n", 0, {}),
    ],
)
def test_wizard_recognizes_solution(head, rating, options):
    assert TASK.rate_solution("a.txt", head) == rating
    assert options is None or TASK.suggest_options("a.txt", head) == options


def test_target_column_is_not_published_as_tokens():
    solution = "id,word\na,you are\n"
    source = make_tagging_source(solution, "csv", ["accuracy"], target_columns=["word"])
    assert TASK.write_public_files(source.get_schema()) == {}


def test_span_metric_added_later_needs_a_declared_plain_scheme():
    def get_requirement(solution, **keys):
        source = make_tagging_source(solution, metrics=["accuracy"], **keys)
        return TASK.get_unmet_requirement("span_f1", source.get_targets("test"))

    plain = "New B_LOC\nYork I_LOC\n"
    assert "no prefix" in get_requirement(plain)
    assert get_requirement(plain, options={"tag_scheme": "plain"}) is None
    assert get_requirement(CONLL) is None
