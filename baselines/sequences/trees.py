"""Boosted trees on the latest symbols."""

import numpy as np
import xgboost
from scipy import sparse

from baselines.sequences.base import Positions, SequenceModel, SymbolClasses
from client.formats.symbols import Sequences

WINDOW = 10
MAX_INPUTS, MAX_OUTPUTS = 100, 64
MAX_CELLS = 1_500_000
"""Examples times classes. Each round grows a tree for every class."""


class Trees(SequenceModel):
    def __init__(self, rounds: int = 25, seed: int = 0) -> None:
        self.rounds, self.seed = rounds, seed

    def _fit(self, sequences: Sequences) -> None:
        positions = Positions(sequences)
        self.inputs_, self.outputs_ = (
            SymbolClasses(positions, MAX_INPUTS),
            SymbolClasses(positions, MAX_OUTPUTS),
        )
        classes = self.outputs_.count
        rng = np.random.default_rng(self.seed)
        indices = rng.permutation(positions.all)[: MAX_CELLS // classes]
        params = {
            "objective": "multi:softprob",
            "num_class": classes,
            "max_depth": 6,
            "learning_rate": 0.4,
            "max_delta_step": 2,
            "gamma": 2,
            "reg_lambda": 10,
            "seed": self.seed,
        }
        labels = self.outputs_.of[positions.following[indices]]
        data = xgboost.DMatrix(self._encode_one_hot(positions, indices), labels)
        self.booster_ = xgboost.train(params, data, self.rounds)
        self.settings_ = f"{self.rounds} rounds, {classes} classes, {len(indices):,} examples"

    def _encode_one_hot(self, positions: Positions, indices: np.ndarray) -> sparse.csr_array:
        width = self.inputs_.count
        latest = np.column_stack([positions.get_symbols(indices, -1 - i) for i in range(WINDOW)])
        columns = (self.inputs_.of[latest] + width * np.arange(WINDOW)).ravel()
        cells = np.ones(len(columns), np.float32), columns, WINDOW * np.arange(len(indices) + 1)
        return sparse.csr_array(cells, shape=(len(indices), WINDOW * width))

    def predict_proba(self, prefixes: Sequences) -> np.ndarray:
        positions = Positions(prefixes)
        data = xgboost.DMatrix(self._encode_one_hot(positions, positions.last))
        return self.outputs_.expand_to_symbols(self.booster_.predict(data))
