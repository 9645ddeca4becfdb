"""A paired bootstrap of a ranking: every entry is scored on the same resampled examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from client.progress import Progress, ignore_progress
from scoring.metrics import Metric
from scoring.packed_ranking import PackedRanking
from scoring.ranking import RankingCandidate, Role, filter_pool, pack_candidates
from scoring.standings import RankingRules
from scoring.statistics.examples import Examples
from scoring.statistics.rank_intervals import RankInterval, compute_rank_intervals
from scoring.statistics.resampling import (
    ROUNDS,
    SEED,
    EntryPredictions,
    PredictionReader,
    draw_weights,
    map_batches,
)
from scoring.threads import map_in_threads

OVERALL = ""  # the key of the overall table, in place of a dataset name
MIN_SIZE = 30  # effective rows or groups; with fewer, the intervals would be too narrow
MANTISSA_SCALE = 2.0**40  # keeps about 12 significant digits


@dataclass(frozen=True)
class RankUncertainty:
    """Of one counted entry in one table. The rank among entrants is that of its entrant."""

    among_entries: RankInterval
    among_entrants: RankInterval


@dataclass(frozen=True)
class BootstrapResult:
    rounds: int
    seed: int
    entries: dict[int, dict[str, RankUncertainty]]  # by entry, then dataset or OVERALL
    # By entry, dataset and metric. Empty until the job has computed them, after the rank intervals.
    error_bars: dict[int, dict[str, dict[str, float]]] = field(default_factory=dict)


def bootstrap(
    candidates: Sequence[RankingCandidate],
    rules: RankingRules,
    examples: Mapping[str, Examples],
    read: PredictionReader,
    *,
    rounds: int = ROUNDS,
    seed: int = SEED,
    progress: Progress = ignore_progress,
) -> BootstrapResult:
    """Rank the final split again in each round, by the code that ranked it the first time."""
    # The counted entries come first, as in the arrays of a `PackedRanking`.
    pool = sorted(filter_pool(candidates, rules.pool), key=lambda c: c.role is not Role.COUNTED)
    counted = [candidate for candidate in pool if candidate.role is Role.COUNTED]
    uncertainties: dict[int, dict[str, RankUncertainty]] = {c.entry: {} for c in counted}
    names = list(rules.metrics)
    valid_names = [name for name in names if examples[name].effective_size >= MIN_SIZE]
    if not counted or not valid_names:
        return BootstrapResult(rounds, seed, uncertainties)

    directions = rules.get_directions(rules.final_split)
    listed, uncounted_losses = pack_candidates(pool, directions, rules.tracks)
    observed = PackedRanking(listed, uncounted_losses, list(directions.values()), rules.overall)
    metrics = {name: splits[rules.final_split][0] for name, splits in rules.metrics.items()}
    resampled_examples = {name: examples[name] for name in valid_names}
    losses, uncounted_losses, incomplete_names = _resample_losses(
        pool, metrics, resampled_examples, read, rounds, seed, progress
    )
    valid_names = [name for name in valid_names if name not in incomplete_names]

    progress("Comparing the entries", 1)
    tables = [
        (name, listed["tracks"][:, i], listed["losses"][:, i], losses[:, i])
        for i, name in enumerate(names)
        if name in valid_names
    ]
    if valid_names == names:
        resampled = _rank_rounds(observed, losses, uncounted_losses)
        tables.insert(0, (OVERALL, listed["track"], _get_overall_losses(observed), resampled))
    del uncounted_losses  # often the largest array

    def compare_entries(table: tuple[str, np.ndarray, np.ndarray, np.ndarray]) -> list[tuple]:
        name, tracks, table_observed, table_resampled = table
        results = []
        for rows in (np.flatnonzero(tracks == track) for track in np.unique(tracks)):
            owners = [counted[row].entrant for row in rows]
            own = table_resampled[rows] if name == OVERALL else _round_losses(table_resampled[rows])
            intervals = compute_rank_intervals(table_observed[rows], own, owners)
            results += [
                (counted[row].entry, name, RankUncertainty(*pair))
                for row, pair in zip(rows, intervals, strict=True)
            ]
        return results

    for results in map_in_threads(compare_entries, tables):
        for entry, name, uncertainty in results:
            uncertainties[entry][name] = uncertainty
    return BootstrapResult(rounds, seed, uncertainties)


def _resample_losses(
    pool: Sequence[RankingCandidate],
    metrics: Mapping[str, Metric],
    examples: Mapping[str, Examples],
    read: PredictionReader,
    rounds: int,
    seed: int,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray, set[str]]:
    """Of the counted entries, and of the others, by entry, dataset and round.

    A loss is infinite for a blank, and NaN for a dataset not covered. An entry that is blank on the
    split stays so in every round. The set has the datasets on which some entry lacks the
    per-example values of a declared metric.
    """
    weights = {
        name: draw_weights(each.targets, name, rounds, seed) for name, each in examples.items()
    }
    indexes = {candidate.entry: index for index, candidate in enumerate(pool)}
    initial = [[np.inf if name in c.values else np.nan for name in metrics] for c in pool]
    parts = np.split(np.array(initial), [sum(c.role is Role.COUNTED for c in pool)])
    counted, uncounted = (np.repeat(part[:, :, None], rounds, axis=2) for part in parts)
    losses = [*counted, *uncounted]  # views
    incomplete_names = set()

    def resample_batch(name: str, batch: dict[Any, EntryPredictions]) -> dict[Any, np.ndarray]:
        batch = {
            e: own for e, own in batch.items() if pool[indexes[e]].values.get(name) is not None
        }
        if not all(metrics[name].can_resample(frame) for frame, _ in batch.values()):
            incomplete_names.add(name)
            return {}
        values = metrics[name].resample(examples[name].targets, list(batch.values()), weights[name])
        return dict(zip(batch, values, strict=True))

    entries = [candidate.entry for candidate in pool if candidate.values]
    for name, by_entry in map_batches(resample_batch, entries, examples, read, progress):
        column, sign = list(metrics).index(name), -1 if metrics[name].higher_is_better else 1
        for entry, values in by_entry.items():
            losses[indexes[entry]][column] = np.where(np.isnan(values), np.inf, sign * values)
    return counted, uncounted, incomplete_names


def _rank_rounds(
    observed: PackedRanking, losses: np.ndarray, uncounted_losses: np.ndarray
) -> np.ndarray:
    """The overall loss of each counted entry (a row) in each round (a column)."""
    listed, columns = observed.listed.copy(), []
    for index in range(losses.shape[2]):
        unrounded, uncounted = losses[:, :, index], _round_losses(uncounted_losses[:, :, index])
        listed["losses"], total = _round_losses(unrounded), unrounded.sum(axis=1)
        listed["loss_sum"], listed["loss_mean"] = _round_losses(
            np.array([total, total / unrounded.shape[1]])
        )
        ranking = PackedRanking(listed, uncounted, observed.higher_is_better, observed.overall)
        columns.append(_get_overall_losses(ranking))
    return np.column_stack(columns)


def _get_overall_losses(ranking: PackedRanking) -> np.ndarray:
    """The scores, signed so that lower is better. A key itself can be too large for a float."""
    scores, keys = ranking.overall_scores
    return np.where(np.isnan(scores), np.inf, np.copysign(scores, np.where(keys > 0, 1, -1)))


def _round_losses(losses: np.ndarray) -> np.ndarray:
    """Drop the digits that depend on the order of a sum, so that equal values tie."""
    mantissas, exponents = np.frexp(losses)
    mantissas *= MANTISSA_SCALE
    np.rint(mantissas, out=mantissas)
    mantissas /= MANTISSA_SCALE
    return np.ldexp(mantissas, exponents, out=mantissas)
