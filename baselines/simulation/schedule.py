"""A simulated schedule of a challenge's entries. Their predictions come from trained learners."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from baselines.registry import LEARNERS, Learner
from baselines.simulation.subsampling import DatasetSubset, SubsampledRun, run_subsampled
from datasets.spec import ChallengeSpec

FAST_LEARNERS = ("lssvm", "logistic", "naive_bayes", "lssvm", "logistic", "neural_net")
MAX_ENTRIES = 9


class PlannedEntry(NamedTuple):
    when: float  # from 0 at the opening to 1 at the close
    entrant: int
    track: str
    strength: float
    complete: bool


@dataclass(frozen=True)
class SimulatedEntry:
    step: PlannedEntry
    learner: Learner
    attempts: dict[str, SubsampledRun]  # by dataset


def plan_entries(spec: ChallengeSpec, entrants: int, rng: Generator) -> list[PlannedEntry]:
    """Entrants start weak and improve. Two in three try every track, and all end complete."""
    steps = []
    for entrant in range(entrants):
        count = min(int(rng.integers(5, MAX_ENTRIES + 1)), spec.rules.total_entries or MAX_ENTRIES)
        start, best = rng.uniform(0, 0.5), rng.uniform(0.6, 1)
        # One entry per time interval, away from its bounds, so that no daily quota is reached.
        times = start + (1 - start) * (np.arange(count) + rng.uniform(0.1, 0.9, count)) / count
        for number, when in enumerate(times.tolist()):
            remaining = count - 1 - number
            track_index = remaining if entrant % 3 < 2 else entrant
            strength = best * (1 - 0.7 * remaining / count) * rng.uniform(0.85, 1)
            complete = remaining < 2 or rng.random() < 0.35
            track = spec.tracks[track_index % len(spec.tracks)]
            steps.append(PlannedEntry(when, entrant, track, strength, complete))
    return sorted(steps)


def simulate_entries(
    steps: list[PlannedEntry],
    spec: ChallengeSpec,
    data: Mapping[tuple[str, str], DatasetSubset],
    rng: Generator,
) -> Iterator[SimulatedEntry]:
    """A development entry retrains on one dataset. A complete one on three, reusing the rest."""
    metrics = {dataset.name: dataset.metrics[0] for dataset in spec.datasets}
    latest: dict[tuple[int, str], dict[str, SubsampledRun]] = defaultdict(dict)
    tasks = {dataset.task for dataset in spec.datasets}
    learners = [LEARNERS[name] for name in FAST_LEARNERS if tasks <= LEARNERS[name].tasks]
    for step in steps:
        learner, runs = learners[step.entrant % len(learners)], latest[step.entrant, step.track]
        retrained = rng.permutation(list(metrics))[: 3 if step.complete else 1].tolist()
        for name, metric in metrics.items():
            if name in retrained or (step.complete and name not in runs):
                subset = data[step.track, name]
                runs[name] = run_subsampled(learner, subset, metric, step.strength, rng)
        names = metrics if step.complete else retrained
        yield SimulatedEntry(step, learner, {name: runs[name] for name in names})
