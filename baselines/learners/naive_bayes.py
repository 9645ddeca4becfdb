from typing import Any

from baselines.registry import CLASS_TASKS, Job, Learner


def build(job: Job) -> Any:
    from baselines.assembly import assemble
    from baselines.vectors.simple_models import BernoulliBayes, build_multinomial_bayes

    if job.sparse:
        return assemble(job, [("multinomial", build_multinomial_bayes())])
    return assemble(job, [("Bernoulli", BernoulliBayes())])


LEARNER = Learner(
    name="naive_bayes",
    title="Naive Bayes",
    description="Treats features as independent: word weights for sparse data and text, "
    "otherwise whether each feature is above its mean.",
    build=build,
    tasks=CLASS_TASKS,
)
