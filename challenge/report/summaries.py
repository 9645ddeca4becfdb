"""What the report keeps of the entries, which it reads one entrant at a time."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import NamedTuple

from scoring.analysis.history import EntryResult, filter_running_best

MAX_UNMERGED_STEPS = 10_000


@dataclass
class TrackHistory:
    """Participants' results on one dataset in one track, of the entries received in time."""

    losses: array = field(default_factory=lambda: array("d"))
    best_counted: EntryResult | None = None
    _steps: list[EntryResult] = field(default_factory=list)

    def add_results(self, results: Sequence[EntryResult], counted: frozenset[int]) -> None:
        self.losses.extend(result.loss for result in results)
        for result in results:
            if result.entry in counted and not (
                self.best_counted and self.best_counted.loss <= result.loss
            ):
                self.best_counted = result
        self._steps += filter_running_best(results)
        if len(self._steps) > MAX_UNMERGED_STEPS:
            self._steps = self.list_steps()

    def list_steps(self) -> list[EntryResult]:
        """The results that improve on all earlier ones."""
        return filter_running_best(sorted(self._steps, key=lambda r: (r.received, r.entry)))


class ScatterPoint(NamedTuple):
    entry: int
    entrant: int
    track_index: int  # -1 for a reference entry
    x: float
    y: float


class ScatterPoints:
    """A compact list of points. Ids are exact in a float64."""

    def __init__(self) -> None:
        self._numbers = array("d")

    def add_point(self, point: ScatterPoint) -> None:
        self._numbers.extend(point)

    def __iter__(self) -> Iterator[ScatterPoint]:
        for entry, entrant, track, x, y in batched(
            self._numbers, len(ScatterPoint._fields), strict=True
        ):
            yield ScatterPoint(int(entry), int(entrant), int(track), x, y)
