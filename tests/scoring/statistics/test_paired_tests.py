from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from scoring.metrics import Metric, get_metrics
from scoring.statistics import paired_tests
from scoring.statistics.examples import Examples
from scoring.statistics.jackknife import JackknifeKey, JackknifePlan, Untestable
from scoring.statistics.paired_tests import adjust_p_values, compute_paired_test
from scoring.tasks import TASKS
from tests.support.paired_coverage import measure_paired_coverage, pair_populations
from tests.support.populations import POPULATIONS

BINARY = get_metrics("binary")


def compute_jackknives(metric, targets, *predictions):
    plan = JackknifePlan([metric], Examples(targets, TASKS[metric.task]))
    frames = [(pl.DataFrame({"prediction": each}), None) for each in predictions]
    return list(plan.compute_entries(dict(enumerate(frames))).values())


def compare_accuracies(first_errors, second_errors, row_count=200):
    """The arguments are the indices of each entry's wrong rows."""
    rows = np.arange(row_count)
    predictions = [np.where(np.isin(rows, each), -1, 1) for each in (first_errors, second_errors)]
    targets = pl.DataFrame({"target": np.ones(row_count, int)})
    pair = compute_jackknives(BINARY["accuracy"], targets, *predictions)
    return compute_paired_test(*(each[JackknifeKey("accuracy")] for each in pair), True)


@pytest.mark.parametrize("freedom", [2, 3.7, 19, 49, 1023])
def test_student_distribution_matches_scipy(freedom):
    for statistic in (0, 0.1, 1, 2, 5, 12):
        expected = 2 * stats.t.sf(statistic, freedom)
        assert paired_tests.compute_p_value(statistic, freedom) == pytest.approx(expected, 1e-6)
    expected = stats.t.isf(0.025, freedom)
    assert paired_tests.compute_critical_value(freedom) == pytest.approx(expected, 2e-4)


def test_holm_correction_steps_down():
    assert adjust_p_values([0.04, 0.01, 0.03, 0.6, 0.7]) == pytest.approx([0.12, 0.05, 0.12, 1, 1])
    assert adjust_p_values([]) == []


def test_mean_of_symmetric_light_tailed_differences_gets_the_paired_t_test():
    differences = 0.15 + np.linspace(-2, 2, 500)
    second = np.random.default_rng(0).uniform(3, 9, 500)
    targets, mae = pl.DataFrame({"target": np.zeros(500)}), get_metrics("regression")["mae"]
    pair = compute_jackknives(mae, targets, second + differences, second)
    actual = compute_paired_test(*(each[JackknifeKey("mae")] for each in pair), False)
    expected = stats.ttest_rel(second + differences, second)
    values = 0.15, *expected.confidence_interval(), expected.pvalue
    assert actual == pytest.approx(values, abs=2e-5)


def test_few_discordant_rows_get_about_the_p_value_of_the_exact_mcnemar_test():
    for wins, losses in [(w, n) for w in range(1, 17) for n in (0, 1, 3) if w > n]:
        test = compare_accuracies(range(losses), range(losses, losses + wins))
        exact = stats.binomtest(wins, wins + losses).pvalue
        assert (test.p_value < 0.05) == (test.low > 0)
        if exact < 0.2:
            assert test.p_value == pytest.approx(exact, rel=0.4, abs=0.01)
    assert compare_accuracies(range(30), range(30)) is None


def test_slice_deviations_match_omitting_each_group_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth, predicted = rng.choice([-1, 1], (2, 240))
    groups, is_north = np.arange(240) // 4, np.arange(240) % 4 > 0
    slices = pl.DataFrame({"region": np.where(is_north, "north", "")}).to_struct()
    targets = pl.DataFrame({"target": truth, "group": groups, "slices": slices})
    [jackknives] = compute_jackknives(BINARY["f1"], targets, predicted)
    masks = [is_north & (groups != group) for group in range(60)]
    omitted = np.array([f1_score(truth[mask], predicted[mask]) for mask in masks])
    actual = jackknives[JackknifeKey("f1", "region", "north")]
    assert actual.value == pytest.approx(f1_score(truth[is_north], predicted[is_north]))
    expected = (omitted.mean() - omitted) * np.sqrt(59 / 60)
    assert np.sort(actual.deviations) == pytest.approx(np.sort(expected), abs=1e-8)


def test_documented_method_reproduces_the_test():
    namespace, text = {}, (Path(__file__).parents[3] / "docs/comparisons.md").read_text()
    exec(text.split("```python")[1].split("```")[0], namespace)
    rng, mae = np.random.default_rng(0), get_metrics("regression")["mae"]
    first = rng.lognormal(size=1500)
    second = np.where(rng.random(1500) < 0.1, rng.lognormal(1, size=1500), first)
    units = np.random.RandomState(0).permutation(1500) % 1024
    omitted = [np.array([x[units != u].mean() for u in range(1024)]) for x in (first, second)]
    expected = namespace["compare_entries"](np.mean(first - second), *omitted, 1500, 0, 8)
    pair = compute_jackknives(mae, pl.DataFrame({"target": np.zeros(1500)}), first, second)
    actual = compute_paired_test(*(each[JackknifeKey("mae")] for each in pair), False)
    assert actual[1:] == pytest.approx(expected, rel=2e-4)


def test_merged_units_estimate_the_same_standard_error_in_bounded_size():
    truth = np.repeat([-1, 1], 15_000)
    predicted = np.where(np.random.default_rng(0).random(30_000) < 0.8, truth, -truth)
    slices = pl.DataFrame({"store": (np.arange(30_000) % 200).astype(str)}).to_struct()
    targets = pl.DataFrame({"target": truth, "slices": slices})
    [jackknives] = compute_jackknives(BINARY["accuracy"], targets, predicted)
    assert sum(len(each.deviations) for each in jackknives.values()) <= 1024 + 16_384
    error = np.linalg.norm(jackknives[JackknifeKey("accuracy")].deviations)
    assert error == pytest.approx(stats.sem(truth == predicted), rel=0.07)


MEDIAN = Metric(
    "median",
    lambda truth, predicted: np.median(abs(truth - predicted)),
    task="regression",
    label="Median",
    description="A plug-in that the jackknife cannot describe.",
    higher_is_better=False,
)


@pytest.mark.parametrize(
    ("metric", "class_sizes", "expected"),
    [
        (BINARY["accuracy"], (20, 9), Untestable.FEW_EXAMPLES),
        (BINARY["ber"], (500, 9), Untestable.SMALL_CLASS),
        (BINARY["precision"], (50, 50), Untestable.FEW_PREDICTIONS),
        (BINARY["dber"], (50, 50), Untestable.UNTESTED_METRIC),
        (MEDIAN, (500, 500), Untestable.UNTESTED_METRIC),
    ],
)
def test_unreliable_test_is_withheld(metric, class_sizes, expected):
    targets = pl.DataFrame({"target": np.repeat([-1, 1], class_sizes)})
    [jackknives] = compute_jackknives(metric, targets, np.full(len(targets), -1))
    assert jackknives == {JackknifeKey(metric.name): expected}


@pytest.mark.full_size
@pytest.mark.parametrize("share", [0.1, 1])
@pytest.mark.parametrize(("size", "is_grouped"), [(50, False), (80, True)])
@pytest.mark.parametrize("metric", ["accuracy", "auc"])
def test_intervals_cover_the_true_difference(metric, size, is_grouped, share):
    rng = np.random.default_rng(0)
    first, other = (POPULATIONS["binary"][n](20_000, rng) for n in ("balanced", "near-perfect"))
    for donor in (first, other):
        population = pair_populations(first, donor, share, rng)
        tally = measure_paired_coverage(
            BINARY[metric], population, size, 200, is_grouped=is_grouped
        )
        assert (tally.bar_count > 100, tally.covered_share >= 0.93) == (True, True)


def test_heavy_tailed_squared_errors_seldom_get_a_wrong_interval():
    rng, draws = np.random.default_rng(0), POPULATIONS["regression"]
    first, other = (draws[name](50_000, rng) for name in ("Laplace", "1% outliers"))
    population = pair_populations(first, other, 0.1, rng)
    tally = measure_paired_coverage(get_metrics("regression")["rmse"], population, 1000, 60)
    assert tally.trial_count == 60
    assert tally.miss_share <= 0.05


def test_auc_interval_allows_for_misordered_rows_that_the_split_lacks():
    rng, draws = np.random.default_rng(0), POPULATIONS["binary"]
    first, other = (draws[name](20_000, rng) for name in ("near-perfect", "overconfident"))
    population = pair_populations(first, other, 0.1, rng)
    tally = measure_paired_coverage(get_metrics("binary")["auc"], population, 300, 60)
    assert tally.bar_count > 30
    assert tally.covered_share >= 0.93


@pytest.mark.full_size
def test_matrix_of_equal_entries_seldom_has_any_significant_pair():
    rng, false_positive_count = np.random.default_rng(0), 0
    targets = pl.DataFrame({"target": np.ones(50, int)})
    for _ in range(300):
        predictions = np.where(rng.random((10, 50)) < rng.random(50), 1, -1)
        jackknives = compute_jackknives(BINARY["accuracy"], targets, *predictions)
        pairs = combinations((each[JackknifeKey("accuracy")] for each in jackknives), 2)
        tests = filter(None, (compute_paired_test(*pair, True) for pair in pairs))
        false_positive_count += min(adjust_p_values([test.p_value for test in tests])) < 0.05
    assert false_positive_count / 300 <= 0.05
