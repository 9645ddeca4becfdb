from importlib import import_module
from typing import Any

from baselines.memory import estimate_kernel_memory
from baselines.registry import BINARY, Job, Learner
from client.data import Dataset

SIGNATURES = {
    "ada": ("table", 14, False),
    "gina": ("dense", 784, True),
    "hiva": ("smiles", None, True),
    "nova": ("text", None, True),
    "sylva": ("dense", 108, False),
}
"""For each module of `baselines.prior`: data kind, feature count and whether .mlabels exists."""


def get_unsupported_reason(dataset: Dataset) -> str | None:
    signature = dataset.kind, dataset.param.features, dataset.path("train", "mlabels").exists()
    if SIGNATURES.get(dataset.name.lower()) == signature:
        return None
    names = ", ".join(SIGNATURES).upper()
    return f"it knows only {names}, as the prior track has them; `auto` takes any dataset"


def build(job: Job) -> Any:
    from sklearn.pipeline import Pipeline

    from baselines.assembly import build_blend

    module = import_module(f"baselines.prior.{job.dataset.name.lower()}")
    blend = build_blend(job, module.build_members())
    return Pipeline([("features", module.build_features()), ("blend", blend)])


LEARNER = Learner(
    name="prior",
    title="Prior knowledge",
    description="A blend for each of the five benchmark datasets, built on what its data card "
    "reveals. It uses no outside data and no pretrained model.",
    build=build,
    kinds=frozenset(kind for kind, _, _ in SIGNATURES.values()),
    tasks=BINARY,
    get_fit_params=lambda dataset: {"blend__subclasses": dataset.mlabels()},
    estimate_memory=estimate_kernel_memory,
    get_unsupported_reason=get_unsupported_reason,
)
