"""Coverage and false positives of paired tests: `python -m benchmarks.paired_tests [TASK...]`."""

import argparse
from collections.abc import Iterator
from itertools import product

import numpy as np

from scoring.metrics import Metric, get_metrics
from scoring.statistics.jackknife import MIN_SIZE, get_min_size
from tests.support.error_bar_coverage import STRUCTURED_POPULATIONS, Coverage
from tests.support.paired_coverage import (
    PairedPopulation,
    measure_paired_coverage,
    pair_populations,
)
from tests.support.populations import POPULATIONS

TRIAL_COUNT = 100
SUSPECT_MISS_SHARE, RETRIAL_FACTOR = 0.07, 8  # a case above it is measured again, with new samples


def iter_pairs(task: str) -> Iterator[tuple[str, PairedPopulation]]:
    """Each population with itself, and with the next one that has the same columns."""
    rng, draws = np.random.default_rng(0), (POPULATIONS | STRUCTURED_POPULATIONS)[task]
    row_count = 50_000 if task in POPULATIONS else 5000
    frames = [(name, draw(row_count, rng)) for name, draw in draws.items()]
    for index, (name, rows) in enumerate(frames):
        others = [
            each for each in frames[index + 1 :] + frames[:index] if each[1].schema == rows.schema
        ]
        for (other_name, other), share in product([("itself", rows), *others[:1]], (0.1, 1)):
            yield (
                f"{name}\t{share:.0%} from {other_name}",
                pair_populations(rows, other, share, rng),
            )


def list_splits(metric: Metric) -> list[tuple[int, bool]]:
    """The fewest rows that get a test, a little over the fewest groups, and more rows."""
    size = get_min_size(metric)
    larger = [50] if metric.task not in POPULATIONS or metric.weighs_rows_equally else [50, 500]
    return [
        (size, False),
        (2 * size, True),
        *((rows, False) for rows in larger if size == MIN_SIZE),
    ]


def measure_case(
    metric: Metric, population: PairedPopulation, size: int, is_grouped: bool, trial_count: int
) -> Coverage:
    coverage = measure_paired_coverage(metric, population, size, trial_count, is_grouped=is_grouped)
    if coverage.miss_count <= SUSPECT_MISS_SHARE * coverage.bar_count:
        return coverage
    return measure_paired_coverage(
        metric, population, size, RETRIAL_FACTOR * trial_count, is_grouped=is_grouped, seed=1
    )


def main() -> None:
    tasks = [*POPULATIONS, *STRUCTURED_POPULATIONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", choices=tasks)
    parser.add_argument("--metrics", nargs="*", help="all unless given")
    parser.add_argument("--trials", type=int, default=TRIAL_COUNT)
    options = parser.parse_args()
    print("task\tfirst\tsecond\tmetric\tsize\ttrials\tshown\tmissed")
    for task in options.tasks or tasks:
        metrics = [m for m in get_metrics(task).values() if m.name in (options.metrics or [m.name])]
        for (label, population), metric in product(list(iter_pairs(task)), metrics):
            for size, is_grouped in list_splits(metric):
                tally = measure_case(metric, population, size, is_grouped, options.trials)
                if tally.bar_count:
                    cells = [
                        task,
                        label,
                        metric.name,
                        f"{size} {'groups' if is_grouped else 'rows'}",
                    ]
                    counts = tally.trial_count, tally.bar_count, tally.miss_count
                    print(*cells, *counts, sep="\t", flush=True)


if __name__ == "__main__":
    main()
