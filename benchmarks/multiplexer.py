"""The classifier systems on the multiplexer challenge's functions, on fresh data for each seed.

python -m benchmarks.multiplexer [--seeds 5] [--noise 0.2] [--learners ...] [--functions ...]

CPU time covers the parallel forms only in one process: set LOKY_MAX_CPU_COUNT=1.
"""

import argparse

import numpy as np

from baselines.lcs.classifiers import BitSplitSystem, ClassifierSystem, RowSplitSystem
from baselines.runner.stopwatch import Stopwatch
from datasets.recipes.multiplexer import FUNCTIONS, ROWS

SYSTEMS = {"lcs": ClassifierSystem, "lcs_rows": RowSplitSystem, "lcs_bits": BitSplitSystem}


def run_trial(learner: str, function: str, noise: float, seed: int) -> list[float]:
    rng = np.random.default_rng(seed)
    (X, y), _, test = (FUNCTIONS[function].generate_examples(rows, rng) for rows in ROWS)
    flipped = np.where(rng.random(len(y)) < noise, -y, y)
    with Stopwatch() as watch:
        model = SYSTEMS[learner](seed).fit(X, flipped)
    return [model.score(*test), len(model.rules_), watch.cpu, watch.elapsed]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--noise", type=float, default=0, help="share of training labels to flip")
    parser.add_argument("--learners", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--functions", nargs="+", choices=FUNCTIONS, default=FUNCTIONS)
    options = parser.parse_args()
    for learner in options.learners:
        for function in options.functions:
            trials = [run_trial(learner, function, options.noise, n) for n in range(options.seeds)]
            low, high = np.min(trials, axis=0), np.max(trials, axis=0)
            print(
                f"{learner} on {function}: accuracy {low[0]:.4f} to {high[0]:.4f}, "
                f"{low[1]:.0f} to {high[1]:.0f} rules, "
                f"at most {high[2]:.2f} s of CPU and {high[3]:.2f} s elapsed",
                flush=True,
            )
