from typing import Any

from baselines.registry import CLASS_TASKS, LETTERS, Job, Learner


def build(job: Job) -> Any:
    from baselines.vectors.dense_network import DenseNetwork

    return DenseNetwork(job.dataset.param.alphabet, random_state=job.seed)


LEARNER = Learner(
    name="five_layers",
    title="Five-layer network",
    description="Four dense layers of rectified units and a softmax, on one-hot letters, trained "
    "by mini-batch gradient descent without momentum.",
    build=build,
    kinds=LETTERS,
    tasks=CLASS_TASKS,
)
