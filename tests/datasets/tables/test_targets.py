import numpy as np
import polars as pl
import pytest

from datasets.tables import read_table
from datasets.tables.targets import Targets, suggest_targets

RNG = np.random.default_rng(0)
FLAGS = RNG.integers(0, 2, (3, 60))
ONE_HOT = np.eye(3, dtype=int)[RNG.integers(0, 3, 60)].T
TEXT = {"text": [f"comment {number}" for number in range(60)]}
SETS = [";".join(np.array(["fog", "rain", "strong wind"])[row == 1]) for row in FLAGS.T]


@pytest.mark.parametrize(
    ("columns", "targets", "task"),
    [
        (TEXT | dict(zip("abc", FLAGS, strict=True)), ["a", "b", "c"], "multilabel"),
        (TEXT | dict(zip("abc", ONE_HOT, strict=True)), ["a", "b", "c"], "multiclass"),
        ({"x": RNG.random(60)} | dict(zip("abc", FLAGS, strict=True)), ["c"], "binary"),
        (
            {"target_1": RNG.random(60), "target_2": RNG.random(60)} | TEXT,
            ["target_1", "target_2"],
            "regression",
        ),
        (TEXT | {"tags": SETS}, ["tags"], "multilabel"),
        (
            TEXT | {"mood": ["very good", "good", "fair", "bad", "very bad"] * 12},
            ["mood"],
            "multiclass",
        ),
        (TEXT | {"sold": FLAGS[0], "Usage": ["Public", "Private"] * 30}, ["sold"], "binary"),
    ],
)
def test_targets_and_task_are_suggested(columns, targets, task):
    table = read_table(pl.DataFrame(columns).write_csv().encode(), "t.csv")
    assert suggest_targets(table) == targets
    assert Targets(table, targets).suggest_task() == task


def test_metrics_outside_their_domain_are_unsuitable():
    table = read_table(b"x,y,z\n1,-1.5,a\n2,0,b\n3,2,c\n", "t.csv")
    assert Targets(table, ["x"]).list_unsuitable_metrics("regression") == []
    assert Targets(table, ["x"]).list_unsuitable_metrics("multiclass") == []
    assert set(Targets(table, ["x", "y"]).list_unsuitable_metrics("regression")) == {
        "rmsle",
        "mape",
    }
    assert Targets(table, ["z"]).list_unsuitable_metrics("multiclass") == ["qwk"]
