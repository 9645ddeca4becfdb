from typing import Any

from baselines.registry import Job, Learner


def build(job: Job) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    from baselines.assembly import assemble
    from baselines.vectors.forests import OutOfBagForest

    if job.regression:
        forest = RandomForestRegressor(200, min_samples_leaf=3, max_features=0.3)
    else:
        forest = RandomForestClassifier(200, min_samples_leaf=2)
    return assemble(job, [("200 trees", OutOfBagForest(forest))])


LEARNER = Learner(
    name="forest",
    title="Random forest",
    description="200 decision trees, each grown on a bootstrap sample.",
    build=build,
)
