"""Simulated entries whose true error rates are known, for the statistics' benchmarks and tests."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri

from scoring.metrics import get_metrics
from scoring.ranking import RankingCandidate, Role, filter_best_per_entrant
from scoring.standings import RankingRules
from scoring.statistics.bootstrap import OVERALL, bootstrap
from scoring.statistics.examples import Examples
from scoring.statistics.similarity import build_error_vector
from scoring.statistics.similarity_report import SimilarityReport, SplitErrors
from scoring.tasks import TASKS


class SplitProfile(NamedTuple):
    """A test split, and a good entry's error rate on each class."""

    negatives: int
    positives: int
    rates: tuple[float, float]

    def build_labels(self) -> np.ndarray:
        return np.repeat(np.int8([-1, 1]), self[:2])

    def build_examples(self) -> Examples:
        return Examples(pl.DataFrame({"target": self.build_labels()}), TASKS["binary"])


FULL_SIZE = {
    "ada": SplitProfile(31181, 10290, (0.20, 0.15)),
    "gina": SplitProfile(15993, 15539, (0.035, 0.035)),
    "hiva": SplitProfile(35746, 1300, (0.12, 0.45)),
    "nova": SplitProfile(12556, 4981, (0.03, 0.06)),
    "sylva": SplitProfile(122805, 8052, (0.008, 0.005)),
}


def build_predictions(values: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"prediction": values})


def build_ranking_rules(datasets: Sequence[str], metric: str = "ber") -> RankingRules:
    metrics = {name: {"test": [get_metrics("binary")[metric]]} for name in datasets}
    return RankingRules(["main"], metrics, 5, "last", "relative_rank", "counted", None)


def build_candidates(
    values: Sequence[Mapping[str, float]], entries_per_entrant: int = 1
) -> list[RankingCandidate]:
    """Every entrant has `entries_per_entrant` entries."""
    return [
        RankingCandidate(
            entry, entry // entries_per_entrant, Role.COUNTED, own, dict.fromkeys(own, "main")
        )
        for entry, own in enumerate(values)
    ]


def simulate_scores(
    profile: SplitProfile, factors: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Entries with the profile's error rates times a factor each. They share hard examples."""
    labels = profile.build_labels()
    margins = (
        -ndtri(np.outer(factors, profile.rates)).astype(np.float32).repeat(profile[:2], axis=1)
    )
    margins += 0.8 * rng.standard_normal(len(labels), np.float32)
    margins += 0.6 * rng.standard_normal(margins.shape, np.float32)
    return labels * margins


def measure_rank_coverage(
    profiles: Mapping[str, SplitProfile],
    factors: np.ndarray,
    entries_per_entrant: int,
    trials: int,
    rounds: int,
    rng: np.random.Generator,
    group_size: int = 1,
) -> dict[tuple[str, str], np.ndarray]:
    """By table and view: how often each row's interval covers its true rank, and its width.

    Each example is repeated `group_size` times, as one group.
    """
    rules = build_ranking_rules(list(profiles))
    examples = {name: profile.build_examples() for name, profile in profiles.items()}
    for name, each in examples.items() if group_size > 1 else ():
        targets = pl.concat([each.targets.with_row_index("group")] * group_size)
        examples[name] = replace(each, targets=targets)
    ber = get_metrics("binary")["ber"].function
    truths = [{name: f * sum(s.rates) / 2 for name, s in profiles.items()} for f in factors]
    true_ranking = rules.rank_candidates(build_candidates(truths, entries_per_entrant), "test")
    outcomes: dict[tuple[str, str], list] = {}
    for trial in range(trials):
        predictions = {
            name: np.where(simulate_scores(profile, factors, rng) > 0, np.int8(1), np.int8(-1))
            for name, profile in profiles.items()
        }
        values = [
            {name: ber(p.build_labels(), predictions[name][entry]) for name, p in profiles.items()}
            for entry in range(len(factors))
        ]
        results = bootstrap(
            build_candidates(values, entries_per_entrant),
            rules,
            examples,
            lambda entry, predictions=predictions: {
                name: (build_predictions(np.tile(rows[entry], group_size)), None)
                for name, rows in predictions.items()
            },
            rounds=rounds,
            seed=trial,
        ).entries
        for name in (OVERALL, *profiles):
            table = true_ranking.get_table("main", name)
            views = {"among_entries": table, "among_entrants": filter_best_per_entrant(table)}
            for view, rows in views.items():
                intervals = [(row.rank, getattr(results[row.entry][name], view)) for row in rows]
                outcomes.setdefault((name or "overall", view), []).append(
                    [(p.best <= true <= p.worst, p.worst - p.best + 1) for true, p in intervals]
                )
    return {key: np.mean(rows, axis=0).T for key, rows in outcomes.items()}


def simulate_copied_entry(
    profiles: Mapping[str, SplitProfile],
    entrants: int,
    entries_per_entrant: int,
    rng: np.random.Generator,
) -> tuple[list[SplitErrors], tuple[int, int]]:
    """Honest entrants, and one more who copied an entry and flipped 1% of its labels.

    All share hard examples. Each entry is one of six models, the popular ones far more often, with
    the entrant's own preparation of the data and its own settings on top. A tenth of the entries
    are the unchanged starter, which is no reference, and one in fifty is random.
    """
    count = entrants * entries_per_entrant
    models = rng.choice(6, count, p=[0.4, 0.25, 0.15, 0.1, 0.07, 0.03])
    kinds = rng.choice(["own", "starter", "random"], count, p=[0.88, 0.1, 0.02])
    deviations = np.exp(
        rng.uniform(np.log(0.03), np.log(0.4), entrants)
    )  # deviation from the model
    shifts = rng.normal(0, 0.05, count)  # of the threshold
    source = int(rng.choice(np.flatnonzero(kinds == "own")))
    splits = []
    for name, profile in profiles.items():
        examples = profile.build_examples()
        rows, error_vectors = len(examples.targets), []
        model_scores = simulate_scores(profile, np.linspace(1.3, 1, 6), rng)
        for entry in range(count):
            entrant = entry // entries_per_entrant
            if entry % entries_per_entrant == 0:
                entrant_noise = rng.standard_normal(rows, np.float32)
            noise = rng.standard_normal(rows, np.float32)
            own = (
                model_scores[models[entry]]
                + deviations[entrant] * (entrant_noise + noise / 2)
                + shifts[entry]
            )
            scores = {"own": own, "starter": model_scores[0], "random": noise}[kinds[entry]]
            values = np.where(scores > 0, np.int8(1), np.int8(-1))
            error_vectors.append(
                build_error_vector(entry, entrant, False, examples, build_predictions(values))
            )
            if entry == source:
                values[rng.choice(rows, rows // 100, replace=False)] *= -1
                error_vectors.append(
                    build_error_vector(count, entrants, False, examples, build_predictions(values))
                )
        splits.append(SplitErrors(name, "test", examples, error_vectors))
    return splits, (source // entries_per_entrant, entrants)


def find_pair_rank(pair: tuple[int, int], report: SimilarityReport) -> int | None:
    listed = [each.entrants for each in report.pairs]
    return listed.index(pair) + 1 if pair in listed else None
