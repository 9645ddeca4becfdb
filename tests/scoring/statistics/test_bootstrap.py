from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from scoring.metrics import get_metrics
from scoring.ranking import Role
from scoring.statistics import resampling
from scoring.statistics.bootstrap import OVERALL, bootstrap
from scoring.statistics.examples import get_common_order
from scoring.statistics.rank_intervals import RankInterval, compute_rank_intervals
from tests.support.error_bar_coverage import PHI
from tests.support.simulated_entries import (
    SplitProfile,
    build_candidates,
    build_predictions,
    build_ranking_rules,
    measure_rank_coverage,
)

PROFILE = SplitProfile(200, 200, (0, 0))
EXAMPLES, LABELS = PROFILE.build_examples(), PROFILE.build_labels()


def run_bootstrap(error_rows, *, each=1, roles=(), metric="ber", seed=0, examples=(), **rules):
    """Each entry is a dict from dataset to the rows that it gets wrong."""
    ranking_rules = replace(build_ranking_rules(list(error_rows[0]), metric), **rules)
    entries = [
        {
            name: np.where(np.isin(np.arange(400), rows), -LABELS, LABELS)
            for name, rows in own.items()
        }
        for own in error_rows
    ]

    def read_entry(entry):
        return {name: (build_predictions(values), None) for name, values in entries[entry].items()}

    measure = get_metrics("binary")[metric].function
    values = [{name: measure(LABELS, values) for name, values in own.items()} for own in entries]
    candidates = build_candidates(values, each)
    for entry, role in dict(roles).items():
        candidates[entry] = candidates[entry]._replace(role=role)
    examples = dict.fromkeys(ranking_rules.metrics, EXAMPLES) | dict(examples)
    return bootstrap(candidates, ranking_rules, examples, read_entry, rounds=200, seed=seed).entries


@pytest.mark.parametrize("metric", ["ber", "accuracy"])
def test_pairing_separates_entries_with_overlapping_bars(metric):
    nested = run_bootstrap([{"a": range(100)}, {"a": range(112)}], metric=metric)
    assert [nested[entry]["a"].among_entries for entry in (0, 1)] == [
        RankInterval(1, 1, 1.0, False),
        RankInterval(2, 2, 0.0, False),
    ]
    disjoint = run_bootstrap([{"a": range(100)}, {"a": range(200, 312)}], metric=metric)
    best, worst, first, close = disjoint[1]["a"].among_entries
    assert (best, worst, close) == (1, 2, True)
    assert 0.05 < first < 0.35


def test_identical_entries_tie_in_every_round():
    actual = run_bootstrap([{"a": range(30)}, {"a": range(30)}, {"a": range(90)}])
    assert actual[0] == actual[1]
    assert actual[0][OVERALL].among_entries == RankInterval(1, 2, 0.5, False)
    assert actual[2][OVERALL].among_entries == RankInterval(3, 3, 0.0, False)


def test_entrant_is_ranked_by_best_entry():
    actual = run_bootstrap([{"a": range(n)} for n in (10, 150, 60, 100)], each=2)
    assert [actual[entry]["a"].among_entries[:2] for entry in range(4)] == [
        *((1, 1), (4, 4), (2, 2), (3, 3))
    ]
    assert [actual[entry]["a"].among_entrants[:2] for entry in (0, 2)] == [(1, 1), (2, 2)]


@pytest.mark.parametrize(
    ("pool", "role", "winner"),
    [("counted", Role.UNCOUNTED, 0), ("all", Role.UNCOUNTED, 1), ("all", Role.UNRANKED, 0)],
)
def test_uncounted_results_affect_only_pool_all(pool, role, winner):
    """The worked example of the rules, with wide gaps."""
    errors = [(20, 20, 180), (50, 50, 60), (190, 190, 100), (195, 195, 140)]
    entries = [dict(zip("abc", map(range, each), strict=True)) for each in errors]
    actual = run_bootstrap(entries, roles={2: role, 3: role}, pool=pool)
    assert set(actual) == {0, 1}
    assert actual[winner][OVERALL].among_entries == RankInterval(1, 1, 1.0, False)


def test_result_depends_only_on_seed(monkeypatch):
    entries = [{"a": range(n, 2 * n), "b": range(n)} for n in (40, 43, 45)]
    first = run_bootstrap(entries)
    assert run_bootstrap(entries, seed=1) != first
    monkeypatch.setattr(resampling, "BATCH_CELLS", 1)
    assert run_bootstrap(entries) == first


def test_example_numbers_align_shuffled_tracks():
    rng = np.random.default_rng(0)
    labels, one, other = rng.choice([-1, 1], 50), rng.permutation(50), rng.permutation(50)
    tracks = [pl.DataFrame({"target": labels[ids], "id": ids}) for ids in (one, other)]
    first, second = (targets[get_common_order(targets)] for targets in tracks)
    assert first.equals(second)
    assert first["target"].to_list() == sorted(labels)


def test_dataset_with_few_groups_has_no_rank_intervals_and_nor_has_overall_table():
    grouped = replace(EXAMPLES, targets=EXAMPLES.targets.with_columns(group=np.arange(400) % 29))
    actual = run_bootstrap([{"a": range(9), "b": range(9)}], examples={"a": grouped})
    assert list(actual[0]) == ["b"]


@pytest.mark.full_size
def test_intervals_cover_true_ranks_of_grouped_rows():
    shapes, factors = {"a": SplitProfile(15, 15, (0.3, 0.3))}, 0.7 + 1e-4 * np.arange(4)
    actual = measure_rank_coverage(shapes, factors, 1, 100, 100, np.random.default_rng(0), 10)
    assert min(covered.mean() for covered, _ in actual.values()) >= 0.93


@pytest.mark.parametrize(("entries", "each", "gap"), [(2, 1, 1e-4), (8, 2, 1e-4), (8, 2, 0.15)])
@pytest.mark.full_size
def test_intervals_cover_true_ranks(entries, each, gap):
    shapes = dict.fromkeys("ab", SplitProfile(300, 150, (0.2, 0.2)))
    factors = 0.7 + gap * np.arange(entries)
    actual = measure_rank_coverage(shapes, factors, each, 100, 100, np.random.default_rng(0))
    assert min(covered.mean() for covered, _ in actual.values()) >= 0.93
    if gap > 0.1:
        assert actual["overall", "among_entries"][1].mean() < entries / 2


def test_close_entries_are_covered_where_percentiles_of_ranks_fail():
    rng, by_percentiles, by_comparisons = np.random.default_rng(0), [], []
    for _ in range(100):
        observed = 1e-6 * np.arange(20) + rng.normal(size=20)
        resampled = observed[:, None] + rng.normal(size=(20, 200))
        by_percentiles.append(np.quantile((resampled < resampled[0]).sum(axis=0), 0.025) == 0)
        by_comparisons.append(
            compute_rank_intervals(observed, resampled, range(20))[0][0].best == 1
        )
    assert np.mean(by_percentiles) < 0.7
    assert np.mean(by_comparisons) >= 0.93


@pytest.mark.parametrize("rule", ["relative_rank", "mean"])
def test_blank_is_last_in_every_bootstrap_round(rule):
    examples = SplitProfile(50, 50, (0, 0)).build_examples()
    labels = examples.targets["target"].to_numpy()
    # Phi is blank for the constant entries, and for the last one unless its one hit is drawn.
    one_hit = np.where(np.arange(100) == 99, 1, -1)
    inputs = [np.ones(100), -labels, -np.ones(100), one_hit]
    values = [{"a": PHI.function(labels, predicted)} for predicted in inputs]
    rules = replace(build_ranking_rules("a"), metrics={"a": {"test": [PHI]}}, overall=rule)
    entries = bootstrap(
        build_candidates(values),
        rules,
        {"a": examples},
        lambda n: {"a": (build_predictions(inputs[n]), None)},
        rounds=300,
    ).entries
    assert (
        entries[0]["a"].among_entries
        == entries[2]["a"].among_entries
        == RankInterval(3, 4, 0, False)
    )
    for table in ("a", OVERALL):
        first_probabilities = [entries[n][table].among_entries.first_probability for n in range(4)]
        assert first_probabilities == pytest.approx([0, 0.364, 0, 0.636], abs=0.07)
