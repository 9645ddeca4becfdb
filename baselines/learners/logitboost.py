from typing import Any

from baselines.registry import CLASS_TASKS, Job, Learner


def build(job: Job) -> Any:
    from sklearn.pipeline import make_pipeline

    from baselines.assembly import assemble
    from baselines.features.transformers import TopicProjector
    from baselines.vectors.logitboost import LogitBoostClassifier

    return assemble(job, [("trees", make_pipeline(TopicProjector(), LogitBoostClassifier()))])


LEARNER = Learner(
    name="logitboost",
    title="LogitBoost",
    description="Lutz's boosted shallow trees, with depth and rounds chosen by "
    "cross-validation. Sparse data and text are first reduced to 100 topics.",
    build=build,
    tasks=CLASS_TASKS,
)
