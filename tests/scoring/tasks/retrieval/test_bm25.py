import math

import numpy as np
import pytest

from scoring.tables import InputFile
from scoring.tasks.retrieval import bm25
from scoring.tasks.retrieval.texts import read_documents, read_queries


def compute_score(query, document, documents):
    norm = 0.25 + 0.75 * len(document) * len(documents) / sum(map(len, documents))
    total = 0
    for word in query:
        frequency, count = sum(word in each for each in documents), document.count(word)
        idf = math.log(1 + (len(documents) - frequency + 0.5) / (frequency + 0.5))
        total += idf * count / (count + 1.2 * norm)
    return total


def test_ranking_has_the_best_scores_of_the_formula():
    rng = np.random.default_rng(0)
    documents = [[f"w{n}" for n in rng.zipf(1.5, rng.integers(30))] for _ in range(60)]
    queries = [["w1", "w2"], ["w3", "w3", "w9"], ["w12"], ["unseen"]]
    rankings = bm25.rank_documents(map(" ".join, queries), map(" ".join, documents), 10)
    for query, ranking in zip(queries, rankings, strict=True):
        scores = np.array([compute_score(query, each, documents) for each in documents])
        assert scores[ranking] == pytest.approx(sorted(scores[scores > 0], reverse=True)[:10])


def test_han_characters_are_terms():
    [ranking] = bm25.rank_documents(["北京"], ["上海很大", "我住在北京市"], 10)
    assert ranking.tolist() == [1]


@pytest.mark.parametrize(
    "content",
    [
        "d1\tOwls hunt\n",
        '{"_id": "d1", "title": "Owls", "text": "hunt", "url": "x"}\n',
        "docno,words\nd1,Owls hunt\n",
        "<DOC>\n<DOCNO> d1 </DOCNO>\n<HEAD>Owls</HEAD><TEXT>hunt</TEXT>\n</DOC>\n",
    ],
)
def test_documents_are_read_in_each_form(content):
    ids, texts = read_documents(InputFile("corpus", content.encode()), bm25.LIMITS)
    assert (ids.cells.to_list(), texts.item().split()) == (["d1"], ["Owls", "hunt"])


def test_text_of_trec_topic_is_its_title():
    topic = b"<top>\n<num> Number: 051\n<title> Topic: R&amp;D\n<desc> Description: more\n</top>"
    ids, texts = read_queries(InputFile("topics", topic), bm25.LIMITS)
    assert (ids.cells.to_list(), texts.item().strip()) == (["51"], "R&D")
