from functools import partial
from typing import Any

from baselines.learners import sequences
from baselines.learners.sequences import KIND, TASK
from baselines.memory import estimate_kernel_memory
from baselines.registry import VECTOR_KINDS, VECTOR_TASKS, Job, Learner
from client.data import Dataset


def build(job: Job) -> Any:
    from sklearn.pipeline import make_pipeline

    from baselines.assembly import build_blend
    from baselines.features.vectorizers import build_vectorizer
    from baselines.vectors.auto_members import select_members

    if job.dataset.task == TASK:
        return sequences.build_mixture(job)
    members = partial(select_members, regression=job.regression)
    return make_pipeline(build_vectorizer(job.dataset.kind), build_blend(job, members))


def estimate_memory(dataset: Dataset) -> int:
    estimate = sequences.estimate_memory if dataset.task == TASK else estimate_kernel_memory
    return estimate(dataset)


def get_unsupported_reason(dataset: Dataset) -> str | None:
    if (dataset.kind == KIND) != (dataset.task == TASK):
        return f"it takes the task {TASK} and data of {KIND} only together"
    return None


LEARNER = Learner(
    name="auto",
    title="Automatic blend",
    description="Linear, kernel and tree models that suit the form of the data, weighted by "
    "cross-validation; for sequences, a blend of the models of the next symbol. "
    "It uses no knowledge of what the data means.",
    build=build,
    kinds=VECTOR_KINDS | {KIND},
    tasks=VECTOR_TASKS | {TASK},
    estimate_memory=estimate_memory,
    get_unsupported_reason=get_unsupported_reason,
)
