from typing import Any

from baselines.registry import Job, Learner


def build(job: Job) -> Any:
    from baselines.assembly import assemble
    from baselines.vectors.simple_models import build_linear_model

    penalties = (0.01, 1) if job.sparse else (0.3, 30)
    members = [(f"penalty {p}", build_linear_model(job.regression, p)) for p in penalties]
    return assemble(job, members)


LEARNER = Learner(
    name="logistic",
    title="Logistic regression",
    description="A linear model, averaged over two ridge penalties by cross-validation. "
    "For a numeric target it is ridge regression.",
    build=build,
)
