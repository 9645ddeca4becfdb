from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.optimize import brentq
from scipy.stats import binom

from scoring.metrics import get_metrics, get_reported_metrics
from scoring.metrics.standard_errors import Sample
from scoring.statistics.bootstrap_bars import (
    compute_bootstrap_bars,
    estimate_standard_errors,
    select_bootstrap_metrics,
)
from scoring.statistics.error_bars import combine_error_bars, compute_error_bars, format_bar
from scoring.statistics.examples import Examples
from scoring.tasks import TASKS
from tests.support.error_bar_coverage import BOOTSTRAP, PHI, TEST, VALIDATION, measure_coverage
from tests.support.populations import POPULATIONS

RARE_CLASS = Sample.from_train_labels(np.repeat([-1, 1], [3574, 130]), 370, has_classes=True)
BINARY, REGRESSION = get_metrics("binary"), get_metrics("regression")
TRIAL_COUNT = 100
MAX_MISS_SHARE = 0.05 + 2 * (0.05 * 0.95 / TRIAL_COUNT) ** 0.5
QUICK = {"trial_count": TRIAL_COUNT, "round_count": 100, "population_row_count": 100_000}
METRICS_WITH_FORMULA = {
    "binary": {"ber", "accuracy", "f1", "auc", "brier"},
    "multiclass": {"accuracy", "ber", "micro_f1", "accuracy@3", "accuracy@5"},
    "multilabel": {"sample_f1"},
    "regression": set(),
    "next_symbol": {"ndcg5"},
}


def compute_bars(metric, labels, predicted, **options):
    """By entry: the only one is 1."""
    examples = {"d": Examples(pl.DataFrame({"target": labels}), TASKS[metric.task], **options)}
    entry = {"d": (pl.DataFrame({"prediction": predicted}), None)}
    bars = compute_bootstrap_bars(
        {"d": [metric]}, examples, {1: {"d": {metric.name: 0}}}, lambda _: entry
    )
    return {entry: own["d"][metric.name] for entry, own in bars.items() if own}


@pytest.mark.full_size
@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize("task", POPULATIONS)
def test_every_bar_covers_true_value(task, is_grouped):
    """`benchmarks.error_bars` runs every population, at more sizes."""
    slow_names = {"apr", "spearman"} if is_grouped else {"spearman"}
    metrics = [metric for metric in get_metrics(task).values() if metric.name not in slow_names]
    bar_counts = Counter()
    population, size = next(iter(POPULATIONS[task])), 2500 if task == "regression" else 600
    coverage = measure_coverage(metrics, population, size, is_grouped=is_grouped, **QUICK)
    for key, tally in coverage.items():
        assert tally.miss_share <= MAX_MISS_SHARE, key
        bar_counts[key] += tally.bar_count

    def get_metrics_with_bars(stage):
        return {name for name, each in +bar_counts if each == stage}

    with_formula = set() if is_grouped else METRICS_WITH_FORMULA[task]
    assert get_metrics_with_bars(VALIDATION) == with_formula
    assert get_metrics_with_bars(TEST) - {"dber"} == with_formula
    expected = {metric.name for metric in metrics} - {"sigma", "prediction_score", "dber"}
    assert get_metrics_with_bars(BOOTSTRAP) - {"dber"} == expected


@pytest.mark.parametrize(
    ("task", "name", "population", "size", "is_grouped"),
    [
        ("regression", "spearman", "Laplace", 100, False),
        ("regression", "mae", "1% outliers", 600, True),
        ("next_symbol", "ndcg5", "near-perfect", 200, True),
    ],
)
def test_bar_covers_true_value_in_hard_case(task, name, population, size, is_grouped):
    metrics = [get_metrics(task)[name]]
    tally = measure_coverage(metrics, population, size, is_grouped=is_grouped, **QUICK)[
        name, BOOTSTRAP
    ]
    assert tally.bar_count > TRIAL_COUNT / 2
    assert tally.covered_share >= 0.93


@pytest.mark.full_size
@pytest.mark.parametrize(("size", "is_grouped"), [(80, False), (80, True)])
@pytest.mark.parametrize(
    ("task", "name", "population"),
    [
        ("text", "bleu", "heavy-tailed lengths"),
        ("tagging", "span_f1", "typical"),
        ("retrieval", "recall@100", "near-zero"),
        ("detection", "ap50", "typical"),
        ("forecast", "smape", "heavy-tailed sizes and errors"),
    ],
)
def test_bar_covers_true_value_in_small_split_of_structured_task(
    task, name, population, size, is_grouped
):
    options = QUICK | {"is_grouped": is_grouped, "population_row_count": 20_000}
    tally = measure_coverage([get_metrics(task)[name]], population, size, **options)[
        name, BOOTSTRAP
    ]
    assert tally.bar_count > TRIAL_COUNT / 2
    assert tally.covered_share >= 0.93


@pytest.mark.full_size
def test_bar_covers_true_value_in_splits_whose_tail_only_looks_light():
    metrics = [REGRESSION["mse"]]
    coverage = measure_coverage(metrics, "Laplace", 1000, trial_count=1500, round_count=200)
    tally = coverage["mse", BOOTSTRAP]
    assert 100 < tally.bar_count < tally.trial_count / 4
    assert tally.covered_share >= 0.93


def test_grouped_rows_have_only_bootstrap_bars_and_they_cover_true_value():
    metrics = [BINARY["ber"], BINARY["auc"]]
    coverage = measure_coverage(metrics, "balanced", 250, is_grouped=True, **QUICK)
    for metric in metrics:
        assert coverage[metric.name, VALIDATION].bar_count == 0
        assert coverage[metric.name, BOOTSTRAP].bar_count > 0.8 * TRIAL_COUNT
        assert coverage[metric.name, BOOTSTRAP].covered_share >= 0.93


def test_plug_in_has_only_bootstrap_bars_and_they_cover_true_value():
    coverage = measure_coverage([PHI], "overconfident", 200, **QUICK)
    assert coverage["phi", VALIDATION].bar_count == coverage["phi", TEST].bar_count == 0
    assert coverage["phi", BOOTSTRAP].bar_count > 0.8 * TRIAL_COUNT
    assert coverage["phi", BOOTSTRAP].covered_share >= 0.92


@pytest.mark.parametrize("row_count", [3, 10, 20, 40, 41, 47, 300])
def test_exact_coverage_of_accuracy_at_every_true_rate(row_count):
    sample, counts = Sample(row_count, np.array([row_count])), np.arange(row_count + 1)
    values = counts / row_count
    bars = [
        compute_error_bars([BINARY["accuracy"]], {"accuracy": value}, sample, {})["accuracy"]
        for value in values
    ]
    rates = np.linspace(0.001, 0.999, 500)[:, None]
    coverage = (binom.pmf(counts, row_count, rates) * (abs(values - rates) <= bars)).sum(axis=1)
    assert coverage.min() >= 0.93
    assert coverage.mean() >= 0.95


def test_validation_ber_bar_allows_for_all_errors_falling_on_rare_class():
    """The reference solves for Wilson's limit, with a grid search over the two class rates."""
    rows = np.array([20_000, 500])

    def compute_margin(mean_rate):
        rare_rate = np.linspace(0, 2 * mean_rate, 2001)
        rates = np.column_stack([2 * mean_rate - rare_rate, rare_rate])
        return 1.96 * np.sqrt((rates * (1 - rates) / rows).sum(axis=1).max()) / 2

    expected = brentq(lambda bar: compute_margin(0.05 + bar) - bar, 0, 0.1)
    bars = compute_error_bars([BINARY["ber"]], {"ber": 0.05}, Sample(20_500, rows), {})
    assert bars["ber"] == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize("rule", ["mean", "sum"])
def test_bar_of_mean_or_sum_covers_true_score(rule):
    rng, rates, sizes = np.random.default_rng(0), np.array([0.99, 0.8, 0.6]), [50, 400, 3000]
    samples, combine = [Sample(n, np.array([n])) for n in sizes], getattr(np, rule)
    is_covered = []
    for values in rng.binomial(sizes, rates, (1000, 3)) / sizes:
        bars = [
            compute_error_bars([BINARY["accuracy"]], {"accuracy": value}, sample, {})["accuracy"]
            for value, sample in zip(values, samples, strict=True)
        ]
        is_covered.append(abs(combine(values - rates)) <= combine_error_bars(bars, rule))
    assert np.mean(is_covered) >= 0.95


@pytest.mark.parametrize(
    ("rule", "bars", "expected"),
    [
        ("sum", [0.03, 0.04], 0.05),
        ("mean", [0.03, 0.04], 0.025),
        ("mean", [0.03, None], None),
        ("mean_rank", [0.03, 0.04], None),
        ("relative_rank", [0.03, 0.04], None),
    ],
)
def test_only_mean_or_sum_of_values_with_bars_has_bar(rule, bars, expected):
    assert combine_error_bars(bars, rule) == expected


def test_perfect_entry_has_no_bar_of_zero():
    metrics = get_reported_metrics("binary", ["ber", "auc", "apr", "f1", "log_loss"], "test")
    perfect = {"ber": 0.0, "sigma": 0.0, "auc": 1.0, "apr": 1.0, "f1": 1.0, "log_loss": 0.0}
    bars = compute_error_bars(metrics, perfect, RARE_CLASS, {})
    assert set(bars) == {"ber", "auc", "f1"}
    assert min(bars.values()) > 0.1
    labels = np.arange(1200.0)
    assert [compute_bars(metric, labels, labels) for metric in REGRESSION.values()] == [{}] * 9


def test_bar_is_never_below_rounding_error_of_its_value():
    sample = Sample(10**8, np.array([10**8]))
    assert (
        compute_error_bars([BINARY["accuracy"]], {"accuracy": 1.0}, sample, {})["accuracy"]
        >= 0.00005
    )


def test_class_that_split_may_lack_leaves_only_accuracy_bar():
    sample = Sample.from_train_labels(np.repeat([-1, 1], [980, 20]), 100, has_classes=True)
    shown = dict.fromkeys(METRICS_WITH_FORMULA["binary"], 0.5)
    assert set(compute_error_bars(list(BINARY.values()), shown, sample, {})) == {
        "accuracy",
        "brier",
    }


def test_test_bars_come_from_sigma_or_bootstrap():
    metrics, sample = (
        get_reported_metrics("binary", ["ber", "auc"], "test"),
        Sample(2000, np.full(2, 1e3)),
    )
    shown = {"ber": 0.3, "sigma": 0.1, "dber": 0.0, "auc": 0.7}
    assert compute_error_bars(metrics, shown, sample, {"auc": 0.39}) == {
        "ber": 0.2,
        "dber": 0.2,
        "auc": 0.39,
    }


def test_plug_in_formula_is_used():
    plug_in = replace(PHI, standard_error=lambda value, sample: value / sample.rows)
    assert compute_error_bars([plug_in], {"phi": 37}, RARE_CLASS, {}) == {"phi": 0.2}


def test_plug_ins_with_unknown_tails_are_not_resampled():
    targets = pl.DataFrame({"target": [-1, 1] * 100})
    classes, numbers = (Examples(targets, TASKS[task]) for task in ("binary", "regression"))
    assert select_bootstrap_metrics([PHI, replace(PHI, bounded=False)], classes) == [PHI]
    assert not select_bootstrap_metrics([replace(PHI, task="regression")], numbers)


def test_one_large_group_leaves_too_few_effective_rows():
    targets = pl.DataFrame({"target": [-1, 1] * 500, "group": np.arange(1000).clip(0, 800)})
    assert not select_bootstrap_metrics([BINARY["accuracy"]], Examples(targets, TASKS["binary"]))


def test_small_class_removes_only_bars_that_depend_on_class_sizes():
    examples = Examples(pl.DataFrame({"target": [-1] * 500 + [1] * 19}), TASKS["binary"])
    selected = select_bootstrap_metrics(list(BINARY.values()), examples)
    assert [metric.name for metric in selected] == ["accuracy", "brier"]


def test_nearly_constant_predictions_have_no_mcc_bar():
    labels = np.resize([-1, 1], 400)
    bars = [
        compute_bars(BINARY["mcc"], labels, np.where(np.arange(400) < n, 1, -1)) for n in (19, 20)
    ]
    assert list(map(len, bars)) == [0, 1]


def test_small_split_has_no_mae_bar_without_training_labels():
    labels, predicted = np.random.default_rng(0).normal(size=(2, 200))
    assert compute_bars(REGRESSION["mae"], labels, predicted)
    assert not compute_bars(REGRESSION["mae"], labels, predicted, has_train_labels=False)


def test_standard_error_of_large_split_is_estimated_from_sample():
    rows = POPULATIONS["regression"]["normal"](100_000, np.random.default_rng(0))
    errors = estimate_standard_errors([REGRESSION["rmse"]], rows, rows)
    assert errors == {"rmse": pytest.approx(200_000**-0.5, rel=0.15)}


def test_one_outlier_widens_mae_bar_and_removes_rmse_bar():
    labels = np.sort(np.random.default_rng(0).normal(size=1600))
    residuals = np.random.default_rng(1).normal(size=1600)
    assert compute_bars(REGRESSION["rmse"], labels, labels + residuals)[1] == pytest.approx(
        1.15 * 1.96 / np.sqrt(2 * 1600), rel=0.2
    )
    residuals[0] = 1000
    normal_bar = 1.96 * np.abs(residuals).std() / np.sqrt(1600)
    assert 1 < compute_bars(REGRESSION["mae"], labels, labels + residuals)[1] / normal_bar < 2.3
    assert compute_bars(REGRESSION["rmse"], labels, labels + residuals) == {}


def test_mae_bar_allows_for_outliers_that_small_split_lacks():
    coverage = measure_coverage([REGRESSION["mae"]], "1% outliers", 100, **QUICK)["mae", BOOTSTRAP]
    assert coverage.bar_count == TRIAL_COUNT
    assert coverage.miss_share <= MAX_MISS_SHARE


def test_bootstrap_bar_allows_for_varying_class_sizes():
    labels = np.repeat(np.int8([-1, 1]), [3000, 1000])
    bars = compute_bars(BINARY["accuracy"], labels, np.full(4000, -1, np.int8))
    assert bars[1] == pytest.approx(1.96 * np.sqrt(0.25 * 0.75 / 4000), rel=0.15)


def test_bar_is_written_with_two_digits():
    formatted = [format_bar(bar) for bar in (0.1, 0.0042, 5e-5, 1200.0)]
    assert formatted == ["0.10", "0.0042", "0.000050", "1200"]
