"""The pipeline that most learners share: vectorize, scale, then cross-validate and decide."""

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from baselines.blending.estimators import BlendClassifier, BlendRegressor, MemberSource
from baselines.features.transformers import Scaler
from baselines.features.vectorizers import build_vectorizer
from baselines.registry import Job


def build_blend(job: Job, members: MemberSource) -> BaseEstimator:
    if job.regression:
        return BlendRegressor(members, job.seed)
    return BlendClassifier(members, job.metric, job.seed)


def assemble(job: Job, members: MemberSource) -> Pipeline:
    """Members get scaled dense rows, or sparse tf-idf rows where `job.sparse`."""
    return make_pipeline(build_vectorizer(job.dataset.kind), Scaler(), build_blend(job, members))
