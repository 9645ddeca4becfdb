"""Sequences from a random hidden Markov model, with exact next-symbol probabilities."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Self

import numpy as np

from client.formats.symbols import END, Sequences, format_target

STATE_COUNT, MEAN_LENGTH = 12, 15
SYMBOLS_PER_STATE, SUCCESSOR_COUNT = 8, 3


@dataclass(frozen=True)
class HiddenMarkovModel:
    """A state ends the sequence, or else emits a symbol and moves on. It starts in state 0."""

    emissions: np.ndarray
    """By state, then symbol. The last column is the end."""
    transitions: np.ndarray

    @classmethod
    def create_random(cls, alphabet: int, rng: np.random.Generator) -> Self:
        def draw_rows(width: int, nonzero_count: int) -> np.ndarray:
            probabilities = np.zeros((STATE_COUNT, width))
            for row in probabilities:
                chosen = rng.permutation(width)[:nonzero_count]
                row[chosen] = rng.dirichlet(np.ones(len(chosen)))
            return probabilities

        ends = rng.uniform(0.5, 1.5, (STATE_COUNT, 1)) / MEAN_LENGTH
        symbols = draw_rows(alphabet, max(SYMBOLS_PER_STATE, alphabet // STATE_COUNT))
        return cls(np.hstack([symbols * (1 - ends), ends]), draw_rows(STATE_COUNT, SUCCESSOR_COUNT))

    def sample_sequences(self, count: int, rng: np.random.Generator) -> Sequences:
        emissions = self.emissions.cumsum(axis=1).tolist()
        transitions = self.transitions.cumsum(axis=1).tolist()
        end = self.emissions.shape[1] - 1

        def draw_index(cumulative: list[float]) -> int:
            return bisect_right(cumulative, rng.random() * cumulative[-1])

        rows: list[list[int]] = [[] for _ in range(count)]
        for row in rows:
            state = 0
            while (symbol := draw_index(emissions[state])) != end:
                row.append(symbol)
                state = draw_index(transitions[state])
        return Sequences.from_rows(rows, end)

    def compute_target(self, prefix: list[int]) -> str:
        belief = np.eye(STATE_COUNT)[0]
        for symbol in prefix:
            belief = (belief * self.emissions[:, symbol]) @ self.transitions
            belief /= belief.sum()
        *probabilities, ending = (belief @ self.emissions).round(9).tolist()
        return format_target({s: p for s, p in [*enumerate(probabilities), (END, ending)] if p})
