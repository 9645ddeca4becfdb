from typing import Any

from baselines.registry import Job, Learner


def build(job: Job) -> Any:
    from sklearn.dummy import DummyRegressor

    from baselines.vectors.simple_models import MajorityClassifier

    return DummyRegressor() if job.regression else MajorityClassifier()


LEARNER = Learner(
    name="majority",
    title="Majority class",
    description="Always predicts the commonest training class, or the mean training target.",
    build=build,
)
