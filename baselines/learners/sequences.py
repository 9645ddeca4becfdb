"""The next-symbol learners. Their models are in `baselines.sequences`."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

from baselines.memory import GB
from baselines.registry import Job, Learner
from client.data import Dataset

KIND, TASK = "symbols", "next_symbol"
BYTES_PER_SEQUENCE = 40_000  # the .param file gives no lengths; this assumes about 50 symbols
MODELS = {
    "ngram": "baselines.sequences.ngram:NGram",
    "spectral": "baselines.sequences.spectral:Spectral",
    "xgboost": "baselines.sequences.trees:Trees",
    "lstm": "baselines.sequences.lstm:LSTM",
    "hybrid": "baselines.sequences.hybrid:Hybrid",
}
LIBRARIES = {"xgboost": "xgboost", "lstm": "torch", "hybrid": "torch"}


def build(names: Sequence[str], job: Job) -> Any:
    from baselines.sequences.mixtures import UniformMixture

    members = _build_members(names, job)
    return UniformMixture(members) if len(names) > 1 else members[names[0]]


def build_mixture(job: Job) -> Any:
    """Mix every model whose library is installed."""
    from baselines.sequences.mixtures import WeightedMixture

    missing = [name for name in MODELS if _get_install_command([name])]
    note = f"; without {', '.join(missing)}, for lack of {_get_install_command(missing)}"
    members = _build_members([name for name in MODELS if name not in missing], job)
    return WeightedMixture(members, job.seed, note if missing else "")


def estimate_memory(dataset: Dataset) -> int:
    return 3 * GB // 4 + BYTES_PER_SEQUENCE * dataset.rows["train"]


def get_unsupported_reason(names: Sequence[str], dataset: Dataset) -> str | None:
    command = _get_install_command(names)
    return command and f"a library is missing; install it with {command}"


def _build_members(names: Sequence[str], job: Job) -> dict[str, Any]:
    return {name: resolve_name(MODELS[name])(seed=job.seed) for name in names}


def _get_install_command(names: Sequence[str]) -> str | None:
    libraries = dict.fromkeys(map(LIBRARIES.get, names))
    missing = [library for library in libraries if library and not find_spec(library)]
    return f"`pip install {' '.join(missing)}`" if missing else None


def _create_learner(name: str, title: str, description: str) -> Learner:
    """`name` is a key of MODELS, or several joined by "_", whose probabilities are averaged."""
    return Learner(
        name,
        title,
        description,
        build=partial(build, name.split("_")),
        kinds=frozenset({KIND}),
        tasks=frozenset({TASK}),
        estimate_memory=estimate_memory,
        get_unsupported_reason=partial(get_unsupported_reason, name.split("_")),
    )


LEARNER_FAMILY = [
    _create_learner(
        "ngram",
        "N-grams",
        "Interpolated n-grams of up to ten symbols, smoothed to suit held-out sequences.",
    ),
    _create_learner(
        "spectral",
        "Spectral learning",
        "A weighted automaton from the SVD of a Hankel matrix, whose rank is chosen on "
        "held-out sequences.",
    ),
    _create_learner(
        "spectral_ngram",
        "Spectral learning and n-grams",
        "The sum of the probabilities from a weighted automaton and from n-grams.",
    ),
    _create_learner(
        "xgboost",
        "XGBoost",
        "Boosted trees that predict the next symbol from the last ten.",
    ),
    _create_learner(
        "lstm",
        "LSTM",
        "A small recurrent network that predicts the next symbol.",
    ),
    _create_learner(
        "xgboost_lstm",
        "XGBoost and LSTM",
        "The sum of the probabilities from boosted trees and from a recurrent network.",
    ),
    _create_learner(
        "hybrid",
        "Neural and n-gram hybrid",
        "A recurrent network that weighs n-grams of each order against its own guess, "
        "after Neubig and Dyer.",
    ),
]
