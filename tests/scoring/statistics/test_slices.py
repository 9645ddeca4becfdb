from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from scoring.metrics import get_metrics
from scoring.statistics.slices import evaluate_slices, remove_small_slices
from tests.support.metric_oracles import ORACLES, draw_case


@pytest.mark.parametrize(
    ("task", "name"),
    [("binary", "auc"), ("multiclass", "mcc"), ("regression", "r2"), ("multilabel", "sample_f1")],
)
def test_slice_score_is_that_of_weights_of_0_and_1(task, name):
    rng = np.random.default_rng(0)
    case = draw_case(task, 90, rng)
    columns = pl.DataFrame({"size": rng.choice(["s", "m"], 90), "shop": rng.choice(["a", ""], 90)})
    targets, predictions = case.build_frames()
    targets = targets.with_columns(slices=columns.to_struct())
    scores = evaluate_slices([get_metrics(task)[name]], targets, predictions)
    keys = [(score["column"], score["value"]) for score in scores]
    assert keys == [("size", "m"), ("size", "s"), ("shop", ""), ("shop", "a")]
    for score in scores:
        mask = (columns[score["column"]] == score["value"]).to_numpy()
        assert score["row_count"] == mask.sum()
        assert score["results"] == {name: pytest.approx(ORACLES[task][name](case, 1 * mask))}


def test_plug_in_that_fails_on_slice_is_blank_there():
    plug_in = replace(
        get_metrics("binary")["f1"], function=lambda truth, _: 1 / max(truth.tolist())
    )
    rows = pl.DataFrame(
        {"target": [0, 2], "prediction": [0, 0], "slices": [{"x": "a"}, {"x": "b"}]}
    )
    assert [s["results"] for s in evaluate_slices([plug_in], rows, rows)] == [{}, {"f1": 0.5}]


@pytest.mark.parametrize(
    ("row_counts", "expected"),
    [([50, 70], [50, 70]), ([70, 1, 60], [70]), ([30, 20, 60, 70], [60, 70]), ([49, 900], [])],
)
def test_removed_slices_cannot_be_derived_from_shown_ones(row_counts, expected):
    scores = [{"column": "a", "value": str(n), "row_count": n} for n in row_counts]
    other = {"column": "b", "value": "1", "row_count": 50}
    shown = remove_small_slices([*scores, other], 50)
    assert [score["row_count"] for score in shown] == [*expected, 50]
