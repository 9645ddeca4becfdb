import itertools
import math
import random
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix, roc_curve

from scoring.analysis import diagnostics
from scoring.analysis.history import filter_running_best, list_entry_results
from scoring.analysis.stability import StabilityAnalysis
from scoring.analysis.track_comparison import compute_sign_test, get_better_tracks
from scoring.metrics import get_metrics
from scoring.standings import EntryKind, RankingRules, ScoredEntry, Standings
from tests.support.standings import (
    START,
    make_entry_with_blanks,
    make_rules,
)


def get_winners(ranking):
    return {
        track: first
        for track, rows in ranking.overall.items()
        if (first := frozenset(row.entrant for row in rows if row.rank == 1))
    }


def analyze_stability(standings):
    analysis = StabilityAnalysis(standings.rules)
    analysis.add_entrants(standings)
    return analysis


def make_standings(rows, metric="ber", **rules):
    """A row is an entrant, a track and test values, where None leaves a dataset out."""
    datasets = "abc"[: len(rows[0][2])]
    entries = [
        ScoredEntry(
            id=number,
            entrant=entrant,
            kind=EntryKind.COMPETING,
            received=START + timedelta(days=number),
            scored=START + timedelta(days=number),
            complete=None not in values,
            picked=False,
            tracks=dict.fromkeys(datasets, track),
            results={
                dataset: {"test": {metric: value}}
                for dataset, value in zip(datasets, values, strict=True)
                if value is not None
            },
        )
        for number, (entrant, track, values) in enumerate(rows)
    ]
    metrics = {dataset: {"test": [get_metrics("binary")[metric]]} for dataset in datasets}
    defaults = RankingRules(["x", "y"], metrics, 2, "last", "relative_rank", "counted", None)
    return Standings(entries, replace(defaults, **rules))


def test_sign_test_agrees_with_scipy():
    for wins, losses in [*itertools.product(range(12), range(1, 12)), (140, 160), (20, 1500)]:
        assert compute_sign_test(wins, losses) == pytest.approx(
            binomtest(wins, wins + losses).pvalue
        )
    assert compute_sign_test(0, 0) == 1


@pytest.mark.parametrize(("metric", "entries"), [("ber", [0, 2]), ("auc", [0, 1, 4])])
def test_running_best_follows_direction_and_skips_ties(metric, entries):
    standings = make_standings([(1, "x", [value]) for value in (0.3, 0.4, 0.2, 0.2, 0.5)], metric)
    assert [
        best.entry for best in filter_running_best(list_entry_results(standings, "a", "test"))
    ] == entries


def test_tracks_are_compared_by_each_entrants_best_result_in_both():
    rows = [(1, "x", 0.3), (1, "x", 0.1), (1, "y", 0.2), (2, "x", 0.1), (3, "x", 0.1 + 0.2)]
    rows += [(3, "y", 0.3), (4, "y", 0.1), (4, "x", 0.2)]
    actual = list_entry_results(
        make_standings([(e, track, [v]) for e, track, v in rows]), "a", "test"
    )
    assert get_better_tracks(actual, "x", "y") == {1: "x", 3: None, 4: "y"}


def test_other_pool_or_dropped_dataset_can_change_winner():
    weak = [(3, "x", [0.40, None, 0.22]), (3, "x", [None, 0.41, 0.24])] * 2
    analysis = analyze_stability(
        make_standings([(1, "x", [0.1, 0.1, 0.3]), (2, "x", [0.11, 0.11, 0.2]), *weak])
    )
    assert analysis.compute_winners() == {"x": {1}}
    assert (
        analysis.compute_winners(pool="all")
        == analysis.compute_winners(overall="mean")
        == {"x": {2}}
    )
    assert analysis.compute_winners(without=["a"]) == {"x": {1, 2}}


@pytest.mark.parametrize("overall", ["relative_rank", "mean_rank"])
@pytest.mark.parametrize("pool", ["counted", "all"])
def test_dropping_each_entrant_agrees_with_ranking_again(overall, pool):
    rng, change_count = random.Random(0), 0
    for _ in range(40):
        levels = [None, *(level / 20 for level in range(rng.choice([3, 10])))]  # many ties
        rows = [
            (rng.randrange(7), rng.choice("xy"), rng.choices(levels, k=3))
            for _ in range(rng.randrange(1, 25))
        ]
        standings = make_standings(rows, rng.choice(["ber", "auc"]), overall=overall, pool=pool)
        for excluded, actual in analyze_stability(standings).leave_each_entrant_out().items():
            rest = [entry for entry in standings.entries.values() if entry.entrant != excluded]
            assert actual == get_winners(Standings(rest, standings.rules).get_ranking("test"))
            before = get_winners(standings.get_ranking("test"))
            change_count += any(
                excluded not in before[t] and actual[t] != before[t] for t in actual
            )
    assert change_count > 5


@pytest.mark.parametrize("overall", ["relative_rank", "mean_rank"])
def test_dropping_each_of_many_entrants_agrees_with_ranking_again(overall):
    """With few entries each, most entrants are pruned as unable to win."""
    rng = np.random.default_rng(0)
    for _ in range(3):
        rows = [(n % 40, "xy"[n % 2], rng.random(3).round(1).tolist()) for n in range(50)]
        standings = make_standings(rows, overall=overall, pool="all")
        for excluded, actual in analyze_stability(standings).leave_each_entrant_out().items():
            rest = [entry for entry in standings.entries.values() if entry.entrant != excluded]
            assert actual == get_winners(Standings(rest, standings.rules).get_ranking("test"))


def test_roc_curve_and_confusion_matrix_are_scikit_learns_rounded():
    rng = np.random.default_rng(0)
    truth = rng.choice([-1, 1], 5003)
    scores = (truth + 2 * rng.normal(size=len(truth))).round(1)
    values = np.where(scores > 0, 1, -1)
    rows = pl.DataFrame({"target": truth, "prediction": values, "score": scores})
    matrix, curve = diagnostics.compute_diagnostics(rows, rows, pl.Series([-1, 1]), math.inf)
    exact = np.interp(diagnostics.FALSE_POSITIVE_RATES, *roc_curve(truth, scores)[:2])
    assert curve.true_positive_rates == pytest.approx(exact, abs=0.005)
    expected = confusion_matrix(truth, values, normalize="true")
    assert np.array(matrix.shares) == pytest.approx(expected, abs=0.005)


def test_chart_cardinality_is_within_bit_budget():
    """Over every labelling of a few rows, with fewer steps than rows so that the count binds."""
    classes, predicted, scores = np.arange(3), np.arange(8) % 3, np.arange(8.0)
    matrices = {
        repr(diagnostics.compute_confusion(np.array(truth), predicted, classes, 1))
        for truth in itertools.product(classes, repeat=8)
    }
    curves = {
        repr(diagnostics.compute_roc(np.array(truth), scores, 1))
        for truth in itertools.product([-1, 1], repeat=8)
    }
    assert 5 < math.log2(len(matrices)) <= diagnostics.count_confusion_bits(3, 1)
    assert 2 < math.log2(len(curves)) <= diagnostics.count_roc_bits(1)


@pytest.mark.parametrize(
    ("bits", "steps"),
    [(7, (None, None)), (8, (10, None)), (29, (100, 10)), (51, (100, 50)), (52, (100, 100))],
)
def test_chart_resolution_follows_bit_budget(bits, steps):
    truth = np.resize([-1, 1], 100)
    rows = pl.DataFrame({"target": truth, "prediction": truth, "score": truth * 1.0})
    charts = diagnostics.compute_diagnostics(rows, rows, rows["target"].unique().sort(), bits)
    assert tuple(chart and chart.steps for chart in charts) == steps


def test_stability_without_entrant_counts_blanks_in_pool():
    rng, rules = np.random.default_rng(0), make_rules("auc")
    for _ in range(20):
        scored = [
            make_entry_with_blanks(
                n, {d: rng.choice([None, 0.1, 0.2, 0.3]) for d in "abc"}, entrant=n
            )
            for n in range(5)
        ]
        for excluded, actual in (
            analyze_stability(Standings(scored, rules)).leave_each_entrant_out().items()
        ):
            others = [entry for entry in scored if entry.entrant != excluded]
            assert actual == get_winners(Standings(others, rules).get_ranking("test"))
