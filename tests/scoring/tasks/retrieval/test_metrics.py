"""The metrics agree with pytrec_eval, from the bytes of the files."""

from statistics import fmean

import numpy as np
import pytest
import pytrec_eval
from hypothesis import example, given, settings
from hypothesis import strategies as st

from scoring.metrics import get_metrics
from scoring.metrics.weights import RoundWeights
from tests.support.populations_retrieval import POPULATIONS
from tests.support.table_entries import make_source, score_upload

MEASURES = {
    "map": "map",
    "mrr": "recip_rank",
    "ndcg@3": "ndcg_cut_3",
    "ndcg@100": "ndcg_cut_100",
    "precision@2": "P_2",
    "precision@30": "P_30",
    "recall@4": "recall_4",
}
DOCUMENTS = st.sampled_from(["a", "B", "b", "b1", "9", "10", "é", "中", "z#", "\U0001f600", "ｚ"])
SCORES = st.sampled_from([0.0, -0.0, 1.0, 1 + 1e-9, 1 + 1e-6, -2.5, -2.25, 1e-50, 1e300, -np.inf])
QUERIES = st.sampled_from(["1", "2", "10", "q"])


def assert_equals_pytrec_eval(qrels, run, threshold=1, seed=0):
    evaluator = pytrec_eval.RelevanceEvaluator(qrels, set(MEASURES.values()), threshold)
    by_query = evaluator.evaluate(run)
    expected = {  # with -c, a query without results counts as 0
        name: fmean(by_query.get(query, {}).get(measure, 0) for query in qrels)
        for name, measure in MEASURES.items()
    }
    judgments = [f"{q} 0 {d} {grade}\n" for q in qrels for d, grade in qrels[q].items()]
    lines = [f"{q} Q0 {d} 0 {score!r} tag\n" for q in run for d, score in run[q].items()]
    for each in (judgments, lines):
        np.random.default_rng(seed).shuffle(each)
    options = {"relevance_threshold": threshold}
    source = make_source(
        "retrieval", list(MEASURES), "".join(judgments), suffix="txt", options=options
    )
    assert score_upload(source, "".join(lines), "a.run")["test"] == pytest.approx(
        expected, abs=1e-11
    )


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.dictionaries(QUERIES, st.dictionaries(DOCUMENTS, st.integers(-1, 3), min_size=1)),
    st.dictionaries(QUERIES, st.dictionaries(DOCUMENTS, SCORES, min_size=1), min_size=1),
    st.integers(1, 3),
)
@example({}, {"1": {"a": 1 + 1e-9, "b": 1.0}}, 1)
def test_metrics_equal_pytrec_eval(qrels, run, threshold):
    qrels = {query: {"a": 1} for query in run} | qrels | {"omitted": {"a": 3, "b": 0}}
    assert_equals_pytrec_eval(qrels, run, threshold)


def test_long_run_with_many_ties_equals_pytrec_eval():
    """It is long enough for the CSV reader, and for polars to group it and to sort its ties."""
    rng = np.random.default_rng(0)

    def draw(count, values):
        ids = rng.choice(300, count, replace=False)
        return {
            f"d{id_}": value
            for id_, value in zip(ids, rng.choice(values, count).tolist(), strict=True)
        }

    qrels = {str(query): draw(40, [-2, 0, 0, 1, 2, 4]) for query in range(80)}
    run = {str(query): draw(120, np.arange(-9, 9) / 7) for query in range(75)}
    assert_equals_pytrec_eval(qrels, run, threshold=2)


@pytest.mark.parametrize("name", ["map", "mrr", "ndcg@10", "precision@10", "recall@100"])
def test_resample_equals_score_of_repeated_queries(name):
    rng, metric = np.random.default_rng(0), get_metrics("retrieval")[name]
    frame = POPULATIONS["retrieval"]["typical"](30, rng)
    counts = rng.integers(3, size=(30, 2))
    weights = RoundWeights(np.arange(30), counts.astype(float))
    repeated = [frame[np.arange(30).repeat(column)] for column in counts.T]
    [values] = metric.resample(frame, [(frame, None)], weights)
    assert values == pytest.approx([metric.evaluate(each, each) for each in repeated])
