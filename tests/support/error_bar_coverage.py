"""Measure how often an error bar covers the true value of its metric."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl

from scoring.metrics import Metric, evaluate_metrics
from scoring.metrics.frames import to_array
from scoring.metrics.standard_errors import Sample
from scoring.statistics.bootstrap_bars import estimate_bars, select_bootstrap_metrics
from scoring.statistics.error_bars import compute_error_bars
from scoring.statistics.examples import Examples
from scoring.statistics.resampling import ROUNDS, draw_weights
from scoring.tasks import TASKS
from tests.support.populations import POPULATIONS

TRIAL_COUNT = 500
POPULATION_ROW_COUNT = 1_000_000
TRAIN_ROW_COUNT = 2000
GUESS = 0.1
MEAN_GROUP_SIZE = 4
REPEATED_SHARE = 0.8  # of a group's rows, which are copies of one example
VALIDATION, TEST, BOOTSTRAP = STAGES = ("validation", "test", "test, after the bootstrap")

# Of the task types whose examples hold many values, such as a segment's words or an image's boxes.
STRUCTURED_POPULATIONS = {
    task: populations
    for path in sorted(Path(__file__).parent.glob("populations_*.py"))
    for task, populations in import_module(f"tests.support.{path.stem}").POPULATIONS.items()
}
STRUCTURED_ROW_COUNT = 50_000


@dataclass
class Coverage:
    trial_count: int = 0
    bar_count: int = 0
    miss_count: int = 0

    @property
    def covered_share(self) -> float:
        """Of the bars that were shown."""
        return 1 - self.miss_count / self.bar_count

    @property
    def miss_share(self) -> float:
        """Of all trials, whether or not they had a bar."""
        return self.miss_count / self.trial_count


def compute_phi(truth: np.ndarray, predicted: np.ndarray) -> float | None:
    value = resample_phi(truth, predicted[None], np.ones((len(truth), 1))).item()
    return None if np.isnan(value) else value


def resample_phi(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The correlation of -1 and +1 labels, if each round's weights sum to the row count."""
    truth_mean, predicted_mean, product_mean = (
        signs @ weights / len(truth) for signs in (truth, predicted, truth * predicted)
    )
    variance = (1 - truth_mean**2) * (1 - predicted_mean**2)
    scale = np.sqrt(np.where(variance > 0, variance, np.nan))
    return (product_mean - truth_mean * predicted_mean) / scale


PHI = Metric(
    "phi",
    compute_phi,
    task="binary",
    label="Phi",
    description="Stands for a plug-in with no formula for its error bar.",
    higher_is_better=True,
    weighted=resample_phi,
)


def measure_coverage(
    metrics: Sequence[Metric],
    population: str,
    size: int,
    *,
    is_grouped: bool = False,
    trial_count: int = TRIAL_COUNT,
    round_count: int = ROUNDS,
    population_row_count: int = POPULATION_ROW_COUNT,
) -> dict[tuple[str, str], Coverage]:
    """By metric name and stage, over splits of `size` rows, or groups, from one population."""
    task, rng = TASKS[metrics[0].task], np.random.default_rng(size)
    rows = _draw_population(task.name, population, population_row_count)
    true_values = _compute_true_values(tuple(metrics), population, population_row_count)
    # Drawing rounds is most of a trial's work, and trials are independent without a new draw.
    rounds = draw_weights(rows[:size], population, round_count)
    coverage: dict[tuple[str, str], Coverage] = defaultdict(Coverage)
    for _ in range(trial_count):
        sample, weights = None, rounds
        if is_grouped:
            split = _draw_groups(rows, size, rng)
            weights = replace(rounds, units=rounds.units[split["group"]])
        else:
            split, train = (rows[rng.integers(len(rows), size=n)] for n in (size, TRAIN_ROW_COUNT))
            labels = to_array(train["target"]) if task.name in POPULATIONS else None
            sample = Sample.from_train_labels(labels, size, task.has_classes)
        examples = Examples(split.drop("prediction", "score", strict=False), task)
        values = evaluate_metrics(task.name, metrics, split, split, GUESS)
        shown = {m.name: m.round_value(values[m.name]) for m in metrics if m.name in values}
        validation = {m.name: shown[m.name] for m in metrics if m.name in shown and not m.test_only}
        bootstrap_bars = {}
        for metric in select_bootstrap_metrics(metrics, examples):
            bootstrap_bars |= estimate_bars(metric, examples, {metric.name: (split, None)}, weights)
        for stage, bars in {
            VALIDATION: compute_error_bars(metrics, validation, sample, {}),
            TEST: compute_error_bars(metrics, shown, sample, {}),
            BOOTSTRAP: compute_error_bars(metrics, shown, sample, bootstrap_bars),
        }.items():
            for name, true_value in true_values.items():
                tally = coverage[name, stage]
                tally.trial_count += 1
                if name in bars:
                    tally.bar_count += 1
                    tally.miss_count += abs(shown[name] - true_value) > bars[name]
    return coverage


@lru_cache(maxsize=1)
def _draw_population(task: str, name: str, row_count: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    if task in STRUCTURED_POPULATIONS:
        return STRUCTURED_POPULATIONS[task][name](min(row_count, STRUCTURED_ROW_COUNT), rng)
    return POPULATIONS[task][name](row_count, rng)


@cache
def _compute_true_values(
    metrics: tuple[Metric, ...], population: str, row_count: int
) -> dict[str, float]:
    rows = _draw_population(metrics[0].task, population, row_count)
    return evaluate_metrics(metrics[0].task, metrics, rows, rows, GUESS)


def _draw_groups(rows: pl.DataFrame, group_count: int, rng: np.random.Generator) -> pl.DataFrame:
    groups = np.arange(group_count).repeat(rng.geometric(1 / MEAN_GROUP_SIZE, group_count))
    repeated, own = (rng.integers(len(rows), size=n) for n in (group_count, len(groups)))
    indexes = np.where(rng.random(len(groups)) < REPEATED_SHARE, repeated[groups], own)
    return rows[indexes].with_columns(group=groups)
