"""How often each error bar covers the true value: `python -m benchmarks.error_bars [TASK...]`."""

import argparse
from itertools import product

from scoring.metrics import get_metrics
from tests.support.error_bar_coverage import (
    PHI,
    STRUCTURED_POPULATIONS,
    TRIAL_COUNT,
    measure_coverage,
)
from tests.support.populations import POPULATIONS

# Groups of unequal sizes count as fewer: these are a little over 100, 300 and 1,000.
SPLITS = [(rows, False) for rows in (50, 100, 300, 1000, 5000)]
SPLITS += [(groups, True) for groups in (200, 600, 2000)]
STRUCTURED_SPLITS = [(30, False), (100, False), (400, False), (80, True)]


def main() -> None:
    populations = POPULATIONS | STRUCTURED_POPULATIONS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", choices=list(populations))
    parser.add_argument("--trials", type=int, default=TRIAL_COUNT)
    parser.add_argument("--rounds", type=int, default=200)
    options = parser.parse_args()
    counts = {"trial_count": options.trials, "round_count": options.rounds}
    print("task\tpopulation\tsize\tmetric\tstage\tshown\tcovered if shown\tshown and wrong")
    for task in options.tasks or populations:
        metrics = [*get_metrics(task).values(), *[PHI] * (task == PHI.task)]
        splits = SPLITS if task in POPULATIONS else STRUCTURED_SPLITS
        for population, (size, is_grouped) in product(populations[task], splits):
            selected = [metric for metric in metrics if not (is_grouped and metric.weighted)]
            coverage = measure_coverage(selected, population, size, is_grouped=is_grouped, **counts)
            for key, tally in coverage.items():
                if tally.bar_count:
                    shown_share = tally.bar_count / tally.trial_count
                    shares = (shown_share, tally.covered_share, tally.miss_share)
                    cells = [task, population, f"{size} {'groups' if is_grouped else 'rows'}", *key]
                    print(*cells, *(f"{share:.3f}" for share in shares), sep="\t", flush=True)


if __name__ == "__main__":
    main()
