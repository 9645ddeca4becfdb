"""Models that average other models' probabilities."""

from collections.abc import Mapping

import numpy as np
from sklearn.base import clone

from baselines.sequences.base import SequenceModel, sample_prefixes, split_held_out
from client.formats.symbols import Sequences

MAX_PREFIXES = 8000
EM_ITERATIONS = 200
MIN_WEIGHT = 0.01


class UniformMixture(SequenceModel):
    """Every member has the same weight."""

    def __init__(self, members: Mapping[str, SequenceModel]) -> None:
        self.members = members

    def _fit(self, sequences: Sequences) -> None:
        self.members_ = {name: clone(each).fit(sequences) for name, each in self.members.items()}
        self.weights_ = dict.fromkeys(self.members_, 1 / len(self.members_))
        self.settings_ = self._format_settings()

    def _format_settings(self) -> str:
        return " + ".join(
            f"{weight:.2f} × {name} ({self.members_[name].settings_})"
            for name, weight in self.weights_.items()
        )

    def predict_proba(self, prefixes: Sequences) -> np.ndarray:
        parts = (w * self.members_[key].predict_proba(prefixes) for key, w in self.weights_.items())
        return sum(parts, start=np.zeros(1))


class WeightedMixture(UniformMixture):
    """The weights maximize the held-out likelihood. `note` is appended to `settings_`."""

    def __init__(self, members: Mapping[str, SequenceModel], seed: int = 0, note: str = "") -> None:
        self.members, self.seed, self.note = members, seed, note

    def _fit(self, sequences: Sequences) -> None:
        rng = np.random.default_rng(self.seed)
        train, validation = split_held_out(sequences, rng)
        super()._fit(train)
        prefixes, following = sample_prefixes(validation, MAX_PREFIXES, rng)
        likelihoods = [m.predict_likelihoods(following, prefixes) for m in self.members_.values()]
        weights = fit_mixture_weights(np.column_stack(likelihoods))
        weights[weights < MIN_WEIGHT] = 0
        shares = zip(self.members_, (weights / weights.sum()).tolist(), strict=True)
        self.weights_ = {name: share for name, share in shares if share}
        self.settings_ = self._format_settings() + self.note


def fit_mixture_weights(likelihoods: np.ndarray) -> np.ndarray:
    """By expectation-maximization, from each member's (a column) probability of each outcome."""
    likelihoods = np.maximum(likelihoods, np.finfo(np.float32).tiny, dtype=np.float64)
    weights = np.full(likelihoods.shape[1], 1 / likelihoods.shape[1])
    for _ in range(EM_ITERATIONS):
        weights *= (likelihoods / (likelihoods @ weights)[:, None]).mean(axis=0)
    return weights
