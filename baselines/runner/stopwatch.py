"""Elapsed time beside CPU time, since machine load inflates only the first."""

import os
import time
from dataclasses import dataclass
from typing import Self


@dataclass
class Stopwatch:
    """Adds up the seconds of every `with` block. CPU time includes children that have ended."""

    elapsed: float = 0
    cpu: float = 0

    def __enter__(self) -> Self:
        self._add_time(-1)
        return self

    def __exit__(self, *error: object) -> None:
        self._add_time(1)

    def __str__(self) -> str:
        return f"{self.elapsed:.2f} s ({self.cpu:.2f} s of CPU)"

    def _add_time(self, sign: int) -> None:
        self.elapsed += sign * time.perf_counter()
        self.cpu += sign * sum(os.times()[:4])
