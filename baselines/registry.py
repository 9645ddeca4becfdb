"""The learners. Each module in `baselines/learners/` defines `LEARNER`, or a `LEARNER_FAMILY` list.

Web processes list the learners, so those modules import scikit-learn only inside `build`.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from baselines.memory import estimate_memory
from client.data import Dataset
from scoring.discovery import collect_declarations
from scoring.tasks.reference_methods import ReferenceMethod, get_reference_methods

SPARSE_KINDS = frozenset({"sparse-binary", "sparse-integer", "text"})
VECTOR_KINDS = SPARSE_KINDS | {"dense", "table", "smiles", "letters"}
LETTERS = frozenset({"letters"})
BINARY = frozenset({"binary"})
CLASS_TASKS = BINARY | {"multiclass"}
VECTOR_TASKS = CLASS_TASKS | {"regression"}


@dataclass(frozen=True)
class Job:
    """One dataset to learn, and the name of the metric that ranks it."""

    dataset: Dataset
    metric: str
    seed: int

    @property
    def sparse(self) -> bool:
        return self.dataset.kind in SPARSE_KINDS

    @property
    def regression(self) -> bool:
        return self.dataset.task == "regression"


@dataclass(frozen=True)
class Learner:
    """Builds a scikit-learn estimator that takes a dataset's features as they are loaded.

    The fitted estimator (or a pipeline's last step) may have `guess_`, its expected test BER,
    `settings_`, a line with the selected hyperparameters, and `details_`, further lines of text.
    Its `batch_rows` overrides the batch size for prediction.
    """

    name: str
    title: str
    description: str
    build: Callable[[Job], Any]
    kinds: frozenset[str] = VECTOR_KINDS
    tasks: frozenset[str] = VECTOR_TASKS
    get_fit_params: Callable[[Dataset], dict[str, Any]] = lambda dataset: {}
    """Extra keyword arguments for `fit`."""
    estimate_memory: Callable[[Dataset], int] = estimate_memory
    """The peak in bytes, estimated from the .param file."""
    get_unsupported_reason: Callable[[Dataset], str | None] = lambda dataset: None
    """Any reason, beyond kind, task and memory, not to learn a dataset."""
    streams: bool = False
    """Whether the estimator learns through `fit_batches(dataset.examples)`, and not `fit`."""


class _Registry(Mapping[str, Learner]):
    """Filled on first use, because the learners' modules import this one."""

    @cached_property
    def _learners(self) -> dict[str, Learner]:
        families = collect_declarations("baselines.learners", "LEARNER_FAMILY")
        learners = chain(collect_declarations("baselines.learners", "LEARNER"), *families)
        return dict(sorted({learner.name: learner for learner in learners}.items()))

    def __getitem__(self, name: str) -> Learner:
        return self._learners[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._learners)

    def __len__(self) -> int:
        return len(self._learners)


LEARNERS: Mapping[str, Learner] = _Registry()


def get_baselines() -> dict[str, Learner | ReferenceMethod]:
    """Everything that can compute a reference entry, by name."""
    return {**LEARNERS, **get_reference_methods()}
