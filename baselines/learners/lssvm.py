from typing import Any

from baselines.memory import estimate_kernel_memory
from baselines.registry import Job, Learner


def build(job: Job) -> Any:
    from baselines.assembly import assemble
    from baselines.vectors.simple_models import build_lssvm

    return assemble(job, [("LS-SVM", build_lssvm(job.regression))])


LEARNER = Learner(
    name="lssvm",
    title="Weighted LS-SVM",
    description="Cawley's least-squares SVM with balanced classes. Exact leave-one-out "
    "errors choose its kernel and ridge.",
    build=build,
    estimate_memory=estimate_kernel_memory,
)
