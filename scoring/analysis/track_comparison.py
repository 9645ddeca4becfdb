"""Whether entrants did better in one track than in another."""

import math
from collections.abc import Iterable

from scoring.analysis.history import EntryResult


def compute_sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value, if a win and a loss were equally likely. Leave ties out."""
    trials = wins + losses
    tail = sum(math.comb(trials, count) for count in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / 2**trials)


def get_better_tracks(
    results: Iterable[EntryResult], first: str, second: str
) -> dict[int, str | None]:
    """For each entrant with results in both tracks, where its best one is. None is a tie."""
    best: dict[str, dict[int, float]] = {first: {}, second: {}}
    for result in results:
        if (losses := best.get(result.track)) is not None:
            losses[result.entrant] = min(result.loss, losses.get(result.entrant, math.inf))
    return {
        entrant: None if loss == other else first if loss < other else second
        for entrant, loss in best[first].items()
        if (other := best[second].get(entrant)) is not None
    }
