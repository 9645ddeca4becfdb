"""How often the paired test finds a true difference of the size that the launch check states."""

import numpy as np
import polars as pl

from datasets.launch_entries import draw_random_predictions, make_entries, select_split
from datasets.launch_power import describe_detectable_difference
from scoring.analysis.simulated_entries import simulate_pair
from scoring.metrics import get_metrics
from scoring.statistics.examples import Examples
from scoring.statistics.jackknife import (
    Untestable,
    build_jackknife_weights,
    compute_jackknives,
    has_bounded_losses,
)
from scoring.statistics.paired_tests import SIGNIFICANCE_LEVEL, compute_paired_test
from scoring.tasks import TASKS


class PowerSimulation:
    """The test split is the population. A trial draws its groups or rows, and two new entries."""

    def __init__(self, source, seed=1):
        self.source, self.rng = source, np.random.default_rng(seed)
        self.targets, self.task = source.get_targets("test"), TASKS[source.task]
        self.metric = get_metrics(source.task)[source.spec.metrics[0]]
        perfect = make_entries(source, self.rng)["Perfect entry"]
        self.perfect = select_split(perfect, "test", self.targets)
        self.stated = describe_detectable_difference(
            source, "test", self.metric, self.perfect
        ).value
        rows = self.targets.with_row_index("index")
        self.members = rows.group_by(
            "group" if "group" in rows else pl.col("index").alias("unit"), maintain_order=True
        ).agg("index")["index"]

    def draw_trial(self, advantage):
        drawn = self.members.gather(self.rng.integers(len(self.members), size=len(self.members)))
        units = drawn.to_frame().with_row_index("group").explode("index")
        rows = units["index"]
        targets = self.targets[rows]
        if "group" in targets:
            targets = targets.with_columns(units["group"])
        examples = Examples(targets, self.task)
        randoms = [self.draw_random(rows) for _ in range(2)]
        return examples, simulate_pair(examples, self.perfect[rows], randoms, self.rng, advantage)

    def draw_random(self, rows):
        """A row that is drawn twice gets two independent predictions."""
        repeats = rows.to_frame().select(pl.int_range(pl.len()).over("index")).to_series()
        draws = (
            draw_random_predictions(self.source, "test", self.rng) for _ in range(repeats.max() + 1)
        )
        return pl.concat(draws)[repeats * len(self.targets) + rows]

    def measure_difference(self, advantage, trial_count):
        """The true difference, as the mean of the observed ones."""
        values = []
        for _ in range(trial_count):
            examples, pair = self.draw_trial(advantage)
            values.append([self.metric.evaluate(examples.targets, entry) for entry in pair])
        return abs(np.diff(values).mean())

    def find_advantage(self, trial_count):
        """The one whose true difference is the stated one. The two are nearly proportional."""
        rough = 0.4 * self.stated / self.measure_difference(0.4, 10)
        return rough * self.stated / self.measure_difference(rough, trial_count)

    def measure_power(self, advantage, trial_count):
        found_count = 0
        for _ in range(trial_count):
            examples, pair = self.draw_trial(advantage)
            weights = build_jackknife_weights(examples.targets)
            entries = [(entry, None) for entry in pair]
            first, second = compute_jackknives(self.metric, examples, entries, weights)
            if isinstance(first, Untestable) or isinstance(second, Untestable):
                continue
            test = compute_paired_test(first, second, has_bounded_losses(self.metric))
            found_count += test is not None and test.p_value < SIGNIFICANCE_LEVEL
        return found_count / trial_count
