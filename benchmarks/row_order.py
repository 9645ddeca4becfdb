"""How often the worker detects another track's row order, and how often it errs.

python -m benchmarks.row_order
"""

from statistics import NormalDist

import numpy as np

from client.entry import Prediction
from scoring.entries.row_order import (
    VALIDATION_FALSE_POSITIVE_RATE,
    find_other_track,
    is_significant,
)

# The validation splits of alvspk, as (row count, positive count).
SPLITS = {
    "ADA": (415, 103),
    "GINA": (315, 155),
    "HIVA": (370, 13),
    "NOVA": (175, 50),
    "SYLVA": (1309, 81),
}
ENTRY_COUNT = 1000


def simulate_evidence(
    dataset: str, ber: float, is_wrong_order: bool, rng: np.random.Generator
) -> float:
    row_count, positive_count = SPLITS[dataset]
    labels = np.where(rng.permutation(row_count) < positive_count, 1, -1)
    margins = labels * NormalDist().inv_cdf(1 - ber) + rng.normal(size=row_count)
    prediction, shuffled = Prediction(np.where(margins > 0, 1, -1)), rng.permutation(labels)
    declared, other = (shuffled, labels) if is_wrong_order else (labels, shuffled)
    return find_other_track("binary", prediction, declared, {"other": other})[1]


def main() -> None:
    rng = np.random.default_rng(0)
    cases = {"all": list(SPLITS), **{name: [name] for name in SPLITS}, "none": []}
    print("Share of entries rejected, by the datasets that are in the wrong order")
    print("BER ", *(f"{case:>6}" for case in cases))
    for ber in (0.1, 0.2, 0.3, 0.4, 0.5):
        rejected_counts = dict.fromkeys(cases, 0)
        for _ in range(ENTRY_COUNT):
            evidence = {
                (name, is_wrong): simulate_evidence(name, ber, is_wrong, rng)
                for name in SPLITS
                for is_wrong in (False, True)
            }
            for case, wrong_datasets in cases.items():
                of_entry = [evidence[name, name in wrong_datasets] for name in SPLITS]
                rejected_counts[case] += is_significant(of_entry, VALIDATION_FALSE_POSITIVE_RATE)
        print(f"{ber:.2f}", *(f"{count / ENTRY_COUNT:6.1%}" for count in rejected_counts.values()))


if __name__ == "__main__":
    main()
