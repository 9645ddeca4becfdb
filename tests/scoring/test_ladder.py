from dataclasses import replace
from datetime import timedelta

import pytest

from scoring.ladder import Ladder
from scoring.metrics import get_metrics
from scoring.standings import Standings
from tests.support.error_bar_coverage import PHI
from tests.support.standings import (
    START,
    make_entry_with_blanks,
    make_rules,
    make_validation_entries,
)


def test_ladder_moves_only_on_gain_of_more_than_step():
    scored = make_validation_entries(0.304, 0.295, 0.29, 0.4, 0.281)
    standings = Standings(scored, make_rules(datasets="a", ladder_step=0.01))
    shown = [results["a"]["valid"] for results in standings.results.values()]
    assert shown == [{"ber": 0.3, "auc": 0.7}] * 4 + [{"ber": 0.28, "auc": 0.72}]
    assert standings.ladder_best_entries == {(2, "a"): 1, (3, "a"): 1, (4, "a"): 1}


def test_entry_scored_late_does_not_change_what_ladder_has_shown():
    rules = make_rules(datasets="a", ladder_step=0.01)
    _, second = make_validation_entries(0.1, 0.3)
    [first] = make_validation_entries(0.1, scored=START + timedelta(hours=1))
    assert Standings([first, second], rules).results[2] == Standings([second], rules).results[2]


def test_blank_never_takes_ladder_step_and_any_value_beats_it():
    scored = [
        make_entry_with_blanks(n, {"a": value}) for n, value in enumerate([None, 0.1, None], 1)
    ]
    standings = Standings(scored, make_rules("auc", "a", ladder_step=0.1))
    shown = [standings.results[number]["a"]["valid"] for number in (1, 2, 3)]
    assert shown == [{}, {"auc": 0.1}, {"auc": 0.1}]
    assert standings.ladder_best_entries == {(3, "a"): 2}


@pytest.mark.parametrize(
    ("metric", "value", "expected"),
    [
        (get_metrics("binary")["auc"], 1.0, 1.0),
        (get_metrics("binary")["auc"], 0.998, 0.996),
        (get_metrics("binary")["ber"], 1.0, 1.0),
        (get_metrics("regression")["r2"], 0.9999, 1.0),
        (get_metrics("regression")["r2"], -1.0, -1.002),
        (get_metrics("regression")["rmse"], 1.0, 1.002),
        (PHI, -1.0, -1.0),
        (PHI, 50.0, 49.998),
        (replace(PHI, value_range=(0, 100)), 100.0, 100),
    ],
)
def test_ladder_rounds_within_range_of_metric(metric, value, expected):
    ladder = Ladder([metric], 0.006)
    ladder.add_entry(1, {metric.name: value})
    assert ladder.shown == {metric.name: pytest.approx(expected)}


def test_clipping_does_not_change_which_entry_is_picked_by_default():
    """1.002 + 0.9 ties with 0.996 + 0.906, so the earlier entry counts, as in frozen snapshots."""
    scored = [
        make_entry_with_blanks(1, {"a": 1.0, "b": 0.9}),
        make_entry_with_blanks(2, {"a": 0.996, "b": 0.906}, tracks=dict.fromkeys("ab", "prior")),
    ]
    rules = make_rules(
        "auc", "ab", counted="picked", last_entries=1, overall="sum", ladder_step=0.006
    )
    standings = Standings(scored, rules)
    assert standings.results[1]["a"]["valid"] == {"auc": 1.0}
    assert standings.counted == {1}
